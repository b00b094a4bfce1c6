package store

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// lastClaim is written after each claim of a machine, in a fleet of several hubs. It has the ledgers' label, so a cache that shows
// it shows every claim before it: one read tells any worker whether it is up to date, where listing the ledgers would take thousands.
func lastClaim() *document {
	return &document{at: ownRef("last-claim"), key: "claim", label: kube.LabelLedger, labelValue: "last-claim"}
}

// Announce makes the ledger, as it is now, count for every later call of Holders on any worker.
func (l *Ledger) Announce(ctx context.Context, hub *kube.Client) (err error) {
	last := lastClaim()
	if last.stored, err = hub.Fetch(ctx, last.at); err != nil {
		return err
	}
	// Whoever came between has written it after the ledger too.
	if err := last.write(ctx, hub, l.Need()); !raced(err) {
		return err
	}
	return nil
}

// Holders returns the hosts and the units that have a machine with one of the wire.Hashes.
func Holders(ctx context.Context, hub *kube.Client, hashes []string) ([]wire.MachineHolder, error) {
	last, err := hub.Fetch(ctx, lastClaim().at)
	if last != nil {
		err = hub.Cache.Await(ctx, kube.Ledgers, lastClaim().at, last.GetResourceVersion())
	}
	if err != nil {
		return nil, err
	}
	return CachedHolders(ctx, hub.Cache, hashes)
}

// CachedHolders is Holders as the watches last showed them.
func CachedHolders(ctx context.Context, cache *kube.Cache, hashes []string) (holders []wire.MachineHolder, err error) {
	for _, hash := range hashes {
		hosts, err := cache.ByMachineHash(ctx, kube.Scope{Kind: kube.Host}, hash)
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
		for _, host := range hosts {
			holders = append(holders, wire.MachineHolder{Owner: wire.Owner{Unit: host.Owner}, Host: host.Ref(), Hash: hash})
		}
		ledgers, err := cache.ByMachineHash(ctx, kube.Ledgers, hash)
		if err != nil {
			return nil, err
		}
		for _, record := range ledgers {
			l := record.Ledger
			wanted := l.Tombstone == nil && slices.Contains(wire.Claims{Machines: l.Machines}.Hashes(), hash)
			holders = append(holders, wire.MachineHolder{Owner: l.Owner, Hash: hash, LeftRunning: !wanted})
		}
	}
	return holders, nil
}

// HasLedgerFrom reports whether the hub has a ledger that was begun before the given time.
func HasLedgerFrom(ctx context.Context, hub *kube.Client, before time.Time) (has bool, err error) {
	err = hub.Each(ctx, kube.ConfigMap, contract.Namespace, kube.LabelLedger, func(ledger *unstructured.Unstructured) {
		has = has || ledger.GetCreationTimestamp().Time.Before(before)
	})
	return has, err
}
