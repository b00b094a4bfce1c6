package workflows

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

var none contract.RolloutCommand

func TestAFailedCanaryTouchesNoOtherSite(t *testing.T) {
	f := newFleet(t, 20, contract.RolloutRequest{MaxConcurrency: 5, Canaries: []string{siteName(7), siteName(9)}, FailureBudget: "100%", Approval: true})
	f.fail(9)
	f.roll(func() {
		f.pass(24 * time.Hour)
		f.is(contract.RolloutPaused, "canary")
		require.ErrorContains(t, f.update(contract.CommandApprove, nil), "waits for no approval")
		f.command(contract.CommandRetryFailed, none)
		f.pass(24 * time.Hour)
		f.is(contract.RolloutAwaitingApproval)
		require.Len(t, f.visits, 2)

		f.command(contract.CommandApprove, none)
		f.pass(time.Minute)
		require.WithinDuration(t, f.env.Now().Add(39*time.Minute), f.is(contract.RolloutRolling).EstimatedEnd, 3*time.Minute)
		f.pass(time.Hour)
		require.Equal(t, 20, f.is(contract.RolloutCompleted).Succeeded)
	})
}

func TestTheBudgetPausesARolloutAndFailuresAreGroupedByCause(t *testing.T) {
	f := newFleet(t, 40, contract.RolloutRequest{MaxConcurrency: 2, FailureBudget: "5%"})
	f.fail(0, 3, 6, 30)
	f.roll(func() {
		f.pass(24 * time.Hour)
		status := f.is(contract.RolloutPaused, "3 sites have failed", "the budget is 2")
		require.Equal(t, []contract.RolloutCause{{Cause: "failed on storage", Sites: 3, Example: siteName(0), Message: "no quorum at " + siteName(0)}}, status.Causes)
		require.Less(t, len(f.visits), 10)

		f.command(contract.CommandResume, none)
		f.pass(24 * time.Hour)
		require.Equal(t, 4, f.is(contract.RolloutFailed).Failed)
		f.command(contract.CommandRetryFailed, none)
		f.pass(time.Hour)
		require.Empty(t, f.is(contract.RolloutCompleted).Causes)
	})
}

func TestARolloutEndsOnlyOnceItsSitesHaveWithdrawn(t *testing.T) {
	for name, c := range map[string]struct {
		request contract.RolloutRequest
		act     func(*fleet)
		outcome contract.RolloutPhase
	}{
		"abort":       {act: func(f *fleet) { f.command(contract.CommandAbort, none) }, outcome: contract.RolloutAborted},
		"cancel":      {act: func(f *fleet) { f.env.CancelWorkflow() }, outcome: contract.RolloutAborted},
		"over budget": {request: contract.RolloutRequest{AbortOverBudget: true}, act: func(*fleet) {}, outcome: contract.RolloutAborted},
		"timeout":     {request: contract.RolloutRequest{Timeout: "8m", SiteTimeout: "1h"}, act: func(*fleet) {}, outcome: contract.RolloutTimedOut},
	} {
		t.Run(name, func(t *testing.T) {
			c.request.MaxConcurrency = 3
			f := newFleet(t, 10, c.request)
			f.fail(0)
			f.roll(func() {
				f.pass(time.Minute)
				c.act(f)
				f.pass(8 * time.Minute)
				require.True(t, f.ended)
				require.Empty(t, f.underWay)
				status := f.is(c.outcome)
				require.Equal(t, []int{7, 0}, []int{status.Pending, status.Succeeded})
			})
		})
	}
}

func TestAStalledSiteHoldsItsPlaceAndMayYetSucceed(t *testing.T) {
	f := newFleet(t, 8, contract.RolloutRequest{MaxConcurrency: 8, FailureBudget: "1", Spread: []contract.RolloutSpread{{Label: "cell", Max: 1}}})
	f.behave = func(site string, _ int) (time.Duration, contract.SiteResult) {
		if site == siteName(0) {
			return 20 * time.Hour, contract.SiteStalled
		}
		return time.Minute, contract.SiteSucceeded
	}
	f.roll(func() {
		f.pass(10 * time.Hour)
		status := f.is(contract.RolloutRolling, "3 wait for a neighbour")
		require.Equal(t, "stalled on storage", status.Causes[0].Cause)
		require.Equal(t, 4, status.Succeeded)
		f.pass(11 * time.Hour)
		f.is(contract.RolloutCompleted)
	})
}

func TestAnAbortFollowsAStalledSiteToItsEndAndStaysAnAbort(t *testing.T) {
	f := newFleet(t, 1, contract.RolloutRequest{MaxConcurrency: 1})
	f.behave = func(string, int) (time.Duration, contract.SiteResult) { return 10 * time.Hour, contract.SiteStalled }
	f.roll(func() {
		f.pass(2 * time.Hour)
		f.command(contract.CommandAbort, none)
		f.pass(time.Minute)
		f.is(contract.RolloutAborting, "cannot be undone")
		require.True(t, f.underWay[siteName(0)].cancelled)
		f.pass(9 * time.Hour)
		status := f.is(contract.RolloutAborted)
		require.Equal(t, []int{1, 0}, []int{status.Succeeded, status.Stalled})
		require.Equal(t, 1, f.checkpoint.Board.Marks.Count().Succeeded)
	})
}

