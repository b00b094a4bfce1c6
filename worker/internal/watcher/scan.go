package watcher

import (
	"context"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// A unit tells only the worker that looked at the hub for it what it expects. Every worker
// therefore scans the memos too, and takes over from a worker that has died.
const (
	// visibilityLag is how far the visibility store is taken to be behind at most.
	visibilityLag = 15 * time.Second
	// activeTime is how long after a change on the hub a memo may yet come to matter for it.
	activeTime    = time.Minute
	shortestPause = 5 * time.Second
	longestPause  = 5 * time.Minute
	// pausePerUnit spaces out what only makes up for a lost notice, so that it costs a large fleet no more than a small one.
	pausePerUnit = 200 * time.Millisecond
)

// scanPause keeps scans to a twentieth of the time while the hub changes, and to a
// two-hundredth while it is quiet.
func scanPause(cost time.Duration, active bool) time.Duration {
	if active {
		return min(max(20*cost, shortestPause), longestPause)
	}
	return min(max(200*cost, visibilityLag), longestPause)
}

func (w *Watcher) keepScanning(ctx context.Context) {
	var (
		began, rechecked time.Time
		started          = time.Now()
		cost             time.Duration
	)
	for ticks := time.Tick(time.Second); ctx.Err() == nil; {
		// Units may have parked just before this worker's predecessor died.
		lately := began.Add(-activeTime)
		pause := scanPause(cost, started.After(lately) || w.changedSince(lately))
		if w.Alone && !started.After(lately) {
			pause = w.atLeisure(visibilityLag)
		}
		if time.Since(began) >= pause {
			began = time.Now()
			err := w.scan(ctx)
			if cost = time.Since(began); err != nil && ctx.Err() == nil {
				w.log.Warn("cannot list the parked units", zap.Error(err))
				// An outage of Temporal says nothing of what a scan costs.
				cost = 0
			}
		}
		if time.Since(rechecked) >= w.atLeisure(longestPause) {
			rechecked = time.Now()
			w.recheck()
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		}
	}
}

func (w *Watcher) atLeisure(least time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(least, time.Duration(len(w.parked))*pausePerUnit)
}

func (w *Watcher) changedSince(t time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.changedAt.After(t)
}

func (w *Watcher) recheck() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scheduleAll()
}

// scan takes each parked unit's expectation from its memo, unless this worker has a newer one.
func (w *Watcher) scan(ctx context.Context) error {
	settled := time.Now().Add(-visibilityLag)
	fleet, err := w.fleet.List(ctx)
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
			w.takeOver(unit.Bookmark)
		}
	}
	return nil
}

func (e *expectation) matches(bookmark wire.Bookmark) bool {
	return bookmark.Watch != nil && bookmark.Fingerprint == e.fingerprint && reflect.DeepEqual(*bookmark.Watch, e.watch)
}

func (w *Watcher) takeOver(bookmark wire.Bookmark) {
	// A unit that is being handed over looks at the hub anyway.
	if bookmark.Watch != nil && !bookmark.AwaitsHandover() {
		w.expect(&expectation{watch: *bookmark.Watch, fingerprint: bookmark.Fingerprint})
	}
}

// stillExpects asks whether a unit expects what a scan said. If not, its own worker has woken it.
func (w *Watcher) stillExpects(ctx context.Context, expected *expectation) (bool, error) {
	unit := expected.watch.Unit
	bookmark, err := w.fleet.Bookmark(ctx, unit)
	if err != nil || expected.matches(bookmark) {
		return err == nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.parked[unit] == expected {
		w.drop(unit)
		w.takeOver(bookmark)
	}
	return false, nil
}
