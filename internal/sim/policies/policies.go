// Package policies plays ACM's governance: placement, propagation and TALM on the hub, and the policy controllers of each spoke.
package policies

import (
	"maps"
	"slices"
	"sync"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// The field managers that the real controllers write as.
const (
	placementManager  = "placement"
	propagatorManager = "governance-policy-propagator"
	spokeManager      = "governance-policy-framework-addon"
)

type hub struct {
	*world.World

	bindings    *engine.Table[*binding]
	clusterSets *engine.Table[*clusterSet]
	decisions   *engine.Table[*decision]
	placements  *engine.Table[*placement]
	policies    *engine.Table[*policy]
	policySets  *engine.Table[*policySet]
	rules       *engine.Table[*rule]
	setBindings *engine.Table[*setBinding]

	bindingsBySubject    *engine.Index[*binding]
	bindingsByPlacement  *engine.Index[*binding]
	decisionsByPlacement *engine.Index[*decision]
	setsByPolicy         *engine.Index[*policySet]
	replicasByRoot       *engine.Index[*policy]

	roots, rootStatuses, replicas, spokes *engine.Controller

	mu      sync.Mutex
	targets map[engine.Key]*targets
	// memory has the *spokeMemory of each site, for all hubs.
	memory *sync.Map
}

// Register declares the tables and the controllers.
func Register(shared *world.Shared) {
	memory := &sync.Map{}
	for _, w := range shared.Hubs {
		register(w, memory)
	}
}

func register(w *world.World, memory *sync.Map) {
	h := &hub{
		World:       w,
		bindings:    engine.NewTable[*binding](w.Engine, kinds.PlacementBinding),
		clusterSets: engine.NewTable[*clusterSet](w.Engine, kinds.ManagedClusterSet),
		decisions:   engine.NewTable[*decision](w.Engine, kinds.PlacementDecision),
		placements:  engine.NewTable[*placement](w.Engine, kinds.Placement),
		policies:    engine.NewTable[*policy](w.Engine, kinds.Policy),
		policySets:  engine.NewTable[*policySet](w.Engine, kinds.PolicySet),
		rules:       engine.NewTable[*rule](w.Engine, kinds.PlacementRule),
		setBindings: engine.NewTable[*setBinding](w.Engine, kinds.ManagedClusterSetBinding),
		targets:     map[engine.Key]*targets{},
		memory:      memory,
	}
	w.PolicyManifests = h.countCarried
	h.registerRules()
	h.registerPlacements()
	h.registerPropagation()
	h.registerCompliance()
	h.registerTALM()
}

// onSelectionChange calls a handler when a cluster changes in a way that placement can see. It gets the cluster before and after.
func (h *hub) onSelectionChange(handler func(versions []*world.ManagedCluster)) {
	h.ManagedClusters.OnChange(func(c engine.Change[*world.ManagedCluster]) {
		if c.Added || c.Removed {
			handler([]*world.ManagedCluster{c.Latest})
		} else if !selectedAlike(c.Old, c.New) {
			handler([]*world.ManagedCluster{c.Old, c.New})
		}
	})
}

// clustersWhere returns the sorted names of the clusters that match and are not being deleted.
func (h *hub) clustersWhere(matches func(*world.ManagedCluster) bool) []string {
	var names []string
	for _, mc := range h.ManagedClusters.All() {
		if !mc.Deleting() && matches(mc) {
			names = append(names, mc.Name)
		}
	}
	slices.Sort(names)
	return names
}

func selectedAlike(a, b *world.ManagedCluster) bool {
	return maps.Equal(a.Labels, b.Labels) && slices.Equal(a.Spec.Taints, b.Spec.Taints) && a.Deleting() == b.Deleting() &&
		slices.Equal(a.Status.Claims, b.Status.Claims)
}
