package upgrade

import (
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxSeedJump is how many minors a seed may be ahead. The agent does not check it.
const maxSeedJump = 2

// imageAttempt is an action of an image-based upgrade that has not started.
type imageAttempt struct {
	ImageSnapshot
	request   contract.UpgradeRequest
	lifecycle wire.Lifecycle
}

type imageCheck = check[imageAttempt]

// asUsual makes a check of any upgrade one of an image-based upgrade.
func asUsual(run func(attempt) []finding) func(imageAttempt) []finding {
	return func(a imageAttempt) []finding {
		return run(attempt{Snapshot: a.Snapshot, request: a.request, target: a.request.To})
	}
}

var (
	agentChecks  = []imageCheck{{contract.UpgradeCheckAgent, checkAgent}, {contract.UpgradeCheckStage, checkStage}}
	healthChecks = []imageCheck{
		{contract.UpgradeCheckOperators, asUsual(checkOperators)},
		{contract.UpgradeCheckPools, asUsual(checkPools)},
	}
	seedChecks = []imageCheck{
		{contract.UpgradeCheckSingleNode, checkSingleNode},
		{contract.UpgradeCheckJump, checkSeedJump},
		{contract.UpgradeCheckDowngrade, checkSeedDowngrade},
		{contract.UpgradeCheckUnderWay, asUsual(checkUnderWay)},
		{contract.UpgradeCheckContent, checkContent},
		{contract.UpgradeCheckKlusterlet, checkKlusterletBackup},
		{contract.UpgradeCheckEnforced, checkHiddenManifests},
	}
)

// imagePreflight runs the checks of the request's action. Once the agent is past what they would prevent, there are none.
func imagePreflight(s ImageSnapshot, r contract.UpgradeRequest, l wire.Lifecycle) []finding {
	a := imageAttempt{s, r, l}
	pivoted := l.State == wire.LifecyclePivoting || l.State == wire.LifecycleUpgraded
	found := runChecks(agentChecks, a, nil)
	switch {
	case r.Action == contract.UpgradeActionRollback && RollBack.Applies(l):
		return runChecks([]imageCheck{{contract.UpgradeCheckExpiry, checkExpiry}}, a, r.Override)
	case r.Action == contract.UpgradeActionFinalize && Finalize.Applies(l) && l.State != wire.LifecycleCleanupFailed:
		return runChecks(slices.Concat(healthChecks, []imageCheck{{contract.UpgradeCheckKlusterlet, checkHeard}}), a, r.Override)
	case r.Action.Follows():
		return found
	case pivoted && !l.Other, Arrived(l, s.ClusterVersion.Started(r.To)):
		return nil
	default:
		return append(found, runChecks(slices.Concat(seedChecks, healthChecks), a, r.Override)...)
	}
}

// Arrived reports whether the cluster has the target, and the agent no upgrade in hand.
func Arrived(l wire.Lifecycle, atTarget bool) bool {
	return atTarget && (l.State == wire.LifecycleIdle || l.State == wire.LifecycleCleaning || l.State == wire.LifecycleAbsent)
}

func checkAgent(a imageAttempt) []finding {
	switch l := a.lifecycle; l.State {
	case wire.LifecycleAbsent:
		return []finding{stop("%s; install the Lifecycle Agent operator", l.Message)}
	case wire.LifecycleStarting:
		return []finding{stop("%s; see whether it runs in %s", l.Message, AgentNamespace)}
	default:
		return nil
	}
}

func checkStage(a imageAttempt) []finding {
	l := a.lifecycle
	var fits bool
	resting := l.State == wire.LifecycleIdle || l.State == wire.LifecycleCleaning
	switch a.request.Action {
	case contract.UpgradeActionRollback:
		fits = RollBack.Applies(l) || l.State == wire.LifecycleRollingBack || l.State == wire.LifecycleRolledBack
	case contract.UpgradeActionFinalize:
		fits = Finalize.Applies(l) || resting
	case contract.UpgradeActionDiscard:
		fits = Discard.Applies(l) || resting
	default:
		fits = resting || l.State == wire.LifecyclePreparing || l.State == wire.LifecyclePrepared || l.State == wire.LifecyclePrepFailed
	}
	if fits && !l.Other || l.State == wire.LifecycleAbsent || l.State == wire.LifecycleStarting {
		return nil
	}
	where := describe(l)
	if l.Other && l.Version == a.request.To {
		where += ", with another seed, pull secret, timeout or list of ConfigMaps"
	}
	return []finding{stop("the Lifecycle Agent is not where this could begin: %s; %s", where, choices(l))}
}

// choices names the actions that the agent would take.
func choices(l wire.Lifecycle) string {
	l.Other = false
	var open []string
	if RollBack.Applies(l) {
		open = append(open, "`rollback`")
	}
	if Finalize.Applies(l) {
		open = append(open, "`finalize`")
	}
	if Discard.Applies(l) {
		open = append(open, "`discard`")
	}
	if len(open) == 0 {
		return "there is nothing to roll back, finalize or discard now"
	}
	return "it would take " + strings.Join(open, " or ")
}

func checkExpiry(a imageAttempt) []finding {
	if until := a.Agent.Status.RollbackExpiration; !until.IsZero() && a.Now.After(until) {
		return []finding{stop("the old system's certificates were good until %s; after a rollback they may need to be recovered by hand",
			until.UTC().Format(time.RFC3339))}
	}
	return nil
}

func checkHeard(a imageAttempt) []finding {
	// After a rollback the klusterlet is the one that the cluster had, and the hub is only late to hear it.
	if a.Hub.Imported && !a.Hub.Available && a.lifecycle.State != wire.LifecycleRolledBack {
		return []finding{stop("the hub does not hear from the cluster")}
	}
	return nil
}

func checkSingleNode(a imageAttempt) []finding {
	machines := 0
	for _, p := range a.Pools {
		machines += p.Status.MachineCount
	}
	if machines > 1 {
		return []finding{stop("the cluster has %d nodes, and an image-based upgrade is for a single one", machines)}
	}
	return nil
}

func checkSeedJump(a imageAttempt) []finding {
	current := a.ClusterVersion.Status.Desired.Version
	far := moveBetween(current, a.request.To).jump
	from, _ := semver.Parse(current) // There is no jump unless both parse.
	to, _ := semver.Parse(a.request.To)
	if far && (to.Major != from.Major || to.Minor > from.Minor+maxSeedJump) {
		return []finding{stop("%s is more than %d minors above %s, which is not supported", a.request.To, maxSeedJump, current)}
	}
	return nil
}

func checkSeedDowngrade(a imageAttempt) []finding {
	if a.ClusterVersion.moveTo(a.request.To).down {
		return []finding{stop("%s is below %s, and Prep would fail", a.request.To, a.ClusterVersion.Status.Desired.Version)}
	}
	return nil
}
