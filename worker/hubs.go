package worker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// enrolHubs settles which hub is the fleet's first, and adds the configured ones to its list.
func (w *Worker) enrolHubs(ctx context.Context) error {
	w.fleet = &activities.Hubs{
		Temporal: w.temporal, All: func() []contract.FleetHub { return *w.known.Load() }, Local: w.environmentOf, Outages: w.Outages,
		Serves: func(hub contract.Hub) bool {
			return slices.ContainsFunc(w.config.served(), func(h Hub) bool { return h.Name == hub.Name })
		},
	}
	if w.config.namesHubs() {
		return w.keepHubsListed(ctx)
	}
	w.known.Store(&[]contract.FleetHub{w.listing(w.config.Hubs[0])})
	named, err := health.ReadHubs(ctx, w.temporal)
	if len(named) > 0 {
		var names []string
		for _, hub := range named {
			names = append(names, hub.Name)
		}
		return fmt.Errorf("this fleet names its hubs (%s); give this worker a --config with `hubs` too", strings.Join(names, ", "))
	}
	return err
}

// keepHubsListed also learns of the hubs that only other workers know.
func (w *Worker) keepHubsListed(ctx context.Context) error {
	first, err := health.FirstHub(ctx, w.temporal, w.findFirstHub)
	if err != nil {
		return err
	}
	if w.first == "" {
		w.first = first
	}
	known, err := health.AmendHubs(ctx, w.temporal, func(listed []contract.FleetHub) []contract.FleetHub {
		for _, hub := range w.config.Hubs {
			switch i := slices.IndexFunc(listed, func(l contract.FleetHub) bool { return l.Name == hub.Name }); {
			case i < 0:
				listed = append(listed, w.listing(hub))
			// Only at its start, or two workers whose settings differ would take turns for ever.
			case hub.Hub != nil && w.known.Load() == nil:
				listed[i] = w.listing(hub)
			}
		}
		return listed
	})
	if err == nil {
		w.known.Store(&known)
	}
	return err
}

func (w *Worker) listing(hub Hub) contract.FleetHub {
	return contract.FleetHub{Hub: contract.Hub{Name: hub.Name, Added: hub.Name != w.first}, Repos: slices.Sorted(maps.Keys(hub.Paths))}
}

// findFirstHub returns the hub that the namespace has served so far, wherever it stands in the list. A new fleet takes the one on top.
func (w *Worker) findFirstHub(ctx context.Context) (string, error) {
	if w.first != "" {
		return w.first, nil
	}
	bound, _, err := health.ReadBinding(ctx, w.temporal, contract.Hub{})
	var incarnations map[contract.UnitID]string
	if err == nil && bound == nil {
		incarnations, err = incarnationsOn(ctx, w.temporal, contract.Hub{})
	}
	if err != nil || bound == nil && len(incarnations) == 0 {
		return w.config.Hubs[0].Name, err
	}
	for _, hub := range w.config.served() {
		answered, fits := false, false
		link, err := hub.link(func(ctx context.Context, found contract.HubIdentity, direct *kube.Client) (err error) {
			if answered, fits = true, bound != nil && bound.UID == found.UID; bound == nil {
				fits, err = store.HasLedgerOf(ctx, direct, incarnations)
			}
			return err
		})
		if err != nil {
			return "", err
		}
		if _ = link.Check(ctx); fits || !answered && bound != nil && bound.Server == link.Server() {
			return hub.Name, nil
		}
	}
	return "", errors.New("none of this worker's hubs is known to be the one that the fleet has had so far; " +
		"list that one under `hubs` too, and start a worker that reaches it first")
}

// environmentOf returns nil unless the worker is taking work for the hub.
func (w *Worker) environmentOf(hub contract.Hub) *activities.Environment {
	for _, served := range w.hubs {
		if running := served.session.Load(); running != nil && served.id.Is(hub) {
			return running.env
		}
	}
	return nil
}
