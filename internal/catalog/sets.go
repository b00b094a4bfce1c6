package catalog

import (
	"path"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/policygenerator"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Policy set definitions of one namespace and name are the members of one unit. Any other name for them
// would depend on their neighbours, and a live set would be renamed when one came or went.

// mayShareName tells whether kustomize could build the definition beside another of its name. A PolicyGenerator's name
// is in none of its objects, and an overlay can move or rename those of a PolicyGenTemplate.
func (d *placedDefinition) mayShareName() bool {
	return d.ID.Kind == contract.KindPolicySet && (d.kind == policygenerator.Kind || d.after != nil)
}

// MayHaveMembers tells whether the unit is a policy set to which further definitions can add.
func (u *Unit) MayHaveMembers() bool {
	return slices.ContainsFunc(u.definitions, (*placedDefinition).mayShareName)
}

// Incomplete tells whether some of the unit's objects may be in what cannot be read, whatever earlier commits show.
func (u *Unit) Incomplete() bool {
	c := u.catalog
	if u.ID.Kind == contract.KindResources {
		return len(c.faults) > 0
	}
	return u.MayHaveMembers() && slices.ContainsFunc(c.policyFaults(), func(f *fault) bool {
		return f.clues == nil || !f.clues.ofFile || f.clues.mention(u.ID.Name)
	})
}

func (c *Catalog) findPolicyFaults() []*fault {
	return slices.DeleteFunc(slices.Clone(c.faults), func(f *fault) bool { return !f.mayHoldPolicies() })
}

// yield is what a member renders to.
type yield struct{ objects []yielded }

type yielded struct {
	identity
	digest string
	at     yamldoc.Place
}

func (y *yield) size() int { return entrySize * (1 + len(y.objects)) }

// vetMembers leaves out each member of a set that fails or clashes with another, so that it stops no other.
func (l *load) vetMembers() {
	sets := map[contract.UnitID][]*placedDefinition{}
	for _, def := range l.definitions {
		if def.ID.Kind == contract.KindPolicySet {
			sets[def.ID] = append(sets[def.ID], def)
		}
	}
	failed := map[*placedDefinition][]contract.Problem{}
	for _, members := range sets {
		if len(members) > 1 && slices.ContainsFunc(members, (*placedDefinition).mayShareName) {
			l.tryMembers(members, failed)
		}
	}
	l.definitions = slices.DeleteFunc(l.definitions, func(def *placedDefinition) bool {
		problems := failed[def]
		if len(problems) > 0 {
			named := &clues{ofFile: true, names: []string{path.Base(def.ID.Name)}, policies: true, binding: new(def.binding())}
			l.fail(&fault{problems: problems, clues: named}, location{path: def.listed})
		}
		return len(problems) > 0
	})
}

func (l *load) tryMembers(members []*placedDefinition, failed map[*placedDefinition][]contract.Problem) {
	type claim struct {
		yielded
		by *placedDefinition
	}
	claims := map[identity]claim{}
	for _, def := range members {
		var objects []yielded
		objects, failed[def] = l.tryMember(def)
		for _, o := range objects {
			first, taken := claims[o.identity]
			switch {
			case !taken:
				claims[o.identity] = claim{o, def}
			// Members may share a placement, and one may be reached twice.
			case first.digest != o.digest || o.kind == "Policy" && first.at != o.at:
				problems := definedTwice(yamldoc.Quote(o.String()), first.at, o.at)
				failed[first.by], failed[def] = append(failed[first.by], problems...), append(failed[def], problems...)
			}
		}
	}
}

func (l *load) tryMember(def *placedDefinition) (objects []yielded, problems []contract.Problem) {
	digest, problems := l.digestDefinition(def)
	// The digest leaves out the lines at which a yield points.
	result, err := cached(l, def.file, digest+l.hashOf(def.file, false), func() (*yield, error) {
		var rendered []render.Object
		panicked := catchPanic(def.file, func() { rendered, problems = l.renderDefinition(def, RenderOptions{}) })
		if problems = append(contract.Errors(problems), panicked...); len(problems) > 0 {
			return nil, errNotKept
		}
		result := &yield{}
		for _, o := range rendered {
			result.objects = append(result.objects, yielded{identityOf(o.Ref()), render.Digest(string(render.JSON(o.Object))), o.Place()})
		}
		return result, nil
	})
	if err != nil {
		return nil, problems
	}
	return result.objects, problems
}

// renderMembers returns each object of a set once. vetMembers has left none that differ.
func (u *Unit) renderMembers(options RenderOptions) (objects []render.Object, problems []contract.Problem) {
	seen := map[identity]bool{}
	for _, def := range u.definitions {
		rendered, found := u.catalog.renderDefinition(def, options)
		problems = append(problems, found...)
		for _, o := range rendered {
			if id := identityOf(o.Ref()); !seen[id] {
				seen[id], objects = true, append(objects, o)
			}
		}
	}
	return objects, problems
}