func TestAMissingSiteIsNeverDoneAndABusyOneIsAskedAgain(t *testing.T) {
	f := newFleet(t, 2, contract.RolloutRequest{MaxConcurrency: 3, Sites: []string{"nowhere"}, FailureBudget: "1"})
	busy := true
	f.missing, f.behave = "nowhere", func(site string, _ int) (time.Duration, contract.SiteResult) {
		if busy && site == siteName(0) {
			return 0, contract.SitePending
		}
		return time.Minute, contract.SiteSucceeded
	}
	f.roll(func() {
		f.pass(time.Hour)
		require.Equal(t, 1, f.is(contract.RolloutRolling).Succeeded)
		busy = false
		f.pass(time.Hour)
		require.Equal(t, "were missing", f.is(contract.RolloutFailed).Causes[0].Cause)
		require.Equal(t, 2, f.status().Succeeded)
	})
}

func TestASilentSiteIsAskedAgainAfterItsDeadline(t *testing.T) {
	f := newFleet(t, 1, contract.RolloutRequest{MaxConcurrency: 1, SiteTimeout: "1h"})
	f.roll(func() {
		f.pass(time.Minute)
		f.queue = nil
		f.pass(time.Hour)
		f.is(contract.RolloutRolling)
		f.pass(2 * silence)
		f.is(contract.RolloutCompleted)
	})
}

func TestARolloutWaitsForThoseBeforeItAndForResume(t *testing.T) {
	f := newFleet(t, 3, contract.RolloutRequest{MaxConcurrency: 3, After: []string{"winter"}, Paused: true})
	f.blocker = "waiting for rollout winter"
	f.roll(func() {
		f.pass(time.Hour)
		f.is(contract.RolloutPaused)
		f.command(contract.CommandResume, none)
		f.pass(time.Hour)
		f.is(contract.RolloutBlocked, "winter")
		require.Empty(t, f.visits)
		f.blocker = ""
		f.pass(time.Hour)
		f.is(contract.RolloutCompleted)
	})
}

func TestARolloutOfNoSiteIsRefused(t *testing.T) {
	f := newFleet(t, 0, contract.RolloutRequest{MaxConcurrency: 1})
	f.roll(func() {
		f.pass(time.Minute)
		f.is(contract.RolloutRefused, "chooses 0")
	})
}

// siteDurations are 30 to 60 minutes, and three times that for one site in twenty.
func siteDurations(sites int) map[string]time.Duration {
	random, durations := rand.New(rand.NewPCG(1, 2)), map[string]time.Duration{}
	for i := range sites {
		if durations[siteName(i)] = 30*time.Minute + time.Duration(random.Int64N(int64(30*time.Minute))); random.IntN(20) == 0 {
			durations[siteName(i)] *= 3
		}
	}
	return durations
}

func TestTenThousandSitesFinishOverSeveralNightsWithinTheBounds(t *testing.T) {
	const sites = 10000
	f := newFleet(t, sites, contract.RolloutRequest{
		MaxConcurrency: 500, Window: &contract.RolloutWindow{Start: "00:30", End: "04:30"}, ExpectedDuration: "1h",
		Spread: []contract.RolloutSpread{{Label: "cell", Max: 1}},
	})
	for i := range f.clusters {
		f.clusters[i].TimeZone = []string{"Europe/Oslo", "Europe/Helsinki"}[i/4%2]
	}
	random := rand.New(rand.NewPCG(1, 2))
	f.behave = func(string, int) (time.Duration, contract.SiteResult) {
		return 30*time.Minute + time.Duration(random.Int64N(int64(29*time.Minute))), contract.SiteSucceeded
	}
	// Europe's clocks go forward in the night to 31 March 2030.
	f.start = time.Date(2030, 3, 29, 12, 0, 0, 0, time.UTC)
	f.roll(func() {
		f.pass(time.Hour)
		estimate := f.is(contract.RolloutRolling, "the next window opens at 29 Mar 2030 22:30:00 UTC").EstimatedEnd
		f.pass(14 * 24 * time.Hour)
		status := f.is(contract.RolloutCompleted)
		require.Equal(t, sites, status.Succeeded)
		require.Len(t, f.visits, sites)
		require.Equal(t, 500, f.peak)
		require.True(t, status.Since.After(time.Date(2030, 4, 1, 0, 0, 0, 0, time.UTC)), status.Since)
		require.WithinDuration(t, status.Since, estimate, 3*time.Hour)
		require.Less(t, f.mostEvents, 2000)
		require.Less(t, f.largestPayload, 256<<10)
		t.Logf("ended %s (first estimate %s) after %d runs; at most %d events a run and %d bytes a payload", status.Since, estimate, f.runs, f.mostEvents, f.largestPayload)
	})
}

