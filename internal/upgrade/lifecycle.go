package upgrade

import (
	"cmp"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The Lifecycle Agent's stages.
const (
	StageIdle     = "Idle"
	StagePrep     = "Prep"
	StageUpgrade  = "Upgrade"
	StageRollback = "Rollback"
)

const (
	// AgentNamespace is where the agent looks for a pull secret.
	AgentNamespace = "openshift-lifecycle-agent"
	// CleanupAnnotation has the agent try a failed abort or finalize again. The agent removes it.
	CleanupAnnotation  = "lca.openshift.io/manual-cleanup-done"
	autoRollbackPrefix = "auto-rollback-on-failure.lca.openshift.io/"
)

// ImageBasedUpgrade is the object of that kind named "upgrade". The agent makes it again after each
// reboot, so neither its UID nor its generation says anything.
type ImageBasedUpgrade struct {
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Stage string `json:"stage"`
		SeedSpec
	} `json:"spec"`
	Status struct {
		Conditions         Conditions `json:"conditions"`
		ValidNextStages    []string   `json:"validNextStages"`
		RollbackExpiration time.Time  `json:"rollbackAvailabilityExpiration"`
	} `json:"status"`
}

// SeedSpec is the part of the spec that is frozen from Prep on. Every field is always written: a merge
// patch that left one out would keep the last upgrade's.
type SeedSpec struct {
	Seed struct {
		Version    string     `json:"version"`
		Image      string     `json:"image"`
		PullSecret *Reference `json:"pullSecretRef"`
	} `json:"seedImageRef"`
	Backups        []Reference   `json:"oadpContent"`
	ExtraManifests []Reference   `json:"extraManifests"`
	AutoRollback   *AutoRollback `json:"autoRollbackOnFailure"`
}

// Reference names an object on the site.
type Reference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// AutoRollback sets the agent's init monitor.
type AutoRollback struct {
	TimeoutSeconds int `json:"initMonitorTimeoutSeconds"`
}

// ParseReference reads "<namespace>/<name>", or a bare name.
func ParseReference(text string) Reference {
	namespace, name := path.Split(text)
	return Reference{strings.TrimSuffix(namespace, "/"), name}
}

// SpecOf returns the spec that a request with a seed asks for.
func SpecOf(r contract.UpgradeRequest) (spec SeedSpec) {
	spec.Seed.Version, spec.Seed.Image = r.To, r.Seed.Image
	if r.Seed.PullSecret != "" {
		spec.Seed.PullSecret = &Reference{Name: ParseReference(r.Seed.PullSecret).Name}
	}
	for _, name := range r.Seed.Backups {
		spec.Backups = append(spec.Backups, ParseReference(name))
	}
	for _, name := range r.Seed.ExtraManifests {
		spec.ExtraManifests = append(spec.ExtraManifests, ParseReference(name))
	}
	if timeout := contract.Duration(r.Seed.AgentTimeout); timeout > 0 {
		spec.AutoRollback = &AutoRollback{int(timeout / time.Second)}
	}
	return spec
}

func (s SeedSpec) equal(other SeedSpec) bool {
	timeout := func(s SeedSpec) AutoRollback { return *cmp.Or(s.AutoRollback, &AutoRollback{}) }
	return reflect.DeepEqual(s.Seed, other.Seed) && timeout(s) == timeout(other) &&
		slices.Equal(s.Backups, other.Backups) && slices.Equal(s.ExtraManifests, other.ExtraManifests)
}

// stageStates has each stage's states: running, completed and failed.
var stageStates = map[string]map[contract.UpgradeStageState]wire.LifecycleState{
	StagePrep:     statesOf(wire.LifecyclePreparing, wire.LifecyclePrepared, wire.LifecyclePrepFailed),
	StageUpgrade:  statesOf(wire.LifecyclePivoting, wire.LifecycleUpgraded, wire.LifecycleUpgradeFailed),
	StageRollback: statesOf(wire.LifecycleRollingBack, wire.LifecycleRolledBack, wire.LifecycleRollbackFailed),
	StageIdle:     statesOf(wire.LifecycleCleaning, wire.LifecycleIdle, wire.LifecycleCleanupFailed),
}

func statesOf(running, completed, failed wire.LifecycleState) map[contract.UpgradeStageState]wire.LifecycleState {
	return map[contract.UpgradeStageState]wire.LifecycleState{
		contract.UpgradeStageRunning: running, contract.UpgradeStageCompleted: completed, contract.UpgradeStageFailed: failed,
	}
}

