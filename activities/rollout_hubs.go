package activities

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var (
	askView     = newQuestion("view", answerTime, (*Environment).viewRoster)
	askCaughtUp = newQuestion("caught-up", listingTime, (*Environment).whyBehind)
)

type viewQuery struct {
	Roster   wire.RosterRef `json:"roster"`
	Policies []string       `json:"policies,omitempty"`
}

// hubView is what one hub knows of a roster's sites now.
type hubView struct {
	LacksRoster bool `json:"lacksRoster,omitempty"`
	// Pin is the digest of the policies that were asked about.
	Pin string `json:"pin,omitempty"`
	// Sites has 0 for each site that is not on the hub, and else the position in Sets, from 1, of the Spans in which it is frozen.
	Sites []int        `json:"sites,omitempty"`
	Sets  [][]int      `json:"sets,omitempty"`
	Spans freeze.Spans `json:"spans,omitempty"`
}

func (e *Environment) viewRoster(ctx context.Context, q viewQuery) (view hubView, _ error) {
	roster, err := e.ownRoster(ctx, q.Roster)
	if err != nil || roster.ID == "" {
		return hubView{LacksRoster: true}, err
	}
	policies, err := e.readPolicies(ctx, q.Policies)
	if err != nil {
		return view, err
	}
	calendar, err := e.calendar(ctx, true)
	several := e.Hubs.Several()
	if view.Pin = policies.pin.Digest(); err != nil || calendar.Empty() && !several {
		return view, err
	}
	view.Sites = make([]int, len(roster.Sites))
	sets := map[string]int{}
	for i, site := range roster.Sites {
		cluster, err := e.Hub.Cache.Get(ctx, kube.ClusterRef(site.Name))
		if err = kube.IgnoreMissingAPI(err); err != nil {
			return view, err
		}
		var own map[string]string
		if cluster != nil {
			own = cluster.Labels
		} else if several {
			continue
		}
		set := view.note(calendar.Of(site.Name, own))
		if key := fmt.Sprint(set); sets[key] > 0 {
			view.Sites[i] = sets[key]
		} else {
			view.Sets = append(view.Sets, set)
			view.Sites[i], sets[key] = len(view.Sets), len(view.Sets)
		}
	}
	return view, nil
}

// note returns the position of each span.
func (v *hubView) note(spans freeze.Spans) (set []int) {
	for _, span := range spans {
		i := slices.Index(v.Spans, span)
		if i < 0 {
			i, v.Spans = len(v.Spans), append(v.Spans, span)
		}
		set = append(set, i)
	}
	return set
}

func (v hubView) has(site int) bool { return site < len(v.Sites) && v.Sites[site] > 0 }

func (v hubView) frozen(site int) (spans freeze.Spans) {
	if v.has(site) {
		for _, i := range v.Sets[v.Sites[site]-1] {
			spans = append(spans, v.Spans[i])
		}
	}
	return spans
}

// standing is a roster with where its sites are now, and what holds them.
type standing struct {
	rollout.Roster
	views  map[string]hubView
	silent silence
	// matters says of each site whether it has yet to finish.
	matters []bool
}

// survey asks the hubs about a roster's sites. It gives the roster to a hub that has missed it.
func (r *Rollouts) survey(ctx context.Context, q viewQuery, matters []bool, silent silence) (*standing, error) {
	roster, err := r.roster(ctx, q.Roster)
	if err != nil {
		return nil, err
	}
	s := &standing{Roster: roster, views: map[string]hubView{}, silent: silent, matters: matters}
	replies, err := answered(askView.AskEach(ctx, r.Hubs, silent.without(r.Hubs.each()), q), silent)
	for _, reply := range replies {
		if reply.Answer.LacksRoster {
			if reply.Err = r.giveRoster(ctx, reply.Hub, q.Roster.Rollout, roster); reply.Err == nil {
				reply.Answer, reply.Err = askView.Ask(ctx, r.Hubs, reply.Hub, q)
			}
		}
		if err = errors.Join(err, silent.take(reply.Err)); reply.Err == nil {
			s.views[reply.Hub.Name] = reply.Answer
		}
	}
	if err != nil {
		return nil, err
	}
	s.Sites = slices.Clone(s.Sites)
	if err := r.locate(ctx, s); err != nil {
		return nil, err
	}
	for i, site := range s.Sites {
		s.Sites[i].Frozen = s.views[site.Now].frozen(i)
	}
	s.markAway()
	return s, nil
}

