package policies

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	placementLabel      = "cluster.open-cluster-management.io/placement"
	clustersPerDecision = 100
)

type placement struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Sets       []string `json:"clusterSets"`
		Limit      *int     `json:"numberOfClusters"`
		Predicates []struct {
			Required struct {
				Labels metav1.LabelSelector `json:"labelSelector"`
				Claims metav1.LabelSelector `json:"claimSelector"`
			} `json:"requiredClusterSelector"`
		} `json:"predicates"`
		Tolerations []toleration `json:"tolerations"`
	} `json:"spec"`
	Status struct {
		Selected   int              `json:"numberOfSelectedClusters"`
		Conditions world.Conditions `json:"conditions,omitempty"`
	} `json:"status"`

	Predicates []predicate `json:"-"`
}

type predicate struct{ labels, claims labels.Selector }

type toleration struct {
	Key      string `json:"key"`
	Operator string `json:"operator"`
	Value    string `json:"value"`
	Effect   string `json:"effect"`
}

type decision struct {
	engine.Meta `json:",inline"`
	Status      struct {
		Clusters []chosen `json:"decisions"`
	} `json:"status"`
}

type chosen struct {
	Name   string `json:"clusterName"`
	Reason string `json:"reason"`
}

type clusterSet struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Selector struct {
			Type   string               `json:"selectorType"`
			Labels metav1.LabelSelector `json:"labelSelector"`
		} `json:"clusterSelector"`
	} `json:"spec"`

	Selector labels.Selector `json:"-"`
}

type setBinding struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Set string `json:"clusterSet"`
	} `json:"spec"`
}

func (s *clusterSet) Prepare() {
	s.Selector = labels.SelectorFromValidatedSet(labels.Set{world.ClusterSetLabel: s.Name})
	if s.Spec.Selector.Type == "LabelSelector" {
		s.Selector = compile(s.Spec.Selector.Labels)
	}
}

func (p *placement) Prepare() {
	for _, term := range p.Spec.Predicates {
		p.Predicates = append(p.Predicates, predicate{compile(term.Required.Labels), compile(term.Required.Claims)})
	}
}

func matchesAny(selectors []labels.Selector, mc *world.ManagedCluster) bool {
	return slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(mc.Labels)) })
}

func (p *placement) selects(mc *world.ManagedCluster) bool {
	meets := func(term predicate) bool {
		return term.labels.Matches(labels.Set(mc.Labels)) && term.claims.Matches(labels.Set(mc.Claimed()))
	}
	if len(p.Predicates) > 0 && !slices.ContainsFunc(p.Predicates, meets) {
		return false
	}
	return !slices.ContainsFunc(mc.Spec.Taints, func(taint world.Taint) bool {
		tolerated := slices.ContainsFunc(p.Spec.Tolerations, func(t toleration) bool { return t.tolerates(taint) })
		return taint.Effect != "PreferNoSelect" && !tolerated
	})
}

func (t toleration) tolerates(taint world.Taint) bool {
	if t.Key != "" && t.Key != taint.Key || t.Effect != "" && t.Effect != taint.Effect {
		return false
	}
	return t.Operator == "Exists" || t.Key != "" && t.Value == taint.Value
}

func (h *hub) registerPlacements() {
	for name, selectorType := range map[string]string{"default": "ExclusiveClusterSetLabel", "global": "LabelSelector"} {
		set := &clusterSet{Meta: engine.Named("", name)}
		set.Spec.Selector.Type = selectorType
		engine.Keep(h.clusterSets, placementManager, set)
	}
	h.decisionsByPlacement = h.decisions.Index(func(d *decision) []string {
		return []string{d.Namespace + "/" + d.Labels[placementLabel]}
	})
	c := engine.Control(h.placements, placementManager, h.reconcilePlacement)
	h.clusterSets.OnChange(func(engine.Change[*clusterSet]) { engine.WakeAll(c, h.placements.All()) })
	h.setBindings.OnChange(func(b engine.Change[*setBinding]) { engine.WakeAll(c, h.placements.In(b.Latest.Namespace)) })
	h.decisions.OnChange(func(d engine.Change[*decision]) {
		c.Wake(engine.Key{Namespace: d.Latest.Namespace, Name: d.Latest.Labels[placementLabel]})
	})
	h.onSelectionChange(func(versions []*world.ManagedCluster) {
		for _, p := range h.placements.All() {
			if slices.ContainsFunc(versions, p.selects) {
				c.WakeLater(p.Key())
			}
		}
	})
}

