package metal3

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ReadHazards finds what a site's deprovision would run into, so that a confirmation can be refused before its tombstone is written.
func ReadHazards(ctx context.Context, hub kube.Reader, site string) (found wire.Hazards, err error) {
	deployment, err := hub.Get(ctx, kube.DeploymentRef(site))
	if kube.IgnoreMissingAPI(err) != nil {
		return found, err
	}
	found.Protected = deployment != nil && deployment.DeleteProtected()
	hosts, err := hub.List(ctx, kube.Host, site)
	for _, host := range hosts {
		found.External = found.External || host.Spec.ExternallyProvisioned
		if AsksForWipe(host) && host.DeletionTimestamp == nil {
			found.WipeAsked = append(found.WipeAsked, host.Name)
		}
	}
	slices.Sort(found.WipeAsked)
	found.WipeAsked = contract.Listed(found.WipeAsked)
	return found, kube.IgnoreMissingAPI(err)
}
