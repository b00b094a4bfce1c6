package worker

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// repositories are the mirrors and their catalogs, which all hubs share.
type repositories struct {
	reference *gitrepo.Reference
	// byHub has the repositories that each hub reads, by name.
	byHub map[string]map[string]activities.Repo
}

// lastHeadOf gives gitrepo.Trust.LastHead, or nil.
type lastHeadOf func(hub Hub, repo string) func(context.Context) (string, error)

func openRepositories(config Config, checks *probes, lastHead lastHeadOf) (all repositories, err error) {
	if all.reference, err = gitrepo.OpenReference(config.ReferenceDir); err != nil {
		return all, err
	}
	all.byHub = map[string]map[string]activities.Repo{}
	for _, hub := range config.Hubs {
		all.byHub[hub.Name] = map[string]activities.Repo{}
	}
	for i, r := range config.Repos {
		if r.Name == "" || slices.ContainsFunc(config.Repos[:i], func(other Repo) bool { return other.Name == r.Name }) {
			return all, fmt.Errorf("the repository name %q is empty or used twice", r.Name)
		}
		mirror, err := gitrepo.Open(filepath.Join(config.DataDir, "git"), r.Name, r.Remote(), nil, all.reference)
		if err != nil {
			return all, err
		}
		readers, paths := slices.DeleteFunc(slices.Clone(config.Hubs), func(h Hub) bool { return !h.reads(r.Name) }), map[string][]string{}
		for _, hub := range readers {
			paths[hub.Name] = hub.Paths[r.Name]
		}
		views := mirror.ForHubs(paths)
		for _, hub := range readers {
			repo := views[hub.Name]
			trust := gitrepo.Trust{SignersFile: r.SignersFile, RequireApproval: config.RequireApproval, LastHead: lastHead(hub, r.Name)}
			if err := repo.Restrict(trust); err != nil {
				return all, err
			}
			all.byHub[hub.Name][r.Name] = activities.Repo{
				Repo: repo, Poll: r.Poll,
				Probe:   func(ctx context.Context) error { return checks.askGit(ctx, r) },
				Fetched: func(ctx context.Context, began time.Time, err error) { checks.fetched(ctx, r.Name, repo, began, err) },
			}
		}
	}
	return all, nil
}

// newEnvironment leaves out all that has to do with Temporal.
func newEnvironment(life context.Context, config Config, hub Hub, probe *hubProbe, repos repositories) (*activities.Environment, error) {
	target, err := kube.New(life, probe.access)
	if err != nil {
		return nil, err
	}
	target.SiteConfigOperator = cmp.Or(hub.SiteConfigOperator, kube.OperatorAuto)
	if !slices.Contains([]string{kube.OperatorAuto, kube.OperatorOn, kube.OperatorOff}, target.SiteConfigOperator) {
		return nil, fmt.Errorf("the SiteConfigOperator setting %q is not auto, on or off", hub.SiteConfigOperator)
	}
	runsTALM, err := hub.TALM.detector(target)
	return &activities.Environment{
		Hub: target, Reference: repos.reference, Repos: repos.byHub[hub.Name], Log: hub.log(config.Log),
		RunsTALM: runsTALM, ReportDrift: config.ReportDrift, CheckHub: probe.Check, MaxEnforced: config.MaxEnforced,
		Deadlines: wire.Deadlines(config.Deadlines), ClusterProxy: hub.ClusterProxy, PreCacheImage: hub.PreCacheImage,
	}, err
}
