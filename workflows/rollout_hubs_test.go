package workflows

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// twoHubs is a fleet whose first two sites are on the hub east, which can be away, and the rest on west.
type twoHubs struct {
	*fleet
	eastAway bool
}

func newTwoHubs(t *testing.T, request contract.RolloutRequest) *twoHubs {
	f := &twoHubs{fleet: newFleet(t, 6, request)}
	f.told = func(time.Time, wire.Order) {}
	share := func(hub string, from, to int) (r rollout.Roster) {
		for i := from; i < to; i++ {
			r.Sites = append(r.Sites, rollout.Site{Name: siteName(i), Hub: hub})
		}
		return r
	}
	joinEast := func() *wire.Drawn {
		if !f.eastAway {
			f.roster = f.roster.With("east", share("east", 0, 2))
		}
		return &wire.Drawn{RosterRef: f.roster.Ref(f.request.Name), Pin: f.pin(), Away: f.away()}
	}
	f.answers = map[string]func([]byte) any{
		"DrawUpRoster": func(input []byte) any {
			f.roster = rollout.Roster{ID: decoded[wire.RosterOrder](input).ID, Absent: []string{"east"}}
			joinEast()
			f.roster = f.roster.With("west", share("west", 2, 6))
			return joinEast()
		},
		"PickSites": func(input []byte) any {
			for i, site := range f.roster.Sites {
				f.roster.Sites[i].Away = f.eastAway && site.Hub == "east"
			}
			answer, _ := f.pick(decoded[wire.Picking](input))
			answer.Away = f.away()
			return answer
		},
		"WatchHubs": func(input []byte) any {
			watch, news := decoded[wire.HubWatch](input), wire.HubNews{Away: f.away()}
			news.Cut = slices.DeleteFunc(watch.Sites, func(i int) bool { return !f.eastAway || f.roster.Sites[i].Hub != "east" })
			if !f.eastAway && watch.Request != nil {
				news.Joined = joinEast()
			}
			return news
		},
	}
	return f
}

func (f *twoHubs) away() wire.HubsAway {
	if !f.eastAway {
		return wire.HubsAway{}
	}
	return wire.HubsAway{Hubs: []string{"east"}, Cause: "it does not answer"}
}

// slowEast has the first attempt on each of that hub's sites end as given.
func (f *twoHubs) slowEast(takes time.Duration, result contract.SiteResult) {
	f.behave = func(site string, attempt int) (time.Duration, contract.SiteResult) {
		if attempt == 0 && site < siteName(2) {
			return takes, result
		}
		return time.Minute, contract.SiteSucceeded
	}
}

func TestAHubThatGoesAwayHoldsNoPlaceAndFailsNoSite(t *testing.T) {
	for name, failsAfter := range map[string]time.Duration{"before that is seen": 61 * time.Second, "when it is back": 25 * time.Minute} {
		t.Run(name, func(t *testing.T) {
			f := newTwoHubs(t, contract.RolloutRequest{MaxConcurrency: 2, Timeout: "12m", SiteTimeout: "1h"})
			f.slowEast(failsAfter, contract.SiteFailed)
			f.roll(func() {
				f.pass(time.Minute)
				f.eastAway = true
				f.pass(20 * time.Minute)
				status := f.is(contract.RolloutRolling, "the sites of hub east wait")
				require.Equal(t, []int{4, 0}, []int{status.Succeeded, status.Failed})

				f.eastAway = false
				f.pass(15 * time.Minute)
				require.Empty(t, f.is(contract.RolloutCompleted).Away)
			})
		})
	}
}

func TestAFailureOnAHubThatAnswersCounts(t *testing.T) {
	f := newTwoHubs(t, contract.RolloutRequest{MaxConcurrency: 1})
	f.slowEast(time.Minute, contract.SiteFailed)
	f.roll(func() {
		f.pass(10 * time.Minute)
		require.Equal(t, 5, f.is(contract.RolloutPaused, "budget").Pending)
	})
}

func TestARolloutWaitsForTheSitesOfAHubThatWasAwayAtItsStart(t *testing.T) {
	f := newTwoHubs(t, contract.RolloutRequest{MaxConcurrency: 4})
	f.eastAway = true
	f.roll(func() {
		f.pass(30 * time.Minute)
		status := f.is(contract.RolloutRolling, "hub east")
		require.Equal(t, []int{4, 4}, []int{status.Succeeded, status.Total})
		f.eastAway = false
		f.pass(20 * time.Minute)
		require.Equal(t, 6, f.is(contract.RolloutCompleted).Succeeded)
	})
}

func TestAnAbortDoesNotWaitForAHubThatIsAway(t *testing.T) {
	f := newTwoHubs(t, contract.RolloutRequest{MaxConcurrency: 2})
	var cancelled []wire.Order
	f.roll(func() {
		f.pass(time.Minute)
		f.eastAway = true
		f.answers["TellSites"] = func(input []byte) any {
			cancelled = decoded[wire.Orders](input).Sites
			return nil
		}
		f.command(contract.CommandAbort, none)
		f.pass(time.Minute)
		require.Contains(t, f.is(contract.RolloutAborted).Causes[0].Cause, "while their hub was away")
		require.Len(t, cancelled, 2)
		require.True(t, cancelled[0].Cancel)
	})
}
