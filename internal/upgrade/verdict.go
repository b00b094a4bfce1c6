package upgrade

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// Judge says how a snapshot stands towards a version, and why. It reads no clock and no timestamp.
func Judge(s Snapshot, target string) (verdict contract.UpgradeVerdict, why string) {
	verdict = contract.UpgradeVerdict{
		Target:            target,
		OperatorsTotal:    len(s.Operators),
		OperatorsAtTarget: len(s.operators(func(o Operator) bool { return o.at(target) })),
		Behind:            s.operators(func(o Operator) bool { return o.version() != target }),
		Degraded:          s.operators(Operator.degraded),
		Unavailable:       s.operators(Operator.unavailable),
		NotUpgradeable:    s.operators(Operator.notUpgradeable),
		PoolsPending:      s.pools(Pool.pending),
	}
	if s.ClusterVersion.Started(target) {
		verdict.State, why = s.stateOnceStarted(verdict)
	} else {
		verdict.State, why = s.stateBeforeStart(target)
	}
	return verdict, clip(why)
}

func (s Snapshot) stateOnceStarted(v contract.UpgradeVerdict) (contract.UpgradeState, string) {
	conditions := s.ClusterVersion.Status.Conditions
	completed := s.ClusterVersion.latest().State == "Completed"
	settled := completed && v.OperatorsAtTarget == v.OperatorsTotal
	moving := s.pools(func(p Pool) bool { return p.pending() && !p.Spec.Paused })
	switch {
	case conditions.is("Failing", isTrue):
		return contract.UpgradeStateFailing, conditions.Get("Failing").describe()
	case settled && len(v.PoolsPending) == 0:
		return contract.UpgradeStateComplete, "every operator and every pool is at " + v.Target
	case settled && len(moving) == 0:
		return contract.UpgradeStateBlocked, "the control plane is done, but these pools are paused: " + strings.Join(v.PoolsPending, ", ")
	case settled:
		return contract.UpgradeStateProgressing, "the control plane is done, and these pools are not: " + strings.Join(moving, ", ")
	case completed:
		unsettled := strings.Join(s.operators(func(o Operator) bool { return !o.at(v.Target) }), ", ")
		return contract.UpgradeStateProgressing, "history says Completed, but these operators are not done: " + unsettled
	default:
		return contract.UpgradeStateProgressing, conditions.Get("Progressing").describe()
	}
}

func (s Snapshot) stateBeforeStart(target string) (contract.UpgradeState, string) {
	cv := s.ClusterVersion
	requested := cv.Requested(target)
	refusal, refused := cv.refusal(target)
	bar := s.bar(target)
	trouble, busy := cv.Status.Conditions.firstTrue("Invalid", "Failing", "Progressing")
	switch {
	case requested && refused:
		return contract.UpgradeStateBlocked, "the cluster refuses the request: " + refusal.describe()
	case bar != "" && (!requested || !cv.Spec.DesiredUpdate.Force):
		return contract.UpgradeStateBlocked, bar
	case requested && cv.Status.ObservedGeneration < cv.Metadata.Generation:
		const unread = "%s is requested, but the version operator has not read the request (it has observed generation %d of %d)"
		return contract.UpgradeStateNotStarted, fmt.Sprintf(unread, target, cv.Status.ObservedGeneration, cv.Metadata.Generation)
	case requested:
		return contract.UpgradeStateNotStarted, target + " is requested, and the cluster has neither started nor refused it"
	case busy:
		at := cv.Status.Desired.Version
		return contract.UpgradeStateBlocked, fmt.Sprintf("the cluster is not settled at %s: %s", at, trouble.describe())
	default:
		return contract.UpgradeStateIdle, target + " is not requested"
	}
}

// bar returns which of the cluster's own preconditions forbids target, or "".
func (s Snapshot) bar(target string) string {
	cv := s.ClusterVersion
	move, objectors := cv.moveTo(target), s.operators(Operator.notUpgradeable)
	switch {
	case move.laterMinor && len(objectors) > 0:
		return "a minor update is barred by Upgradeable=False on " + strings.Join(objectors, ", ")
	case move.laterMinor && cv.Status.Conditions.is("Upgradeable", isFalse):
		return "a minor update is barred by " + cv.Status.Conditions.Get("Upgradeable").describe()
	case move.jump:
		return fmt.Sprintf("%s is more than one minor above %s", target, cv.Status.Desired.Version)
	case move.down && !cv.rollsBackTo(target):
		return fmt.Sprintf("%s is below %s", target, cv.Status.Desired.Version)
	default:
		return ""
	}
}

// operators returns the sorted names of those that match. It is never nil.
func (s Snapshot) operators(match func(Operator) bool) []string {
	names := []string{}
	for _, o := range s.Operators {
		if match(o) {
			names = append(names, o.Metadata.Name)
		}
	}
	slices.Sort(names)
	return names
}

// pools returns the sorted names of those that match. It is never nil.
func (s Snapshot) pools(match func(Pool) bool) []string {
	names := []string{}
	for _, p := range s.Pools {
		if match(p) {
			names = append(names, p.Metadata.Name)
		}
	}
	slices.Sort(names)
	return names
}
