package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// maxNamed is how many sites or policies a message lists.
const maxNamed = 3

// fleet is the clusters on which a policy would act at once: those that are installed, or paused.
type fleet struct {
	clusters []*Record
	paused   map[string]bool
	// exclusive are the cluster sets that some cluster names in its label.
	exclusive map[string]bool
}

func (c *Cache) fleet(ctx context.Context) (*fleet, error) {
	clusters, err := c.all(ctx, scope{kind: kindManagedCluster})
	if err != nil && !isMissingAPI(err) {
		return nil, err
	}
	store, err := c.store(ctx, ledgers)
	if err != nil {
		return nil, err
	}
	f := &fleet{paused: map[string]bool{}, exclusive: map[string]bool{}}
	for _, cluster := range clusters {
		ledger := &Ledger{}
		if record := recordIn(store, ledgerNamespace, unitLabel(contract.Site(cluster.Name))); record != nil && record.ledger != nil {
			ledger = record.ledger
		}
		f.exclusive[cluster.Labels[labelClusterSet]] = true
		if ledger.Installed || ledger.Paused || cluster.Configured() || cluster.condition("ManagedClusterJoined").isTrue() {
			f.clusters, f.paused[cluster.Name] = append(f.clusters, cluster), ledger.Paused
		}
	}
	return f, nil
}

// impact is what a change does to the fleet, with no rollout.
type impact struct {
	policies []string
	sites    map[string]bool
}

func (i *impact) add(policy contract.ObjectRef, site string) {
	if i.sites == nil {
		i.sites = map[string]bool{}
	}
	i.policies, i.sites[site] = appendNew(i.policies, policy.Namespace+"/"+policy.Name), true
}

func (i *impact) pausedIn(f *fleet) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(i.sites)), func(site string) bool { return !f.paused[site] })
}

func (i *impact) describe(f *fleet, what string) string {
	text := fmt.Sprintf("%s on %d installed %s at once", what, len(i.sites), plural(len(i.sites), "site", "sites"))
	if paused := i.pausedIn(f); len(paused) > 0 {
		text += fmt.Sprintf(", of which %d %s paused (%s)", len(paused), plural(len(paused), "is", "are"), someOf(paused))
	}
	return fmt.Sprintf("%s, through the always-enforcing %s %s", text, plural(len(i.policies), "policy", "policies"), someOf(i.policies))
}

func plural(n int, one, more string) string {
	if n == 1 {
		return one
	}
	return more
}

func someOf(names []string) string {
	if more := len(names) - maxNamed; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), more)
	}
	return strings.Join(names, ", ")
}

// mayChangePolicies reports whether the unit's policies and their placement may be written as they
// are in objects. It is all or none, since any part of them could act differently from the whole.
func (a *applier) mayChangePolicies(ctx context.Context, objects []render.Object) (bool, error) {
	before, after, pairs, err := a.policyViews(ctx, objects)
	if err != nil || len(pairs) == 0 {
		return err == nil, err
	}
	policies, err := policiesTouched(ctx, pairs, before, after)
	if err != nil {
		return false, err
	}
	var f *fleet
	var reached, pruned impact
	for _, at := range policies {
		edit := policyEdit{pair: pairs[at]}
		if edit.was, err = before.placingOf(ctx, at); err == nil {
			edit.is, err = after.placingOf(ctx, at)
		}
		if err == nil && f == nil && (edit.was.acts() || edit.is.acts()) {
			f, err = a.hub.Cache.fleet(ctx)
		}
		if err != nil {
			return false, err
		}
		if edit.was.acts() || edit.is.acts() {
			edit.judge(f, a.futureLabels, func(site string) { reached.add(at, site) }, func(site string) { pruned.add(at, site) })
		}
	}
	safe := len(pruned.sites) == 0 || a.accepted("%s", pruned.describe(f, "this change would delete objects"))
	if len(reached.sites) > a.MaxEnforced || len(reached.pausedIn(f)) > 0 {
		safe = a.accepted("%s", reached.describe(f, "this change would act")) && safe
	}
	return safe, nil
}

// policyViews returns the hub before and after the objects are written, and those of them that are the unit's to write.
func (a *applier) policyViews(ctx context.Context, objects []render.Object) (before, after *policyView, pairs map[contract.ObjectRef]pair, err error) {
	before, after, pairs = newPolicyView(a.hub.Cache), newPolicyView(a.hub.Cache), map[contract.ObjectRef]pair{}
	for _, object := range objects {
		kind := object.Ref().ObjectKind
		if !slices.Contains(policyKinds, kind) {
			continue
		}
		p, err := a.pair(ctx, object)
		if err != nil {
			return nil, nil, nil, err
		}
		var was *Record
		if p.live != nil {
			was = recordOf(kind, p.live)
			if keeper, err := a.keeperOf(ctx, p.at, p.live); err != nil {
				return nil, nil, nil, err
			} else if keeper != nil {
				continue
			}
			was.owner = a.Unit
		}
		is := recordOf(kind, p.desired)
		is.owner, pairs[p.at] = a.Unit, p
		before.put(p.at, was)
		after.put(p.at, is)
	}
	return before, after, pairs, nil
}

