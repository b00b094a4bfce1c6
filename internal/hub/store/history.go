package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxHistory bounds a history's JSON. It holds some 250 events.
const maxHistory = 64 << 10

const labelHistory, historyPrefix = "ztpflow.io/history", "history."

// storedHistory has a ConfigMap of its own, since the ledger is read before every write.
type storedHistory struct {
	Format int `json:"format"`
	// Unit is missing from a history that only the first release has written.
	Unit contract.UnitID `json:"unit,omitzero"`
	contract.History
}

func historyOf(id contract.UnitID) *document {
	at := ownRef(historyPrefix + kube.UnitLabel(id))
	return &document{at: at, key: "history.json", label: labelHistory, labelValue: string(id.Kind)}
}

// History returns what the hub has recorded of a unit, through all its incarnations.
func History(ctx context.Context, hub *kube.Client, id contract.UnitID) (history contract.History, err error) {
	err = historyOf(id).read(ctx, hub, &history)
	return history, err
}

// RecordEvents adds events to a unit's history, and writes nothing if none is news to it.
func RecordEvents(ctx context.Context, hub *kube.Client, id contract.UnitID, events []contract.Event) error {
	return retryRaces(func() error {
		stored, history := historyOf(id), storedHistory{Format: wire.Format, Unit: id}
		if err := stored.read(ctx, hub, &history); err != nil {
			return err
		}
		known := len(history.Events)
		for _, event := range events {
			if isNews(event, history.Events) {
				history.Events = append(history.Events, event)
			}
		}
		if len(history.Events) == known {
			return nil
		}
		history.trim()
		return stored.write(ctx, hub, history)
	})
}

// isNews leaves out what is sent twice, the phase that a rebuilt workflow finds again, and the
// passing of a unit that never came to anything.
func isNews(event contract.Event, known []contract.Event) bool {
	if len(known) == 0 {
		return event.Phase != contract.PendingDeprovision && event.Phase != contract.Deprovisioned
	}
	if slices.ContainsFunc(known, func(k contract.Event) bool { return sameEvent(k, event) }) {
		return false
	}
	for _, last := range slices.Backward(known) {
		if last.Type == contract.EventPhase {
			return last.Phase != event.Phase
		}
	}
	return true
}

func sameEvent(a, b contract.Event) bool {
	return a.At.Equal(b.At) && a.Type == b.Type && a.Text == b.Text
}

// trim makes room by dropping the oldest events. Confirmations go only when nothing else is left to drop.
func (s *storedHistory) trim() {
	for {
		if text, err := json.Marshal(s); err != nil || len(text) <= maxHistory {
			return
		}
		older := s.Events[:len(s.Events)*3/4]
		i := max(0, slices.IndexFunc(older, func(e contract.Event) bool { return !contract.Destructive(e.Command) }))
		s.Events, s.Omitted = slices.Delete(s.Events, i, i+1), s.Omitted+1
	}
}
