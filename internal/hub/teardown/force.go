package teardown

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Force removes the named finalizers from what a teardown is deleting now, and from nothing that
// it has yet to delete. It says what it removed from where.
func Force(ctx context.Context, hub *kube.Client, forcing wire.Forcing) (done []string, err error) {
	named := func(finalizer string) bool { return slices.Contains(forcing.Finalizers, finalizer) }
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		records, err := withinReach(ctx, hub, forcing)
		if err != nil {
			return err
		}
		for _, record := range records {
			kept := slices.DeleteFunc(slices.Clone(record.Finalizers), named)
			removed := slices.DeleteFunc(slices.Clone(record.Finalizers), func(f string) bool { return !named(f) })
			if record.DeletionTimestamp == nil || len(removed) == 0 {
				continue
			}
			patch := kube.MetadataPatch{ResourceVersion: record.ResourceVersion, Finalizers: kept}
			if err := hub.Patch(ctx, record, patch); kube.IgnoreGone(err) != nil {
				return err
			}
			done = append(done, fmt.Sprintf("%s from %s", strings.Join(removed, " and "), record.Ref()))
		}
		return nil
	})
	return done, err
}

// withinReach returns the unit's objects, with what lies in the namespaces that go with it and is no other unit's.
func withinReach(ctx context.Context, hub *kube.Client, forcing wire.Forcing) ([]*kube.Record, error) {
	if forcing.Node != nil {
		host, records, err := partsOf(ctx, hub, forcing.Unit, *forcing.Node)
		if host != nil {
			records = append(records, host)
		}
		if err == nil {
			_, err = store.Fence(ctx, hub, forcing.Owner)
		}
		return records, err
	}
	ledger, err := store.Tombstoned(ctx, hub, forcing.Owner)
	if err != nil {
		return nil, err
	}
	records, err := toDelete(ctx, hub, ledger, ledger.Tombstone.Mode, nil)
	if err != nil {
		return nil, err
	}
	var namespaces []string
	if forcing.Unit.Kind == contract.KindSite {
		namespaces = append(namespaces, forcing.Unit.Name)
	}
	for _, record := range records {
		if record.Kind == kube.Namespace && record.DeletionTimestamp != nil {
			namespaces = kube.AppendNew(namespaces, record.Name)
		}
	}
	for _, name := range namespaces {
		contents, _, err := inventory.Contents(ctx, hub, name)
		if err != nil {
			return nil, err
		}
		records = append(records, slices.DeleteFunc(contents, func(r *kube.Record) bool {
			return r.Owner != contract.UnitID{} || slices.ContainsFunc(records, func(o *kube.Record) bool { return o.UID == r.UID })
		})...)
	}
	// Read after the lists, the tombstone proves that no listed object is a later incarnation's.
	_, err = store.Tombstoned(ctx, hub, forcing.Owner)
	return records, err
}
