package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

var beside = flag.String("beside", "", "another ztpflow, such as the last release, for BenchmarkBeside")

// inTurns prints the medians of a measure on the other program, which is side 0, and on this one. Each goes first in every second turn.
func inTurns(work string, turns int, measure func(side, turn int) time.Duration) {
	var took [2][]time.Duration
	for turn := range turns {
		for _, side := range []int{turn % 2, 1 - turn%2} {
			took[side] = append(took[side], measure(side, turn))
		}
	}
	theirs, ours := median(took[0]), median(took[1])
	row(fmt.Sprintf("%s, median of %d", work, turns), "ratio 1.1", "%v; the other %v; ratio %.2f", ours, theirs, ratio(ours, theirs))
}

// BenchmarkBeside has two programs take turns at the same work, since a machine's speed changes by the minute.
func BenchmarkBeside(b *testing.B) {
	if *beside == "" {
		b.Skip("it needs -beside, which make bench-released gives")
	}
	programs := [2]string{*beside, *program}
	b.Run("Bulk", func(b *testing.B) { bulkBeside(b, programs) })
	b.Run("Fleet", func(b *testing.B) { fleetBeside(b, programs) })
}

func bulkBeside(b *testing.B, programs [2]string) {
	bulk := func(work string, part h.Part, last schema.GroupVersionResource, count int) {
		inTurns(work, 3, func(side, _ int) time.Duration {
			r := newRigOf(b, programs[side], "--max-concurrent-installs", "0")
			defer r.end()
			r.Repo.Add(b, part)
			return r.push(r.until(count, r.count(last, exists)))
		})
	}
	some := share(10)
	bulk(fmt.Sprintf("%d new sites, push to hub", some), sites(some), hosts, sites(some).hosts())
	bulk(fmt.Sprintf("%d PolicyGenTemplates, push to hub", some), templates(some), bindings, some)
}

func fleetBeside(b *testing.B, programs [2]string) {
	// A push is too long for turns, so both have theirs at once. That narrows a gap in time, and none in processor time.
	fleets := fleetsOn(share(1), newRigOf(b, programs[0]), newRigOf(b, programs[1]))
	theirs, ours := fleets[0], fleets[1]
	defer theirs.end()
	defer ours.end()
	used, theyUsed := ours.used+ours.hubUsed, theirs.used+theirs.hubUsed
	row(fmt.Sprintf("%d sites, push to Ready", ours.sites), "ratios 1.1",
		"%v; the other %v; ratio %.2f. Processor %v; the other %v; ratio %.2f. Peak %.0f MiB; the other %.0f; ratio %.2f",
		ours.took, theirs.took, ratio(ours.took, theirs.took), used, theyUsed, ratio(used, theyUsed),
		ours.peak, theirs.peak, ours.peak/theirs.peak)

	// An audit follows a push.
	// Go collects garbage every two minutes, so a shorter time would hold that for only one of the two.
	const settling, quiet = 90 * time.Second, 4 * time.Minute
	time.Sleep(settling)
	before := [2]time.Duration{cpu(b, theirs.Servers[0].Program), cpu(b, ours.Servers[0].Program)}
	time.Sleep(quiet)
	inTurns(fmt.Sprintf("Processor time at rest for %v", quiet), 1, func(side, _ int) time.Duration {
		return cpu(b, fleets[side].Servers[0].Program) - before[side]
	})
	onFleets := func(work string, turns int, measure func(on *fleet, turn int) time.Duration) {
		inTurns(work, turns, func(side, turn int) time.Duration { return alone(measure(fleets[side], turn)) })
	}
	turns := min(31, int(ours.sites))
	onFleets("One site edited, push to hub", turns, func(on *fleet, turn int) time.Duration { return on.edit(turn, "edited") })
	onFleets("`site list`, filtered", turns, func(on *fleet, _ int) time.Duration { return on.list("--phase", "Failed") })
	onFleets("`site list`, a page of 50", turns, func(on *fleet, _ int) time.Duration { return on.list("--limit", "50") })
	onFleets("A restart, to its audit's end", 9, func(on *fleet, _ int) time.Duration {
		// A server starts its watches some seconds later, which is not the other one's work.
		defer time.Sleep(time.Duration(on.sites) * 5 * time.Millisecond)
		return on.restart()
	})
	// With no controllers these teardowns never end, so they come last.
	onFleets("A deprovision, to its first delete", min(15, turns), (*fleet).deprovision)
}
