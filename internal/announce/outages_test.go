package announce

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// outageWorld is a fleet, the Temporal that its processes share, and a webhook.
type outageWorld struct {
	present           []contract.Outage
	records           map[string]contract.Outage
	temporal, webhook error
	heard             []string
}

func (w *outageWorld) List(context.Context) ([]contract.Outage, error) {
	return slices.Collect(maps.Values(w.records)), w.temporal
}

func (w *outageWorld) Add(_ context.Context, o contract.Outage) (bool, error) {
	if _, there := w.records[o.Key()]; there || w.temporal != nil {
		return false, w.temporal
	}
	w.records[o.Key()] = o
	return true, nil
}

func (w *outageWorld) Remove(_ context.Context, o contract.Outage) (bool, error) {
	if _, there := w.records[o.Key()]; !there || w.temporal != nil {
		return false, w.temporal
	}
	delete(w.records, o.Key())
	return true, nil
}

func (w *outageWorld) process() *outageAnnouncer {
	return &outageAnnouncer{
		outages: func(context.Context) []contract.Outage { return w.present }, announced: w, log: zap.NewNop(), known: map[string]knownOutage{},
		send: func(_ context.Context, n wire.Notification) error {
			if w.webhook == nil {
				w.heard = append(w.heard, string(n.Events[0].Event)+" "+n.Events[0].Items[0].Name)
			}
			return w.webhook
		},
	}
}

func (w *outageWorld) show(t *testing.T, processes []*outageAnnouncer, outages ...contract.Outage) {
	w.present = outages
	for _, process := range processes {
		process.look(t.Context())
	}
}

var hubOutage = contract.Outage{Part: contract.PartHub}

func TestOneProcessTellsOfAnOutageAndAnyOfItsEnd(t *testing.T) {
	w := &outageWorld{records: map[string]contract.Outage{}}
	w.show(t, []*outageAnnouncer{w.process(), w.process()}, hubOutage)
	restarted := []*outageAnnouncer{w.process(), w.process()}
	w.show(t, restarted, contract.Outage{Part: contract.PartWorker, Halts: true})
	require.Equal(t, []string{"Outage hub", "Outage worker"}, w.heard, "with no worker, nobody knows that the hub is back")
	w.show(t, restarted)
	w.show(t, restarted, hubOutage)
	require.Equal(t, []string{"OutageEnded hub", "OutageEnded worker", "Outage hub"}, w.heard[2:])
}

func TestAnOutageIsToldWhileTemporalCannotWriteAndOnceTheWebhookIsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("down")
		w := &outageWorld{records: map[string]contract.Outage{}, temporal: down, webhook: down}
		alone, full := []*outageAnnouncer{w.process()}, contract.Outage{Part: contract.PartDisk, Halts: true}
		w.show(t, alone, full)
		w.webhook = nil
		time.Sleep(lastOutageRetry)
		w.show(t, alone, full)
		require.Equal(t, []string{"Outage disk"}, w.heard)
		w.temporal = nil
		w.show(t, alone)
		require.Equal(t, []string{"Outage disk", "OutageEnded disk"}, w.heard)
	})
}
