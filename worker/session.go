package worker

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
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

// session takes work from the task queues of one hub. What it has cached of that hub ends with it.
type session struct {
	env        *activities.Environment
	cancel     context.CancelFunc
	stoppers   []func()
	background sync.WaitGroup
}

func (s *session) stop() {
	var stopping sync.WaitGroup
	for _, stop := range s.stoppers {
		stopping.Go(stop)
	}
	stopping.Wait()
	s.cancel()
	s.background.Wait()
}

func (h *servedHub) startSession(ctx context.Context) error {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	env, err := newEnvironment(life, h.config, h.hub, h.probe, h.repos)
	if err != nil {
		cancel()
		return err
	}
	env.Self, env.Hubs, env.Temporal, env.Gate = h.id, h.fleet, h.temporal, h.meter.NewGate()
	if h.hub.MaxInstalls > 0 {
		install.Limit(life, env.Hub, h.hub.MaxInstalls)
	}
	parked := newWatcher(env)
	env.Watcher, parked.Alone = parked, h.config.EmbeddedTemporal

	s := &session{env: env, cancel: cancel}
	if !h.id.Added {
		again := h.handOverAtStart(ctx)
		s.background.Go(func() { h.keepHandingOver(life, again) })
	}
	oldRuns := workqueue.NewTyped[string]()
	s.background.Go(func() { h.handOverFirst(life, oldRuns) })
	h.session.Store(s)
	err = s.poll(h.Worker, oldRuns.Add)
	for name := range env.Repos {
		if err == nil {
			err = activities.StartRepo(ctx, env, name)
		}
	}
	if err != nil {
		h.endSession()
		return err
	}
	s.background.Go(func() { parked.Run(life) })
	s.background.Go(func() { activities.KeepUpWithHubs(life, env) })
	s.background.Go(func() {
		wait.UntilWithContext(life, func(ctx context.Context) { restartRepos(ctx, env) }, repoCheckInterval)
	})
	return nil
}

func (s *session) poll(w *Worker, onOldRun func(workflowID string)) error {
	env := s.env
	approvals, err := workflows.Approvals(w.config.ApprovalKeys, w.config.RequireApproval)
	if err != nil {
		return err
	}
	work := worker.New(w.temporal, env.Self.TaskQueue(), worker.Options{
		MaxConcurrentActivityExecutionSize: maxWork, MaxHeartbeatThrottleInterval: heartbeatThrottle,
		MaxConcurrentWorkflowTaskPollers: 4, MaxConcurrentActivityTaskPollers: 4, WorkerStopTimeout: stopGrace,
		Interceptors: []interceptor.WorkerInterceptor{approvals, workflows.OnOldRun(onOldRun)},
		// On a busy host a second can pass with no deadlock.
		DeadlockDetectionTimeout: 5 * time.Second,
	})
	waits := worker.New(w.temporal, env.Self.WaitTaskQueue(), worker.Options{
		MaxConcurrentActivityExecutionSize: maxWaits, MaxHeartbeatThrottleInterval: heartbeatThrottle,
		MaxConcurrentActivityTaskPollers: 4, DisableWorkflowWorker: true, WorkerStopTimeout: stopGrace,
	})
	workflows.Register(work)
	upgrades := activities.NewUpgrades(env)
	rollouts := &activities.Rollouts{Environment: env}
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
		s.stoppers = append(s.stoppers, poller.Stop)
	}
	return nil
}

// restartRepos brings back a repository's workflow that somebody cancelled or terminated.
func restartRepos(ctx context.Context, env *activities.Environment) {
	for name := range env.Repos {
		run, err := visibility.Latest(ctx, env.Temporal, env.Self.RepoWorkflowID(name))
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
			return env.Temporal.SignalWorkflow(ctx, env.Self.UnitWorkflowID(unit), "", contract.SignalWake, nil)
		},
		Fingerprint: func(ctx context.Context, watched wire.Watch) (string, int, error) {
			seen, err := watch.Observe(ctx, env.Hub, env.Hub.Cache, watched)
			return seen.Fingerprint(), cmp.Or(seen.Propagation.Compliance, &contract.Compliance{}).Clusters, err
		},
	}, env.Log)
	env.Hub.Cache.OnChange(func(change kube.Change) { w.Notice(change.Object, change.Units) })
	return w
}