// reconcilePlacement chooses among the clusters of the sets that are bound to the Placement's namespace.
func (h *hub) reconcilePlacement(ctx context.Context, pass *engine.Pass, p *placement) error {
	if namespace := h.Namespaces.Get("", p.Namespace); p.Deleting() || namespace != nil && namespace.Deleting() {
		return nil
	}
	var sets []labels.Selector
	bindings := h.setBindings.In(p.Namespace)
	for _, b := range bindings {
		if set := h.clusterSets.Get("", b.Spec.Set); set != nil && (len(p.Spec.Sets) == 0 || slices.Contains(p.Spec.Sets, set.Name)) {
			sets = append(sets, set.Selector)
		}
	}
	names := h.clustersWhere(func(mc *world.ManagedCluster) bool { return p.selects(mc) && matchesAny(sets, mc) })
	if p.Spec.Limit != nil {
		names = names[:min(len(names), max(0, *p.Spec.Limit))]
	}
	pass.RestAfterListing(len(names))
	if err := h.decide(ctx, p, names); err != nil {
		return err
	}
	status := p.Status
	status.Selected = len(names)
	status.Conditions = status.Conditions.With(satisfaction(len(bindings), len(sets), len(names)))
	return engine.SetStatus(ctx, h.placements, p, p.Status, status)
}

func satisfaction(bindings, sets, clusters int) metav1.Condition {
	const satisfied = "PlacementSatisfied"
	switch {
	case bindings == 0:
		return world.False(satisfied, "NoManagedClusterSetBindings", "No valid ManagedClusterSetBindings found in placement namespace")
	case sets == 0:
		return world.False(satisfied, "NoIntersection", "None of the ManagedClusterSets is bound to placement namespace")
	case clusters == 0:
		return world.False(satisfied, "NoManagedClusterMatched", "No ManagedCluster matches any of the cluster predicate")
	}
	return world.True(satisfied, "AllDecisionsScheduled", "All cluster decisions scheduled")
}

// decide spreads the names over numbered PlacementDecisions, of which there is always one.
func (h *hub) decide(ctx context.Context, p *placement, names []string) error {
	pages := slices.Collect(slices.Chunk(names, clustersPerDecision))
	if len(pages) == 0 {
		pages = [][]string{nil}
	}
	wanted := map[string]bool{}
	for i, page := range pages {
		name := fmt.Sprintf("%s-decision-%d", p.Name, i+1)
		wanted[name] = true
		if err := h.putDecision(ctx, p, name, page); err != nil {
			return err
		}
	}
	for _, d := range h.decisions.OwnedBy(p) {
		if wanted[d.Name] {
			continue
		}
		if err := h.decisions.Delete(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

func (h *hub) putDecision(ctx context.Context, p *placement, name string, clusters []string) error {
	d := h.decisions.Get(p.Namespace, name)
	if d == nil {
		d = &decision{Meta: engine.Named(p.Namespace, name)}
		d.Labels = map[string]string{placementLabel: p.Name}
		d.OwnerReferences = []metav1.OwnerReference{p.AsOwner()}
		return h.decisions.Put(ctx, d)
	}
	status := d.Status
	status.Clusters = make([]chosen, len(clusters))
	for i, cluster := range clusters {
		status.Clusters[i].Name = cluster
	}
	return engine.SetStatus(ctx, h.decisions, d, d.Status, status)
}
