package rollout

import (
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

func (r *roller) spansHubs() bool { return len(r.Roster.Hubs) > 0 || len(r.Away.Hubs) > 0 }

// watchesHubs reports whether it matters now which hubs answer.
func (r *roller) watchesHubs() bool {
	return r.spansHubs() && (len(r.Active)+len(r.Doubted) > 0 || r.Ending == "" && len(r.Away.Hubs) > 0)
}

// undecided reports whether there may be more sites to run than the board shows.
func (r *roller) undecided() bool { return len(r.Doubted)+len(r.Roster.Absent) > 0 }

// watchHubs frees the places of the sites whose hub is away, and adds the sites of a hub that was away at the start.
func (r *roller) watchHubs(ctx workflow.Context) error {
	doubted := slices.Clone(r.Doubted)
	watch := wire.HubWatch{Roster: r.Roster, Marks: r.Board.Marks, Sites: slices.Clone(doubted)}
	for _, f := range r.Active {
		watch.Sites = append(watch.Sites, f.Site)
	}
	// A hub that joined now would be pinned to content that no canary has had.
	if len(r.Roster.Absent) > 0 && r.Ending == "" && r.Change.What == "" {
		request := r.request
		watch.Request, watch.Pin = &request, r.Status.Policies
	}
	return call(ctx, r, "See which hubs answer", flow.Rollouts.WatchHubs, watch, func(news wire.HubNews) {
		changed := len(doubted) > 0 || !slices.Equal(news.Away.Hubs, r.Away.Hubs)
		if joined := news.Joined; joined != nil && r.Ending == "" {
			r.Roster, r.Status.Policies, changed = joined.RosterRef, joined.Pin, true
			r.Board.Grow(joined.Sites)
		}
		for i, f := range r.Active {
			cut := slices.Contains(news.Cut, f.Site)
			r.Active[i].Cut, r.Active[i].WasCut, changed = cut, cut || f.WasCut, changed || cut != f.Cut
		}
		for _, site := range doubted {
			if slices.Contains(news.Cut, site) && r.Ending == "" {
				r.pardon(site)
			}
		}
		if r.Doubted, r.NextWatch = r.Doubted[len(doubted):], r.clock(); len(r.Doubted) == 0 {
			r.NextWatch = r.NextWatch.Add(r.askAgainIn())
		}
		if r.Away = news.Away; len(r.Away.Hubs) > 0 {
			r.stopClock()
		} else if r.Picked.Frozen == 0 {
			r.resumeClock()
		}
		if changed {
			r.pickSoon()
		}
	})
}

// pardon takes back a failure or a stall that came while the site's hub was away.
func (r *roller) pardon(site int) {
	switch r.Board.Marks.Result(site) {
	case contract.SiteStalled:
		r.Board.Start(site)
	case contract.SiteFailed:
		r.rewindFailed(site)
		r.Board.Record(site, "", contract.OperationReport{Result: contract.SitePending})
		r.AskDeferred = r.clock()
	}
}

// besideOutages returns what a report means, given that a site is not to blame for its hub. In doubt the hubs are asked before it counts.
func (r *roller) besideOutages(f wire.ActiveSite, report contract.OperationReport) contract.OperationReport {
	switch failed := report.Result == contract.SiteFailed; {
	case !failed && report.Result != contract.SiteStalled, r.Ending != "", r.Board.Marks.Result(f.Site) != contract.SiteRunning:
	case failed && f.WasCut:
		r.rewindFailed(f.Site)
		report.Result = contract.SitePending
	case f.Cut:
		report.Result = contract.SiteRunning
	case r.spansHubs():
		r.Doubted, r.NextWatch = append(r.Doubted, f.Site), r.clock()
	}
	return report
}

// leaveCutSites lets a rollout end without the sites whose hub is away. Each has its cancellation, and withdraws when it can.
func (r *roller) leaveCutSites() {
	r.Active = slices.DeleteFunc(r.Active, func(f wire.ActiveSite) bool {
		leave := r.Ending != "" && f.Cut && f.Tell != 0
		if leave && !r.Board.Marks.Finished(f.Site) {
			r.Board.Record(f.Site, f.Name, contract.OperationReport{
				Result: contract.SiteFailed, Cause: "were stopped with the rollout while their hub was away",
				Message: "they withdraw when it is back",
			})
		}
		return leave
	})
}

// hubPins returns the digest that the policies must have on each hub. That under "" is for a site which no hub had at the start.
func (r *roller) hubPins() map[string]string {
	if r.pin() == "" || len(r.Roster.Hubs) == 0 {
		return nil
	}
	pins := map[string]string{"": r.Status.Policies.On(r.Roster.Hubs[0]).Digest()}
	for _, hub := range r.Roster.Hubs {
		pins[hub] = r.Status.Policies.On(hub).Digest()
	}
	return pins
}

// away returns the hubs that some site waits for.
func (r *roller) away() wire.HubsAway {
	if r.Ending != "" {
		return wire.HubsAway{}
	}
	return r.Away
}

func (r *roller) awayParams() []string {
	away := r.away()
	return []string{"hubs", strings.Join(away.Hubs, " and "), "hubCause", away.Cause}
}
