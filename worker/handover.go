package worker

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/handover"
)

// handOver replaces the runs that an earlier release left, and returns when to look for more: a list
// can be behind, and a reset can bring an old run back. Until its turn, such a run does nothing.
func (w *Worker) handOver(ctx context.Context) (again time.Duration) {
	replaced, err := handover.All(ctx, w.temporal, w.config.Temporal.Namespace)
	if replaced > 0 {
		w.config.Log.Info("handed over the workflows of an earlier release", zap.Int("units", replaced))
	}
	if err != nil && ctx.Err() == nil {
		w.config.Log.Warn("cannot hand over the workflows of an earlier release, and will try again", zap.Error(err))
	}
	if err != nil || replaced > 0 {
		return 15 * time.Second
	}
	return 30 * time.Minute
}

func (w *Worker) keepHandingOver(ctx context.Context, again time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(again):
			again = w.handOver(ctx)
		}
	}
}
