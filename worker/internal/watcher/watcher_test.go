package watcher

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var (
	oslo   = contract.Site("oslo")
	secret = contract.ObjectRef{Namespace: "oslo", Name: "bmc"}
)

// world is a hub and a fleet with the one site oslo.
type world struct {
	*Watcher
	mu sync.Mutex
	// shown is the hub's fingerprint. listed and live are the site's, in the visibility store and in its memo.
	shown, listed, live string
	wakeErr             error
	wakes, checks       int
	clusters            int
}

var needsSecret = wire.Watch{Unit: oslo, Needs: []wire.Need{{Object: secret}}}

func (w *world) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) List(context.Context) (fleet map[contract.UnitID]wire.Running, _ error) {
	w.set(func() {
		if w.listed != "" {
			fleet = map[contract.UnitID]wire.Running{oslo: {Bookmark: wire.Bookmark{Generation: wire.Generation, Watch: &needsSecret, Fingerprint: w.listed}}}
		}
	})
	return fleet, nil
}

func (w *world) Bookmark(context.Context, contract.UnitID) (bookmark wire.Bookmark, _ error) {
	w.set(func() {
		bookmark = wire.Bookmark{Generation: wire.Generation, Watch: &needsSecret, Fingerprint: w.live}
	})
	return bookmark, nil
}

func (w *world) Wake(context.Context, contract.UnitID) (err error) {
	w.set(func() { w.wakes, err = w.wakes+1, w.wakeErr })
	return err
}

func (w *world) look(context.Context, wire.Watch) (shown string, clusters int, _ error) {
	w.set(func() { w.checks, shown, clusters = w.checks+1, w.shown, w.clusters })
	return shown, clusters, nil
}

func (w *world) change(shown string, object contract.ObjectRef, units ...contract.UnitID) {
	w.set(func() { w.shown = shown })
	w.Notice(object, units)
}

// after lets synctest's clock run, and returns the wake-ups and the looks at the hub so far.
func (w *world) after(d time.Duration) (wakes, checks int) {
	time.Sleep(d)
	synctest.Wait()
	w.set(func() { wakes, checks = w.wakes, w.checks })
	return wakes, checks
}

func (w *world) wakesAfter(d time.Duration) int {
	wakes, _ := w.after(d)
	return wakes
}

func run(t *testing.T, w *world, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		w.Watcher = New(Fleet{w.List, w.Bookmark, w.Wake, w.look}, zap.NewNop())
		go w.Run(t.Context())
		test(t, w)
	})
}

func parked() *world { return &world{shown: "a", listed: "a", live: "a"} }

func TestAUnitIsWokenOnceForEachNewState(t *testing.T) {
	run(t, parked(), func(t *testing.T, w *world) {
		w.Expect(needsSecret, "a")
		w.change("a", secret)
		require.Zero(t, w.wakesAfter(time.Hour), "nothing differs")
		for range 3 {
			w.change("b", secret)
			require.Equal(t, 1, w.wakesAfter(siteDelay))
		}
		w.change("c", contract.ObjectRef{Name: "x"}, oslo)
		require.Equal(t, 2, w.wakesAfter(siteDelay))
	})
}

func TestOnlyAChangeThatConcernsAUnitIsChecked(t *testing.T) {
	run(t, parked(), func(t *testing.T, w *world) {
		w.Expect(needsSecret, "a")
		_, before := w.after(time.Minute)
		w.change("b", contract.ObjectRef{Namespace: "bergen", Name: "bmc"}, contract.Site("bergen"))
		_, checks := w.after(time.Minute)
		require.Equal(t, before, checks)

		w.change("b", contract.ObjectRef{})
		require.Equal(t, 1, w.wakesAfter(siteDelay), "any unit may wait for an API")
	})
}

func TestALostEventIsMadeUpFor(t *testing.T) {
	run(t, parked(), func(t *testing.T, w *world) {
		w.Expect(needsSecret, "a")
		w.after(time.Minute)
		w.set(func() { w.shown = "b" })
		require.Equal(t, 1, w.wakesAfter(longestPause))
	})
}

