package activities

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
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

// obstacle says why the rollout may not start now, or "".
func (p *filePass) obstacle(ctx context.Context) (string, error) {
	if why, err := p.yieldToTALM(ctx); why != "" || err != nil {
		return why, err
	}
	return p.unapplied(ctx, true)
}

// unapplied says what of the newest commit the rollout has to wait for, or "". Once it has started, no site in trouble holds it up.
func (p *filePass) unapplied(ctx context.Context, starting bool) (string, error) {
	applied := p.Applied
	p.Applied = time.Time{}
	if told, err := p.allTold(ctx); !told {
		return "waiting for the commit to reach the sites and policies", err
	}
	onHub, err := p.clustersOnHub(ctx)
	if err != nil {
		return "", err
	}
	clusters := withSitesInGit(onHub, p.head)
	sites := clusters.Chosen(p.file.Request)
	if why := gitrollout.TooWide(p.file.Request, len(sites), p.MaxEnforced); why != "" && starting {
		return why, nil
	}
	needed, replicas, unknown := p.needs(sites, clusters, starting)
	if len(unknown) > 0 {
		return "waiting for a file that may hold its policies: " + unknown[0].String(), nil
	}
	if why, err := p.awaitedUnit(ctx, needed); why != "" || err != nil {
		return why, err
	}
	if p.Applied = applied; applied.IsZero() {
		p.Applied = time.Now()
	}
	for _, replica := range replicas {
		if _, exists := onHub[replica.Namespace]; !exists || time.Since(p.Applied) > placingTime {
			continue
		}
		if placed, err := p.Hub.Cache.Get(ctx, replica); placed == nil {
			return fmt.Sprintf("waiting for the hub to place the policy %s on %s", replica.Name, replica.Namespace), err
		}
	}
	return "", nil
}

// allTold reports whether every workflow has been told of the newest commit.
func (p *filePass) allTold(ctx context.Context) (bool, error) {
	repo, err := query[contract.RepoStatus](ctx, p.Environment, p.Self.RepoWorkflowID(p.News.Repo))
	return err == nil && repo.Commit == p.commit && repo.Backlog == 0, err
}

// needs returns the units that define the sites and the rollout's policies on them, and those policies' copies on the hub.
func (p *filePass) needs(sites []string, clusters gitrollout.Clusters, starting bool) (
	units map[contract.UnitID]gitrollout.Need, replicas []contract.ObjectRef, unknown []contract.Problem,
) {
	units, named := map[contract.UnitID]gitrollout.Need{}, p.file.Request.Policies
	for _, site := range slices.Concat(p.file.Request.Sites, p.file.Request.Canaries) {
		units[contract.Site(site)] = gitrollout.Named
	}
	for _, site := range sites {
		if id := contract.Site(site); units[id] == gitrollout.Unrelated || !starting {
			units[id] = gitrollout.Selected
		}
		if len(named) == 0 {
			continue
		}
		candidates, problems := p.head.CandidatesFor(placement.Cluster{Name: site, Labels: clusters[site]})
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
func (p *filePass) awaitedUnit(ctx context.Context, needed map[contract.UnitID]gitrollout.Need) (string, error) {
	plan, err := p.repo.Plan(ctx, p.commit, nil)
	if err != nil {
		return "", err
	}
	fleet, err := Fleet(ctx, p.Environment)
	if err != nil {
		return "", err
	}
	for _, id := range dispatch.Unconfirmed(p.News.Repo, plan, fleet) {
		if id.Kind == contract.KindSite && needed[id] == gitrollout.Unrelated {
			continue
		}
		status, err := query[contract.Status](ctx, p.Environment, p.Self.UnitWorkflowID(id))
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
func (p *filePass) yieldToTALM(ctx context.Context) (string, error) {
	at := p.file.Object
	if at.ObjectKind != kube.ClusterGroupUpgrade && at.ObjectKind != kube.ImageBasedGroupUpgrade || at.Namespace == "" {
		return "", nil
	}
	live, err := p.Hub.Lookup(ctx, at)
	if live == nil {
		return "", err
	}
	// With --talm off it may run all the same.
	runs, err := p.RunsTALM(ctx)
	if !runs && err == nil {
		runs, err = policy.RunsTALM(ctx, p.Hub)
	}
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(live.Object)
	if err != nil {
		return "", err
	}
	request, _ := rolloutfile.Parse(at.String(), text)
	record := kube.RecordOf(at.ObjectKind, live)
	twin := gitrollout.Twin{
		Tracked: record.Tracked, Enabled: kube.ValueAt(live.Object, "spec", "enable") != false,
		Same: wire.OriginOf(request).Content == p.record.Content, Ended: record.Condition("Succeeded").Reason != "",
	}
	if at.ObjectKind == kube.ImageBasedGroupUpgrade {
		twin.Ended = record.Condition("Progressing").Reason == "Completed"
	}
	why, final := twin.Yield(runs)
	if final {
		p.record.Stage, p.record.Note = wire.FileDormant, why+", so ztpflow does not"
	}
	return why, nil
}
