// Package pace keeps Temporal's queues short when hundreds of sites are ready for their next step at once.
package pace

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc"
)

const (
	places = 6
	// longestHold keeps sites moving, however long the queue is.
	longestHold = 2 * time.Second
)

// Ahead is the priority of a rollout, whose status and abort must not wait behind its own sites. The default is 3.
var Ahead = temporal.Priority{PriorityKey: 2}

// Meter follows how long workflow tasks have lately waited for a worker.
type Meter struct {
	mu    sync.Mutex
	delay time.Duration
}

// Listen is an interceptor for the worker's connection. Both times of a task are by Temporal's clock.
func (m *Meter) Listen(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if task, ok := reply.(*workflowservice.PollWorkflowTaskQueueResponse); ok && task.GetScheduledTime() != nil && task.GetQuery() == nil {
		waited := min(task.GetStartedTime().AsTime().Sub(task.GetScheduledTime().AsTime()), longestHold/2)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.delay += (max(0, waited) - m.delay) / 8
	}
	return err
}

func (m *Meter) lately() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.delay
}

// Gate lets a few sites go on at a time. Each keeps its place for twice the meter's delay, so the rate settles at what
// the worker can follow. The others wait here, where they hold up no command, and not in Temporal's queue.
type Gate struct {
	meter *Meter
	taken chan struct{}
}

// NewGate returns the gate of one hub. A hub that hangs keeps its places, so no two hubs may share them.
func (m *Meter) NewGate() *Gate { return &Gate{meter: m, taken: make(chan struct{}, places)} }

// ErrStopping hands a wait back to Temporal.
var ErrStopping = errors.New("the worker is stopping")

// Pass runs look when a place is free. look takes the decision, so that the wait does not age it.
func (g *Gate) Pass(ctx context.Context, stop <-chan struct{}, look func() error) error {
	select {
	case g.taken <- struct{}{}:
	case <-stop:
		return ErrStopping
	case <-ctx.Done():
		return ctx.Err()
	}
	err := look()
	time.AfterFunc(2*g.meter.lately(), func() { <-g.taken })
	return err
}