func TestACacheThatLagsDoesNotWakeAUnitAgain(t *testing.T) {
	run(t, &world{shown: "old"}, func(t *testing.T, w *world) {
		for range 3 {
			w.Expect(wire.Watch{Unit: oslo}, "new")
			require.Equal(t, 1, w.wakesAfter(time.Second))
		}
	})
}

func TestADroppedUnitIsNotWoken(t *testing.T) {
	run(t, &world{shown: "b"}, func(t *testing.T, w *world) {
		w.Expect(needsSecret, "a")
		w.Drop(oslo)
		require.Zero(t, w.wakesAfter(time.Hour))
	})
}

func TestAFailedWakeUpIsRepeatedUnlessTheWorkflowIsGone(t *testing.T) {
	for want, err := range map[int]error{2: errors.New("Temporal is away"), 1: serviceerror.NewNotFound("gone")} {
		run(t, &world{shown: "b", wakeErr: err}, func(t *testing.T, w *world) {
			w.Expect(needsSecret, "a")
			require.Equal(t, 1, w.wakesAfter(siteDelay))
			w.set(func() { w.wakeErr = nil })
			w.change("b", secret)
			require.Equal(t, want, w.wakesAfter(time.Hour))
		})
	}
}

func TestTheUnitsOfADeadWorkerAreTakenOverFromTheirMemos(t *testing.T) {
	run(t, &world{shown: "b", listed: "a", live: "a"}, func(t *testing.T, w *world) {
		require.Zero(t, w.wakesAfter(takeOverDelay/2), "the unit's own worker goes first")
		require.Equal(t, 1, w.wakesAfter(time.Hour))
	})
}

func TestAListThatIsBehindWakesNobody(t *testing.T) {
	run(t, &world{shown: "b", listed: "a", live: "b"}, func(t *testing.T, w *world) {
		require.Zero(t, w.wakesAfter(time.Hour))
	})
}

func TestASetOnManyClustersIsLookedAtLessOften(t *testing.T) {
	checksInAMinute := func(clusters int) (checks int) {
		set := contract.PolicySet("ztp", "common")
		run(t, &world{shown: "a", clusters: clusters}, func(_ *testing.T, w *world) {
			for range 600 {
				w.Expect(wire.Watch{Unit: set}, "a")
				_, checks = w.after(100 * time.Millisecond)
			}
		})
		return checks
	}
	require.InDelta(t, 60, checksInAMinute(1), 6)
	require.InDelta(t, 6, checksInAMinute(3500), 1)
}

func TestAUnitThatAwaitsItsHandoverIsNotWoken(t *testing.T) {
	w := New(Fleet{}, zap.NewNop())
	defer w.queue.ShutDown()
	w.takeOver(wire.Bookmark{Watch: &needsSecret})
	w.takeOver(wire.Bookmark{Watch: &needsSecret, Generation: wire.Generation, Inherited: true})
	require.Empty(t, w.parked)
}

func TestTheOnlyWorkerListsALargeFleetSeldom(t *testing.T) {
	listsInAnHour := func(alone bool, units int) (lists int) {
		synctest.Test(t, func(t *testing.T) {
			fleet := map[contract.UnitID]wire.Running{}
			for n := range units {
				watch := wire.Watch{Unit: contract.Site(fmt.Sprint("site-", n))}
				fleet[watch.Unit] = wire.Running{Bookmark: wire.Bookmark{Generation: wire.Generation, Watch: &watch}}
			}
			w := &world{}
			w.Watcher = New(Fleet{Fingerprint: w.look, List: func(context.Context) (map[contract.UnitID]wire.Running, error) {
				w.set(func() { lists++ })
				return fleet, nil
			}}, zap.NewNop())
			w.Alone = alone
			go w.Run(t.Context())
			w.after(2 * activeTime)
			w.set(func() { lists = 0 })
			w.after(time.Hour)
		})
		return lists
	}
	require.InDelta(t, 6, listsInAnHour(true, 3000), 1)
	require.InDelta(t, 240, listsInAnHour(true, 10), 10)
	require.InDelta(t, 240, listsInAnHour(false, 3000), 10, "another worker may die")
}
