package pace

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/query/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"
)

type task = workflowservice.PollWorkflowTaskQueueResponse

func waited(delay time.Duration) *task {
	return &task{ScheduledTime: timestamppb.Now(), StartedTime: timestamppb.New(time.Now().Add(delay))}
}

func hear(t *testing.T, g *Gate, reply any) {
	answer := func(context.Context, string, any, any, *grpc.ClientConn, ...grpc.CallOption) error { return nil }
	for range 200 {
		require.NoError(t, g.meter.Listen(t.Context(), "", nil, reply, nil, answer))
	}
}

// burst returns how long it takes, by the bubble's clock, until 66 sites have passed.
func burst(t *testing.T, g *Gate) time.Duration {
	defer time.Sleep(longestHold)
	began := time.Now()
	var sites sync.WaitGroup
	for range 66 {
		sites.Go(func() { assert.NoError(t, g.Pass(t.Context(), nil, func() error { return nil })) })
	}
	sites.Wait()
	return time.Since(began).Round(time.Millisecond)
}

func TestTheRateFollowsTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := new(Meter).NewGate()
		require.Zero(t, burst(t, g))
		hear(t, g, waited(100*time.Millisecond))
		require.Equal(t, 2*time.Second, burst(t, g))
		hear(t, g, waited(time.Hour))
		require.Equal(t, 20*time.Second, burst(t, g), "a task that sat out an outage stops nothing")

		asked := waited(0)
		asked.Query = &query.WorkflowQuery{}
		for _, other := range []any{asked, &task{}, &workflowservice.PollActivityTaskQueueResponse{}} {
			hear(t, g, other)
		}
		require.Equal(t, 20*time.Second, burst(t, g), "only a workflow task tells of the queue")
		hear(t, g, waited(0))
		require.Zero(t, burst(t, g))
	})
}

func TestAWaitingSiteGivesUpWhenItOrItsWorkerStops(t *testing.T) {
	g, never := new(Meter).NewGate(), func() error { panic("no place is free") }
	for range places {
		g.taken <- struct{}{}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, g.Pass(ended, nil, never), context.Canceled)
	require.ErrorIs(t, g.Pass(t.Context(), ended.Done(), never), ErrStopping)
}

func TestAHubThatHangsHoldsUpOnlyItsOwnSites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var meter Meter
		hung, sound := meter.NewGate(), meter.NewGate()
		hear(t, hung, waited(100*time.Millisecond))
		var sites sync.WaitGroup
		for range 2 * places {
			sites.Go(func() {
				assert.NoError(t, hung.Pass(t.Context(), nil, func() error { time.Sleep(time.Hour); return nil }))
			})
		}
		synctest.Wait()
		require.Equal(t, 2*time.Second, burst(t, sound), "it goes by the worker's delay, and by nothing else of the other hub")
		sites.Wait()
		time.Sleep(longestHold)
	})
}
