package activities

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var askShare = newQuestion("share", listingTime, (*Environment).readSharePage)

// shareQuery asks a hub which of its sites a request chooses.
type shareQuery struct {
	Request contract.RolloutRequest `json:"request"`
	// Undoes is the roster of the rollout that the request undoes.
	Undoes wire.RosterRef `json:"undoes,omitzero"`
	// After is the last site of the page before.
	After string `json:"after,omitempty"`
	Whole bool   `json:"-"`
}

// share is one hub's part of a roster, in the order of the names.
type share struct {
	rollout.Roster
	More bool `json:"more,omitempty"`
	// Idle says why the rollout would do nothing on any of these sites, if so.
	Idle string `json:"idle,omitempty"`
	// Policies and Commit are those of an undo.
	Policies []string `json:"policies,omitempty"`
	Commit   string   `json:"commit,omitempty"`

	// query tells, in a cache, what it is the answer to.
	query string
}

func (e *Environment) readSharePage(ctx context.Context, q shareQuery) (_ share, err error) {
	after := q.After
	q.After = ""
	kept, _ := e.spanning.shares.LoadAndDelete(q.Request.Name)
	s, _ := kept.(share)
	if key := kube.HashOf(q); after == "" || s.query != key {
		if s, err = e.drawShare(ctx, q); err != nil {
			return s, err
		}
		s.query = key
	}
	page := s
	if page.Sites = slices.DeleteFunc(slices.Clone(s.Sites), func(site rollout.Site) bool { return site.Name <= after }); q.Whole {
		return page, nil
	}
	if n := fitting(page.Sites); n < len(page.Sites) {
		page.Sites, page.More = page.Sites[:n], true
		e.spanning.shares.Store(q.Request.Name, s)
	}
	return page, nil
}

// clusters lists the hub's ManagedClusters, with the label that names it.
func (e *Environment) clusters(ctx context.Context) ([]rollout.Cluster, error) {
	clusters, err := store.Clusters(ctx, e.Hub)
	for i := 0; i < len(clusters) && e.Self.Name != ""; i++ {
		clusters[i].Labels = labels.Merge(clusters[i].Labels, labels.Set{contract.LabelHub: e.Self.Name})
	}
	return clusters, err
}

func (e *Environment) drawShare(ctx context.Context, q shareQuery) (s share, _ error) {
	clusters, err := e.clusters(ctx)
	if err != nil {
		return s, err
	}
	managed := map[string]bool{}
	for _, cluster := range clusters {
		managed[cluster.Name] = cluster.Managed
	}
	several := e.Hubs.Several()
	elsewhere := func(site string) bool { return several && !managed[site] }
	request, undo := q.Request, rollout.Undo{}
	if request.Undo != "" {
		if undo, s.Idle, err = e.planUndo(ctx, q.Undoes, elsewhere); err != nil {
			return s, err
		}
		request.Sites, request.Canaries, request.Policies = slices.Collect(maps.Keys(undo.Sites)), nil, undo.Policies
		s.Policies, s.Commit = undo.Policies, undo.Commit
	}
	request.Sites, request.Canaries = slices.DeleteFunc(slices.Concat(request.Canaries, request.Sites), elsewhere), nil
	if s.Roster, err = rollout.Share(request, clusters); err != nil {
		return s, refusal(err.Error())
	}
	for i, site := range s.Sites {
		s.Sites[i].Hub, s.Sites[i].Skip = e.Self.Name, undo.Sites[site.Name]
	}
	if s.Idle == "" {
		s.Idle, err = e.pinVersions(ctx, request, s.Sites)
	}
	if s.Idle == "" && err == nil {
		s.Idle, err = e.whyIdle(ctx, request.Steps(), s.Sites)
	}
	return s, err
}

func (e *Environment) whyIdle(ctx context.Context, steps contract.OperationSteps, sites []rollout.Site) (why string, _ error) {
	policies, err := e.readPolicies(ctx, steps.Policies)
	if err != nil {
		return "", err
	}
	for _, site := range sites {
		shortfall, err := e.shortfall(ctx, site, steps, policies)
		if err != nil || shortfall.Skip == "" {
			return "", err
		}
		why = fmt.Sprintf("it would do nothing, since every site would be skipped; as for %s, %s; "+
			"compare the policies' binding rules with the sites' labels in Git", site.Name, shortfall.Finding)
	}
	return why, nil
}

// shares asks the hubs side by side.
func (e *Environment) shares(ctx context.Context, hubs []contract.Hub, q shareQuery) []Reply[share] {
	replies := make([]Reply[share], len(hubs))
	var asking errgroup.Group
	for i, hub := range hubs {
		asking.Go(func() error {
			q, reply := q, Reply[share]{Hub: hub, Answer: share{More: true}}
			for q.Whole = e.Hubs.Local(hub) != nil; reply.Answer.More && reply.Err == nil; {
				sites := reply.Answer.Sites
				if len(sites) > 0 {
					q.After = sites[len(sites)-1].Name
				}
				reply.Answer, reply.Err = askShare.Ask(ctx, e.Hubs, hub, q)
				reply.Answer.Sites = append(sites, reply.Answer.Sites...)
			}
			replies[i] = reply
			return nil
		})
	}
	_ = asking.Wait() // Each error is in its reply.
	return replies
}

