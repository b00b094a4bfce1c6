package wire

import (
	"reflect"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// PolicyRef names a root policy, and the kind of placement that works in its namespace.
type PolicyRef struct {
	Namespace     string `json:"namespace"`
	Name          string `json:"name"`
	PlacementKind string `json:"placementKind"`
}

func (p PolicyRef) String() string { return p.Namespace + "/" + p.Name }

// IsNamed reports whether name, which is "<name>" or "<namespace>/<name>", names the policy.
func (p PolicyRef) IsNamed(name string) bool { return name == p.Name || name == p.String() }

// Waves is how far a site has come through its policies. Each verdict builds on the last.
type Waves struct {
	// Passed identifies the policies that are done, with their content. They are not looked at again.
	Passed []string `json:"passed,omitempty"`
	// Outdated marks the verdicts seen on replicas that did not yet carry the current content.
	Outdated []string `json:"outdated,omitempty"`
	// Distrusted identifies the policy of a rollout whose earlier verdicts are all among those.
	Distrusted string `json:"distrusted,omitempty"`
	// Decided is true once the hub has had time to place the policies that Git cannot tell of.
	Decided bool `json:"decided,omitempty"`
	// Offline is true while the hub does not hear from the cluster.
	Offline bool `json:"offline,omitempty"`

	// Done is true when every policy has passed.
	Done bool `json:"done,omitempty"`
	// Unplaced then lists those of a rollout's policies that are not placed on the site.
	Unplaced string `json:"unplaced,omitempty"`
	// Current is the first policy that has not passed.
	Current PolicyRef `json:"current,omitzero"`
	// Enforce is true if Current should be enforced. No other policy should.
	Enforce bool   `json:"enforce,omitempty"`
	Message string `json:"message,omitempty"`
	// Soak is set while Current complies, and has to go on doing so for this long.
	Soak time.Duration `json:"soak,omitempty"`
	// Streak identifies that spell of compliance. It changes even if a violation came and went unseen.
	Streak string `json:"streak,omitempty"`
}

// Same reports whether two verdicts say the same. A list that history has turned from empty to nil makes no difference.
func (w Waves) Same(other Waves) bool {
	sameLists := slices.Equal(w.Passed, other.Passed) && slices.Equal(w.Outdated, other.Outdated)
	w.Passed, w.Outdated = other.Passed, other.Outdated
	return sameLists && reflect.DeepEqual(w, other)
}

// Interrupted returns the verdict that nothing can be enforced for now, and why.
func (w Waves) Interrupted(why string) Waves {
	return Waves{Passed: w.Passed, Outdated: w.Outdated, Message: contract.Clip(why)}
}

// PolicyWait asks to be told when a site's policies no longer stand as they did.
type PolicyWait struct {
	Claim
	// Only names the policies of a rollout. With none, the site is new and takes all its waves.
	Only  []string `json:"only,omitempty"`
	Known Waves    `json:"known"`
	// Operation is set with Only, and Pin is the operation's.
	Operation *contract.OperationRef `json:"operation,omitempty"`
	Pin       string                 `json:"pin,omitempty"`
}

// PolicyStep is how a site's policies stand.
type PolicyStep struct {
	Waves Waves `json:"waves"`
	// Configured is true if the cluster has got ztp-done from somebody else.
	Configured bool          `json:"configured,omitempty"`
	Deadline   time.Duration `json:"deadline"`
	// TALMTimedOut is true if TALM configures the site, and has given up.
	TALMTimedOut bool `json:"talmTimedOut,omitempty"`
	// Changed is true if a rollout's policies no longer have its pin.
	Changed bool `json:"changed,omitempty"`
	// Frozen is true if a freeze keeps a rollout's policies from the site.
	Frozen bool `json:"frozen,omitempty"`
	// Commit and Contents are for the site's history: of a rollout's current policy, or of all once a new site is done.
	Commit   string            `json:"commit,omitempty"`
	Contents map[string]string `json:"contents,omitempty"`
}

// Enforcement names the one policy to enforce on a site. With none, all is withdrawn.
type Enforcement struct {
	Owner
	Policy PolicyRef `json:"policy,omitzero"`
	// Operation is set if the policy is a rollout's. Only and Pin are then as in PolicyWait.
	Operation *contract.OperationRef `json:"operation,omitempty"`
	Only      []string               `json:"only,omitempty"`
	Pin       string                 `json:"pin,omitempty"`
}

// ConfiguredSite is a site whose policies have all passed.
type ConfiguredSite struct {
	Owner
	Watch Watch `json:"watch"`
}
