package activities

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// heldBy begins every text that says which freeze holds a site.
const heldBy = "the site is held by "

// calendar may be a moment old unless live is set, since hundreds of waiting sites ask for it. A step that changes a site reads it live.
func (e *Environment) calendar(ctx context.Context, live bool) (freeze.Calendar, error) {
	if live {
		e.calendars.Forget("")
	}
	return e.calendars.Get(ctx, "", policyInterval, func(ctx context.Context) (freeze.Calendar, error) {
		record, err := e.readFreezes(ctx)
		if err != nil {
			return freeze.Calendar{}, err
		}
		return record.Calendar(), nil
	})
}

func (e *Environment) spansOf(ctx context.Context, calendar freeze.Calendar, site string) (freeze.Spans, error) {
	if calendar.Empty() {
		return nil, nil
	}
	cluster, err := e.Hub.Cache.Get(ctx, kube.ClusterRef(site))
	if cluster == nil {
		return calendar.Of(site), kube.IgnoreMissingAPI(err)
	}
	return calendar.Of(site, cluster.Labels), nil
}

// frozen says which freeze holds a site now, or "".
func (e *Environment) frozen(ctx context.Context, site string, live bool) (string, error) {
	calendar, err := e.calendar(ctx, live)
	if err != nil {
		return "", err
	}
	spans, err := e.spansOf(ctx, calendar, site)
	if span := spans.At(time.Now()); span != nil {
		return heldBy + span.String(), err
	}
	return "", err
}

// checkNotFrozen fails with wire.ErrorFrozen if a freeze holds the site.
func (e *Environment) checkNotFrozen(ctx context.Context, site string) error {
	why, err := e.frozen(ctx, site, true)
	if why != "" {
		return temporal.NewNonRetryableApplicationError(why, wire.ErrorFrozen, nil)
	}
	return err
}

// findFreeze adds a freeze to the findings of an upgrade's preflight. Later steps wait for its end instead.
func (u *Upgrades) findFreeze(ctx context.Context, q wire.Query, reading *wire.Reading) error {
	if u.Frozen == nil || q.Target != "" || reading.Unreachable != "" || !disruptionIsAhead(q, *reading) {
		return nil
	}
	why, err := u.Frozen(ctx, q.Site, true)
	if why != "" {
		reading.Report.Findings = append(reading.Report.Findings, contract.UpgradeFinding{
			Check: contract.UpgradeCheckFreeze, Message: why + "; `ztpflow freeze override " + q.Site + "` lets it out",
		})
	}
	return err
}

// disruptionIsAhead is false for a request that only prepares or cleans up, and for a cluster that has begun what it asks.
func disruptionIsAhead(q wire.Query, r wire.Reading) bool {
	switch {
	case !q.Request.Disrupts() || q.Request.ImageBased() && !q.Checks:
		return false
	case q.Request.Action == contract.UpgradeActionRollback:
		return upgrade.RollBack.Applies(r.Lifecycle)
	default:
		return !r.Started() && r.Lifecycle.State != wire.LifecyclePivoting
	}
}

func isFreeze(f contract.UpgradeFinding) bool { return f.Check == contract.UpgradeCheckFreeze }

// freezeAhead says which freeze stands before the next change of a rollout's upgrade, or "".
func (u *Units) freezeAhead(ctx context.Context, inspection wire.Inspection, s contract.UpgradeStatus) string {
	phase := s.Phase
	changes := phase == contract.UpgradePreflight || phase == contract.UpgradeRequesting || phase == contract.UpgradeSubscriptions
	if !changes || !s.Request.Disrupts() || inspection.Cancelled {
		return ""
	}
	// The change itself fails if the freezes cannot be read.
	why, _ := u.frozen(ctx, inspection.Site, false)
	return why
}

// isMidway reports whether an upgrade has changed the cluster's version. To abort it would unpause pools, and so reboot machines.
func isMidway(s contract.UpgradeStatus) bool {
	betweenHops := s.Phase == contract.UpgradeRequesting && s.Request.Via != "" && s.Version == s.Request.Via
	return betweenHops || s.Phase == contract.UpgradeSubscriptions
}

// endedByFreeze reports whether a freeze has ended a rollout's upgrade, or has used up its time.
func endedByFreeze(s contract.UpgradeStatus, inspection wire.Inspection) bool {
	switch s.Phase {
	case contract.UpgradeRefused:
		return slices.ContainsFunc(s.Findings, isFreeze)
	case contract.UpgradeAborted:
		ours := s.Abort != nil && strings.TrimSuffix(s.Abort.By, contract.SelfDeclaredMark) == "ztpflow"
		return ours && (inspection.Frozen || strings.HasPrefix(s.Abort.Reason, heldBy))
	default:
		return false
	}
}
