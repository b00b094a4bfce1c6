package worker

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/worker/internal/watcher"
	"github.com/ztpflow/ztpflow/workflows"
)

const (
	// workflowCache is small because nearly every workflow is parked, and a cached one holds a goroutine.
	workflowCache = 512
	maxWork       = 32
	maxWaits      = 10000
	// heartbeatThrottle is how late a percentage may be.
	heartbeatThrottle = time.Second
	repoCheckInterval = time.Minute
	// stopGrace is how long a step that is under way may take to finish when the worker stops.
	stopGrace = 10 * time.Second
)

// The first Temporal worker of a process fixes the cache's size for all, and an embedded server starts its own before ours.
func init() { worker.SetStickyWorkflowCacheSize(workflowCache) }

// session takes work from Temporal for one hub. What it has cached of that hub ends with it.
type session struct {
	cancel         context.CancelFunc
	pollers        []worker.Worker
	background     sync.WaitGroup
	stopAnnouncing func()
}

func (w *Worker) startSession(ctx context.Context) (*session, error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &session{cancel: cancel, stopAnnouncing: func() {}}
	if err := s.start(ctx, life, w); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *session) stop() {
	var stopping sync.WaitGroup
	stopping.Go(s.stopAnnouncing)
	for _, poller := range s.pollers {
		stopping.Go(poller.Stop)
	}
	stopping.Wait()
	s.cancel()
	s.background.Wait()
}

func (s *session) start(ctx, life context.Context, w *Worker) error {
	config := w.config
	env, err := newEnvironment(life, config, w.probes)
	if err != nil {
		return err
	}
	if config.MaxInstalls > 0 {
		install.Limit(life, env.Hub, config.MaxInstalls)
	}
	parked := newWatcher(env)
	env.Watcher, parked.Alone = parked, config.EmbeddedTemporal

	approvals, err := workflows.Approvals(config.ApprovalKeys, config.RequireApproval)
	if err != nil {
		return err
	}
	again := w.handOverAtStart(ctx)
	s.background.Go(func() { w.keepHandingOver(life, again) })
	work := worker.New(w.temporal, contract.TaskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize: maxWork, MaxHeartbeatThrottleInterval: heartbeatThrottle,
		MaxConcurrentWorkflowTaskPollers: 4, MaxConcurrentActivityTaskPollers: 4, WorkerStopTimeout: stopGrace,
		Interceptors: []interceptor.WorkerInterceptor{approvals},
		// On a busy host a second can pass with no deadlock.
		DeadlockDetectionTimeout: 5 * time.Second,
	})
	waits := worker.New(w.temporal, contract.WaitTaskQueue, worker.Options{
		MaxConcurrentActivityExecutionSize: maxWaits, MaxHeartbeatThrottleInterval: heartbeatThrottle,
		MaxConcurrentActivityTaskPollers: 4, DisableWorkflowWorker: true, WorkerStopTimeout: stopGrace,
	})
	workflows.Register(work)
	upgrades := activities.NewUpgrades(env)
	rollouts := &activities.Rollouts{Environment: env, Upgrades: upgrades}
	files := &activities.RolloutFiles{Environment: env, Post: announce.Poster(w.announcements)}
	for _, poller := range []worker.Worker{work, waits} {
		poller.RegisterActivity(&activities.Units{Environment: env})
		poller.RegisterActivity(&activities.Repos{Environment: env})
		poller.RegisterActivity(upgrades)
		poller.RegisterActivity(rollouts)
		poller.RegisterActivity(files)
		if err := poller.Start(); err != nil {
			return fmt.Errorf("start polling Temporal: %w", err)
		}
		s.pollers = append(s.pollers, poller)
	}
	for name := range env.Repos {
		if err := activities.StartRepo(ctx, env, name); err != nil {
			return err
		}
	}
	s.background.Go(func() { parked.Run(life) })
	s.background.Go(func() {
		wait.UntilWithContext(life, func(ctx context.Context) { restartRepos(ctx, env) }, repoCheckInterval)
	})
	stop, err := announce.Start(w.announcements)
	if err == nil {
		s.stopAnnouncing = stop
	}
	return err
}

