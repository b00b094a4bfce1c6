package rollout

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

type group struct {
	rule  int
	value string
}

// Pick fills the free places, passing over the sites whose window is shut or whose neighbours are down.
func Pick(roster Roster, q wire.Question) (wire.Answer, error) {
	var answer wire.Answer
	down := map[group]int{}
	for i, site := range roster.Sites {
		// A stalled site may be as dark as a running one.
		if result := q.Marks.Result(i); result == contract.SiteRunning || result == contract.SiteStalled {
			site.countIn(down)
		}
	}
	openings, pending := map[string]Opening{}, map[string]int{}
	for i, site := range roster.Sites {
		if q.Marks.Result(i) != contract.SitePending {
			continue
		}
		if pending[site.Zone]++; q.Window != nil && pending[site.Zone] == 1 {
			opening, err := NextOpening(*q.Window, site.Zone, q.Now, q.Expected)
			if err != nil {
				return answer, err
			}
			openings[site.Zone] = opening
		}
		switch opening := openings[site.Zone]; {
		case i >= q.Among || q.Marks.Deferred(i):
		case opening.From.After(q.Now):
			if answer.NextOpening.IsZero() || opening.From.Before(answer.NextOpening) {
				answer.NextOpening = opening.From
			}
		case site.capped(q.Spread, down):
			answer.Capped++
		case len(answer.Starts) < q.Free:
			site.countIn(down)
			answer.Starts = append(answer.Starts, wire.Start{Site: i, Name: site.Name, Closes: opening.Closes, Skip: site.Skip})
		}
	}
	answer.End = estimate(q, pending)
	return answer, nil
}

func (s Site) countIn(down map[group]int) {
	for rule, value := range s.Groups {
		if value != nil {
			down[group{rule, *value}]++
		}
	}
}

func (s Site) capped(rules []contract.RolloutSpread, down map[group]int) bool {
	for rule, value := range s.Groups {
		if value != nil && down[group{rule, *value}] >= rules[rule].Max {
			return true
		}
	}
	return false
}

// estimateRounds bounds the work of an estimate, and so how far it looks.
const estimateRounds = 2000

// estimate plays the pending sites in full rounds of the typical duration, each zone in its own
// windows. It leaves out the caps, so it errs on the early side.
func estimate(q wire.Question, pending map[string]int) time.Time {
	if q.Typical == 0 {
		return time.Time{}
	}
	if q.Window == nil {
		rounds := (pending[""] + q.Concurrency - q.Free + q.Concurrency - 1) / q.Concurrency
		return q.Now.Add(time.Duration(rounds) * q.Typical)
	}
	now := q.Now
	for range estimateRounds {
		free, next := q.Concurrency, time.Time{}
		for zone, left := range pending {
			opening, _ := NextOpening(*q.Window, zone, now, q.Expected)
			if !opening.From.After(now) {
				pending[zone], free = left-min(left, free), free-min(left, free)
				opening.From = now.Add(q.Typical)
			}
			if pending[zone] == 0 {
				delete(pending, zone)
			} else if next.IsZero() || opening.From.Before(next) {
				next = opening.From
			}
		}
		if len(pending) == 0 {
			return now.Add(q.Typical)
		}
		now = next
	}
	return time.Time{}
}
