package review

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/validate"
)

// Report is what a checkout changes. No list in it is cut short, and none holds a value of a Secret.
type Report struct {
	// Base is the commit's full hash.
	Base string `json:"base"`
	// AtOnce is what reaches live sites with no rollout. That which is held comes last.
	AtOnce []Action `json:"atOnce"`
	Held   []Hold   `json:"held"`
	// Rollouts are those in Git that the merge starts, steers or pauses.
	Rollouts []Rollout `json:"rollouts"`
	Sites    []Unit    `json:"sites"`
	// Policies are those that change, or that gain or lose a site.
	Policies []Policy `json:"policies"`
	// Others are policy sets and resources, without their Policies.
	Others         []Unit `json:"others"`
	UnchangedSites int    `json:"unchangedSites"`
	// Notes say what makes the comparison less certain.
	Notes []string `json:"notes"`
	// Problems are the checkout's errors.
	Problems []validate.Mistake `json:"problems"`
}

// Differs reports whether anything changes.
func (r Report) Differs() bool {
	return len(r.AtOnce)+len(r.Held)+len(r.Rollouts)+len(r.Sites)+len(r.Policies)+len(r.Others) > 0
}

// Change is what happens to a unit, a policy or an object.
type Change string

// The changes.
const (
	Added     Change = "added"
	Removed   Change = "removed"
	Changed   Change = "changed"
	Unchanged Change = "unchanged"
)

// Effect is a way to act on a live site.
type Effect string

// The effects, gravest first.
const (
	Deprovisions Effect = "deprovisions"
	Wipes        Effect = "wipes"
	Prunes       Effect = "prunes"
	Enforces     Effect = "enforces"
	MayEnforce   Effect = "mayEnforce"
	Acts         Effect = "acts"
)

var effectOrder = []Effect{Deprovisions, Wipes, Prunes, Enforces, MayEnforce, Acts}

// Action is one thing that acts on live sites.
type Action struct {
	Effect Effect `json:"effect"`
	// Object is what acts. A deprovision has none, and has the Commit with its trailer.
	Object contract.ObjectRef `json:"object,omitzero"`
	Commit string             `json:"commit,omitempty"`
	// Held is true if it acts only once it is accepted.
	Held bool `json:"held"`
	// Sites is empty for an object that chooses its clusters on the hub.
	Sites []string `json:"sites"`
}

// Hold is what the server would not do for a unit, in the server's words.
type Hold struct {
	contract.UnitID
	Reasons []string `json:"reasons"`
}

// Unit is one that is added, removed or changed.
type Unit struct {
	contract.UnitID
	Change Change `json:"change"`
	Path   string `json:"path"`
	// Objects is empty for a site that is added or removed, or that the base cannot render.
	Objects []Object `json:"objects,omitempty"`
	// PoliciesGained and PoliciesLost are a changed site's, whatever the cause.
	PoliciesGained []string `json:"policiesGained,omitempty"`
	PoliciesLost   []string `json:"policiesLost,omitempty"`
}

// Object is one on the hub, or one inside a policy.
type Object struct {
	contract.ObjectRef
	Change Change              `json:"change"`
	Fields []apply.FieldChange `json:"fields,omitempty"`
}

// Policy is a root Policy.
type Policy struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Unit      contract.UnitID `json:"unit"`
	Change    Change          `json:"change"`
	// AlwaysEnforces is false for a policy that acts only on a new site and in a rollout.
	AlwaysEnforces bool `json:"alwaysEnforces"`
	// Fields are its own, and Objects its templates and the objects in those.
	Fields  []apply.FieldChange `json:"fields,omitempty"`
	Objects []Object            `json:"objects,omitempty"`
	Reaches []string            `json:"reaches"`
	Gains   []string            `json:"gains"`
	Loses   []string            `json:"loses"`
	// Undecided are those of Reaches that depend on what only the hub knows.
	Undecided []string `json:"undecided,omitempty"`
}

func (p Policy) id() string { return p.Namespace + "/" + p.Name }