// stage says how one stage stands. Only its InProgress condition has the cause of a failure.
func (u ImageBasedUpgrade) stage(name string) contract.UpgradeStage {
	conditions := u.Status.Conditions
	stage := contract.UpgradeStage{Name: name, State: contract.UpgradeStageRunning}
	completed, told := conditions.Get(name+"Completed"), conditions.Get(name+"InProgress")
	failed := completed.Status == isFalse
	if name == StageIdle {
		completed = conditions.Get(StageIdle)
		_, retrying := u.Metadata.Annotations[CleanupAnnotation]
		told, failed = completed, strings.HasSuffix(completed.Reason, "Failed") && !retrying
	}
	switch stage.Message = clip(cmp.Or(told.Message, completed.Message)); {
	case completed.Status == isTrue:
		stage.State, stage.Message = contract.UpgradeStageCompleted, ""
	case failed:
		stage.State = contract.UpgradeStageFailed
	case stage.Message == "":
		stage.Message = "the Lifecycle Agent has not taken it up"
	}
	return stage
}

// current goes by the spec, since the conditions are those of the last stage until the agent has read it.
func (u ImageBasedUpgrade) current() contract.UpgradeStage {
	return u.stage(cmp.Or(u.Spec.Stage, StageIdle))
}

// stages returns those that have begun. An idle agent has none.
func (u ImageBasedUpgrade) stages() (begun []contract.UpgradeStage) {
	current := u.current()
	if len(u.Status.Conditions) == 0 || current.Name == StageIdle && current.State == contract.UpgradeStageCompleted {
		return nil
	}
	for _, name := range []string{StagePrep, StageUpgrade, StageRollback} {
		if stage := u.stage(name); name != current.Name && stage.State != contract.UpgradeStageRunning {
			begun = append(begun, stage)
		}
	}
	return append(begun, current)
}

// JudgeLifecycle says how the agent stands towards a request. u is nil if the cluster has no such kind.
func JudgeLifecycle(u *ImageBasedUpgrade, cv ClusterVersion, r contract.UpgradeRequest) wire.Lifecycle {
	if u == nil {
		return wire.Lifecycle{State: wire.LifecycleAbsent, Message: "the cluster does not serve imagebasedupgrades.lca.openshift.io"}
	}
	stage := u.current()
	state, known := stageStates[stage.Name][stage.State]
	if len(u.Status.Conditions) == 0 || !known {
		return wire.Lifecycle{State: wire.LifecycleStarting, Message: "the Lifecycle Agent has not reported in its ImageBasedUpgrade"}
	}
	enabled := func(trigger string) bool { return u.Metadata.Annotations[autoRollbackPrefix+trigger] != "Disabled" }
	l := wire.Lifecycle{
		State: state, Message: stage.Message, Version: clip(u.Spec.Seed.Version), Pivoted: cv.Started(u.Spec.Seed.Version),
		Next: u.Status.ValidNextStages, RollsBack: enabled("upgrade-completion") || enabled("init-monitor"),
	}
	switch {
	case stage.Name == StageIdle:
	case r.Action.Follows() || stage.Name != StagePrep:
		l.Other = r.To != "" && r.To != l.Version
	case state != wire.LifecyclePrepFailed:
		l.Other = !u.Spec.equal(SpecOf(r))
	}
	return l
}

// Transition is a stage to ask the agent for, and the states from which that is meant.
type Transition struct {
	Stage string
	from  []wire.LifecycleState
}

// The transitions. All but the first three lead to Idle, which aborts or finalizes by where the agent is.
var (
	Prepare  = Transition{StagePrep, []wire.LifecycleState{wire.LifecycleIdle}}
	Pivot    = Transition{StageUpgrade, []wire.LifecycleState{wire.LifecyclePrepared}}
	RollBack = Transition{StageRollback, []wire.LifecycleState{
		wire.LifecyclePivoting, wire.LifecycleUpgraded, wire.LifecycleUpgradeFailed,
	}}
	Finalize = Transition{StageIdle, []wire.LifecycleState{wire.LifecycleUpgraded, wire.LifecycleRolledBack, wire.LifecycleCleanupFailed}}
	Discard  = Transition{StageIdle, []wire.LifecycleState{
		wire.LifecyclePreparing, wire.LifecyclePrepared, wire.LifecyclePrepFailed,
		wire.LifecycleUpgradeFailed, wire.LifecycleRolledBack, wire.LifecycleCleanupFailed,
	}}
	// Retry makes way for another Prep, and Stop ends what an aborted upgrade has under way.
	Retry = Transition{StageIdle, []wire.LifecycleState{wire.LifecyclePrepFailed}}
	Stop  = Transition{StageIdle, []wire.LifecycleState{wire.LifecyclePreparing, wire.LifecyclePivoting}}
)

// Applies reports whether the agent is where the transition starts.
func (t Transition) Applies(l wire.Lifecycle) bool {
	if l.Other || !slices.Contains(t.from, l.State) {
		return false
	}
	// An unfinished upgrade can be aborted only on the old system, and rolled back only on the new.
	unfinished := l.State == wire.LifecyclePivoting || l.State == wire.LifecycleUpgradeFailed
	return !unfinished || l.Pivoted == (t.Stage == StageRollback)
}

// Allowed reports whether the cluster would take the transition now.
func (t Transition) Allowed(l wire.Lifecycle) bool {
	return slices.Contains(l.Next, t.Stage) || l.State == wire.LifecycleCleanupFailed
}
