package policy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// policyEdit is one policy that always enforces before an apply, or after it.
type policyEdit struct {
	at      contract.ObjectRef
	was, is placing
	// edited is true if its content changes, and shrinks if that drops an object which it would prune.
	edited, shrinks bool
}

// editsOf returns the always-enforcing policies whose placing any of the objects has a part in.
func editsOf(ctx context.Context, objects []contract.ObjectRef, before, after *view) (edits []policyEdit, err error) {
	was, beforeErr := before.policiesOf(ctx, objects)
	is, afterErr := after.policiesOf(ctx, objects)
	if err := cmp.Or(beforeErr, afterErr); err != nil {
		return nil, err
	}
	for _, at := range distinct(append(was, is...)) {
		edit := policyEdit{at: at}
		if edit.was, err = before.placingOf(ctx, at); err != nil {
			return nil, err
		}
		if edit.is, err = after.placingOf(ctx, at); err != nil {
			return nil, err
		}
		if edit.was.acts() || edit.is.acts() {
			edits = append(edits, edit)
		}
	}
	return edits, nil
}

func distinct(refs []contract.ObjectRef) []contract.ObjectRef {
	slices.SortFunc(refs, func(a, b contract.ObjectRef) int { return strings.Compare(a.String(), b.String()) })
	return slices.Compact(refs)
}

// judge adds each cluster that the edit acts on to reached, and each from which it deletes objects to pruned.
func (e policyEdit) judge(f *fleet, future func(*kube.Record) map[string]string, reached, pruned *impact) {
	begins, edited := e.is.acts() && !e.was.acts(), e.is.acts() && e.edited
	reshaped := len(e.was.overridden) > 0 && len(e.is.overridden) > 0 && e.was.rest() != e.is.rest()
	pruning := e.was.acts() && (e.was.policy.Prunes || e.is.policy != nil && e.is.policy.Prunes)
	for _, c := range f.clusters {
		had, has := e.was.enforcesOn(c, c.Labels, f.exclusive), e.is.enforcesOn(c, c.Labels, f.exclusive)
		var reaches bool
		switch {
		case had:
			// The hub may copy an edit before it has seen a narrower placement.
			reaches = edited || has && reshaped
		case has || (begins || edited) && e.is.incomplete || begins && e.is.policy.AlwaysEnforces && e.was.placedOn(c, f.exclusive):
			reaches = true
		case e.is.acts():
			// The same commit may be relabelling the site.
			labels := future(c)
			reaches = e.is.enforcesOn(c, labels, f.exclusive) && !e.was.enforcesOn(c, labels, f.exclusive)
		}
		if reaches && f.counts(c) {
			reached.add(e.at, c.Name)
		}
		if pruning && had && (!e.is.placedOn(c, f.exclusive) || e.shrinks || reshaped) && f.counts(c) {
			pruned.add(e.at, c.Name)
		}
	}
}

// sameContent goes by the hashes too, since comparing misses a field that has left a template.
func sameContent(live, desired *unstructured.Unstructured) bool {
	content := ContentOf(desired)
	return (live.GetAnnotations()[kube.AnnotationContent] == content || ContentOf(live) == content) &&
		kube.Covers(kube.ValueAt(live.Object, "spec", "policy-templates"), kube.ValueAt(desired.Object, "spec", "policy-templates")) &&
		kube.Covers(dependenciesOf(live), dependenciesOf(desired))
}

// dependenciesOf lists what a policy, and each of its templates, waits for before it acts.
func dependenciesOf(policy *unstructured.Unstructured) []any {
	own, _ := kube.ValueAt(policy.Object, "spec", "dependencies").([]any)
	all := []any{own}
	for _, entry := range kube.MapsAt(policy.Object, "spec", "policy-templates") {
		extra, _ := entry["extraDependencies"].([]any)
		all = append(all, extra)
	}
	return all
}

// dropsPrunedObjects reports whether a template that prunes goes, is renamed, or stops naming an object.
func dropsPrunedObjects(live, desired *unstructured.Unstructured) bool {
	next := map[string]map[string]any{}
	for _, template := range kube.TemplatesOf(desired) {
		next[kube.StringAt(template, "metadata", "name")] = template
	}
	return slices.ContainsFunc(kube.TemplatesOf(live), func(was map[string]any) bool {
		is := next[kube.StringAt(was, "metadata", "name")]
		if is == nil {
			return kube.TemplatePrunes(was)
		}
		return kube.TemplatePrunes(is) && !sets.New(objectsOf(is)...).HasAll(objectsOf(was)...)
	})
}

