package policy

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// OnEachSite visits, by name, each cluster after the given one that has a policy of the set, or any if that is zero.
func OnEachSite(ctx context.Context, hub *kube.Cache, set contract.UnitID, after string, visit func(wire.SitePolicies) (more bool)) error {
	clusters, err := hub.All(ctx, kube.Scope{Kind: kube.ManagedCluster})
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(cluster *kube.Record) bool { return cluster.Name <= after })
	slices.SortFunc(clusters, kube.ByName)
	for i := 0; err == nil && i < len(clusters); i++ {
		var policies []wavePolicy
		policies, err = readWavePolicies(ctx, hub, nil, clusters[i].Name, nil)
		site := wire.SitePolicies{Site: clusters[i].Name}
		for _, policy := range policies {
			if policy.root == nil || set != (contract.UnitID{}) && policy.root.Owner != set {
				continue
			}
			state := policy.state(clusters[i])
			// With no name in it, the message is the same for all that are offline.
			if !clusters[i].Availability().IsTrue() {
				state.Message = "the cluster does not answer the hub, so no verdict counts"
			}
			site.Policies = append(site.Policies, state)
		}
		if len(site.Policies) > 0 && !visit(site) {
			break
		}
	}
	return kube.IgnoreMissingAPI(err)
}
