package activities

import (
	"context"
	"reflect"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/pace"
)

// heartbeatSlack is how late a heartbeat may be. Each is a write to Temporal's database, and hundreds of sites wait at once.
const heartbeatSlack = 12 * time.Second

// heartbeat beats while an activity runs, so that a dead worker is noticed within the
// heartbeat timeout however long the work takes.
type heartbeat struct {
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	details contract.Progress
}

func startHeartbeat(ctx context.Context) *heartbeat {
	h := &heartbeat{}
	h.ctx, h.stop = context.WithCancel(ctx)
	if timeout := activity.GetInfo(ctx).HeartbeatTimeout; timeout > 0 {
		go h.beatEvery(max(timeout/3, timeout-heartbeatSlack))
	}
	return h
}

// keepAlive heartbeats for an activity that has no progress to tell. Use `defer keepAlive(ctx)()`.
func keepAlive(ctx context.Context) (stop func()) { return startHeartbeat(ctx).stop }

func (h *heartbeat) beatEvery(interval time.Duration) {
	_ = wait.PollUntilContextCancel(h.ctx, interval, false, func(context.Context) (done bool, err error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		activity.RecordHeartbeat(h.ctx, h.details)
		return false, nil
	})
}

// report heartbeats at once if the details are new.
func (h *heartbeat) report(details contract.Progress) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !reflect.DeepEqual(details, h.details) {
		h.details = details
		activity.RecordHeartbeat(h.ctx, details)
	}
}

// pause waits for a change, if changed is not nil, or else for the given time.
func pause(ctx context.Context, changed <-chan struct{}, longest time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-activity.GetWorkerStopChannel(ctx):
		// Handed back now, the wait need not sit out its heartbeat timeout.
		return pace.ErrStopping
	case <-changed:
	case <-time.After(longest):
	}
	return nil
}
