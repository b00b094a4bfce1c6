package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/client-go/tools/cache"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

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
}

func (i *impact) add(policy contract.ObjectRef, site string) {
	if i.sites == nil {
		i.sites = map[string]bool{}
	}
	i.policies, i.sites[site] = kube.AppendNew(i.policies, policy.Namespace+"/"+policy.Name), true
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