// objectsOf identifies the objects of a template. What only a cluster can work out stands for itself.
func objectsOf(template map[string]any) (objects []string) {
	if raw := kube.StringAt(template, "spec", "object-templates-raw"); raw != "" {
		objects = append(objects, raw)
	}
	for _, entry := range kube.MapsAt(template, "spec", "object-templates") {
		definition, _ := entry["objectDefinition"].(map[string]any)
		object := render.Object{Unstructured: &unstructured.Unstructured{Object: definition}}.Ref()
		name := kube.GroupOf(object.ObjectKind) + " " + object.String() + kube.HashOf(entry["objectSelector"])
		if object.Namespace == "" {
			name += kube.HashOf(kube.ValueAt(template, "spec", "namespaceSelector"))
		}
		objects = append(objects, name)
	}
	return objects
}

// maxNamed is how many sites or policies a message lists.
const maxNamed = 3

// fleet is the hub's clusters, as the cache shows them.
type fleet struct {
	clusters []*kube.Record
	ledgers  cache.Store
	// exclusive are the cluster sets that some cluster names in its label.
	exclusive []string
}

func readFleet(ctx context.Context, c *kube.Cache) (f *fleet, err error) {
	f = &fleet{}
	if f.ledgers, err = c.Store(ctx, kube.Ledgers); err != nil {
		return nil, err
	}
	clusters, err := c.Store(ctx, kube.Scope{Kind: kube.ManagedCluster})
	if err != nil {
		return f, kube.IgnoreMissingAPI(err)
	}
	f.clusters, f.exclusive = kube.AsRecords(clusters.List()), clusters.ListIndexFuncValues(kube.IndexClusterSet)
	return f, nil
}

func (f *fleet) ledgerOf(site string) *wire.Ledger {
	if record := kube.RecordIn(f.ledgers, contract.Namespace, kube.UnitLabel(contract.Site(site))); record != nil && record.Ledger != nil {
		return record.Ledger
	}
	return &wire.Ledger{}
}

// counts reports whether a policy would act on a cluster at once that is installed, or paused.
func (f *fleet) counts(cluster *kube.Record) bool {
	ledger := f.ledgerOf(cluster.Name)
	return ledger.Installed || ledger.Paused || cluster.Configured() || cluster.Condition("ManagedClusterJoined").IsTrue()
}

// impact is what a change does to the fleet, with no rollout.
type impact struct {
	policies []string
	sites    map[string]bool
	// pairs has each policy with each of its sites.
	pairs []Effect
}

func (i *impact) add(policy contract.ObjectRef, site string) {
	if i.sites == nil {
		i.sites = map[string]bool{}
	}
	i.policies, i.sites[site] = kube.AppendNew(i.policies, policy.Namespace+"/"+policy.Name), true
	i.pairs = append(i.pairs, Effect{Policy: policy, Site: site})
}

func (i *impact) pausedIn(f *fleet) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(i.sites)), func(site string) bool { return !f.ledgerOf(site).Paused })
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

// PlacesPruning reports whether any binding places a policy that prunes through the placement.
func PlacesPruning(ctx context.Context, hub *kube.Client, placement *kube.Record) (bool, error) {
	bindings, err := hub.List(ctx, kube.Binding, placement.Namespace)
	if kube.IgnoreMissingAPI(err) != nil {
		return false, err
	}
	for _, binding := range bindings {
		if binding.PlacementRef.Kind == placement.Kind.Kind && binding.PlacementRef.Name == placement.Name {
			if prunes, err := Prunes(ctx, hub, binding.Ref()); prunes || err != nil {
				return prunes, err
			}
		}
	}
	return false, nil
}

// Prunes reports whether a Policy, or any that a binding or a PolicySet names, deletes its
// objects from a cluster when it stops being placed there.
func Prunes(ctx context.Context, hub *kube.Client, at contract.ObjectRef) (bool, error) {
	record, err := hub.Get(ctx, at)
	if record == nil {
		return false, kube.IgnoreMissingAPI(err)
	}
	for _, member := range record.Members() {
		if prunes, err := Prunes(ctx, hub, member); prunes || err != nil {
			return prunes, err
		}
	}
	return record.Prunes, nil
}