// locationTime is how long a site's task queue is remembered, unless the hubs that have its cluster change.
const locationTime = 10 * time.Minute

// locate sets the hub that each site is on now. Its task queue says so, which is read only if the hubs leave a doubt.
func (r *Rollouts) locate(ctx context.Context, s *standing) error {
	hubs, first := r.Hubs.each(), r.Hubs.first().Name
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i := range s.Sites {
		site := &s.Sites[i]
		if site.Now = site.Hub; len(hubs) == 1 {
			site.Now = hubs[0].Name
			continue
		} else if site.Hub == "" && len(s.Hubs) == 0 {
			site.Now = first
		}
		var having []string
		for _, hub := range hubs {
			if s.views[hub.Name].has(i) || hub.Name == site.Now && s.silent[hub.Name] != nil {
				having = append(having, hub.Name)
			}
		}
		if !s.matters[i] || slices.Equal(having, []string{site.Now}) {
			continue
		}
		group.Go(func() error {
			queue, err := r.queues.Get(ctx, fmt.Sprint(site.Name, having), locationTime, func(ctx context.Context) (string, error) {
				run, err := visibility.Latest(ctx, r.Temporal, contract.Site(site.Name).String())
				return run.GetTaskQueue(), err
			})
			if at := slices.IndexFunc(hubs, func(hub contract.Hub) bool { return hub.TaskQueue() == queue }); at >= 0 {
				site.Now = hubs[at].Name
			} else {
				site.Now = ""
			}
			return err
		})
	}
	return group.Wait()
}

func (s *standing) markAway() {
	for i, site := range s.Sites {
		s.Sites[i].Away = s.silent[site.Now] != nil || s.Awaits(site) || s.silent[s.MoveTo] != nil
	}
}

// away returns the hubs that sites wait for.
func (s *standing) away() wire.HubsAway {
	awaited := silence{}
	for _, hub := range s.Absent {
		if awaited[hub] = s.silent[hub]; awaited[hub] == nil {
			awaited[hub] = errors.New("the sites of hub " + hub + " have yet to be chosen")
		}
	}
	for i, site := range s.Sites {
		if s.matters[i] && s.silent[site.Now] != nil {
			awaited[site.Now] = s.silent[site.Now]
		}
	}
	if s.silent[s.MoveTo] != nil {
		awaited[s.MoveTo] = s.silent[s.MoveTo]
	}
	return awaited.asAway()
}

func (s silence) asAway() wire.HubsAway {
	if len(s) == 0 {
		return wire.HubsAway{}
	}
	return wire.HubsAway{Hubs: s.names(), Cause: contract.ClipTo(s.first().Error(), 400)}
}

func unfinished(marks wire.Marks, besides ...int) []bool {
	matters := make([]bool, len(marks))
	for i := range marks {
		matters[i] = !marks.Finished(i)
	}
	for _, i := range besides {
		matters[i] = true
	}
	return matters
}

// WatchHubs says which hubs a rollout waits for, and adds the sites of those that have come back since its start.
func (r *Rollouts) WatchHubs(ctx context.Context, watch wire.HubWatch) (news wire.HubNews, _ error) {
	defer keepAlive(ctx)()
	s, err := r.survey(ctx, viewQuery{Roster: watch.Roster}, unfinished(watch.Marks, watch.Sites...), silence{})
	if err != nil {
		return news, err
	}
	news.Cut = slices.DeleteFunc(watch.Sites, func(site int) bool { return !s.Sites[site].Away })
	if watch.Request != nil {
		if news.Joined, err = r.joinLate(ctx, watch, s.silent); news.Joined != nil {
			s.Absent = news.Joined.Absent
		}
	}
	news.Away = s.away()
	return news, err
}

