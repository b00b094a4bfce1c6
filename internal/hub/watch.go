package hub

import (
	"context"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// cacheLag is how long a live reading waits for the cache to agree with the last apply.
const cacheLag = time.Second

// Observe looks at the hub through a reader: the hub itself, or its cache. Drift and a set's
// compliance always come from the cache, since they span many objects.
func (h *Hub) Observe(ctx context.Context, through Reader, watch wire.Watch) (seen wire.Sighting, err error) {
	for _, need := range watch.Needs {
		version, err := versionOf(ctx, through, need)
		if err != nil {
			return seen, err
		}
		seen.NeedsChanged = seen.NeedsChanged || version != need.Version
	}
	if watch.Queued {
		place, err := h.place(ctx, watch.Unit.Name)
		if err != nil {
			return seen, err
		}
		seen.NeedsChanged = seen.NeedsChanged || place == 0
	}
	var patience time.Duration
	if through == Reader(h) {
		patience = cacheLag
	}
	if seen.Drifted, err = h.Cache.drifted(ctx, watch.Unit, watch.Footprint, patience); err != nil {
		return seen, err
	}
	if seen.Disputes, err = h.Cache.disputesWith(ctx, watch.Unit); err != nil {
		return seen, err
	}
	switch {
	case watch.Remains:
		seen.Remains, err = remains(ctx, through, watch.Unit)
	case watch.Unit.Kind == contract.KindSite:
		seen.Install, _, err = ReadInstall(ctx, through, watch.Unit.Name, watch.Operator)
	case watch.Policies:
		seen.Propagation, err = h.Cache.propagation(ctx, watch.Unit)
	}
	return seen, err
}

// AfterApply returns the reader for a site whose install an apply has just begun. That is the cache
// once it shows what the apply left, since it can hold nothing older of those objects.
func (h *Hub) AfterApply(ctx context.Context, watch wire.Watch) Reader {
	if behind, err := h.Cache.drifted(ctx, watch.Unit, watch.Footprint, cacheLag); behind || err != nil || len(watch.Needs) > 0 {
		return h
	}
	return h.Cache
}

// remains looks for the two objects that a write delayed beyond a teardown could still create.
// Every other one needs the namespace.
func remains(ctx context.Context, hub Reader, site contract.UnitID) (bool, error) {
	for _, kind := range []contract.ObjectKind{kindNamespace, kindManagedCluster} {
		record, err := hub.Get(ctx, ref(kind, "", site.Name))
		if err != nil && !isMissingAPI(err) {
			return false, err
		}
		if record != nil && record.owner == site && !record.retained() {
			return true, nil
		}
	}
	return false, nil
}