func newEnvironment(life context.Context, config Config, checks *probes) (*activities.Environment, error) {
	target, err := kube.New(life, config.Hub)
	if err != nil {
		return nil, err
	}
	target.SiteConfigOperator = cmp.Or(config.SiteConfigOperator, kube.OperatorAuto)
	if !slices.Contains([]string{kube.OperatorAuto, kube.OperatorOn, kube.OperatorOff}, target.SiteConfigOperator) {
		return nil, fmt.Errorf("the SiteConfigOperator setting %q is not auto, on or off", config.SiteConfigOperator)
	}
	reference, err := gitrepo.OpenReference(config.ReferenceDir)
	if err != nil {
		return nil, err
	}
	runsTALM, err := config.TALM.detector(target)
	if err != nil {
		return nil, err
	}
	env := &activities.Environment{
		Hub: target, Temporal: checks.temporal, Reference: reference,
		RunsTALM: runsTALM, ReportDrift: config.ReportDrift, CheckHub: checks.CheckHub,
		MaxEnforced: config.MaxEnforced, Repos: map[string]activities.Repo{}, Log: config.Log,
		Deadlines: wire.Deadlines(config.Deadlines), ClusterProxy: config.ClusterProxy, PreCacheImage: config.PreCacheImage,
	}
	for _, r := range config.Repos {
		if _, twice := env.Repos[r.Name]; twice || r.Name == "" {
			return nil, fmt.Errorf("the repository name %q is empty or used twice", r.Name)
		}
		repo, err := gitrepo.Open(filepath.Join(config.DataDir, "git"), r.Name, r.Remote(), r.Paths, reference)
		if err == nil {
			trust := gitrepo.Trust{SignersFile: r.SignersFile, RequireApproval: config.RequireApproval}
			if checks.temporal != nil {
				trust.LastHead = activities.LastHead(checks.temporal, r.Name)
			}
			err = repo.Restrict(trust)
		}
		if err != nil {
			return nil, err
		}
		env.Repos[r.Name] = activities.Repo{
			Repo: repo, Poll: r.Poll,
			Probe:   func(ctx context.Context) error { return checks.askGit(ctx, r) },
			Fetched: func(ctx context.Context, began time.Time, err error) { checks.fetched(ctx, r.Name, repo, began, err) },
		}
	}
	return env, nil
}

// restartRepos brings back a repository's workflow that somebody cancelled or terminated.
func restartRepos(ctx context.Context, env *activities.Environment) {
	for name := range env.Repos {
		run, err := visibility.Latest(ctx, env.Temporal, contract.RepoWorkflowID(name))
		if err == nil && !visibility.IsRunning(run) {
			err = activities.StartRepo(ctx, env, name)
		}
		if err != nil && ctx.Err() == nil {
			env.Log.Warn("cannot check the repository's workflow", zap.String("repo", name), zap.Error(err))
		}
	}
}

// newWatcher joins a watcher to the hub's cache and to Temporal.
func newWatcher(env *activities.Environment) *watcher.Watcher {
	w := watcher.New(watcher.Fleet{
		List: func(ctx context.Context) (map[contract.UnitID]wire.Running, error) { return activities.Fleet(ctx, env) },
		Bookmark: func(ctx context.Context, unit contract.UnitID) (wire.Bookmark, error) {
			return activities.BookmarkOf(ctx, env, unit)
		},
		Wake: func(ctx context.Context, unit contract.UnitID) error {
			return env.Temporal.SignalWorkflow(ctx, unit.String(), "", contract.SignalWake, nil)
		},
		Fingerprint: func(ctx context.Context, watched wire.Watch) (string, error) {
			seen, err := watch.Observe(ctx, env.Hub, env.Hub.Cache, watched)
			return seen.Fingerprint(), err
		},
	}, env.Log)
	env.Hub.Cache.OnChange(func(change kube.Change) { w.Notice(change.Object, change.Units) })
	return w
}
