package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/gitrollout"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// placingTime is how long the hub gets to place a policy where Git places it. The rollout then goes by the hub.
const placingTime = 2 * time.Minute

const untold = "waiting for the commit to reach the sites and policies"

var askObstacles = newQuestion("obstacles", listingTime, (*Environment).findObstacles)

type obstaclesQuery struct {
	Repo    string                  `json:"repo"`
	Request contract.RolloutRequest `json:"request"`
	// Starting is false for a rollout that runs. Object is what TALM would call it.
	Starting bool               `json:"starting,omitempty"`
	Object   contract.ObjectRef `json:"object,omitzero"`
}

// obstacles say what a rollout has to wait for on one hub, the gravest first.
type obstacles struct {
	// TALM holds for good if Final is set.
	TALM    string `json:"talm,omitempty"`
	Final   bool   `json:"final,omitempty"`
	Untold  string `json:"untold,omitempty"`
	Unit    string `json:"unit,omitempty"`
	Placing string `json:"placing,omitempty"`
	// Selected counts the hub's sites that only a selector chooses.
	Selected int `json:"selected,omitempty"`
}

// obstacle says what of the newest commit the rollout has to wait for on the hubs that answer, or "".
// Once it has started, no site in trouble holds it up.
func (p *filePass) obstacle(ctx context.Context, starting bool) (string, error) {
	applied, request := p.Applied, p.inGit.Request
	p.Applied = time.Time{}
	replies, err := askObstacles.askAll(ctx, p.Hubs, p.silent, obstaclesQuery{p.News.Repo, request, starting, p.inGit.Object})
	if err != nil {
		return "", err
	}
	all := obstacles{Selected: len(namedSites(request))}
	for _, reply := range replies {
		found := reply.Answer
		if found.Final {
			p.record.Stage, p.record.Note = wire.FileDormant, found.TALM+", so ztpflow does not"
			return found.TALM, nil
		}
		if found.Unit != "" && p.Hubs.Several() {
			found.Unit = "on hub " + reply.Hub.Name + ", " + found.Unit
		}
		all.TALM, all.Untold, all.Unit = cmp.Or(all.TALM, found.TALM), cmp.Or(all.Untold, found.Untold), cmp.Or(all.Unit, found.Unit)
		all.Placing, all.Selected = cmp.Or(all.Placing, found.Placing), all.Selected+found.Selected
	}
	var tooWide string
	if sites := all.Selected; starting {
		// A hub that joins later may bring any number.
		if len(p.silent) > 0 && len(request.Selectors) > 0 {
			sites = contract.MaxRolloutSites
		}
		tooWide = gitrollout.TooWide(request, sites, p.inGit.MaxEnforced)
	}
	if why := cmp.Or(all.TALM, all.Untold, tooWide, all.Unit); why != "" {
		return why, nil
	}
	if p.Applied = cmp.Or(applied, time.Now()); time.Since(p.Applied) > placingTime {
		return "", nil
	}
	return all.Placing, nil
}

func namedSites(request contract.RolloutRequest) sets.Set[string] {
	return sets.New(request.Sites...).Insert(request.Canaries...)
}

func (e *Environment) findObstacles(ctx context.Context, q obstaclesQuery) (found obstacles, err error) {
	if q.Starting {
		if found.TALM, found.Final, err = e.yieldToTALM(ctx, q.Object, wire.OriginOf(q.Request).Content); found.TALM != "" || err != nil {
			return found, err
		}
	}
	if _, reads := e.Repos[q.Repo]; reads {
		return e.unapplied(ctx, q.Repo, q.Request, q.Starting)
	}
	onHub, err := e.clustersOnHub(ctx)
	found.Selected = len(onHub.Chosen(q.Request)) - len(namedSites(q.Request))
	return found, err
}

// unapplied finds what the hub has yet to apply of a repository's newest commit.
func (e *Environment) unapplied(
	ctx context.Context, repo string, request contract.RolloutRequest, starting bool,
) (found obstacles, _ error) {
	commit, err := e.pinnedHead(ctx, repo, true)
	if err != nil {
		return found, err
	}
	if told, err := e.allTold(ctx, repo, commit); !told {
		return obstacles{Untold: untold}, err
	}
	head, err := e.Repos[repo].Catalog(ctx, commit)
	if err != nil {
		return found, err
	}
	onHub, err := e.clustersOnHub(ctx)
	if err != nil {
		return found, err
	}
	clusters := e.withSitesInGit(onHub, head)
	sites := clusters.Chosen(request)
	if found.Selected = len(sites) - len(namedSites(request)); e.Hubs.Several() {
		sites = slices.DeleteFunc(sites, func(site string) bool { return clusters[site] == nil })
	}
	needed, replicas, unknown := needs(head, request, sites, clusters, starting)
	if len(unknown) > 0 {
		found.Unit = "waiting for a file that may hold its policies: " + unknown[0].String()
		return found, nil
	}
	if found.Unit, err = e.awaitedUnit(ctx, repo, commit, needed); found.Unit != "" || err != nil {
		return found, err
	}
	for _, replica := range replicas {
		if _, exists := onHub[replica.Namespace]; !exists {
			continue
		}
		if placed, err := e.Hub.Cache.Get(ctx, replica); placed == nil {
			found.Placing = fmt.Sprintf("waiting for the hub to place the policy %s on %s", replica.Name, replica.Namespace)
			return found, err
		}
	}
	return found, nil
}

