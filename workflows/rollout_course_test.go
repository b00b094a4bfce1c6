package workflows

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// steppedFleet is a fleet whose sites take several steps, each of 10 minutes.
type steppedFleet struct {
	*fleet
	// orders has each site's steps so far, and ends the results that are not success, by "<number> <step>". Each counts once.
	orders map[int][]stepOrder
	ends   map[string]contract.SiteResult
	slow   map[string]time.Duration
	// most is the highest number of sites that were in each step at once.
	most map[string]int
}

type stepOrder struct {
	wire.Order
	name string
	at   time.Time
}

func withSeed(request contract.RolloutRequest) contract.RolloutRequest {
	request.Upgrade = &contract.UpgradeRequest{To: "4.20.2", Seed: &contract.UpgradeSeed{Image: "registry.example.com/seed:4.20.2"}}
	return request
}

func newSteppedFleet(t *testing.T, sites int, request contract.RolloutRequest) *steppedFleet {
	t.Parallel()
	s := &steppedFleet{
		fleet: newFleet(t, sites, request), orders: map[int][]stepOrder{},
		ends: map[string]contract.SiteResult{}, slow: map[string]time.Duration{}, most: map[string]int{},
	}
	s.request.Policies = request.Policies
	require.Empty(t, s.request.Problems())
	var key string
	s.told = func(now time.Time, order wire.Order) {
		name, site, together := "policies", 0, 1
		if order.Upgrade != nil {
			name = contract.RolloutStep{Action: order.Upgrade.Action}.Name()
		}
		_, _ = fmt.Sscanf(order.Site, "site-%d", &site)
		for other, orders := range s.orders {
			if s.underWay[siteName(other)] != nil && orders[len(orders)-1].name == name {
				together++
			}
		}
		s.orders[site], s.most[name], key = append(s.orders[site], stepOrder{order, name, now}), max(s.most[name], together), fmt.Sprint(site, " ", name)
	}
	s.behave = func(string, int) (time.Duration, contract.SiteResult) {
		result, other := s.ends[key]
		if delete(s.ends, key); !other {
			result = contract.SiteSucceeded
		}
		return 10*time.Minute + s.slow[key], result
	}
	return s
}

// took returns the steps of each site.
func (s *steppedFleet) took() (all []string) {
	for site := range s.clusters {
		var names []string
		for _, order := range s.orders[site] {
			names = append(names, order.name)
		}
		all = append(all, strings.Join(names, " "))
	}
	return all
}

func TestSitesArePreparedByDayAndPivotInTheirWindows(t *testing.T) {
	marks := contract.ClusterMarks{AddLabels: map[string]string{"a": "b"}}
	s := newSteppedFleet(t, 20, withSeed(contract.RolloutRequest{
		MaxConcurrency: 4, Prepare: contract.RolloutPrepare{MaxConcurrency: 7}, FailureBudget: "2", ExpectedDuration: "30m", Timeout: "2h",
		SiteTimeout: "1h", Spread: []contract.RolloutSpread{{Label: "cell", Max: 1}}, Policies: []string{"p"}, OnStart: marks, OnSuccess: marks,
	}))
	s.ends["3 prepare"], s.ends["5 upgrade"] = contract.SiteFailed, contract.SiteFailed
	var opens time.Time
	prepare := s.prepare
	s.prepare = func() any {
		opens = s.env.Now().UTC().Add(8 * time.Hour).Truncate(time.Minute)
		s.request.Window = &contract.RolloutWindow{Start: opens.Format("15:04"), End: opens.Add(4 * time.Hour).Format("15:04"), TimeZone: "UTC"}
		return prepare()
	}
	s.roll(func() {
		s.pass(7 * time.Hour)
		require.Equal(t, []contract.RolloutProgress{{Name: "prepare", Concurrency: 7, Past: 19}, {Name: "upgrade", Concurrency: 4, Waiting: 19}},
			s.is(contract.RolloutRolling, "next window").Steps)
		s.pass(150 * time.Minute)
		require.Equal(t, 18, s.is(contract.RolloutFailed).Succeeded)
		require.Equal(t, map[string]int{"prepare": 7, "upgrade": 4}, s.most)
		require.Equal(t, []string{"prepare upgrade", "prepare"}, s.took()[2:4])
		ahead, turn := s.orders[0][0], s.orders[0][1]
		require.Equal(t, contract.OperationSteps{Upgrade: ahead.Upgrade}, ahead.OperationSteps)
		require.Equal(t, s.request.Steps(), turn.OperationSteps)
		require.True(t, ahead.Pin == "" && turn.Pin != "" && !turn.at.Before(opens))

		s.command(contract.CommandRetryFailed, none)
		s.pass(25 * time.Minute)
		s.is(contract.RolloutCompleted)
		require.Equal(t, "prepare upgrade prepare upgrade", s.took()[5])
	})
}

