package worker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
)

// servedHub is a hub for which the worker has credentials. It takes work only while they lead to the right cluster.
type servedHub struct {
	*Worker
	id      contract.Hub
	hub     Hub
	binding *binding
	probe   *hubProbe

	// session is nil while it takes no work. served is the UID of the cluster that it has reached, if any.
	session atomic.Pointer[session]
	served  string
}

func (w *Worker) newServedHub(hub Hub, board health.Board) (h *servedHub, err error) {
	h = &servedHub{Worker: w, id: w.listing(hub).Hub, hub: hub}
	h.binding = &binding{hub: h.id, temporal: w.temporal, namespace: w.config.Temporal.Namespace, log: hub.log(w.config.Log)}
	if h.probe, err = newHubProbe(hub, h.binding.admit, w.config.Log); err == nil {
		h.probe.resume(board)
	}
	return h, err
}

// begin learns which cluster the hub must be and whether the kubeconfig leads there, and takes work if so.
func (h *servedHub) begin(ctx context.Context) error {
	if err := h.binding.refresh(ctx); err != nil {
		return err
	}
	h.probe.Check(ctx)
	return h.steer(ctx)
}

func (h *servedHub) afterCheck(ctx context.Context) {
	if err := h.steer(ctx); err != nil && ctx.Err() == nil {
		message := fmt.Sprintf("the worker %s cannot take up work: %v", h.name, err)
		h.probe.Fail(probeSession, contract.Outage{Part: contract.PartWorker, Hub: h.id.Name, Since: time.Now(), Message: message}, 0)
	} else {
		h.probe.Pass(probeSession)
	}
	// While Temporal does not answer nobody can rebind, and the reports' probe names that.
	_ = h.binding.refresh(ctx)
}

// steer begins and ends sessions, so that work is taken only for the right cluster.
func (h *servedHub) steer(ctx context.Context) (err error) {
	uid, allowed := h.binding.verdict(h.probe.link.Server())
	if !allowed || h.served != "" && uid != h.served {
		h.endSession()
	}
	if allowed {
		if h.served = uid; h.session.Load() == nil {
			err = h.startSession(ctx)
		}
	}
	return errors.Join(err, h.steerShared())
}

func (h *servedHub) endSession() {
	if ending := h.session.Load(); ending != nil {
		ending.stop()
		h.session.Store(nil)
	}
}