// choice is what a request comes to now.
type choice struct {
	// request has all that an undo takes over, and none of the steps that are done.
	request contract.RolloutRequest
	roster  rollout.Roster
	pin     contract.Pin
	undoes  *contract.RolloutUndo
}

// choose leaves the silent hubs for later.
func (e *Environment) choose(ctx context.Context, request contract.RolloutRequest, silent silence) (c choice, err error) {
	if move := request.Move; move != nil && len(e.Hubs.among(move.To)) == 0 {
		return c, refusal("move.to: the fleet has no hub named " + move.To + "; `ztpflow hub list` has the names")
	}
	q := shareQuery{Request: request}
	if request.Undo != "" {
		if q, err = e.undoQuery(ctx, request, silent); err != nil {
			return c, err
		}
	}
	shares, err := answered(e.shares(ctx, silent.without(e.Hubs.each()), q), silent)
	if err != nil {
		return c, err
	}
	if c.request = q.Request; request.Undo != "" {
		if c.request, c.undoes, err = completeUndo(q.Request, shares, silent); err != nil {
			return c, err
		}
	}
	policies, err := e.findPolicies(ctx, c.request.Policies, silent)
	if err != nil {
		return c, err
	}
	shares = slices.DeleteFunc(shares, func(s Reply[share]) bool { return silent[s.Hub.Name] != nil })
	if c.roster, err = e.joinShares(c.request, shares, silent); err != nil {
		return c, err
	}
	if c.roster.Undone, c.pin = q.Undoes, pinOf(policies, c.roster.Hubs); len(c.pin) > contract.MaxPinnedPolicies {
		return c, tooManyPolicies(c.pin)
	}
	if request.Move != nil {
		c.roster.MoveTo = request.Move.To
	}
	return c, e.carryOn(ctx, &c, silent)
}

func (e *Environment) joinShares(request contract.RolloutRequest, shares []Reply[share], silent silence) (rollout.Roster, error) {
	var all rollout.Roster
	var idle []string
	for _, reply := range shares {
		s := reply.Answer
		if all.Sites, all.Unmanaged = append(all.Sites, s.Sites...), all.Unmanaged+s.Unmanaged; len(s.Sites) > 0 {
			all.Hubs, idle = append(all.Hubs, reply.Hub.Name), append(idle, s.Idle)
		}
	}
	roster, err := rollout.Join(request, all)
	if err == nil && len(idle) > 0 && !slices.Contains(idle, "") {
		err = errors.New(idle[0])
	}
	if err != nil || len(shares) == 0 {
		return roster, unlessSilent(silent, fmt.Sprint(err))
	}
	if e.Hubs.Several() {
		if roster.Hubs, roster.Absent = all.Hubs, silent.names(); len(roster.Hubs) == 0 {
			roster.Hubs = []string{shares[0].Hub.Name}
		}
	}
	return roster, nil
}

// unlessSilent refuses a rollout for something that no hub has, unless a hub that did not answer may have it.
func unlessSilent(silent silence, why string) error {
	if len(silent) > 0 {
		return fmt.Errorf("the hubs that answer give it nothing to start with, and %w", silent.first())
	}
	return refusal(why)
}

// findPolicies returns each hub's reading of the policies, and fails for a name that none of them knows.
func (e *Environment) findPolicies(ctx context.Context, names []string, silent silence) ([]Reply[hubPolicies], error) {
	if len(names) == 0 {
		return nil, nil
	}
	replies, err := askPolicies.askAll(ctx, e.Hubs, silent, policiesQuery{Names: names, Strict: true})
	if err != nil {
		return nil, err
	}
	unknown := slices.Clone(names)
	for _, reply := range replies {
		unknown = slices.DeleteFunc(unknown, func(name string) bool { return !slices.Contains(reply.Answer.Unknown, name) })
	}
	if len(unknown) == 0 {
		return replies, nil
	}
	who := "the hub has no"
	if len(replies) > 1 {
		who = "no hub has a"
	}
	const fix = "; check the name, or run `ztpflow sync --wait` first"
	return nil, unlessSilent(silent, who+" policy named "+strings.Join(unknown, ", ")+fix)
}

// pinOf joins the pins of the named hubs. With none, the fleet has one hub, which the pin does not name.
func pinOf(replies []Reply[hubPolicies], hubs []string) (pin contract.Pin) {
	for _, reply := range replies {
		if len(hubs) == 0 {
			return reply.Answer.Pin
		} else if slices.Contains(hubs, reply.Hub.Name) {
			pin = pin.With(reply.Hub.Name, reply.Answer.Pin)
		}
	}
	return pin
}
