package teardown

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// ofTheCluster are the kinds that the hub's controllers clear from a cluster's namespace, though they have no owner.
var ofTheCluster = []string{"ManifestWork", "ManagedClusterAddOn", "ManagedClusterInfo", "ManagedServiceAccount"}

// previewDependents adds what the hub itself deletes along with a site's objects, if the site's namespace stays.
func previewDependents(
	ctx context.Context, hub *kube.Client, site string, mode contract.Mode, owned []*kube.Record, preview *contract.Preview,
) error {
	if slices.Contains(preview.Delete, kube.NamespaceRef(site)) {
		return nil
	}
	contents, unlisted, err := inventory.Contents(ctx, hub, site)
	noteUnlisted(site, unlisted, preview)
	for _, record := range dependents(owned, contents, mode) {
		preview.Others = append(preview.Others, record.Ref())
	}
	return err
}

// dependents returns those of a namespace's contents that do not outlast the deleted objects.
func dependents(deleted, contents []*kube.Record, mode contract.Mode) (found []*kube.Record) {
	gone := map[types.UID]contract.ObjectKind{}
	for _, record := range deleted {
		if record.Kind != kube.Namespace {
			gone[record.UID] = record.Kind
		}
	}
	isGone := func(uid types.UID) bool { return gone[uid].Kind != "" }
	detached := slices.ContainsFunc(deleted, func(r *kube.Record) bool { return r.Kind == kube.ManagedCluster })
	goes := func(r *kube.Record) bool {
		switch {
		case detached && (r.Labels[kube.LabelRootPolicy] != "" || slices.Contains(ofTheCluster, r.Kind.Kind)):
			return true
		case mode == contract.ModeReinstall && r.Kind == kube.Secret:
			// A reinstall gives a host's Secret an owner that stays.
			if slices.ContainsFunc(r.OwnerUIDs, func(uid types.UID) bool { return gone[uid] == kube.Host }) {
				return false
			}
		}
		return len(r.OwnerUIDs) > 0 && !slices.ContainsFunc(r.OwnerUIDs, func(uid types.UID) bool { return !isGone(uid) })
	}
	for before := -1; len(found) > before; {
		before = len(found)
		for _, record := range contents {
			if !isGone(record.UID) && goes(record) {
				gone[record.UID], found = record.Kind, append(found, record)
			}
		}
	}
	return found
}