// allTold reports whether every workflow of the hub has been told of a commit.
func (e *Environment) allTold(ctx context.Context, repo, commit string) (bool, error) {
	status, err := query[contract.RepoStatus](ctx, e, e.Self.RepoWorkflowID(repo))
	return err == nil && status.Commit == commit && status.Backlog == 0, err
}

// needs returns the units that define the sites and the rollout's policies on them, and those policies' copies on the hub.
func needs(head *catalog.Catalog, request contract.RolloutRequest, sites []string, clusters gitrollout.Clusters, starting bool) (
	units map[contract.UnitID]gitrollout.Need, replicas []contract.ObjectRef, unknown []contract.Problem,
) {
	units, named := map[contract.UnitID]gitrollout.Need{}, request.Policies
	for site := range namedSites(request) {
		units[contract.Site(site)] = gitrollout.Named
	}
	for _, site := range sites {
		if id := contract.Site(site); units[id] == gitrollout.Unrelated || !starting {
			units[id] = gitrollout.Selected
		}
		if len(named) == 0 {
			continue
		}
		candidates, problems := head.CandidatesFor(placement.Cluster{Name: site, Labels: clusters[site]})
		if len(problems) > 0 {
			return nil, nil, problems
		}
		for _, c := range candidates {
			namespace, name := c.Object.GetNamespace(), c.Object.GetName()
			if !slices.Contains(named, name) && !slices.Contains(named, namespace+"/"+name) {
				continue
			}
			if units[c.Unit] = gitrollout.Named; c.Chance == placement.Certain {
				replicas = append(replicas, kube.Ref(kube.Policy, site, namespace+"."+name))
			}
		}
	}
	return units, replicas, nil
}

// awaitedUnit names the first unit that the rollout must wait for. Any set or resources may hold what its policies read.
func (e *Environment) awaitedUnit(ctx context.Context, repo, commit string, needed map[contract.UnitID]gitrollout.Need) (string, error) {
	plan, err := e.Repos[repo].Plan(ctx, commit, nil)
	if err != nil {
		return "", err
	}
	fleet, err := Fleet(ctx, e)
	if err != nil {
		return "", err
	}
	for _, id := range dispatch.Unconfirmed(repo, plan, fleet) {
		if id.Kind == contract.KindSite && needed[id] == gitrollout.Unrelated {
			continue
		}
		status, err := query[contract.Status](ctx, e, e.Self.UnitWorkflowID(id))
		if visibility.IsNotFound(err) {
			continue
		} else if err != nil {
			return "", err
		}
		if why := gitrollout.Awaited(status, needed[id]); why != "" {
			return fmt.Sprintf("waiting for %s: %s", id, why), nil
		}
	}
	return "", nil
}

// yieldToTALM looks for the file's object on the hub, where something else may have put it. TALM never sees one that is only in Git.
func (e *Environment) yieldToTALM(ctx context.Context, at contract.ObjectRef, content string) (why string, final bool, _ error) {
	if at.ObjectKind != kube.ClusterGroupUpgrade && at.ObjectKind != kube.ImageBasedGroupUpgrade || at.Namespace == "" {
		return "", false, nil
	}
	live, err := e.Hub.Lookup(ctx, at)
	if live == nil {
		return "", false, err
	}
	// With --talm off it may run all the same.
	runs, err := e.RunsTALM(ctx)
	if !runs && err == nil {
		runs, err = policy.RunsTALM(ctx, e.Hub)
	}
	if err != nil {
		return "", false, err
	}
	text, err := json.Marshal(live.Object)
	if err != nil {
		return "", false, err
	}
	request, _ := rolloutfile.Parse(at.String(), text)
	record := kube.RecordOf(at.ObjectKind, live)
	twin := gitrollout.Twin{
		Tracked: record.Tracked, Enabled: kube.ValueAt(live.Object, "spec", "enable") != false,
		Same: wire.OriginOf(request).Content == content, Ended: record.Condition("Succeeded").Reason != "",
	}
	if at.ObjectKind == kube.ImageBasedGroupUpgrade {
		twin.Ended = record.Condition("Progressing").Reason == "Completed"
	}
	why, final = twin.Yield(runs)
	return why, final, nil
}