func policiesTouched(ctx context.Context, pairs map[contract.ObjectRef]pair, views ...*policyView) ([]contract.ObjectRef, error) {
	touched := map[contract.ObjectRef]bool{}
	for at := range pairs {
		for _, view := range views {
			policies, err := view.policiesOf(ctx, at)
			if err != nil {
				return nil, err
			}
			for _, policy := range policies {
				touched[policy] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(touched), func(a, b contract.ObjectRef) int { return strings.Compare(a.String(), b.String()) }), nil
}

// policyEdit is one policy before and after an apply. The pair is zero for a policy of another unit.
type policyEdit struct {
	pair
	was, is placing
}

// judge reports each cluster that the edit acts on, and each from which it deletes objects.
func (e policyEdit) judge(f *fleet, future func(*Record) map[string]string, reaches, prunes func(site string)) {
	begins := e.is.acts() && !e.was.acts()
	edited := e.is.acts() && e.desired != nil && e.live != nil && !sameContent(e.live, e.desired)
	reshaped := len(e.was.overridden) > 0 && len(e.is.overridden) > 0 && e.was.rest() != e.is.rest()
	pruning := e.was.acts() && (e.was.policy.prunes || e.is.policy != nil && e.is.policy.prunes)
	shrinks := pruning && e.desired != nil && dropsPrunedObjects(e.live, e.desired)
	for _, c := range f.clusters {
		had, has := e.was.enforcesOn(c, c.Labels, f.exclusive), e.is.enforcesOn(c, c.Labels, f.exclusive)
		switch {
		case has && (!had || edited || reshaped):
			reaches(c.Name)
		case !had && (begins || edited) && (e.is.incomplete || e.is.enforcesOn(c, future(c), f.exclusive)):
			reaches(c.Name)
		case had && edited || begins && e.is.policy.alwaysEnforces && e.was.placedOn(c, f.exclusive):
			// The hub may copy the new policy before it has seen the narrower placement.
			reaches(c.Name)
		}
		if pruning && had && (!e.is.placedOn(c, f.exclusive) || shrinks || reshaped) {
			prunes(c.Name)
		}
	}
}

// sameContent goes by the hashes too, since comparing misses a field that has left a template.
func sameContent(live, desired *unstructured.Unstructured) bool {
	content := ContentOf(desired)
	return (live.GetAnnotations()[annotationContent] == content || ContentOf(live) == content) &&
		!slices.ContainsFunc([]string{"policy-templates", "dependencies"}, func(field string) bool {
			have, want := valueAt(live.Object, "spec", field), valueAt(desired.Object, "spec", field)
			return !covers(have, want) || len(mapsAt(live.Object, "spec", field)) != len(mapsAt(desired.Object, "spec", field))
		})
}

func templateEnforces(template map[string]any) bool {
	return strings.EqualFold(stringAt(template, "spec", "remediationAction"), "enforce")
}

func templatePrunes(template map[string]any) bool {
	return strings.HasPrefix(stringAt(template, "spec", "pruneObjectBehavior"), "Delete")
}

// dropsPrunedObjects reports whether a template that prunes goes, is renamed, or stops naming an object.
func dropsPrunedObjects(live, desired *unstructured.Unstructured) bool {
	next := map[string]map[string]any{}
	for _, template := range templatesOf(desired) {
		next[stringAt(template, "metadata", "name")] = template
	}
	return slices.ContainsFunc(templatesOf(live), func(was map[string]any) bool {
		is := next[stringAt(was, "metadata", "name")]
		if is == nil {
			return templatePrunes(was)
		}
		kept := objectsOf(is)
		return templatePrunes(is) && slices.ContainsFunc(objectsOf(was), func(object string) bool { return !slices.Contains(kept, object) })
	})
}

// objectsOf identifies the objects of a template. What only a cluster can work out stands for itself.
func objectsOf(template map[string]any) (objects []string) {
	if raw := stringAt(template, "spec", "object-templates-raw"); raw != "" {
		objects = append(objects, raw)
	}
	for _, entry := range mapsAt(template, "spec", "object-templates") {
		definition, _ := entry["objectDefinition"].(map[string]any)
		object := render.Object{Unstructured: &unstructured.Unstructured{Object: definition}}.Ref()
		name := group(object.ObjectKind) + " " + object.String() + hashOf(entry["objectSelector"])
		if object.Namespace == "" {
			name += hashOf(valueAt(template, "spec", "namespaceSelector"))
		}
		objects = append(objects, name)
	}
	return objects
}
