package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/pace"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

const approvalsInterval = 10 * time.Second

// Worker runs ztpflow's workflows and activities, and wakes parked units when their hub changes.
// It takes no work for a hub whose kubeconfig leads to another cluster than the one that it is bound to.
type Worker struct {
	config        Config
	temporal      client.Client
	meter         pace.Meter
	announcements announce.Config
	outages       *health.Reader
	failed        chan error
	name          string
	probes        *probes
	repos         repositories

	// hubs are those that it serves, and known all of the fleet's. first names the fleet's first.
	hubs  []*servedHub
	known atomic.Pointer[[]contract.FleetHub]
	first string
	fleet *activities.Hubs
	// shared is nil while no hub has a session.
	shared  *session
	sharing sync.Mutex

	background sync.WaitGroup
	// undo holds what Stop does, in the order of starting.
	undo []func()
}

// Start starts a worker, and the workflow of each repository. It runs until Stop. A hub that does
// not answer, or is the wrong one, is no error: the worker reports it as an outage.
func Start(ctx context.Context, config Config) (*Worker, error) {
	if config = config.withDefaults(); len(config.served()) == 0 || config.DataDir == "" {
		return nil, errors.New("a worker needs a hub and a data directory")
	}
	w := &Worker{config: config, name: workerName(config.DataDir), failed: make(chan error, 1)}
	for _, step := range []func(context.Context) error{
		w.lockDataDir,
		w.connectTemporal,
		w.addSearchAttributes,
		w.checkApprovals,
		w.startHealth,
		w.enrolHubs,
		w.connectHubs,
		w.takeWork,
		w.startMonitoring,
	} {
		if err := step(ctx); err != nil {
			w.Stop()
			return nil, err
		}
	}
	return w, nil
}

// Failed gives the reason why the worker must be stopped, if one arises: an API has begun to expect approvals.
func (w *Worker) Failed() <-chan error { return w.failed }

// Outages returns the parts of the fleet that are out now, even while Temporal cannot store the worker's own report.
func (w *Worker) Outages(ctx context.Context) []contract.Outage { return w.outages.Outages(ctx) }

// Stop ends the worker. It hands its waits back at once, and gives other steps time to finish.
// Whatever is left is taken up by the next worker.
func (w *Worker) Stop() {
	for _, undo := range slices.Backward(w.undo) {
		undo()
	}
	w.undo = nil
}

func (w *Worker) onStop(undo ...func()) { w.undo = append(w.undo, undo...) }

func (w *Worker) lockDataDir(context.Context) error {
	mirrors, err := lockMirrors(w.config.DataDir)
	if err == nil {
		w.onStop(func() { _ = mirrors.Unlock() }) // The end of the process frees it too.
	}
	return err
}

func (w *Worker) connectTemporal(ctx context.Context) (err error) {
	if w.temporal, err = dial(ctx, w.config.Temporal, &w.meter); err != nil {
		return err
	}
	w.onStop(w.temporal.Close)
	w.announcements, err = w.config.announcements(w.temporal)
	return err
}

func (w *Worker) addSearchAttributes(ctx context.Context) error {
	return visibility.Attributes(w.config.namesHubs()).Ensure(ctx, w.temporal, w.config.Temporal.Namespace)
}

// checkApprovals fails for a worker that was told nothing of approvals, if an API in its namespace expects them.
// Only workers enforce them, so one such worker would leave the whole fleet open.
func (w *Worker) checkApprovals(ctx context.Context) error {
	if w.config.RequireApproval || w.config.WaiveApproval || w.config.EmbeddedTemporal {
		return nil
	}
	return health.CheckNobodyExpectsApprovals(ctx, w.temporal, w.config.Log)
}

func (w *Worker) startHealth(context.Context) error {
	stop, err := health.Start(w.temporal)
	if err == nil {
		w.onStop(stop)
	}
	return err
}

func (w *Worker) connectHubs(ctx context.Context) error {
	board, err := health.ReadBoard(ctx, w.temporal)
	if err != nil {
		return err
	}
	w.probes, w.outages = newProbes(w.config, w.syncNow), health.NewReader(w.temporal, w.reports)
	w.probes.resume(board)
	for _, hub := range w.config.served() {
		served, err := w.newServedHub(hub, board)
		if err != nil {
			return err
		}
		w.hubs = append(w.hubs, served)
	}
	w.repos, err = openRepositories(w.config, w.probes, func(hub Hub, repo string) func(context.Context) (string, error) {
		return activities.LastHead(w.temporal, w.listing(hub).Hub, repo)
	})
	return err
}

// syncNow is for a repository that answers again, whose next poll may be far off. If this is lost, that poll makes up for it.
func (w *Worker) syncNow(ctx context.Context, repo string) {
	ctx, cancel := context.WithTimeout(ctx, temporalTimeout)
	defer cancel()
	for _, h := range w.hubs {
		_ = w.temporal.SignalWorkflow(ctx, h.id.RepoWorkflowID(repo), "", contract.SignalSync, nil)
	}
}

// takeWork goes to the hubs side by side, so that none waits for one that is slow.
func (w *Worker) takeWork(ctx context.Context) error {
	w.onStop(func() {
		var ending sync.WaitGroup
		if w.shared != nil {
			ending.Go(w.shared.stop)
		}
		for _, h := range w.hubs {
			ending.Go(h.endSession)
		}
		ending.Wait()
	})
	var beginning errgroup.Group
	for _, h := range w.hubs {
		beginning.Go(func() error { return h.begin(ctx) })
	}
	return beginning.Wait()
}

// startMonitoring reports before it announces, or the worker would tell of a fleet with no worker.
func (w *Worker) startMonitoring(ctx context.Context) error {
	w.post(ctx, w.reports())
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w.onStop(w.background.Wait, cancel)
	w.background.Go(func() { w.probes.run(life) })
	w.background.Go(func() { w.keepReporting(life) })
	for _, h := range w.hubs {
		w.background.Go(func() { h.probe.keepChecking(life, h.afterCheck) })
	}
	if w.config.namesHubs() {
		// The reports' probe names a Temporal that does not answer.
		w.background.Go(func() {
			wait.UntilWithContext(life, func(ctx context.Context) { _ = w.keepHubsListed(ctx) }, hubInterval)
		})
	}
	w.background.Go(func() { announce.Outages(life, w.announcements, w.Outages) })
	w.background.Go(func() {
		err := wait.PollUntilContextCancel(life, approvalsInterval, false, func(ctx context.Context) (bool, error) {
			return false, w.checkApprovals(ctx)
		})
		if life.Err() == nil {
			w.failed <- err
		}
	})
	return nil
}

// lockMirrors keeps two workers from fetching into the same Git mirrors.
func lockMirrors(dataDir string) (*flock.Flock, error) {
	lock, locked := flock.New(filepath.Join(dataDir, "git.lock")), false
	err := os.MkdirAll(dataDir, 0o700)
	if err == nil {
		locked, err = lock.TryLock()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot use the data directory %s: %w; fix that, or choose another with --data-dir", dataDir, err)
	case !locked:
		return nil, fmt.Errorf("another worker is using the data directory %s; give each its own with --data-dir", dataDir)
	}
	return lock, nil
}

// workerName is unique, since a data directory has one worker at a time.
func workerName(dataDir string) string {
	host, _ := os.Hostname() // The directory alone still names it on one machine.
	if absolute, err := filepath.Abs(dataDir); err == nil {
		dataDir = absolute
	}
	return host + ":" + dataDir
}
