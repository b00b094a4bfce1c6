package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// The deadlines that hold unless a request sets others. Those of the operators are the times after
// which the cluster itself calls one slow.
const (
	defaultAcceptance    = 10 * time.Minute
	defaultOperator      = 30 * time.Minute
	defaultMachineConfig = 90 * time.Minute
	defaultControlPlane  = 4 * time.Hour
	defaultPerMachine    = 30 * time.Minute
	defaultGate          = 30 * time.Minute
	defaultSubscription  = 30 * time.Minute
)

// Wait is something that has not happened yet.
type Wait struct {
	Kind          contract.UpgradeSubject
	Name, Message string
	Limit         time.Duration
	// Queued marks an operator whose turn has not come, and Reached one whose turn it is.
	Queued, Reached bool
}

// Deadlines turn a reading into waits.
type Deadlines contract.UpgradeDeadlines

// limit returns a duration of a request that has been validated.
func limit(set string, otherwise time.Duration) time.Duration {
	return cmp.Or(contract.Duration(set), otherwise)
}

// Cluster is a wait for the cluster as a whole to answer, or to take a change.
func (d Deadlines) Cluster(name, message string) []Wait {
	return []Wait{{Kind: contract.UpgradeOfCluster, Name: name, Message: message, Limit: limit(d.Acceptance, defaultAcceptance)}}
}

// Clearance waits until preflight finds no obstacle.
func (d Deadlines) Clearance(r wire.Reading) []Wait {
	if obstacles := Obstacles(r.Report.Findings); len(obstacles) > 0 {
		return d.Cluster("preflight", fmt.Sprintf("%s cannot be requested yet: %s", r.Report.Target, strings.Join(obstacles, "; ")))
	}
	return nil
}

// Start waits until the cluster has accepted the request.
func (d Deadlines) Start(r wire.Reading) []Wait {
	if r.Started() {
		return nil
	}
	return d.Cluster("acceptance", "the update has not started: "+r.Report.Explanation)
}

// Platform waits for each operator that is not skipped, and for the cluster's own last word.
func (d Deadlines) Platform(r wire.Reading, skipped []string) []Wait {
	if r.ControlPlaneDone(skipped) {
		return nil
	}
	var waits []Wait
	message := r.Report.Explanation
	for _, o := range r.Report.Operators {
		switch {
		case o.Role == contract.UpgradeRoleDone:
		case !slices.Contains(skipped, o.Name):
			waits = append(waits, d.operator(o, r))
		case o.Role == contract.UpgradeRoleCause && !r.Completed:
			message = fmt.Sprintf("operator %s is skipped, but the cluster itself still waits for it: %s", o.Name, r.Report.Explanation)
		}
	}
	allowed := limit(d.ControlPlane, defaultControlPlane)
	return append(waits, Wait{Kind: contract.UpgradeOfCluster, Name: "control plane", Message: message, Limit: allowed})
}

func (d Deadlines) operator(o contract.UpgradeOperator, r wire.Reading) Wait {
	message, usual := o.Message, defaultOperator
	if o.Version != r.Report.Target {
		message = fmt.Sprintf("it reports %s, not %s; %s", cmp.Or(o.Version, "no version"), r.Report.Target, o.Message)
	}
	if o.Name == "machine-config" {
		usual = defaultMachineConfig
	}
	return Wait{
		Kind: contract.UpgradeOfOperator, Name: o.Name, Message: message,
		Limit:  limit(d.Operators[o.Name], limit(d.Operator, usual)),
		Queued: o.Role == contract.UpgradeRoleWaiting, Reached: o.Role == contract.UpgradeRoleCause,
	}
}

// Pools waits for each pool, and for any operator that the reboots upset.
func (d Deadlines) Pools(r wire.Reading, skipped []string) (waits []Wait) {
	for _, p := range r.Report.Pools {
		if !p.Pending {
			continue
		}
		message := fmt.Sprintf("%d of %d machines are updated", p.Updated, p.Machines)
		if p.Paused {
			message += "; it is paused, and not by this upgrade"
		}
		if p.Message != "" {
			message += "; " + p.Message
		}
		usual := time.Duration(min(max(p.Machines, 1), 1000)) * defaultPerMachine
		waits = append(waits, Wait{Kind: contract.UpgradeOfPool, Name: p.Name, Message: message, Limit: limit(d.Pool, usual)})
	}
	return append(waits, d.Platform(r, skipped)...)
}

// Gates waits for each gate that is closed.
func (d Deadlines) Gates(r wire.Reading) (waits []Wait) {
	for _, gate := range r.ClosedGates {
		allowed := limit(d.Gate, defaultGate)
		waits = append(waits, Wait{Kind: contract.UpgradeOfGate, Name: gate.Name, Message: gate.Message, Limit: allowed})
	}
	return waits
}

// OLM waits for the expected CSV of a subscription.
func (d Deadlines) OLM(r wire.Reading, name string) []Wait {
	if r.Subscription.Done {
		return nil
	}
	message := r.Subscription.Stage
	if r.Subscription.Detail != "" {
		message += ": " + r.Subscription.Detail
	}
	return []Wait{{Kind: contract.UpgradeOfSubscription, Name: name, Message: message, Limit: limit(d.Subscription, defaultSubscription)}}
}

// ConditionGate returns why a gate on an operator's condition is closed, or "" if it holds.
func (s Snapshot) ConditionGate(gate contract.UpgradeGate) string {
	o, exists := s.Operator(gate.Operator)
	switch c := o.Status.Conditions.Get(gate.Condition); {
	case !exists:
		return "the cluster has no operator " + gate.Operator
	case c.Status != cmp.Or(gate.Status, isTrue):
		return c.describe()
	default:
		return ""
	}
}
