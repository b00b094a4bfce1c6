package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// Worker runs ztpflow's workflows and activities, and wakes parked units when the hub changes.
// It takes no work while its kubeconfig leads to another hub than the one that its namespace serves.
type Worker struct {
	config  Config
	name    string
	link    *kube.Link
	binding *binding
	probes  *probes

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
	if config.Temporal == nil || config.Hub == nil || config.DataDir == "" {
		return nil, errors.New("a worker needs a Temporal client, a hub and a data directory")
	}
	config.Log = cmp.Or(config.Log, zap.NewNop())
	w := &Worker{config: config, name: workerName(config.DataDir), binding: &binding{config: config}}
	if err := w.start(ctx); err != nil {
		w.Stop()
		return nil, err
	}
	return w, nil
}

// Stop ends the worker. It hands its waits back at once, and gives other steps time to finish.
// Whatever is left is taken up by the next worker.
func (w *Worker) Stop() {
	for _, undo := range slices.Backward(w.undo) {
		undo()
	}
	w.undo = nil
}

func (w *Worker) start(ctx context.Context) error {
	mirrors, err := lockMirrors(w.config.DataDir)
	if err != nil {
		return err
	}
	w.undo = append(w.undo, func() { _ = mirrors.Unlock() }) // The end of the process frees it too.
	kubeconfig, err := w.config.kubeconfig()
	if err != nil {
		return err
	}
	w.link = kube.NewLink(kubeconfig, w.binding.admit)
	w.config.Hub, w.probes = w.link.Config(), newProbes(w.config, w.link)
	stopHealth, err := health.Start(w.config.Temporal)
	if err != nil {
		return err
	}
	w.undo = append(w.undo, stopHealth, w.endSession)
	board, err := health.ReadBoard(ctx, w.config.Temporal)
	if err != nil {
		return err
	}
	w.probes.resume(board)
	if err := w.binding.refresh(ctx); err != nil {
		return err
	}
	w.probes.CheckHub(ctx)
	if err := w.steer(ctx); err != nil {
		return err
	}
	w.post(ctx, w.Report())

	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w.undo = append(w.undo, w.background.Wait, cancel)
	w.background.Go(func() { w.probes.run(life) })
	w.background.Go(func() { w.keepReporting(life) })
	w.background.Go(func() { w.probes.keepCheckingHub(life, w.afterCheck) })
	return nil
}

func (w *Worker) afterCheck(ctx context.Context) {
	if err := w.steer(ctx); err != nil && ctx.Err() == nil {
		w.probes.Fail(probeSession, w.cannotWork(err), 0)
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
	started, err := startSession(ctx, w.config, w.probes)
	w.session.Store(started)
	return err
}

func (w *Worker) endSession() {
	if ending := w.session.Swap(nil); ending != nil {
		ending.stop()
		w.probes.forgetMirrors()
	}
}
