package review

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// unit is a unit in both commits. was and is are one if nothing changes, and each is nil where the unit is absent.
type unit struct {
	id      contract.UnitID
	was, is *version
	change  Change
	objects []Object
	// differs has the key of each of objects.
	differs map[key]bool
	// reshaped is true for a site that changes by more than edits of its objects, so that only all of them together can be judged.
	reshaped bool
	// problems are its errors in the checkout, and repaired is true if it had errors only in the base.
	problems []contract.Problem
	repaired bool
	// partial is true if a file that cannot be read may hold more of it.
	partial bool

	held    []string
	actions []Action
}

func none(contract.ObjectRef) bool { return false }

// read renders a unit, and once more for the base if its digest differs.
func (c *comparison) read(u *unit) {
	was, inBase := c.base.Catalog.Unit(u.id)
	is, inHead := c.head.Unit(u.id)
	if inHead {
		u.is = &version{Unit: is}
	}
	if inBase && (!inHead || was.Digest != is.Digest) {
		u.was = &version{Unit: was}
		u.partial = len(contract.Errors(c.head.Hiding(was))) > 0
	}
	before, after, failed := u.render(c.Operator)
	if len(failed)+len(u.problems) > 0 && !c.Operator && (inHead && is.IsClusterInstance() || inBase && was.IsClusterInstance()) {
		// Templates that only the hub has are the operator's to render.
		before, after, failed = u.render(true)
	}
	switch {
	case inBase && u.was == nil:
		u.change, u.was = Unchanged, u.is
		u.is.keep(after, none)
	case len(u.problems) > 0 || !inHead && u.partial:
		// What cannot be read or rendered stays on the hub as it was.
		if u.change, u.is = Unchanged, u.was; inBase {
			u.was.keep(before, none)
		}
	case !inBase:
		u.change = Added
		u.compare(nil, after)
	case !inHead:
		u.change = Removed
		u.compare(before, nil)
		u.held = []string{fmt.Sprintf("it is gone from Git, and nothing is deleted until `ztpflow %s deprovision %s --confirm %[2]s`",
			u.id.Kind, u.id.Name)}
	case len(failed) > 0 && u.id.Kind == contract.KindSite:
		u.change, u.repaired, u.was = Changed, true, u.is
		u.is.keep(after, none)
	default:
		u.change, u.repaired = Changed, len(failed) > 0
		if u.compare(before, after); len(u.objects) == 0 {
			u.change = Unchanged
		}
	}
}

// render also returns the errors of the base. A site that changes from a SiteConfig stays with ztpflow, whatever operator says.
func (u *unit) render(operator bool) (before, after []render.Object, failed []contract.Problem) {
	if u.was != nil {
		operator = operator && u.was.IsClusterInstance()
		u.was.byOperator = operator
		before, failed = u.was.render()
	}
	if u.is != nil {
		u.is.byOperator = operator && u.is.IsClusterInstance()
		after, u.problems = u.is.render()
	}
	return before, after, failed
}

func (u *unit) compare(before, after []render.Object) {
	if u.partial && (u.id.Kind != contract.KindPolicySet || u.was.MayHaveMembers()) {
		after = append(after, missingFrom(after, before)...)
	}
	if u.change == Changed || u.id.Kind != contract.KindSite {
		u.objects = compareParts(hubParts(before), hubParts(after))
	}
	u.differs = make(map[key]bool, len(u.objects))
	for _, o := range u.objects {
		u.differs[keyOf(o.ObjectRef)] = true
	}
	// A site's ClusterDeployment tells whether it is installed.
	needed := func(at contract.ObjectRef) bool {
		return at.ObjectKind == kube.ClusterDeployment || u.differs[keyOf(at)]
	}
	u.reshaped = u.id.Kind == contract.KindSite && u.change == Changed &&
		(u.is.byOperator || u.is.IsClusterInstance() != u.was.IsClusterInstance() ||
			slices.ContainsFunc(u.objects, func(o Object) bool { return o.Change != Changed }))
	if u.was != nil {
		u.was.keep(before, func(at contract.ObjectRef) bool { return u.reshaped || needed(at) })
	}
	if u.is != nil {
		u.is.keep(after, needed)
	}
}

// missingFrom returns those of some objects that others lack.
func missingFrom(others, objects []render.Object) []render.Object {
	has := make(map[key]bool, len(others))
	for _, o := range others {
		has[keyOf(o.Ref())] = true
	}
	return slices.DeleteFunc(slices.Clone(objects), func(o render.Object) bool { return has[keyOf(o.Ref())] })
}

// shown leaves out the Policies, which are shown by themselves.
func (u *unit) shown() Unit {
	shown := Unit{UnitID: u.id, Change: u.change}
	for _, v := range []*version{u.was, u.is} {
		if v != nil {
			shown.Path = v.Path
		}
	}
	for _, o := range u.objects {
		if o.ObjectKind != kube.Policy {
			shown.Objects = append(shown.Objects, o)
		}
	}
	return shown
}
