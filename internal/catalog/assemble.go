package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// assemble sorts the definitions and plain objects into units.
func (l *load) assemble() {
	l.byID = make(map[contract.UnitID]*Unit, len(l.definitions))
	for _, def := range l.definitions {
		u := l.unit(def.ID, def.file)
		u.definitions = append(u.definitions, def)
	}
	l.addHandWritten()
	for _, object := range l.distinctObjects() {
		u, ok := l.siteOf(object.identity)
		if f := l.brokenSites[object.home()]; !ok && f != nil {
			// It belongs to a site that cannot be read, and must not change hands meanwhile.
			where := location{object: object.identity}
			l.faultsAt[where] = append(l.faultsAt[where], f)
			delete(l.objects, object.identity)
			continue
		}
		if !ok && !l.builds(object) {
			continue
		}
		if ok {
			u.Problems = append(u.Problems, object.refusals...)
		} else if len(object.refusals) > 0 {
			delete(l.objects, object.identity)
			l.failObject(object.identity, object.refusals)
			continue
		}
		if !ok {
			folder := object.origin.scope.top.folder
			u = l.unit(contract.Resources(l.repo, folder), folder)
		}
		u.objects = append(u.objects, object)
	}
	for _, u := range l.units {
		l.digestUnit(u)
	}
	slices.SortFunc(l.units, func(a, b *Unit) int {
		return cmp.Or(strings.Compare(string(a.ID.Kind), string(b.ID.Kind)), strings.Compare(a.ID.Name, b.ID.Name))
	})
}

func (l *load) unit(id contract.UnitID, path string) *Unit {
	u, ok := l.byID[id]
	if !ok {
		u = &Unit{ID: id, Path: path, catalog: l.Catalog}
		l.byID[id], l.units = u, append(l.units, u)
	}
	return u
}

// distinctObjects returns each plain object once. One that is defined in two different ways
// is left out, and is an error of its site, or else unreadable.
func (l *load) distinctObjects() []*placedObject {
	l.objects = make(map[identity]*placedObject, len(l.plain))
	var distinct []*placedObject
	conflicts := map[identity]bool{}
	for _, object := range l.plain {
		first, ok := l.objects[object.identity]
		if ok {
			l.shared.Insert(object.identity)
		}
		switch {
		case object.local:
		case !ok:
			l.objects[object.identity], distinct = object, append(distinct, object)
		case first.digest != object.digest:
			conflicts[object.identity] = true
			problems := definedTwice(yamldoc.Quote(object.String()), first.place(), object.place())
			if site, ok := l.siteOf(object.identity); ok {
				site.Problems = append(site.Problems, problems...)
			} else {
				l.failObject(object.identity, problems)
			}
		}
	}
	for id := range conflicts {
		delete(l.objects, id)
	}
	return slices.DeleteFunc(distinct, func(o *placedObject) bool { return conflicts[o.identity] })
}

// definedTwice words a clash for each of its two sides.
func definedTwice(what string, a, b yamldoc.Place) []contract.Problem {
	if a == b {
		cause := what + " is reached through two kustomizations, or made twice by a chart, with different results"
		return []contract.Problem{a.Problem(cause, "list it only once")}
	}
	problem := func(at, other yamldoc.Place) contract.Problem {
		cause := fmt.Sprintf("%s is also defined at %s:%d, and neither is applied", what, other.File, other.Line)
		p := at.Problem(cause, "remove or rename one of them")
		p.Mistake = what
		return p
	}
	return []contract.Problem{problem(a, b), problem(b, a)}
}

// digestUnit gives a unit its digest and its problems.
func (l *load) digestUnit(u *Unit) {
	parts, hasMembers := make([]string, 0, 8), u.MayHaveMembers()
	for _, def := range u.definitions {
		digest, panicked := l.digestDefinition(def)
		first := u.definitions[0]
		if len(parts) > 0 && def.Place == first.Place && digest == parts[0] {
			continue
		}
		parts = append(parts, digest)
		u.Problems = slices.Concat(u.Problems, contract.Errors(def.Problems), panicked)
		if len(parts) > 1 && !hasMembers {
			what := map[contract.Kind]string{contract.KindSite: "the site ", contract.KindPolicySet: "the policy set "}[u.ID.Kind]
			u.Problems = append(u.Problems, definedTwice(what+yamldoc.Quote(u.ID.Name), first.Place, def.Place)...)
		}
	}
	for _, object := range u.objects {
		parts = append(parts, object.digest)
	}
	if len(u.Problems) > 0 {
		u.Problems = render.Distinct(u.Problems)
		parts = append(parts, strconv.Itoa(len(u.Problems)))
	}
	slices.Sort(parts)
	u.Digest = render.Digest(parts...)
}
