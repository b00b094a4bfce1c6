package hub

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	historyKey    = "history.json"
	historyFormat = 1
	labelHistory  = "ztpflow.io/history"
	// maxHistory bounds a history's JSON. It holds some 250 events.
	maxHistory = 64 << 10
)

// storedHistory has a ConfigMap of its own, since the ledger is read before every write.
type storedHistory struct {
	Format int `json:"format"`
	contract.History
}

func historyRef(id contract.UnitID) contract.ObjectRef {
	return ref(kindConfigMap, ledgerNamespace, "history."+unitLabel(id))
}

// History returns what the hub has recorded of a unit, through all its incarnations.
func (h *Hub) History(ctx context.Context, id contract.UnitID) (contract.History, error) {
	history, _, err := h.readHistory(ctx, id)
	return history.History, err
}

func (h *Hub) readHistory(ctx context.Context, id contract.UnitID) (history storedHistory, stored *unstructured.Unstructured, err error) {
	at := historyRef(id)
	if stored, err = h.fetch(ctx, at); stored == nil {
		return storedHistory{Format: historyFormat}, nil, err
	}
	if err := json.Unmarshal([]byte(stringAt(stored.Object, "data", historyKey)), &history); err != nil {
		return history, nil, fmt.Errorf("%s is not a history (%w); restore it from a backup, or delete it", at, err)
	}
	if history.Format > historyFormat {
		return history, nil, fmt.Errorf("%s was written by a newer ztpflow (format %d); run that version", at, history.Format)
	}
	return history, stored, nil
}

// Record adds events to a unit's history, and writes nothing if none is news to it.
func (h *Hub) Record(ctx context.Context, id contract.UnitID, events []contract.Event) error {
	return retryRaces(func() error {
		history, stored, err := h.readHistory(ctx, id)
		if err != nil {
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
		text, err := history.encode()
		if err != nil {
			return err
		}
		_, err = h.store(ctx, historyRef(id), stored, labelHistory, string(id.Kind), historyKey, text)
		return err
	})
}

// isNews leaves out what is sent twice, the phase that a rebuilt workflow finds again, and the
// passing of a unit that never came to anything.
func isNews(event contract.Event, known []contract.Event) bool {
	if len(known) == 0 {
		return event.Phase != contract.PendingDeprovision && event.Phase != contract.Deprovisioned
	}
	if slices.ContainsFunc(known, func(k contract.Event) bool {
		return k.At.Equal(event.At) && k.Type == event.Type && k.Text == event.Text
	}) {
		return false
	}
	for _, last := range slices.Backward(known) {
		if last.Type == contract.EventPhase {
			return last.Phase != event.Phase
		}
	}
	return true
}

// encode makes room by dropping the oldest events. Confirmations go only when nothing else is left to drop.
func (s *storedHistory) encode() (string, error) {
	for {
		text, err := json.Marshal(s)
		if err != nil || len(text) <= maxHistory {
			return string(text), err
		}
		older := s.Events[:len(s.Events)*3/4]
		i := max(0, slices.IndexFunc(older, func(e contract.Event) bool { return !contract.Destructive(e.Command) }))
		s.Events, s.Omitted = slices.Delete(s.Events, i, i+1), s.Omitted+1
	}
}