func TestTheLargestRolloutFitsInAPayload(t *testing.T) {
	f := newFleet(t, contract.MaxRolloutSites, contract.RolloutRequest{MaxConcurrency: contract.MaxRolloutConcurrency})
	for i := range f.clusters {
		f.clusters[i].Name = fmt.Sprintf("%063d", i)
	}
	f.roll(func() {
		f.pass(time.Minute)
		f.continueAsNew(contract.CommandPause, nil)
		f.pass(time.Minute)
		require.Equal(t, contract.MaxRolloutConcurrency, f.is(contract.RolloutPaused).Running)
		require.Equal(t, 2, f.runs)
		// The rest is left for the request and the causes, which have bounds of their own.
		require.Less(t, f.largestPayload, 256<<10-80<<10)
	})
}

func TestRandomCommandsNeverBreakALimitNorLoseASite(t *testing.T) {
	for seed := range uint64(25) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			request := contract.RolloutRequest{
				MaxConcurrency: 1 + random.IntN(12), FailureBudget: fmt.Sprint(random.IntN(6)), Canaries: []string{siteName(5)}, Approval: true,
				Spread: []contract.RolloutSpread{{Label: "cell", Max: 1 + random.IntN(2)}}, SiteTimeout: "50m",
			}
			if seed%2 == 0 {
				request.Window, request.ExpectedDuration = &contract.RolloutWindow{Start: "01:00", End: "21:00"}, "40m"
			}
			f := newFleet(t, 40, request)
			for i := range f.clusters {
				f.clusters[i].TimeZone = []string{"Asia/Kolkata", "America/Denver", "Pacific/Auckland"}[random.IntN(3)]
			}
			results := []contract.SiteResult{contract.SiteFailed, contract.SiteStalled, contract.SitePending}
			f.behave = func(string, int) (time.Duration, contract.SiteResult) {
				result := contract.SiteSucceeded
				if pick := random.IntN(12); pick < len(results) {
					result = results[pick]
				}
				return time.Duration(1+random.IntN(55)) * time.Minute, result
			}
			f.roll(func() { f.beRandom(random) })
		})
	}
}

func (f *fleet) beRandom(random *rand.Rand) {
	commands := []string{contract.CommandPause, contract.CommandResume, contract.CommandApprove, contract.CommandRetryFailed, contract.CommandSetConcurrency}
	for i := 0; i < 60 && !f.ended; i++ {
		if random.IntN(4) == 0 {
			f.events += maxRolloutEvents
		}
		if name := commands[random.IntN(len(commands))]; name == contract.CommandSetConcurrency {
			f.command(name, contract.RolloutCommand{Concurrency: 1 + random.IntN(12)})
		} else {
			f.command(name, none)
		}
		if random.IntN(5) == 0 {
			f.failing = 1 + random.IntN(2)
		}
		f.pass(time.Duration(random.IntN(600)) * time.Second)
	}
	f.command(contract.CommandSetConcurrency, contract.RolloutCommand{Concurrency: 12})
	for i := 0; i < 200 && !f.ended; i++ {
		for _, name := range commands[1:4] {
			if !f.ended {
				f.command(name, none)
			}
		}
		f.pass(30 * time.Minute)
	}
	require.Equal(f.t, 40, f.is(contract.RolloutCompleted).Succeeded)
	require.Greater(f.t, f.runs, 1)
	require.Len(f.t, f.visits, 40)
	for site, visits := range f.visits {
		require.NotEqual(f.t, contract.SiteFailed, visits[len(visits)-1].result, site)
	}
}

// BenchmarkSlidingWindowAgainstBatches reports skipped time, and not the time that it takes.
func BenchmarkSlidingWindowAgainstBatches(b *testing.B) {
	const sites, atOnce = 3500, 500
	durations := siteDurations(sites)
	var sliding, batched time.Duration
	for b.Loop() {
		f := newFleet(b, sites, contract.RolloutRequest{MaxConcurrency: atOnce})
		f.behave = func(site string, _ int) (time.Duration, contract.SiteResult) {
			return durations[site], contract.SiteSucceeded
		}
		f.roll(func() {
			f.pass(100 * time.Hour)
			status := f.is(contract.RolloutCompleted)
			sliding = status.Since.Sub(status.Started)
		})
		batched = 0
		for batch := range slices.Chunk(f.roster.Sites, atOnce) {
			var slowest time.Duration
			for _, site := range batch {
				slowest = max(slowest, durations[site.Name])
			}
			batched += slowest
		}
	}
	b.ReportMetric(sliding.Hours(), "sliding-hours")
	b.ReportMetric(batched.Hours(), "batches-hours")
	b.ReportMetric(float64(sliding)/float64(batched), "sliding/batches")
}
