package world

import (
	"reflect"
	"sync"
)

// Klusterlet is a spoke's agent. The sandbox follows it only if there are several hubs.
type Klusterlet struct {
	// Hub is the one that it last registered with, and Left says that it has given up that registration.
	Hub  *World
	Left bool
	Bootstrap
}

// Bootstrap tells a klusterlet which hubs it may register with.
type Bootstrap struct {
	// Kubeconfigs are in the order of preference.
	Kubeconfigs []string
	// TimeoutSeconds is how long it bears the loss of its hub. It is 0 without the feature MultipleHubs, and then it never chooses again.
	TimeoutSeconds int
}

type klusterlets struct {
	mu     sync.Mutex
	bySite map[string]Klusterlet
}

// Klusterlet returns a spoke's klusterlet, which is zero if it has none, and whether this process knows that.
func (s *Shared) Klusterlet(site string) (k Klusterlet, known bool) {
	s.klusterlets.mu.Lock()
	defer s.klusterlets.mu.Unlock()
	k, known = s.klusterlets.bySite[site]
	return k, known
}

// EditKlusterlet changes a spoke's klusterlet.
func (s *Shared) EditKlusterlet(site string, edit func(*Klusterlet)) {
	if !s.Several() {
		return
	}
	s.klusterlets.mu.Lock()
	if s.klusterlets.bySite == nil {
		s.klusterlets.bySite = map[string]Klusterlet{}
	}
	before := s.klusterlets.bySite[site]
	after := before
	edit(&after)
	s.klusterlets.bySite[site] = after
	s.klusterlets.mu.Unlock()
	if after.Hub != before.Hub || after.Left != before.Left || !reflect.DeepEqual(after.Bootstrap, before.Bootstrap) {
		s.Touch(site)
	}
}

// RemoveKlusterlet takes the klusterlet off a spoke.
func (s *Shared) RemoveKlusterlet(site string) {
	s.EditKlusterlet(site, func(k *Klusterlet) { *k = Klusterlet{} })
}

// Manages reports whether a spoke's klusterlet is registered with this hub. A sole hub manages every spoke.
func (w *World) Manages(site string) bool {
	if !w.Several() {
		return true
	}
	k, _ := w.Klusterlet(site)
	return k.Hub == w && !k.Left
}

// Accepts reports whether the hub has a site's ManagedCluster, with hubAcceptsClient.
func (w *World) Accepts(site string) bool {
	mc := w.ManagedClusters.Get("", site)
	return mc != nil && mc.Spec.Accepted
}

// Admits reports whether a spoke's klusterlet is registered with this hub, reaches it, and is let in.
func (w *World) Admits(site string) bool {
	return w.Manages(site) && w.ReachedBy(site) && w.Accepts(site)
}

// ReachedBy reports whether a spoke has a route to this hub.
func (w *World) ReachedBy(site string) bool {
	k, _ := w.Klusterlet(site)
	return w.Fault(site, FaultRoute) == "" && (k.Hub == nil || k.Hub == w || w.SpokeFault(site, FaultSwitch) != "no-route")
}

// CountPolicyManifests is PolicyManifests of the hub that manages a spoke.
func (s *Shared) CountPolicyManifests(site, version string) int {
	for _, w := range s.Hubs {
		if w.Manages(site) {
			return w.PolicyManifests(site, version)
		}
	}
	return 0
}
