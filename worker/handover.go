package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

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

// handOverAtStart holds up the start, for a list of the whole fleet, only if old runs are likely.
func (w *Worker) handOverAtStart(ctx context.Context) (again time.Duration) {
	if _, err := os.Stat(w.handedOverFile()); err == nil {
		return handOverSoon
	}
	return w.handOver(ctx)
}

// handOver replaces the runs that an earlier release left. Until its turn, such a run does nothing.
func (w *Worker) handOver(ctx context.Context) (again time.Duration) {
	replaced, err := handover.All(ctx, w.temporal, w.config.Temporal.Namespace)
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
