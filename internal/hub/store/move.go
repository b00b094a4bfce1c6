package store

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Receive makes a site's ledger on the hub that of the hub it comes from. While that has a move under way, it admits no write.
func Receive(ctx context.Context, hub *kube.Client, from wire.Ledger, repo string) error {
	from.Repo, from.Tombstone, from.Finished, from.Disputes = repo, nil, false, nil
	for {
		ledger, err := Amend(ctx, hub, from.Owner, nil, func(l *Ledger) {
			running := AddMachines(from.LeftRunning, l.LeftRunning...)
			l.Ledger, l.LeftRunning = from, running
		})
		// A new ledger takes the history of an earlier stay for a sign that one was lost.
		if err != nil || !ledger.IsNew() {
			return err
		}
	}
}

// MergeHistory adds what another hub has recorded of a site, each event in its place.
func MergeHistory(ctx context.Context, hub *kube.Client, id contract.UnitID, theirs contract.History) error {
	return retryRaces(func() error {
		stored, history := historyOf(id), storedHistory{Format: wire.Format}
		if err := stored.read(ctx, hub, &history); err != nil {
			return err
		}
		known := len(history.Events)
		for _, event := range theirs.Events {
			if !slices.ContainsFunc(history.Events, func(k contract.Event) bool { return sameEvent(k, event) }) {
				history.Events = append(history.Events, event)
			}
		}
		if len(history.Events) == known {
			return nil
		}
		slices.SortStableFunc(history.Events, func(a, b contract.Event) int { return a.At.Compare(b.At) })
		history.trim()
		history.Omitted = max(history.Omitted, theirs.Omitted)
		return stored.write(ctx, hub, history)
	})
}
