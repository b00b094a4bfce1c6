package wire

import (
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// UpgradeChange names an upgrade, and what one of its changes to the cluster is about.
type UpgradeChange struct {
	ID      string                  `json:"id"`
	Site    string                  `json:"site"`
	Request contract.UpgradeRequest `json:"request"`
	Target  string                  `json:"target"`
	// Subscription is set for a change to an OLM operator.
	Subscription *contract.UpgradeSubscription `json:"subscription,omitempty"`
	// PreCache is set while a pre-cache is in hand.
	PreCache *PreCachePlan `json:"preCache,omitempty"`
	// Pauses counts the pauses that the upgrade knows of.
	Pauses int `json:"pauses,omitempty"`
	// Operation and Deadline are set for a rollout's upgrade, until the cluster has started on its last hop.
	Operation *contract.OperationRef `json:"operation,omitempty"`
	Deadline  time.Time              `json:"deadline,omitzero"`
	// PassesFreeze is true for a change that disturbs nothing, or that takes a running upgrade back.
	PassesFreeze bool `json:"passesFreeze,omitempty"`
}

// UpgradeSuspects names the stalled operators of a site.
type UpgradeSuspects struct {
	Site      string   `json:"site"`
	Operators []string `json:"operators"`
}

// Query says what an upgrade wants to know of its cluster.
type Query struct {
	Site    string                  `json:"site"`
	Request contract.UpgradeRequest `json:"request"`
	// Target is the version to judge against. If it is empty, it is the request's FirstTarget.
	Target string `json:"target,omitempty"`
	// Gates asks for the request's gates, and Subscription for one OLM operator.
	Gates        bool                          `json:"gates,omitempty"`
	Subscription *contract.UpgradeSubscription `json:"subscription,omitempty"`
	// Checks asks for the preflight of an image-based upgrade, and Policies for the hub's verdicts after one.
	Checks   bool `json:"checks,omitempty"`
	Policies bool `json:"policies,omitempty"`
	// PreCache asks how one job stands.
	PreCache PreCacheRef `json:"preCache,omitzero"`
	// Known is the fingerprint of the last reading, if the caller waits for a different one.
	Known Fingerprint `json:"known,omitzero"`
	// Confirm asks for a reading that is taken a little later than the last.
	Confirm bool `json:"confirm,omitempty"`
}

// Fingerprint identifies a reading. Stage leaves out the wording, which can change all the time.
type Fingerprint struct {
	Stage   string `json:"stage"`
	Wording string `json:"wording"`
}

// Reading answers a Query. It holds verdicts, and none of the cluster's objects.
type Reading struct {
	Fingerprint Fingerprint `json:"fingerprint"`
	// Unreachable says why the cluster could not be read. Nothing else is known then.
	Unreachable string                 `json:"unreachable,omitempty"`
	Report      contract.UpgradeReport `json:"report,omitzero"`
	// Latest is the version of the latest update, Completed its state, and Updates their number.
	Latest    string `json:"latest,omitempty"`
	Completed bool   `json:"completed,omitempty"`
	Updates   int    `json:"updates,omitempty"`
	// Blamed are the operators that the condition Failing names.
	Blamed []string `json:"blamed,omitempty"`
	// HeldPools are those that an upgrade has paused.
	HeldPools    []string            `json:"heldPools,omitempty"`
	ClosedGates  []ClosedGate        `json:"closedGates,omitempty"`
	Subscription SubscriptionVerdict `json:"subscription,omitzero"`
	PreCache     PreCacheReading     `json:"preCache,omitzero"`
	Lifecycle    Lifecycle           `json:"lifecycle,omitzero"`
	// Unjudged says why the hub does not have a verdict on each of the site's policies yet.
	Unjudged string `json:"unjudged,omitempty"`
}

// Started reports whether the cluster's latest update is to the target.
func (r Reading) Started() bool { return r.Latest != "" && r.Latest == r.Report.Target }

// ControlPlaneDone reports whether history and every operator that is not skipped are at the target.
func (r Reading) ControlPlaneDone(skipped []string) bool {
	counts := func(name string) bool { return !slices.Contains(skipped, name) }
	unfinished := func(o contract.UpgradeOperator) bool { return o.Role != contract.UpgradeRoleDone && counts(o.Name) }
	failing := r.Report.State == contract.UpgradeStateFailing && (len(r.Blamed) == 0 || slices.ContainsFunc(r.Blamed, counts))
	return r.Started() && r.Completed && !failing && !slices.ContainsFunc(r.Report.Operators, unfinished)
}

// ClosedGate is a gate of a request that does not hold.
type ClosedGate struct {
	Name    string `json:"name"`
	Message string `json:"message"`
}

// SubscriptionVerdict is how far an OLM operator is from the expected CSV.
type SubscriptionVerdict struct {
	Done bool `json:"done,omitempty"`
	// Approve names a plan that leads towards the expected CSV, and waits for approval.
	Approve string `json:"approve,omitempty"`
	// Stage is in our words, and Detail in OLM's.
	Stage  string `json:"stage,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Clock says since when something has been waited for. It is ours, because the cluster's own clocks
// start again whenever its version operator restarts.
type Clock struct {
	Kind  contract.UpgradeSubject `json:"kind"`
	Name  string                  `json:"name"`
	Since time.Time               `json:"since"`
	// Reached marks an operator that the update has got to. Its clock runs on even while the cluster
	// names another, whereas that of one which was only unhealthy stops when it recovers.
	Reached bool `json:"reached,omitempty"`
}

// Clocks are those that run.
type Clocks []Clock

// Find returns the index of a clock, or -1.
func (cs Clocks) Find(kind contract.UpgradeSubject, name string) int {
	return slices.IndexFunc(cs, func(c Clock) bool { return c.Kind == kind && c.Name == name })
}

// UpgradeState is what one run of an upgrade hands to the next.
type UpgradeState struct {
	Status contract.UpgradeStatus `json:"status"`
	// Step names the step in hand. Every step can be begun again.
	Step   string `json:"step"`
	Clocks Clocks `json:"clocks,omitempty"`
	// Direct is true if the cluster was already past the request's Via.
	Direct bool `json:"direct,omitempty"`
	// Requested and Holding are set before the change is tried: one that failed may still have been made.
	Requested string `json:"requested,omitempty"`
	Holding   bool   `json:"holding,omitempty"`
	// Begun is the last version that the cluster was seen to start, and Updates the length of its history then.
	Begun   string `json:"begun,omitempty"`
	Updates int    `json:"updates,omitempty"`
	// Kept are the changes that an abort does not take back.
	Kept []string `json:"kept,omitempty"`
	// Diagnosed are the operators of the last diagnosis.
	Diagnosed   []string  `json:"diagnosed,omitempty"`
	DiagnosedAt time.Time `json:"diagnosedAt,omitzero"`
	// Pauses counts the pauses, and PausesStored those that the hub knows of.
	Pauses       int `json:"pauses,omitempty"`
	PausesStored int `json:"pausesStored,omitempty"`
	// PreCache is the plan in hand. PreCaching is true while the cluster may have a job to delete.
	PreCache   *PreCachePlan `json:"preCache,omitempty"`
	PreCaching bool          `json:"preCaching,omitempty"`
	// Restored is the end that the hub knows of, if this run is from an older backup.
	Restored *UpgradeCheckpoint `json:"restored,omitempty"`
	Image    ImageState         `json:"image,omitzero"`
}
