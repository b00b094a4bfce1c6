package worker

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/handover"
)

// handOver replaces the runs that an earlier release left, and returns when to look for more: a list
// can be behind, and a reset can bring an old run back. Until its turn, such a run does nothing.
func handOver(ctx context.Context, config Config) (again time.Duration) {
	replaced, err := handover.All(ctx, config.Temporal, config.Namespace)
	if replaced > 0 {
		config.Log.Info("handed over the workflows of an earlier release", zap.Int("units", replaced))
	}
	if err != nil && ctx.Err() == nil {
		config.Log.Warn("cannot hand over the workflows of an earlier release, and will try again", zap.Error(err))
	}
	if err != nil || replaced > 0 {
		return 15 * time.Second
	}
	return 30 * time.Minute
}

func keepHandingOver(ctx context.Context, config Config, again time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(again):
			again = handOver(ctx, config)
		}
	}
}
