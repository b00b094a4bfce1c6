package worker

import (
	"slices"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
)

// steerShared takes the work that belongs to no one hub, for as long as any hub shows that this is the worker's own fleet.
func (w *Worker) steerShared() error {
	w.sharing.Lock()
	defer w.sharing.Unlock()
	switch working := slices.ContainsFunc(w.hubs, func(h *servedHub) bool { return h.session.Load() != nil }); {
	case working && w.shared == nil:
		return w.startShared()
	case !working && w.shared != nil:
		w.shared.stop()
		w.shared = nil
	}
	return nil
}

func (w *Worker) startShared() error {
	env := &activities.Environment{Self: contract.AnyHub, Hubs: w.fleet, Temporal: w.temporal, Log: w.config.Log}
	config := w.announcements
	config.Outcome, config.Readers = (&activities.Repos{Environment: env}).Outcome, map[string]contract.Hub{}
	for _, h := range w.hubs {
		for repo := range h.hub.Paths {
			config.Readers[repo] = h.id
		}
	}
	stop, err := announce.Start(config)
	if err != nil {
		return err
	}
	s := &session{env: env, cancel: func() {}, stoppers: []func(){stop}}
	if w.config.namesHubs() {
		// No unit runs on these queues.
		if err := s.poll(w, func(string) {}); err != nil {
			s.stop()
			return err
		}
	}
	w.shared = s
	return nil
}