// joinLate returns nil if no absent hub can join yet, and notes why not as its silence.
func (r *Rollouts) joinLate(ctx context.Context, watch wire.HubWatch, silent silence) (*wire.Drawn, error) {
	roster, err := r.roster(ctx, watch.Roster)
	if err != nil {
		return nil, err
	}
	drawn := &wire.Drawn{Pin: watch.Pin}
	for _, name := range watch.Roster.Absent {
		switch hub := r.Hubs.among(name); {
		case len(hub) == 0:
			roster = roster.With(name, rollout.Roster{})
		case silent[name] == nil:
			if err := r.join(ctx, hub[0], *watch.Request, &roster, &drawn.Pin); err != nil {
				silent[name] = err
			}
		}
	}
	if len(roster.Absent) == len(watch.Roster.Absent) {
		return nil, nil
	}
	drawn.RosterRef = roster.Ref(watch.Roster.Rollout)
	return drawn, r.storeRoster(ctx, watch.Roster.Rollout, roster, maps.Clone(silent))
}

func (r *Rollouts) join(
	ctx context.Context, hub contract.Hub, request contract.RolloutRequest, to *rollout.Roster, pin *contract.Pin,
) error {
	request.Sites = to.Unseen()
	if err := r.checkCaughtUp(ctx, hub, request, to.ID); err != nil {
		return err
	}
	reply := r.shares(ctx, []contract.Hub{hub}, shareQuery{Request: request, Undoes: to.Undone})[0]
	if why, refused := refusalIn(reply.Err); refused {
		return cannotJoin(hub, why)
	} else if reply.Err != nil {
		return reply.Err
	}
	policies, err := askPolicies.Ask(ctx, r.Hubs, hub, policiesQuery{Names: request.Policies, Strict: true})
	if err != nil {
		return err
	}
	s := reply.Answer
	if slices.ContainsFunc(s.Policies, func(name string) bool { return !slices.Contains(request.Policies, name) }) {
		for i := range s.Sites {
			s.Sites[i].Skip = "need more policies undone than the other hubs' sites; undo again"
		}
	}
	grown := to.With(hub.Name, s.Roster)
	if len(grown.Sites) > contract.MaxRolloutSites {
		return cannotJoin(hub, fmt.Sprintf("the rollout would have more than %d sites; abort it, and split it", contract.MaxRolloutSites))
	}
	if *to = grown; len(s.Sites) > 0 {
		*pin = pin.With(hub.Name, policies.Pin)
	}
	return nil
}

func cannotJoin(hub contract.Hub, why string) error {
	return errors.New("hub " + hub.Name + " cannot join yet: " + why)
}

func (e *Environment) checkCaughtUp(ctx context.Context, hub contract.Hub, request contract.RolloutRequest, rosterID string) error {
	started, _ := strconv.ParseInt(rosterID, 10, 64) // It is ours.
	why, err := askCaughtUp.Ask(ctx, e.Hubs, hub, catchUpQuery{request, time.UnixMilli(started)})
	if why != "" {
		return cannotJoin(hub, why)
	}
	return err
}

type catchUpQuery struct {
	Request contract.RolloutRequest `json:"request"`
	Since   time.Time               `json:"since"`
}

// whyBehind says what a hub has yet to take from Git before a rollout may choose its sites and pin its policies, or "".
func (e *Environment) whyBehind(ctx context.Context, q catchUpQuery) (string, error) {
	for _, repo := range slices.Sorted(maps.Keys(e.Repos)) {
		id := e.Self.RepoWorkflowID(repo)
		status, err := query[contract.RepoStatus](ctx, e, id)
		if err != nil {
			return "", err
		}
		if status.SyncedAt.Before(q.Since) {
			return "waiting for it to sync repository " + repo, e.signalIfRunning(ctx, id, contract.SignalSync, nil)
		}
		if found, err := e.unapplied(ctx, repo, q.Request, false); err != nil || found.Untold+found.Unit != "" {
			return found.Untold + found.Unit, err
		}
	}
	return "", nil
}