func TestASlowPreparationDelaysNoOtherSite(t *testing.T) {
	s := newSteppedFleet(t, 3, withSeed(contract.RolloutRequest{MaxConcurrency: 3, FailureBudget: "1", Prepare: contract.RolloutPrepare{SiteTimeout: "2h"}}))
	s.slow["0 prepare"], s.slow["1 prepare"] = time.Hour, 3*time.Hour
	s.roll(func() {
		s.pass(time.Hour)
		require.Equal(t, []string{"prepare", "prepare", "prepare upgrade"}, s.took())
		s.pass(2 * time.Hour)
		require.Equal(t, 2, s.is(contract.RolloutFailed).Succeeded)
		require.Equal(t, "prepare", s.took()[1])
	})
}

func TestAllArePreparedBesideTheCanariesAndOnlyACanaryFailsAsOne(t *testing.T) {
	s := newSteppedFleet(t, 4, withSeed(contract.RolloutRequest{MaxConcurrency: 1, FailureBudget: "2", Canaries: []string{siteName(0)}, Approval: true}))
	s.ends["1 prepare"], s.ends["0 upgrade"], s.slow["0 upgrade"] = contract.SiteFailed, contract.SiteFailed, 15*time.Minute
	s.roll(func() {
		s.pass(25 * time.Minute)
		require.Equal(t, 1, s.is(contract.RolloutCanaries).Failed)
		s.pass(time.Hour)
		s.is(contract.RolloutPaused, "canary")
		s.command(contract.CommandResume, none)
		s.pass(time.Hour)
		s.is(contract.RolloutAwaitingApproval)
		require.Equal(t, []string{"prepare upgrade", "prepare", "prepare", "prepare"}, s.took())
	})
}

func TestAPauseHoldsThePreparationUnlessTheRequestSaysOtherwise(t *testing.T) {
	for whilePaused, took := range map[bool]string{false: "", true: "prepare"} {
		t.Run(fmt.Sprint(whilePaused), func(t *testing.T) {
			s := newSteppedFleet(t, 2, contract.RolloutRequest{
				MaxConcurrency: 1, Paused: true, Policies: []string{"p"}, Prepare: contract.RolloutPrepare{WhilePaused: whilePaused},
				Upgrade: &contract.UpgradeRequest{Action: contract.UpgradeActionPrepare, PreCache: &contract.UpgradePreCache{Policies: []string{"p"}}},
			})
			s.roll(func() {
				s.pass(time.Hour)
				s.is(contract.RolloutPaused)
				require.Equal(t, []string{took, took}, s.took())
				s.command(contract.CommandResume, none)
				s.pass(time.Hour)
				s.is(contract.RolloutCompleted)
				require.Equal(t, []string{"prepare policies", "prepare policies"}, s.took())
			})
		})
	}
}

func TestAFreezeHoldsOnlyTheStepsThatReboot(t *testing.T) {
	for action, took := range map[contract.UpgradeAction]string{
		"": "prepare", contract.UpgradeActionPrepare: "prepare", contract.UpgradeActionRollback: "",
		contract.UpgradeActionFinalize: "finalize", contract.UpgradeActionDiscard: "discard",
	} {
		t.Run(string(action), func(t *testing.T) {
			request := withSeed(contract.RolloutRequest{MaxConcurrency: 1})
			request.Upgrade.Action = action
			s := newSteppedFleet(t, 1, request)
			s.scheduled = func(name string, _ []byte) {
				if name == "PickSites" {
					s.roster.Sites[0].Frozen = freeze.Spans{{Name: "winter"}}
				}
			}
			s.roll(func() {
				s.pass(time.Hour)
				require.Equal(t, []string{took}, s.took())
			})
		})
	}
}

