package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"

	"github.com/ztpflow/ztpflow/internal/handover"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// These say when to look for old runs again: a list can be behind, and a reset or a restore can bring one back.
const (
	handOverSoon  = 15 * time.Second
	handOverLater = 30 * time.Minute
)

// handedOverFile exists once a look has found no run older than this generation.
func (w *Worker) handedOverFile() string {
	return filepath.Join(w.config.DataDir, fmt.Sprint("generation-", wire.Generation))
}

// handOverAtStart holds up the start, for a list of the whole fleet, only if old runs are likely. Parked ones can wait.
func (w *Worker) handOverAtStart(ctx context.Context) (again time.Duration) {
	if _, err := os.Stat(w.handedOverFile()); err == nil {
		return handOverSoon
	}
	replaced, parked, err := handover.Unparked(ctx, w.temporal, w.config.Temporal.Namespace)
	if parked > 0 {
		w.config.Log.Info("handing over the workflows of an earlier release", zap.Int("units", replaced+parked))
		return 0
	}
	return w.handedOver(ctx, replaced, err)
}

// handedOver notes how a look for old runs went, and says when to look again.
func (w *Worker) handedOver(ctx context.Context, replaced int, err error) (again time.Duration) {
	if replaced > 0 {
		w.config.Log.Info("handed over the workflows of an earlier release", zap.Int("units", replaced))
	}
	if err != nil && ctx.Err() == nil {
		w.config.Log.Warn("cannot hand over the workflows of an earlier release, and will try again", zap.Error(err))
	}
	if err != nil || replaced > 0 {
		return handOverSoon
	}
	_ = os.WriteFile(w.handedOverFile(), nil, 0o600) // Without it the next start is only slower.
	return handOverLater
}

// keepHandingOver replaces the runs that an earlier release left. Until its turn, such a run does nothing.
func (w *Worker) keepHandingOver(ctx context.Context, again time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(again):
			replaced, err := handover.All(ctx, w.temporal, w.config.Temporal.Namespace)
			again = w.handedOver(ctx, replaced, err)
		}
	}
}

// handOverFirst replaces, ahead of their turn, the old runs that a signal, a query or a timer has brought to the worker.
func (w *Worker) handOverFirst(ctx context.Context, wanted workqueue.TypedInterface[string]) {
	context.AfterFunc(ctx, wanted.ShutDown)
	for id, closed := wanted.Get(); !closed; id, closed = wanted.Get() {
		if _, err := handover.One(ctx, w.temporal, w.config.Temporal.Namespace, id); err != nil && ctx.Err() == nil {
			w.config.Log.Warn("cannot hand over a workflow of an earlier release", zap.String("unit", id), zap.Error(err))
		}
		wanted.Done(id)
	}
}
