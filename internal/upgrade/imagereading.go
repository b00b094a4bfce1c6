package upgrade

import (
	"cmp"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ImageSnapshot is one reading of a cluster and its hub, for an image-based upgrade.
type ImageSnapshot struct {
	Snapshot
	// Agent is nil if the cluster has no such kind, and empty while it has no such object.
	Agent *ImageBasedUpgrade
	Hub   HubSnapshot
	// Site and HasOADP are read only for the checks of a request with a seed.
	Site    Content
	HasOADP bool
	// NoNamespace has the request's ConfigMaps whose namespace the site lacks.
	NoNamespace []string
	Now         time.Time
}

// Content is what a cluster has of the objects that a request names. It must never reach a log or a history.
type Content struct {
	// ConfigMaps has the data of each, by "<namespace>/<name>".
	ConfigMaps map[string]map[string]string
	// PullSecret is nil if there is none, and else its .dockerconfigjson in base64.
	PullSecret *string
}

// HubSnapshot is what the hub has of a site.
type HubSnapshot struct {
	Content
	// Imported is true if the site has a ManagedCluster, of which Available and Version tell.
	Imported, Available bool
	Version             string
	Policies            []SitePolicy
}

// SitePolicy is a policy on a site.
type SitePolicy struct {
	Name              string
	Enforced, HasWave bool
	// Verdict is the policy's status.compliant.
	Verdict string
	// Targets has the label lca.openshift.io/target-ocp-version of each object that it wants, and that has one.
	Targets []string
}

// ReadImageBased is Read for an image-based upgrade. With no target it judges against the request's, if it
// checks one with a seed, and otherwise against the version that the cluster runs.
func ReadImageBased(s ImageSnapshot, q wire.Query) wire.Reading {
	first := q.Checks && q.Target == ""
	if q.Checks && !q.Request.Action.Follows() {
		q.Target = q.Request.To
	}
	q.Target = cmp.Or(q.Target, s.ClusterVersion.latest().Version)
	r := Read(s.Snapshot, q)
	r.Lifecycle, r.Report.Findings = JudgeLifecycle(s.Agent, s.ClusterVersion, q.Request), nil
	if s.Agent != nil {
		r.Report.Stages = s.Agent.stages()
	}
	if RollBack.Applies(r.Lifecycle) {
		r.Report.RollbackUntil = s.Agent.Status.RollbackExpiration.UTC()
	}
	if q.Checks {
		r.Report.Findings = imagePreflight(s, q.Request, r.Lifecycle)
	}
	// Nothing else matters of a site that the request is not for. An agent that is starting shows no stage.
	if only := q.Request.Only.Finding(r.Report.Stages); first && only != nil && r.Lifecycle.State != wire.LifecycleStarting {
		r.Report.Findings = only
	}
	if q.Policies {
		r.Unjudged, r.Report.NonCompliant = s.Hub.judgePolicies(q.Target)
	}
	restate(&r)
	return r
}

// restate replaces what only holds for an update by the cluster's version operator.
func restate(r *wire.Reading) {
	report, state := &r.Report, contract.UpgradeStateIdle
	for i, o := range report.Operators {
		if o.Role == contract.UpgradeRoleCause && !r.Started() {
			report.Operators[i].Role = contract.UpgradeRoleWaiting
		}
	}
	switch r.Lifecycle.State {
	case wire.LifecyclePreparing, wire.LifecyclePivoting, wire.LifecycleRollingBack, wire.LifecycleCleaning, wire.LifecycleStarting:
		state = contract.UpgradeStateProgressing
	case wire.LifecyclePrepared:
		state = contract.UpgradeStateNotStarted
	case wire.LifecyclePrepFailed, wire.LifecycleUpgradeFailed, wire.LifecycleRollbackFailed:
		// After an automatic rollback the old version is whole.
		if r.Started() && r.Lifecycle.State == wire.LifecycleUpgradeFailed && !r.Lifecycle.Pivoted {
			return
		}
		state = contract.UpgradeStateFailing
	default:
		if r.Started() {
			return
		}
	}
	report.State, report.Explanation = state, clip("the Lifecycle Agent: "+describe(r.Lifecycle))
}

// judgePolicies first waits for the version label, which shows that the klusterlet is back, and by which policies are placed.
func (h HubSnapshot) judgePolicies(target string) (unjudged string, nonCompliant []string) {
	switch {
	case !h.Imported:
		return "", nil
	case !h.Available || h.Version != target:
		return "the hub has not heard from the cluster at " + target + "; its klusterlet returns only through a backup", nil
	}
	var silent []string
	for _, p := range h.Policies {
		switch p.Verdict {
		case "":
			silent = append(silent, p.Name)
		case "NonCompliant":
			nonCompliant = append(nonCompliant, p.Name)
		}
	}
	if len(silent) > 0 {
		unjudged = clip("the cluster has not reported on the policies " + strings.Join(silent, ", "))
	}
	return unjudged, contract.Listed(nonCompliant)
}
