package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	// fresh is how long one reading of the board serves every caller.
	fresh = 500 * time.Millisecond
	// answerWait is how long callers wait for a reading, and readTimeout how long it may take.
	answerWait  = 3 * time.Second
	readTimeout = 10 * time.Second
)

// Reader says which outages there are. It reads only when asked, and is safe for concurrent use.
type Reader struct {
	read func(context.Context) (Board, error)
	// readHubs is called only if the reports name hubs.
	readHubs func(context.Context) ([]contract.FleetHub, error)
	own      func() Board
	start    time.Time

	mu     sync.Mutex
	board  Board
	hubs   []contract.FleetHub
	readAt time.Time
	// askedAt is when the first read began that has not been answered, or zero.
	askedAt time.Time
	// lostAt and backAt bound the last outage of Temporal, during which no worker could report.
	lostAt, backAt time.Time
	// pending ends with the read that is under way, or with the wait for it. It is nil if there is none.
	pending context.Context
}

// NewReader takes the reports of this process's own worker, which are known even when Temporal cannot
// store them. Without such a worker, own is nil.
func NewReader(temporal client.Client, own func() Board) *Reader {
	return &Reader{
		read:     func(ctx context.Context) (Board, error) { return ReadBoard(ctx, temporal) },
		readHubs: func(ctx context.Context) ([]contract.FleetHub, error) { return ReadHubs(ctx, temporal) },
		own:      own, start: time.Now(),
	}
}

// Outages returns the present ones, sorted by key. It waits for Temporal for a few seconds at most.
func (r *Reader) Outages(ctx context.Context) []contract.Outage {
	var own Board
	if r.own != nil {
		own = r.own()
	}
	if slices.ContainsFunc(own.last().Outages, contract.Outage.HaltsAll) {
		return own.outages(r.start, own.last().At)
	}
	if pending := r.refresh(); pending != nil {
		select {
		case <-pending.Done():
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.own != nil:
		return r.board.with(own).outages(r.start, own.last().At, r.hubs...)
	case !r.askedAt.IsZero() && min(time.Since(r.readAt), time.Since(r.start)) > Silence && ctx.Err() == nil:
		return []contract.Outage{{Part: contract.PartTemporal, Since: r.askedAt,
			Message: "Temporal does not answer, so the state of the workers and the hub is unknown; check Temporal and its database"}}
	case time.Since(r.backAt) <= Silence:
		return r.board.outages(r.start, r.lostAt, r.hubs...)
	default:
		return r.board.outages(r.start, r.readAt, r.hubs...)
	}
}

func (r *Reader) refresh() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending != nil || time.Since(r.readAt) < fresh {
		return r.pending
	}
	if r.askedAt.IsZero() {
		r.askedAt = time.Now()
	}
	pending, finish := context.WithTimeout(context.Background(), answerWait)
	r.pending = pending
	go func() {
		defer finish()
		ctx, cancel := context.WithTimeout(context.Background(), readTimeout)
		defer cancel()
		began := time.Now()
		board, err := r.read(ctx)
		var hubs []contract.FleetHub
		if err == nil && board.last().Hub != "" {
			hubs, err = r.readHubs(ctx)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.pending = nil; err != nil {
			return
		}
		if time.Since(r.askedAt) > readTimeout {
			r.lostAt, r.backAt = r.askedAt, time.Now()
		}
		r.board, r.hubs, r.readAt, r.askedAt = board, hubs, began, time.Time{}
	}()
	return pending
}
