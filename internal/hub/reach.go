package hub

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// maxNamed is how many sites or policies a message lists.
const maxNamed = 3

// fleet is the hub's clusters, as the cache shows them.
type fleet struct {
	clusters []*Record
	ledgers  cache.Store
	// exclusive are the cluster sets that some cluster names in its label.
	exclusive []string
}

func (c *Cache) fleet(ctx context.Context) (f *fleet, err error) {
	f = &fleet{}
	if f.ledgers, err = c.store(ctx, ledgers); err != nil {
		return nil, err
	}
	clusters, err := c.store(ctx, scope{kind: kindManagedCluster})
	if isMissingAPI(err) {
		return f, nil
	} else if err != nil {
		return nil, err
	}
	f.clusters, f.exclusive = asRecords(clusters.List()), clusters.ListIndexFuncValues(indexClusterSet)
	return f, nil
}

func (f *fleet) ledgerOf(site string) *Ledger {
	if record := recordIn(f.ledgers, ledgerNamespace, unitLabel(contract.Site(site))); record != nil && record.ledger != nil {
		return record.ledger
	}
	return &Ledger{}
}

// counts reports whether a policy would act on a cluster at once that is installed, or paused.
func (f *fleet) counts(cluster *Record) bool {
	ledger := f.ledgerOf(cluster.Name)
	return ledger.Installed || ledger.Paused || cluster.Configured() || cluster.condition("ManagedClusterJoined").isTrue()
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

func (i *impact) merge(other impact) {
	if i.sites == nil {
		i.sites = map[string]bool{}
	}
	maps.Copy(i.sites, other.sites)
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

// mayChangePolicies reports whether the unit's policies and their placement may be written as they
// are in objects. It is all or none, since any part of them could act differently from the whole.
func (a *applier) mayChangePolicies(ctx context.Context, objects []render.Object, inputs templateInputs) (bool, error) {
	before, after, changed, err := a.policyViews(ctx, objects)
	if err != nil {
		return false, err
	}
	edits, err := editsOf(ctx, slices.AppendSeq(slices.Clone(inputs.readers), maps.Keys(changed)), before, after)
	if err != nil || len(edits) == 0 {
		return err == nil, err
	}
	f, err := a.hub.Cache.fleet(ctx)
	if err != nil {
		return false, err
	}
	var reached, pruned impact
	for _, edit := range edits {
		if p := changed[edit.at]; p.live != nil {
			edit.edited, edit.shrinks = !sameContent(p.live, p.desired), dropsPrunedObjects(p.live, p.desired)
		}
		edit.edited = edit.edited || slices.Contains(inputs.readers, edit.at)
		edit.judge(f, a.futureLabels, &reached, &pruned)
	}
	safe := len(pruned.sites) == 0 || a.accepted("%s", pruned.describe(f, "this change would delete objects"))
	switch {
	case a.exceeds(f, reached):
		return a.accepted("%s", reached.describe(f, "this change would act")) && safe, nil
	case len(reached.sites) == 0 || a.Accepted != nil:
		return safe, nil
	}
	many, err := a.reachesManyWithOthers(ctx, f, reached)
	if many {
		safe = a.accepted("%s, and on more than %d with the other changes in Git",
			reached.describe(f, "this change would act"), a.MaxEnforced)
	}
	return safe && err == nil, err
}

func (a *applier) exceeds(f *fleet, reached impact) bool {
	return len(reached.sites) > a.MaxEnforced || len(reached.pausedIn(f)) > 0
}

// policyViews returns the hub before and after the objects are written, and those that the unit would change.
func (a *applier) policyViews(
	ctx context.Context, objects []render.Object,
) (before, after *policyView, changed map[contract.ObjectRef]pair, err error) {
	before, after, changed = newPolicyView(a.hub.Cache), newPolicyView(a.hub.Cache), map[contract.ObjectRef]pair{}
	// What a confirmed prune deletes needs no second confirmation.
	for _, record := range a.pruning {
		before.put(record.Ref(), nil)
		after.put(record.Ref(), nil)
	}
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
		is.owner = a.Unit
		if was == nil || was.placingTerms() != is.placingTerms() || kind == kindPolicy && !sameContent(p.live, p.desired) {
			changed[p.at] = p
		}
		before.put(p.at, was)
		after.put(p.at, is)
	}
	return before, after, changed, nil
}
