package activities

import (
	"context"
	"errors"
	"reflect"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
)

// heartbeatSlack is how late a heartbeat may be. Each is a write to Temporal's database, and hundreds of sites wait at once.
const heartbeatSlack = 12 * time.Second

// pulse heartbeats for an activity while it runs, so that a dead worker is noticed within the
// heartbeat timeout however long the work takes.
type pulse[T any] struct {
	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	details T
}

func startPulse[T any](ctx context.Context, details T) *pulse[T] {
	p := &pulse[T]{details: details}
	p.ctx, p.stop = context.WithCancel(ctx)
	if timeout := activity.GetInfo(ctx).HeartbeatTimeout; timeout > 0 {
		go p.beatEvery(max(timeout/3, timeout-heartbeatSlack))
	}
	return p
}

// keepAlive is a pulse for an activity that has no progress to tell. Use `defer keepAlive(ctx)()`.
func keepAlive(ctx context.Context) (stop func()) { return startPulse(ctx, struct{}{}).stop }

func (p *pulse[T]) beatEvery(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
			p.mu.Lock()
			activity.RecordHeartbeat(p.ctx, p.details)
			p.mu.Unlock()
		}
	}
}

// report heartbeats at once if the details are new.
func (p *pulse[T]) report(details T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !reflect.DeepEqual(details, p.details) {
		p.details = details
		activity.RecordHeartbeat(p.ctx, details)
	}
}

// pause waits for a change, if changed is not nil, or else for the given time.
func pause(ctx context.Context, changed <-chan struct{}, longest time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-activity.GetWorkerStopChannel(ctx):
		// Handed back now, the wait need not sit out its heartbeat timeout.
		return errors.New("the worker is stopping")
	case <-changed:
	case <-time.After(longest):
	}
	return nil
}
