package rollout

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

type group struct {
	rule  int
	value string
}

// Pick fills the free places, passing over the sites that are frozen, whose window is shut, whose hub is away or whose
// neighbours are down.
func Pick(roster Roster, q wire.Question) (wire.Answer, error) {
	var answer wire.Answer
	down, lanes, free, lowest := map[group]int{}, slices.Clone(q.Lanes), q.Free, math.MaxInt
	if lanes == nil {
		lanes = []wire.Lane{{Free: q.Free}}
	}
	if len(roster.Absent) > 0 {
		lowest = 0
	}
	for i, site := range roster.Sites {
		result, step := q.Marks.Result(i), q.Steps.Of(i)
		// A stalled site may be as dark as a running one.
		if (result == contract.SiteRunning || result == contract.SiteStalled) && !lanes[step].Ahead {
			site.countIn(q.Spread, down)
		}
		if i < q.Among && (result == contract.SiteRunning || result == contract.SitePending) {
			lowest = min(lowest, step)
		}
	}
	cohorts := map[string]*cohort{}
	for i, site := range roster.Sites {
		result, step := q.Marks.Result(i), q.Steps.Of(i)
		lane := &lanes[step]
		// A site that is being prepared has its turn to come, and so counts in the estimate.
		if result != contract.SitePending && (result != contract.SiteRunning || !lane.Ahead) {
			continue
		}
		if lane.Unfrozen && !lane.Ahead {
			site.Frozen = nil
		}
		key := site.cohortKey()
		if cohorts[key] == nil {
			turn, err := site.NextTurn(q, q.Now)
			if err != nil {
				return answer, err
			}
			cohorts[key] = &cohort{site: site, turn: turn}
		}
		cohorts[key].pending++
		switch opening := cohorts[key].turn; {
		case site.Away:
		case lane.Ahead && result == contract.SitePending && lane.Free > 0 && !q.Marks.Deferred(i):
			lane.Free--
			answer.Starts = append(answer.Starts, wire.Start{Site: i, Name: site.Name, Skip: site.Skip})
		case lane.Ahead, i >= q.Among, lane.AfterAll && step > lowest:
		case opening.Freeze != nil:
			if answer.Frozen++; answer.Frozen == 1 {
				answer.Freeze = opening.Freeze.String()
			}
			answer.Thaws = earlier(answer.Thaws, opening.From)
		case q.Marks.Deferred(i):
		case opening.From.After(q.Now):
			answer.NextOpening = earlier(answer.NextOpening, opening.From)
		case site.capped(q.Spread, down):
			answer.Capped++
		case free > 0 && lane.Free > 0:
			free, lane.Free = free-1, lane.Free-1
			site.countIn(q.Spread, down)
			answer.Starts = append(answer.Starts, wire.Start{Site: i, Name: site.Name, Closes: opening.Closes, Skip: site.Skip})
		}
	}
	answer.End = estimate(q, slices.Collect(maps.Values(cohorts)))
	return answer, nil
}

func (s Site) countIn(rules []contract.RolloutSpread, down map[group]int) {
	for rule, value := range s.groupsOn(rules) {
		if value != nil {
			down[group{rule, *value}]++
		}
	}
}

func (s Site) capped(rules []contract.RolloutSpread, down map[group]int) bool {
	for rule, value := range s.groupsOn(rules) {
		if value != nil && down[group{rule, *value}] >= rules[rule].Max {
			return true
		}
	}
	return false
}

// estimateRounds bounds the work of an estimate, and so how far it looks.
const estimateRounds = 2000

// estimate plays the pending sites in full rounds of the typical duration, each cohort in its own
// windows and around its freezes. It leaves out the caps, so it errs on the early side.
func estimate(q wire.Question, cohorts []*cohort) time.Time {
	if q.Typical == 0 {
		return time.Time{}
	}
	if q.Window == nil && !slices.ContainsFunc(cohorts, func(c *cohort) bool { return len(c.site.Frozen) > 0 }) {
		pending := 0
		for _, c := range cohorts {
			pending += c.pending
		}
		rounds := (pending + q.Concurrency - q.Free + q.Concurrency - 1) / q.Concurrency
		return q.Now.Add(time.Duration(rounds) * q.Typical)
	}
	now := q.Now
	for range estimateRounds {
		free, next := q.Concurrency, time.Time{}
		for _, c := range cohorts {
			turn, _ := c.site.NextTurn(q, now)
			if turn.From.IsZero() {
				return time.Time{}
			}
			if !turn.From.After(now) {
				c.pending, free = c.pending-min(c.pending, free), free-min(c.pending, free)
				turn.From = now.Add(q.Typical)
			}
			if c.pending > 0 {
				next = earlier(next, turn.From)
			}
		}
		if cohorts = slices.DeleteFunc(cohorts, func(c *cohort) bool { return c.pending == 0 }); len(cohorts) == 0 {
			return now.Add(q.Typical)
		}
		now = next
	}
	return time.Time{}
}
