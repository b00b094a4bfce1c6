package contract

import "time"

// UpgradeState is how one reading of a cluster stands towards a version.
type UpgradeState string

// The states. One reading cannot tell a fresh wait from a stuck one: an upgrade adds the deadlines.
const (
	// UpgradeStateIdle means not requested, and no obstacle known.
	UpgradeStateIdle UpgradeState = "idle"
	// UpgradeStateBlocked means that nothing moves until someone acts or another update ends.
	UpgradeStateBlocked     UpgradeState = "blocked"
	UpgradeStateNotStarted  UpgradeState = "not-started"
	UpgradeStateProgressing UpgradeState = "progressing"
	// UpgradeStateFailing can clear: a cluster never gives up, and never rolls back.
	UpgradeStateFailing  UpgradeState = "failing"
	UpgradeStateComplete UpgradeState = "complete"
	// UpgradeStateUnknown is the state of an upgrade that has not yet read its cluster.
	UpgradeStateUnknown UpgradeState = "unknown"
)

// UpgradeVerdict judges one reading of a cluster. Its lists are sorted by name.
type UpgradeVerdict struct {
	Target         string       `json:"target"`
	State          UpgradeState `json:"state"`
	OperatorsTotal int          `json:"operatorsTotal"`
	// OperatorsAtTarget counts the operators that are not behind, degraded or unavailable.
	OperatorsAtTarget int      `json:"operatorsAtTarget"`
	Behind            []string `json:"behind"`
	Degraded          []string `json:"degraded"`
	Unavailable       []string `json:"unavailable"`
	NotUpgradeable    []string `json:"notUpgradeable"`
	PoolsPending      []string `json:"poolsPending"`
}

// UpgradeReport is a verdict with its reasons.
type UpgradeReport struct {
	UpgradeVerdict
	// Version is the last version that the cluster completed.
	Version string `json:"version"`
	// Explanation says why the state is what it is.
	Explanation string `json:"explanation"`
	// Operators has the causes first, then the unhealthy, those that wait, and those that are done.
	Operators []UpgradeOperator `json:"operators,omitempty"`
	Pools     []UpgradePool     `json:"pools,omitempty"`
	// Findings are those of preflight. There are none once the update has started.
	Findings  []UpgradeFinding   `json:"findings,omitempty"`
	Diagnoses []UpgradeDiagnosis `json:"diagnoses,omitempty"`
	// Stages are those of an image-based upgrade, in order.
	Stages []UpgradeStage `json:"stages,omitempty"`
	// RollbackUntil is when the old system's certificates expire. A later rollback may need them recovered by hand.
	RollbackUntil time.Time `json:"rollbackUntil,omitzero"`
	// NonCompliant are the policies that the cluster does not comply with after an image-based upgrade.
	NonCompliant []string `json:"nonCompliant,omitempty"`
}

// UpgradeRole is the part that a ClusterOperator plays in an update.
type UpgradeRole string

// The roles.
const (
	// UpgradeRoleCause is an operator that the update is at, or that bars it from starting.
	UpgradeRoleCause UpgradeRole = "cause"
	// UpgradeRoleUnhealthy is degraded or unavailable, but not what the cluster waits on now.
	UpgradeRoleUnhealthy UpgradeRole = "unhealthy"
	// UpgradeRoleWaiting is behind only because its turn has not come.
	UpgradeRoleWaiting UpgradeRole = "waiting"
	UpgradeRoleDone    UpgradeRole = "done"
)

// UpgradeOperator is a ClusterOperator. A condition that it does not report is empty.
type UpgradeOperator struct {
	Name        string      `json:"name"`
	Role        UpgradeRole `json:"role"`
	Version     string      `json:"version,omitempty"`
	Available   string      `json:"available,omitempty"`
	Progressing string      `json:"progressing,omitempty"`
	Degraded    string      `json:"degraded,omitempty"`
	Upgradeable string      `json:"upgradeable,omitempty"`
	// Since and Message are those of its most telling condition.
	Since   time.Time `json:"since,omitzero"`
	Message string    `json:"message,omitempty"`
}

// UpgradePool is a MachineConfigPool.
type UpgradePool struct {
	Name     string `json:"name"`
	Machines int    `json:"machines"`
	Updated  int    `json:"updated"`
	Pending  bool   `json:"pending,omitempty"`
	Paused   bool   `json:"paused,omitempty"`
	Degraded bool   `json:"degraded,omitempty"`
	Message  string `json:"message,omitempty"`
}

// UpgradeFinding is something that a preflight check found.
type UpgradeFinding struct {
	Check   string `json:"check"`
	Message string `json:"message"`
	// Operator is set if the finding is about one ClusterOperator.
	Operator string `json:"operator,omitempty"`
	// Warning marks a finding that stops nothing.
	Warning bool `json:"warning,omitempty"`
	// Overridden marks a finding whose check the request overrides.
	Overridden bool `json:"overridden,omitempty"`
}

// Blocks reports whether the finding stops an upgrade.
func (f UpgradeFinding) Blocks() bool { return !f.Warning && !f.Overridden }

// UpgradeDiagnosis is what an operator's pod logs showed. It holds no line of them.
type UpgradeDiagnosis struct {
	Operator string `json:"operator"`
	// MissingAPIs are those that its pods fail to list, and that discovery confirms are not served.
	MissingAPIs []string `json:"missingAPIs,omitempty"`
	Message     string   `json:"message"`
}