func TestAPlanTakesItsStepsInTurnAndCleansUpAfterFailures(t *testing.T) {
	discard := contract.RolloutStep{Action: contract.UpgradeActionDiscard, Only: contract.OnlyFailed, AfterAll: true}
	s := newSteppedFleet(t, 7, withSeed(contract.RolloutRequest{MaxConcurrency: 7, FailureBudget: "100%", Plan: []contract.RolloutStep{
		{Action: contract.UpgradeActionPrepare}, discard, {Only: contract.OnlyPrepared, MaxConcurrency: 2, AfterAll: true}, discard,
		{Action: contract.UpgradeActionFinalize, Only: contract.OnlyUpgraded, AfterAll: true},
	}}))
	s.slow["0 prepare"] = time.Hour
	for _, failing := range []string{"1 prepare", "2 upgrade", "3 upgrade", "3 discard", "4 finalize"} {
		s.ends[failing] = contract.SiteFailed
	}
	s.ends["5 upgrade"], s.ends["5 finalize"] = contract.SiteSkipped, contract.SiteSkipped
	s.roll(func() {
		s.pass(4 * time.Hour)
		status, whole := s.is(contract.RolloutFailed), "prepare upgrade finalize"
		require.Equal(t, []int{2, 4, 1}, []int{status.Succeeded, status.Failed, status.Skipped})
		require.Equal(t, []string{whole, "prepare discard", "prepare upgrade discard", "prepare upgrade discard", whole, whole, whole}, s.took())
		require.Equal(t, 2, s.most["upgrade"])
		require.Equal(t, contract.OnlyFailed, s.orders[1][1].Upgrade.Only)
		assert.Greater(t, s.orders[6][1].at.Sub(s.orders[6][0].at), time.Hour, "the upgrades wait for the slowest Prep")
		assert.True(t, s.orders[0][2].at.After(s.orders[6][1].at), "and the finalizing for the last upgrade")
		assert.True(t, slices.ContainsFunc(status.Causes, func(c contract.RolloutCause) bool {
			return c.Example == siteName(3) && strings.HasSuffix(c.Cause, "not cleaned up")
		}), status.Causes)

		s.command(contract.CommandRetryFailed, none)
		s.pass(2 * time.Hour)
		s.is(contract.RolloutCompleted)
		require.Equal(t, []string{"prepare upgrade discard " + whole, whole + " finalize"}, s.took()[3:5])
	})
}

func TestARolloutIsNotOverWhileASiteCleansUpAndAnAbortStartsNoCleanup(t *testing.T) {
	for _, aborts := range []bool{false, true} {
		t.Run(fmt.Sprint(aborts), func(t *testing.T) {
			s := newSteppedFleet(t, 1, withSeed(contract.RolloutRequest{MaxConcurrency: 1, Plan: []contract.RolloutStep{
				{Action: contract.UpgradeActionPrepare}, {Action: contract.UpgradeActionDiscard, Only: contract.OnlyFailed},
			}}))
			s.ends["0 prepare"] = contract.SiteFailed
			s.roll(func() {
				if s.pass(time.Minute); aborts {
					s.command(contract.CommandAbort, none)
					s.pass(time.Minute)
					s.is(contract.RolloutAborted)
					require.Equal(t, []string{"prepare"}, s.took())
					return
				}
				s.pass(14 * time.Minute)
				require.Equal(t, []string{siteName(0)}, s.is(contract.RolloutRolling).Active)
				s.pass(10 * time.Minute)
				s.is(contract.RolloutFailed)
			})
		})
	}
}

func TestNoStepWaitsForASiteThatHasStalledInAnEarlierOne(t *testing.T) {
	s := newSteppedFleet(t, 2, withSeed(contract.RolloutRequest{MaxConcurrency: 2, FailureBudget: "1", Plan: []contract.RolloutStep{
		{Action: contract.UpgradeActionPrepare}, {AfterAll: true},
	}}))
	s.ends["0 prepare"], s.slow["0 prepare"] = contract.SiteStalled, 5*time.Hour
	s.roll(func() {
		s.pass(time.Hour)
		require.Equal(t, []string{"prepare", "prepare upgrade"}, s.took())
		s.pass(5 * time.Hour)
		require.Equal(t, 2, s.is(contract.RolloutCompleted).Succeeded)
	})
}
