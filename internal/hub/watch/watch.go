// Package watch takes the look at the hub by which a waiting unit learns that something has changed.
package watch

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/metal3"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// cacheLag is how long a live reading waits for the cache to agree with the last apply.
const cacheLag = time.Second

// Observe looks at the hub through a reader: the hub itself, or its cache. Drift, hazards and a set's
// compliance always come from the cache, since they span many objects. So do labels, whose late change only wakes the unit again.
func Observe(ctx context.Context, hub *kube.Client, through kube.Reader, watch wire.Watch) (seen wire.Sighting, err error) {
	if seen.NeedsChanged, err = NeedsChanged(ctx, hub, through, watch); err != nil {
		return seen, err
	}
	var timeout time.Duration
	if through == kube.Reader(hub) {
		timeout = cacheLag
	}
	if seen.Drifted, err = inventory.Drifted(ctx, hub.Cache, watch.Unit, watch.Footprint, timeout); err != nil {
		return seen, err
	}
	if seen.Disputes, err = inventory.DisputesWith(ctx, hub.Cache, watch.Unit); err != nil {
		return seen, err
	}
	switch {
	case watch.Remains:
		seen.Remains, err = remains(ctx, through, watch.Unit)
	case watch.Unit.Kind == contract.KindSite:
		if seen.Hazards, err = metal3.ReadHazards(ctx, hub.Cache, watch.Unit.Name); err == nil {
			seen.Install, seen.Unrendered, err = readInstall(ctx, hub, through, watch)
		}
		if err == nil {
			seen.Labels, err = readLabels(ctx, hub.Cache, watch.Unit.Name)
		}
	case watch.Policies:
		seen.Propagation, err = policy.ReadPropagation(ctx, hub.Cache, watch.Unit)
	}
	return seen, err
}

// NeedsChanged is the part of a look that says whether anything that the unit waits for has changed.
func NeedsChanged(ctx context.Context, hub *kube.Client, through kube.Reader, watch wire.Watch) (changed bool, err error) {
	for _, need := range watch.Needs {
		version, err := versionOf(ctx, hub, through, need)
		if err != nil {
			return false, err
		}
		changed = changed || version != need.Version
	}
	if !watch.Queued {
		return changed, nil
	}
	place, err := install.PlaceInQueue(ctx, hub, watch.Unit.Name)
	return changed || place == 0, err
}

func readInstall(ctx context.Context, hub *kube.Client, through kube.Reader, w wire.Watch) (_ wire.Install, unrendered string, _ error) {
	verdict, _, err := install.Read(ctx, through, w.Unit.Name, w.Shape)
	if w.Operator && err == nil {
		unrendered, err = install.ReadUnrendered(ctx, hub, through, w.Unit.Name)
	}
	if verdict.Stage == wire.StageAbsent && unrendered != "" {
		verdict.Message += "; " + unrendered
	}
	return verdict, unrendered, err
}

// maxLabels keeps a summary small.
const maxLabels = 100

// readLabels returns nil if the site has no ManagedCluster.
func readLabels(ctx context.Context, hub kube.Reader, site string) (map[string]string, error) {
	cluster, err := hub.Get(ctx, kube.ClusterRef(site))
	if cluster == nil {
		return nil, kube.IgnoreMissingAPI(err)
	}
	return Selectable(cluster.Labels), nil
}

// Selectable returns those of a cluster's labels that a summary keeps. Each change to one is an event in the site's workflow.
func Selectable(labels map[string]string) map[string]string {
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		passing := strings.HasPrefix(key, "feature.open-cluster-management.io/") || key == "clusterID" || key == kube.LabelRunning
		if !passing && key != kube.KeyUnit && key != kube.LabelIncarnation && len(kept) < maxLabels {
			kept[key] = labels[key]
		}
	}
	return kept
}

// AfterApply returns the reader for a site whose install an apply has just begun. That is the cache
// once it shows what the apply left, since it can hold nothing older of those objects.
func AfterApply(ctx context.Context, hub *kube.Client, watch wire.Watch) kube.Reader {
	behind, err := inventory.Drifted(ctx, hub.Cache, watch.Unit, watch.Footprint, cacheLag)
	if behind || err != nil || len(watch.Needs) > 0 {
		return hub
	}
	return hub.Cache
}

// remains looks for the two objects that a write delayed beyond a teardown could still create.
// Every other one needs the namespace.
func remains(ctx context.Context, hub kube.Reader, site contract.UnitID) (bool, error) {
	for _, kind := range []contract.ObjectKind{kube.Namespace, kube.ManagedCluster} {
		record, err := hub.Get(ctx, kube.Ref(kind, "", site.Name))
		if kube.IgnoreMissingAPI(err) != nil {
			return false, err
		}
		if record != nil && record.Owner == site && !record.Retained() {
			return true, nil
		}
	}
	return false, nil
}

// versionOf returns what the need's Version would be now.
func versionOf(ctx context.Context, hub *kube.Client, through kube.Reader, n wire.Need) (string, error) {
	if n.Object == kube.TheOperator {
		if runs, err := hub.OperatorRuns(ctx, through); !runs {
			return "", err
		}
		return "running", nil
	}
	if err := through.Served(ctx, n.Object.ObjectKind); kube.IsMissingAPI(err) {
		return "", nil
	} else if err != nil || n.Object.Name == "" {
		return "served", err
	}
	record, err := through.Get(ctx, n.Object)
	if record == nil {
		return "", err
	}
	return record.ResourceVersion, nil
}
