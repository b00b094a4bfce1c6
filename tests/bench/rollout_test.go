package bench

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// rollout is one of a policy to every site, and has the times in which it has told its status.
type rollout struct {
	*propagator
	answers []time.Duration
}

func (r *rollout) status() (status contract.RolloutStatus) {
	time.Sleep(time.Second)
	r.answers = append(r.answers, timed(func() {
		status = h.Decode[contract.RolloutStatus](r.b, r.Get(r.b, "/api/v1/rollouts/bench").Is(r.b, http.StatusOK).Body)
	}))
	require.Zero(r.b, status.Failed, status.Causes)
	return status
}

func (r *rollout) awaitBegun(count int) {
	r.until(count, func() int {
		r.status()
		return len(r.tallied().began)
	})()
}

// run fills every place, has two clusters comply in a second for a minute, and then all at once, which is more than two cores
// can follow. It returns, for that minute, the times from one site's withdrawal to the next one's enforcement.
func (r *rollout) run(count, atATime int) (refills []time.Duration) {
	paced, turns := min(120, count-atATime), r.holdBack()
	r.Run(r.b, "rollout", "start", "-f", rolloutFile(r.b, atATime)).OK(r.b)
	r.awaitBegun(atATime)
	for range paced {
		time.Sleep(time.Second / 2)
		turns <- struct{}{}
	}
	r.awaitBegun(atATime + paced)
	tally := r.tallied()
	for i := range paced {
		refills = append(refills, tally.began[atATime+i].Sub(tally.ended[i]))
	}
	close(turns)
	r.until(count+1, func() int {
		status := r.status()
		if status.Phase == contract.RolloutCompleted {
			return status.Succeeded + 1
		}
		return status.Succeeded
	})()
	return refills
}

func BenchmarkRollout(b *testing.B) {
	count, set := max(7, *largest*35/100), policies(1)
	f, atATime := newFleet(b, count, profiled()...), count*2/7
	defer f.end()
	f.Repo.Land(b, set)
	r := &rollout{propagator: f.playPropagator(set)}
	for n := range count {
		r.place(site(n).Name)
	}
	var refills []time.Duration
	cost := f.spentOn(count, func() { refills = r.run(count, atATime) })
	tally := r.tallied()
	require.Len(b, tally.began, count)
	row(fmt.Sprintf("A policy rollout over %d sites, %d at a time", count, atATime), "1 s",
		"%v, and %.1f reconciles; %d bindings; a place is filled in %v, nine in ten within %v; its status in %v, and at most %v",
		cost, float64(tally.reconciles)/float64(count), tally.bindings, median(refills), percentile(refills, 90),
		median(r.answers), slices.Max(r.answers))
}
