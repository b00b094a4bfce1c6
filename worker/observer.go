package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/diff"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/join"
)

// reobserveInterval is how old a comparison gets while Git does not change. Each reads every object.
const reobserveInterval = 30 * time.Minute

// Observer compares repositories with their hubs, and changes nothing. It runs no workflow, and its
// connection to a hub cannot send a write.
type Observer struct {
	probes *probes
	hubs   []*hubObserver
}

type hubObserver struct {
	env   *activities.Environment
	probe *hubProbe
	// comparing lets one comparison run at a time.
	comparing sync.Mutex
	last      atomic.Pointer[observed]
}

type observed struct {
	at    time.Time
	repos []contract.RepoStatus
	units []contract.Status
}

// StartObserver starts an observer, which runs until the context ends. It needs no Config.Temporal.
func StartObserver(ctx context.Context, config Config) (*Observer, error) {
	if config = config.withDefaults(); len(config.served()) == 0 || config.DataDir == "" || len(config.Repos) == 0 {
		return nil, errors.New("an observer needs a hub, a data directory and a repository")
	}
	o := &Observer{probes: newProbes(config, func(context.Context, string) {})}
	repos, err := openRepositories(config, o.probes, func(Hub, string) func(context.Context) (string, error) { return nil })
	if err != nil {
		return nil, err
	}
	for _, hub := range config.served() {
		observer, err := observeHub(ctx, config, hub, repos)
		if err != nil {
			return nil, err
		}
		o.hubs = append(o.hubs, observer)
	}
	go o.probes.run(ctx)
	return o, nil
}

func observeHub(ctx context.Context, config Config, hub Hub, repos repositories) (*hubObserver, error) {
	// An observer stores nothing, so any cluster will do.
	probe, err := newHubProbe(hub, func(context.Context, contract.HubIdentity, *kube.Client) error { return nil }, config.Log)
	if err != nil {
		return nil, err
	}
	probe.access.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	env, err := newEnvironment(ctx, config, hub, probe, repos)
	if err != nil {
		return nil, err
	}
	o, first, poll := &hubObserver{env: env, probe: probe}, &observed{}, reobserveInterval
	for _, name := range slices.Sorted(maps.Keys(env.Repos)) {
		first.repos = append(first.repos, contract.RepoStatus{Name: name})
		poll = min(poll, env.Repos[name].Poll)
	}
	o.last.Store(first)
	go probe.keepChecking(ctx, func(context.Context) {})
	go wait.UntilWithContext(ctx, func(ctx context.Context) { o.compare(ctx, reobserveInterval) }, poll)
	return o, nil
}

type readOnly struct{ next http.RoundTripper }

func (t readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return nil, fmt.Errorf("an observer sends no %s", request.Method)
	}
	return t.next.RoundTrip(request)
}

// Units returns the last comparisons, sorted by kind and name. A unit is there once for each hub that has it.
func (o *Observer) Units() (units []contract.Status) {
	for _, hub := range o.hubs {
		units = append(units, hub.last.Load().units...)
	}
	slices.SortStableFunc(units, func(a, b contract.Status) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return units
}

// Repos returns what the last comparisons were of, sorted by name.
func (o *Observer) Repos() (repos []contract.RepoStatus) {
	byName := map[string][]contract.RepoStatus{}
	for _, hub := range o.hubs {
		for _, repo := range hub.last.Load().repos {
			byName[repo.Name] = append(byName[repo.Name], repo)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		repos = append(repos, join.Repos(byName[name]))
	}
	return repos
}

// Outages returns those of the hubs, of Git and of the disk.
func (o *Observer) Outages() []contract.Outage {
	outages := o.probes.Outages()
	for _, hub := range o.hubs {
		outages = append(outages, hub.probe.Outages()...)
	}
	return outages
}

// Refresh fetches and compares now.
func (o *Observer) Refresh(ctx context.Context) {
	var comparing sync.WaitGroup
	for _, hub := range o.hubs {
		comparing.Go(func() {
			hub.probe.Check(ctx)
			hub.compare(ctx, 0)
		})
	}
	comparing.Wait()
}

// Has reports whether a repository's last compared commit is the revision, or comes after it.
func (o *Observer) Has(ctx context.Context, repo contract.RepoStatus, revision string) (bool, error) {
	for _, hub := range o.hubs {
		if mirror, reads := hub.env.Repos[repo.Name]; reads {
			return mirror.Contains(ctx, repo.Commit, revision)
		}
	}
	return false, nil
}

// compare fetches, and compares unless the last comparison was of the same commits and is recent enough.
func (o *hubObserver) compare(ctx context.Context, recent time.Duration) {
	o.comparing.Lock()
	defer o.comparing.Unlock()
	last := o.last.Load()
	checkouts, err := o.fetch(ctx, last.repos)
	same := slices.EqualFunc(checkouts, last.repos, func(c diff.Checkout, r contract.RepoStatus) bool {
		return c.Commit == r.Commit && r.Error == ""
	})
	if same && time.Since(last.at) < recent {
		return
	}
	next := &observed{at: time.Now()}
	if err == nil {
		next.units, err = diff.Observe(ctx, o.env.Hub, checkouts)
	}
	switch {
	case ctx.Err() != nil:
		return
	case err != nil:
		o.env.Log.Warn("cannot compare Git with the hub", zap.Error(err))
		*next = observed{last.at, slices.Clone(last.repos), last.units}
		for i := range next.repos {
			next.repos[i].Error = contract.Clip(err.Error())
		}
	default:
		o.conclude(next, checkouts)
	}
	o.last.Store(next)
}

func (o *hubObserver) fetch(ctx context.Context, repos []contract.RepoStatus) (checkouts []diff.Checkout, err error) {
	if _, err := o.env.Reference.Reload(); err != nil {
		return nil, err
	}
	for _, status := range repos {
		repo, checkout := o.env.Repos[status.Name], diff.Checkout{Repo: status.Name}
		if checkout.Commit, err = repo.Fetch(ctx); err == nil {
			checkout.Catalog, err = repo.Catalog(ctx, checkout.Commit)
		}
		if err != nil {
			return nil, fmt.Errorf("repository %s: %w", status.Name, err)
		}
		checkouts = append(checkouts, checkout)
	}
	return checkouts, nil
}

func (o *hubObserver) conclude(result *observed, checkouts []diff.Checkout) {
	for _, c := range checkouts {
		result.repos = append(result.repos, contract.RepoStatus{
			Name: c.Repo, Commit: c.Commit, Head: c.Commit, SyncedAt: result.at, Units: len(c.Catalog.Units()),
			Problems: contract.ListedProblems(slices.Concat(c.Catalog.Unreadable(), c.Catalog.Warnings())),
		})
	}
	counts := map[contract.Observation]int{}
	for i, unit := range result.units {
		result.units[i].Since, result.units[i].Hub = result.at, o.probe.name
		counts[unit.Observation]++
	}
	o.env.Log.Info("observed", zap.Int("identical", counts[contract.Identical]), zap.Int("differs", counts[contract.Differs]),
		zap.Int("onlyInGit", counts[contract.OnlyInGit]), zap.Int("onlyOnHub", counts[contract.OnlyOnHub]),
		zap.Int("unrenderable", counts[""]))
}
