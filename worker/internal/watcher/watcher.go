// Package watcher wakes a parked unit when the hub shows something other than what the unit last saw.
package watcher

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/workqueue"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// Changes are gathered for a moment. A set's compliance changes with every cluster, so it waits longer.
	siteDelay = 300 * time.Millisecond
	setDelay  = time.Second
	// A look at a set reads all its clusters, so this keeps the share of the time that it takes the same for any fleet.
	delayPerCluster = 3 * time.Millisecond
	// takeOverDelay lets the unit's own worker go first.
	takeOverDelay = 2 * time.Second
	checkers      = 4
)

// Fleet is the watcher's way to the units' workflows and to the hub.
type Fleet struct {
	// List returns the running units from the visibility store, which may be behind.
	List func(context.Context) (map[contract.UnitID]wire.Running, error)
	// Bookmark returns one unit's as it is now.
	Bookmark func(context.Context, contract.UnitID) (wire.Bookmark, error)
	Wake     func(context.Context, contract.UnitID) error
	// Fingerprint says what the hub's cache shows for a watch, and how many clusters a set's policies are on.
	Fingerprint func(context.Context, wire.Watch) (fingerprint string, clusters int, err error)
}

// Watcher compares states and never counts events, so a restart loses no wake-up, and wakes
// only the units for which something did change.
type Watcher struct {
	// Alone says that there is no other worker to take over from. Set it before Run.
	Alone bool

	fleet Fleet
	log   *zap.Logger
	queue workqueue.TypedRateLimitingInterface[contract.UnitID]

	mu       sync.Mutex
	parked   map[contract.UnitID]*expectation
	neededBy map[contract.ObjectRef]map[contract.UnitID]bool
	// changedAt is when the hub last changed, or a unit last looked at it.
	changedAt time.Time
}

type expectation struct {
	watch       wire.Watch
	fingerprint string
	// since is zero for an expectation that came from a memo.
	since time.Time
	// signalled is the differing fingerprint that the unit has been woken for.
	signalled string
	// clusters is as of the last check.
	clusters int
}

// New returns a watcher that does nothing until Run. Tell it of the hub's changes with Notice.
func New(fleet Fleet, log *zap.Logger) *Watcher {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[contract.UnitID](time.Second, time.Minute)
	return &Watcher{
		fleet: fleet, log: log,
		queue:    workqueue.NewTypedRateLimitingQueue(backoff),
		parked:   map[contract.UnitID]*expectation{},
		neededBy: map[contract.ObjectRef]map[contract.UnitID]bool{},
	}
}

// Expect takes what a unit has just seen live.
func (w *Watcher) Expect(watch wire.Watch, fingerprint string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changedAt = time.Now()
	w.expect(&expectation{watch: watch, fingerprint: fingerprint, since: w.changedAt})
}

func (w *Watcher) expect(next *expectation) {
	watch := next.watch
	if last := w.parked[watch.Unit]; last != nil {
		// A cache that lags would otherwise wake the unit again after every look.
		if next.clusters = last.clusters; last.fingerprint == next.fingerprint && len(watch.Needs) == 0 {
			next.signalled = last.signalled
		}
	}
	w.drop(watch.Unit)
	w.parked[watch.Unit] = next
	for _, need := range watch.Needs {
		if w.neededBy[need.Object] == nil {
			w.neededBy[need.Object] = map[contract.UnitID]bool{}
		}
		w.neededBy[need.Object][watch.Unit] = true
	}
	w.schedule(watch.Unit)
}

// Drop stops watching for a unit.
func (w *Watcher) Drop(unit contract.UnitID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drop(unit)
}

func (w *Watcher) drop(unit contract.UnitID) {
	if last := w.parked[unit]; last != nil {
		for _, need := range last.watch.Needs {
			if delete(w.neededBy[need.Object], unit); len(w.neededBy[need.Object]) == 0 {
				delete(w.neededBy, need.Object)
			}
		}
	}
	delete(w.parked, unit)
}

// Notice takes a change of an object on the hub, and the units that it concerns. With no name, an API has come or gone.
func (w *Watcher) Notice(object contract.ObjectRef, units []contract.UnitID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changedAt = time.Now()
	// Any unit may have been waiting for an API that has come.
	if object.Name == "" {
		w.scheduleAll()
	}
	for _, unit := range units {
		w.schedule(unit)
	}
	for unit := range w.neededBy[object] {
		w.schedule(unit)
	}
}

func (w *Watcher) scheduleAll() {
	for unit := range w.parked {
		w.schedule(unit)
	}
}

func (w *Watcher) schedule(unit contract.UnitID) {
	expected := w.parked[unit]
	if expected == nil {
		return
	}
	delay := setDelay
	if expected.since.IsZero() {
		delay = takeOverDelay
	} else if unit.Kind == contract.KindSite {
		delay = siteDelay
	}
	w.queue.AddAfter(unit, delay+time.Duration(expected.clusters)*delayPerCluster)
}

// Run watches until the context ends.
func (w *Watcher) Run(ctx context.Context) {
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

func (w *Watcher) checkNext(ctx context.Context) bool {
	unit, closed := w.queue.Get()
	if closed {
		return false
	}
	defer w.queue.Done(unit)
	if err := w.check(ctx, unit); err != nil && ctx.Err() == nil {
		w.log.Debug("cannot check a parked unit", zap.Stringer("unit", unit), zap.Error(err))
		w.queue.AddRateLimited(unit)
	} else {
		w.queue.Forget(unit)
	}
	return true
}

func (w *Watcher) check(ctx context.Context, unit contract.UnitID) error {
	w.mu.Lock()
	expected := w.parked[unit]
	w.mu.Unlock()
	if expected == nil {
		return nil
	}
	seen, clusters, err := w.fleet.Fingerprint(ctx, expected.watch)
	w.mu.Lock()
	expected.clusters = clusters
	w.mu.Unlock()
	if err != nil || !w.isNew(expected, seen) {
		return err
	}
	err = w.wake(ctx, expected)
	if visibility.IsNotFound(err) {
		w.Drop(unit)
		return nil
	} else if err != nil {
		w.isNew(expected, expected.fingerprint)
	}
	return err
}

func (w *Watcher) wake(ctx context.Context, expected *expectation) error {
	if expected.since.IsZero() {
		if expects, err := w.stillExpects(ctx, expected); !expects {
			return err
		}
	}
	return w.fleet.Wake(ctx, expected.watch.Unit)
}

// isNew reports whether a fingerprint differs from both the expected one and the last one signalled.
func (w *Watcher) isNew(expected *expectation, fingerprint string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	isNew := fingerprint != expected.fingerprint && fingerprint != expected.signalled
	expected.signalled = fingerprint
	return isNew
}
