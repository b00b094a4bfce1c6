package upgrade

import (
	"fmt"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The deadlines of the agent's stages, unless a request sets others.
const (
	defaultPrepare = 2 * time.Hour
	defaultPivot   = time.Hour
)

// Progress is how a stage stands: it has waits, or an outcome that ends the upgrade, or it is done.
type Progress struct {
	Waits   []Wait
	Outcome contract.UpgradePhase
	Message string
}

// Reboot is how long a cluster may be silent in a pivot or a rollback.
func (d Deadlines) Reboot() time.Duration { return limit(d.Pivot, defaultPivot) }

func (d Deadlines) running(stage, message string) Progress {
	allowed := d.Reboot()
	if stage == StagePrep {
		allowed = limit(d.Prepare, defaultPrepare)
	}
	return Progress{Waits: []Wait{{Kind: contract.UpgradeOfStage, Name: stage, Message: message, Limit: allowed}}}
}

func failed(format string, args ...any) Progress {
	return Progress{Outcome: contract.UpgradeFailed, Message: fmt.Sprintf(format, args...)}
}

// otherwise is for the states that no stage expects.
func (d Deadlines) otherwise(stage string, l wire.Lifecycle) Progress {
	switch l.State {
	case wire.LifecycleAbsent, wire.LifecycleStarting:
		return d.running(stage, l.Message)
	case wire.LifecycleCleanupFailed:
		return failed("the Lifecycle Agent could not clean up: %s; once the cause is gone, `finalize` or `discard` has it try again",
			l.Message)
	default:
		why := "someone else has given the Lifecycle Agent an order: " + describe(l)
		return Progress{Outcome: contract.UpgradeSuperseded, Message: why}
	}
}

// describe says where the agent is.
func describe(l wire.Lifecycle) string {
	text := strings.ReplaceAll(map[wire.LifecycleState]string{
		wire.LifecycleIdle:           "it has no upgrade in hand",
		wire.LifecyclePreparing:      "it is preparing for VERSION",
		wire.LifecyclePrepared:       "it has prepared for VERSION",
		wire.LifecyclePrepFailed:     "it failed to prepare for VERSION",
		wire.LifecyclePivoting:       "it is upgrading to VERSION",
		wire.LifecycleUpgraded:       "it has upgraded to VERSION, which is not finalized",
		wire.LifecycleUpgradeFailed:  "it failed to upgrade to VERSION",
		wire.LifecycleRollingBack:    "it is rolling back from VERSION",
		wire.LifecycleRolledBack:     "it has rolled back from VERSION, which is not finalized",
		wire.LifecycleRollbackFailed: "it failed to roll back from VERSION",
		wire.LifecycleCleaning:       "it is cleaning up",
		wire.LifecycleCleanupFailed:  "it failed to clean up",
	}[l.State], "VERSION", l.Version)
	if text == "" || l.Message == "" {
		return text + l.Message
	}
	return text + " (" + l.Message + ")"
}

// Ready waits until the agent would take a transition, or is somewhere that the transition does not start.
func (d Deadlines) Ready(t Transition, r wire.Reading) []Wait {
	switch l := r.Lifecycle; {
	case l.State == wire.LifecycleAbsent || l.State == wire.LifecycleStarting:
		return d.Cluster("agent", l.Message)
	case l.State == wire.LifecycleCleaning && t.Stage == StagePrep:
		return d.running(StageIdle, l.Message).Waits
	case t.Applies(l) && !t.Allowed(l):
		return d.Cluster("agent", "the Lifecycle Agent does not offer the stage "+t.Stage+" yet")
	default:
		return nil
	}
}

// Preparation follows the stage Prep.
func (d Deadlines) Preparation(r wire.Reading) Progress {
	switch l := r.Lifecycle; {
	case l.Other:
	case l.State == wire.LifecyclePreparing:
		return d.running(StagePrep, l.Message)
	case l.State == wire.LifecyclePrepFailed:
		return failed("Prep failed, and the cluster runs as before: %s", l.Message)
	case l.State == wire.LifecyclePrepared, l.State == wire.LifecyclePivoting, l.State == wire.LifecycleUpgraded:
		return Progress{}
	}
	return d.otherwise(StagePrep, r.Lifecycle)
}

// Pivoting follows the stage Upgrade. The cluster looks upgraded long before the agent says so, and only that counts.
// seen is true if the cluster has been seen on the new system.
func (d Deadlines) Pivoting(r wire.Reading, seen bool) Progress {
	switch l := r.Lifecycle; {
	case l.Other:
	case l.State == wire.LifecyclePivoting:
		return d.running(StageUpgrade, l.Message)
	case l.State == wire.LifecycleUpgradeFailed:
		return d.failedPivot(r, seen)
	case l.State == wire.LifecycleUpgraded:
		return Progress{}
	case r.Started() && (l.State == wire.LifecycleCleaning || l.State == wire.LifecycleIdle):
		return Progress{} // Only a finalize leads there on the new system.
	}
	return d.otherwise(StageUpgrade, r.Lifecycle)
}

// failedPivot tells an automatic rollback from other failures. It leaves the stage at Upgrade, and no condition of its own.
func (d Deadlines) failedPivot(r wire.Reading, seen bool) Progress {
	switch l := r.Lifecycle; {
	case l.Pivoted && l.RollsBack:
		return d.running(StageUpgrade, "it has failed, and the Lifecycle Agent will roll back: "+l.Message)
	case l.Pivoted:
		return failed("the upgrade failed on the new system, whose automatic rollback is off: %s; `rollback` goes back", l.Message)
	case seen || strings.Contains(strings.ToLower(l.Message), "rollback"):
		const format = "the Lifecycle Agent has rolled the cluster back to %s: %s; `discard` makes way for another attempt"
		return Progress{Outcome: contract.UpgradeRolledBack, Message: fmt.Sprintf(format, r.Report.Version, l.Message)}
	default:
		return failed("the upgrade failed, and the cluster is still at %s: %s; `discard` makes way for another attempt",
			r.Report.Version, l.Message)
	}
}

// Rollback follows the stage Rollback. An automatic one may come first.
func (d Deadlines) Rollback(r wire.Reading) Progress {
	switch l := r.Lifecycle; {
	case l.State == wire.LifecycleRollingBack:
		return d.running(StageRollback, l.Message)
	case l.State == wire.LifecycleRollbackFailed:
		return failed("the rollback failed: %s", l.Message)
	case l.State == wire.LifecycleRolledBack, l.State == wire.LifecycleUpgradeFailed && !l.Pivoted:
		return Progress{}
	default:
		return d.otherwise(StageRollback, l)
	}
}

// Cleanup follows the stage Idle.
func (d Deadlines) Cleanup(r wire.Reading) Progress {
	switch l := r.Lifecycle; l.State {
	case wire.LifecycleCleaning:
		return d.running(StageIdle, l.Message)
	case wire.LifecycleIdle:
		return Progress{}
	default:
		return d.otherwise(StageIdle, l)
	}
}

// Policies waits until the hub has a verdict on each policy of the new version.
func (d Deadlines) Policies(r wire.Reading) []Wait {
	if r.Unjudged == "" {
		return nil
	}
	return []Wait{{Kind: contract.UpgradeOfCluster, Name: "policies", Message: r.Unjudged, Limit: limit(d.Gate, defaultGate)}}
}
