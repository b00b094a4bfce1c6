package worker

import (
	"context"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// A unit tells only the worker that looked at the hub for it what it expects. Every worker
// therefore scans the memos too, and stands in for a worker that has died.
const (
	// visibilityLag is how far the visibility store is taken to be behind at most.
	visibilityLag = 15 * time.Second
	// stirTime is how long after a change on the hub a memo may yet come to matter for it.
	stirTime      = time.Minute
	shortestPause = 5 * time.Second
	longestPause  = 5 * time.Minute
)

// scanPause keeps scans to a twentieth of the time while the hub changes, and to a
// two-hundredth while it is quiet.
func scanPause(cost time.Duration, stirred bool) time.Duration {
	if stirred {
		return min(max(20*cost, shortestPause), longestPause)
	}
	return min(max(200*cost, visibilityLag), longestPause)
}

func (w *watcher) keepScanning(ctx context.Context) {
	var (
		began, rechecked time.Time
		cost             time.Duration
	)
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		if time.Since(began) >= scanPause(cost, w.stirredSince(began.Add(-stirTime))) {
			began = time.Now()
			err := w.scan(ctx)
			if cost = time.Since(began); err != nil && ctx.Err() == nil {
				w.env.Log.Warn("cannot list the parked units", zap.Error(err))
				// An outage of Temporal says nothing of what a scan costs.
				cost = 0
			}
		}
		if time.Since(rechecked) >= longestPause {
			rechecked = time.Now()
			w.recheck()
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

func (w *watcher) stirredSince(t time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stirred.After(t)
}

func (w *watcher) recheck() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scheduleAll()
}

// scan takes each parked unit's expectation from its memo, unless this worker has a newer one.
func (w *watcher) scan(ctx context.Context) error {
	settled := time.Now().Add(-visibilityLag)
	fleet, err := activities.Fleet(ctx, w.env)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for unit, known := range w.parked {
		if known.since.Before(settled) && !known.matches(fleet[unit].Bookmark) {
			w.drop(unit)
		}
	}
	for id, unit := range fleet {
		if w.parked[id] == nil {
			w.standIn(unit.Bookmark)
		}
	}
	return nil
}

func (e *expectation) matches(bookmark wire.Bookmark) bool {
	return bookmark.Watch != nil && bookmark.Fingerprint == e.fingerprint && reflect.DeepEqual(*bookmark.Watch, e.watch)
}

func (w *watcher) standIn(bookmark wire.Bookmark) {
	if bookmark.Watch != nil {
		w.expect(&expectation{watch: *bookmark.Watch, fingerprint: bookmark.Fingerprint})
	}
}

// stillHolds asks whether a unit expects what a scan said. If not, its own worker has woken it.
func (w *watcher) stillHolds(ctx context.Context, expected *expectation) (bool, error) {
	unit := expected.watch.Unit
	bookmark, err := activities.BookmarkOf(ctx, w.env, unit)
	if err != nil || expected.matches(bookmark) {
		return err == nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parked[unit] == expected {
		w.drop(unit)
		w.standIn(bookmark)
	}
	return false, nil
}
