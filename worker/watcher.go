package worker

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// Changes are gathered for a moment. A set's compliance changes with every cluster, so it waits longer.
	siteDelay = 300 * time.Millisecond
	setDelay  = time.Second
	// standInDelay lets the unit's own worker go first.
	standInDelay = 2 * time.Second
	checkers     = 4
)

// watcher signals a parked unit when the hub's cache shows something other than what the unit
// last saw. It compares states and never counts events, so a restart loses no wake-up, and wakes
// only the units for which something did change.
type watcher struct {
	env   *activities.Environment
	queue workqueue.TypedRateLimitingInterface[contract.UnitID]

	mu      sync.Mutex
	parked  map[contract.UnitID]*expectation
	needers map[contract.ObjectRef]map[contract.UnitID]bool
	// stirred is when the hub last changed, or a unit last looked at it.
	stirred time.Time
}

type expectation struct {
	watch       wire.Watch
	fingerprint string
	// since is zero for an expectation that came from a memo.
	since time.Time
	// signalled is the differing fingerprint that the unit has been woken for.
	signalled string
}

func newWatcher(env *activities.Environment) *watcher {
	w := &watcher{
		env:     env,
		queue:   workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[contract.UnitID](time.Second, time.Minute)),
		parked:  map[contract.UnitID]*expectation{},
		needers: map[contract.ObjectRef]map[contract.UnitID]bool{},
		// Units may have parked just before this worker's predecessor died.
		stirred: time.Now(),
	}
	env.Hub.Cache.OnChange(w.notice)
	return w
}

// Expect takes what a unit has just seen live.
func (w *watcher) Expect(watch wire.Watch, fingerprint string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stirred = time.Now()
	w.expect(&expectation{watch: watch, fingerprint: fingerprint, since: w.stirred})
}

func (w *watcher) expect(next *expectation) {
	watch := next.watch
	// A cache that lags would otherwise wake the unit again after every look.
	if last := w.parked[watch.Unit]; last != nil && last.fingerprint == next.fingerprint && len(watch.Needs) == 0 {
		next.signalled = last.signalled
	}
	w.drop(watch.Unit)
	w.parked[watch.Unit] = next
	for _, key := range keysOf(watch) {
		if w.needers[key] == nil {
			w.needers[key] = map[contract.UnitID]bool{}
		}
		w.needers[key][watch.Unit] = true
	}
	w.schedule(watch.Unit)
}

// Drop stops watching for a unit.
func (w *watcher) Drop(unit contract.UnitID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drop(unit)
}

func (w *watcher) drop(unit contract.UnitID) {
	if last := w.parked[unit]; last != nil {
		for _, key := range keysOf(last.watch) {
			if delete(w.needers[key], unit); len(w.needers[key]) == 0 {
				delete(w.needers, key)
			}
		}
	}
	delete(w.parked, unit)
}

func keysOf(watch wire.Watch) (keys []contract.ObjectRef) {
	for _, need := range watch.Needs {
		keys = append(keys, need.Object)
	}
	return keys
}

func (w *watcher) notice(change kube.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stirred = time.Now()
	// Any unit may have been waiting for an API that has come.
	if change.Object.Name == "" {
		w.scheduleAll()
	}
	for _, unit := range change.Units {
		w.schedule(unit)
	}
	for unit := range w.needers[change.Object] {
		w.schedule(unit)
	}
}

func (w *watcher) scheduleAll() {
	for unit := range w.parked {
		w.schedule(unit)
	}
}

func (w *watcher) schedule(unit contract.UnitID) {
	switch {
	case w.parked[unit] == nil:
	case w.parked[unit].since.IsZero():
		w.queue.AddAfter(unit, standInDelay)
	case unit.Kind == contract.KindSite:
		w.queue.AddAfter(unit, siteDelay)
	default:
		w.queue.AddAfter(unit, setDelay)
	}
}

func (w *watcher) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	defer w.queue.ShutDown()
	for range checkers {
		running.Go(func() {
			for w.checkNext(ctx) {
			}
		})
	}
	w.keepScanning(ctx)
}

func (w *watcher) checkNext(ctx context.Context) bool {
	unit, closed := w.queue.Get()
	if closed {
		return false
	}
	defer w.queue.Done(unit)
	if err := w.check(ctx, unit); err != nil && ctx.Err() == nil {
		w.env.Log.Debug("cannot check a parked unit", zap.Stringer("unit", unit), zap.Error(err))
		w.queue.AddRateLimited(unit)
	} else {
		w.queue.Forget(unit)
	}
	return true
}

func (w *watcher) check(ctx context.Context, unit contract.UnitID) error {
	w.mu.Lock()
	expected := w.parked[unit]
	w.mu.Unlock()
	if expected == nil {
		return nil
	}
	seen, err := watch.Observe(ctx, w.env.Hub, w.env.Hub.Cache, expected.watch)
	if err != nil || !w.isNews(expected, seen.Fingerprint()) {
		return err
	}
	err = w.wake(ctx, expected)
	if visibility.IsNotFound(err) {
		w.Drop(unit)
		return nil
	} else if err != nil {
		w.isNews(expected, expected.fingerprint)
	}
	return err
}

func (w *watcher) wake(ctx context.Context, expected *expectation) error {
	if expected.since.IsZero() {
		if holds, err := w.stillHolds(ctx, expected); !holds {
			return err
		}
	}
	return w.env.Temporal.SignalWorkflow(ctx, expected.watch.Unit.String(), "", contract.SignalWake, nil)
}

// isNews reports whether a fingerprint differs from both the expected one and the last one signalled.
func (w *watcher) isNews(expected *expectation, fingerprint string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	news := fingerprint != expected.fingerprint && fingerprint != expected.signalled
	expected.signalled = fingerprint
	return news
}
