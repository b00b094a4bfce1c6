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
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

const approvalsInterval = 10 * time.Second

// Worker runs ztpflow's workflows and activities, and wakes parked units when the hub changes.
// It takes no work while its kubeconfig leads to another hub than the one that its namespace serves.
type Worker struct {
	config        Config
	temporal      client.Client
	announcements announce.Config
	outages       *health.Reader
	failed        chan error
	name          string
	link          *kube.Link
	binding       *binding
	probes        *probes

	// session is nil while the worker takes no work. served is the UID of the hub that it has reached, if any.
	session atomic.Pointer[session]
	served  string

	background sync.WaitGroup
	// undo holds what Stop does, in the order of starting.
	undo []func()
}

// Start starts a worker, and the workflow of each repository. It runs until Stop. A hub that does
// not answer, or is the wrong one, is no error: the worker reports it as an outage.
func Start(ctx context.Context, config Config) (*Worker, error) {
	if config.Hub == nil || config.DataDir == "" {
		return nil, errors.New("a worker needs a hub and a data directory")
	}
	w := &Worker{config: config.withDefaults(), name: workerName(config.DataDir), failed: make(chan error, 1)}
	for _, step := range []func(context.Context) error{
		w.lockDataDir,
		w.connectTemporal,
		w.addSearchAttributes,
		w.checkApprovals,
		w.startHealth,
		w.connectHub,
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
	if w.temporal, err = dial(ctx, w.config.Temporal); err != nil {
		return err
	}
	w.onStop(w.temporal.Close)
	w.announcements, err = w.config.announcements(w.temporal)
	return err
}

func (w *Worker) addSearchAttributes(ctx context.Context) error {
	return visibility.EnsureAttributes(ctx, w.temporal, w.config.Temporal.Namespace)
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

// connectHub learns which hub the namespace serves, and whether the kubeconfig leads there.
func (w *Worker) connectHub(ctx context.Context) error {
	kubeconfig, err := w.config.kubeconfig()
	if err != nil {
		return err
	}
	w.binding = &binding{config: w.config, temporal: w.temporal}
	w.link = kube.NewLink(kubeconfig, w.binding.admit)
	w.config.Hub, w.probes = w.link.Config(), newProbes(w.config, w.temporal, w.link)
	board, err := health.ReadBoard(ctx, w.temporal)
	if err != nil {
		return err
	}
	w.probes.resume(board)
	if err := w.binding.refresh(ctx); err != nil {
		return err
	}
	w.probes.CheckHub(ctx)
	return nil
}

func (w *Worker) takeWork(ctx context.Context) error {
	w.onStop(w.endSession)
	return w.steer(ctx)
}

// startMonitoring reports before it announces, or the worker would tell of a fleet with no worker.
func (w *Worker) startMonitoring(ctx context.Context) error {
	w.post(ctx, w.report())
	w.outages = health.NewReader(w.temporal, w.report)
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w.onStop(w.background.Wait, cancel)
	w.background.Go(func() { w.probes.run(life) })
	w.background.Go(func() { w.keepReporting(life) })
	w.background.Go(func() { w.probes.keepCheckingHub(life, w.afterCheck) })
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

func (w *Worker) afterCheck(ctx context.Context) {
	if err := w.steer(ctx); err != nil && ctx.Err() == nil {
		message := fmt.Sprintf("the worker %s cannot take up work: %v", w.name, err)
		w.probes.Fail(probeSession, contract.Outage{Part: contract.PartWorker, Since: time.Now(), Message: message}, 0)
	} else {
		w.probes.Pass(probeSession)
	}
	// While Temporal does not answer nobody can rebind, and the reports' probe names that.
	_ = w.binding.refresh(ctx)
}

// steer begins and ends sessions, so that work is taken only for the namespace's own hub.
func (w *Worker) steer(ctx context.Context) error {
	uid, allowed := w.binding.verdict(w.link.Server())
	if !allowed || w.served != "" && uid != w.served {
		w.endSession()
	}
	if !allowed {
		return nil
	}
	if w.served = uid; w.session.Load() != nil {
		return nil
	}
	started, err := w.startSession(ctx)
	w.session.Store(started)
	return err
}

func (w *Worker) endSession() {
	if ending := w.session.Swap(nil); ending != nil {
		ending.stop()
		w.probes.forgetMirrors()
	}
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
