package contract

// WorkflowPolicies takes a site's UnitID and returns a []PolicyState. It changes nothing.
const WorkflowPolicies = "Policies"

// Verdict is what a cluster says of a policy.
type Verdict string

// The verdicts.
const (
	VerdictCompliant    Verdict = "Compliant"
	VerdictNonCompliant Verdict = "NonCompliant"
	// VerdictUnknown is for a cluster that is out of reach, or has yet to judge the policy's latest content.
	VerdictUnknown Verdict = "Unknown"
)

// MaxPolicies bounds the list of a site's policies.
const MaxPolicies = 300

// PolicyState is a policy that the hub has placed on a site.
type PolicyState struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Unit defines the policy. It is unset for one that is not ztpflow's.
	Unit UnitID `json:"unit,omitzero"`
	// Wave is nil for a policy that has none.
	Wave    *int    `json:"wave,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Enforced is true while the cluster is to fix a violation, and not only to report it.
	Enforced bool `json:"enforced,omitempty"`
	// Message is the violation, or says why there is no verdict. In a long list only the first MaxListed are given.
	Message string `json:"message,omitempty"`
}
