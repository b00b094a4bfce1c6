package policies

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

// binding is a PlacementBinding, which has no spec.
type binding struct {
	engine.Meta `json:",inline"`
	Placement   reference   `json:"placementRef"`
	Subjects    []reference `json:"subjects"`
	Filter      string      `json:"subFilter"`
	Overrides   struct {
		Remediation string `json:"remediationAction"`
	} `json:"bindingOverrides"`
}

type reference struct {
	Group string `json:"apiGroup"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

func refer(kind kinds.Kind, name string) reference { return reference{kind.Group, kind.Name, name} }

func (r reference) in(namespace string) string { return namespace + "/" + r.Kind + "/" + r.Name }

type policySet struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Policies []string `json:"policies"`
	} `json:"spec"`
}

// targets says where a root policy belongs. It is worked out once for each root, and not for each of a thousand replicas.
type targets struct {
	// root is nil for a policy that is gone.
	root *policy
	// enforced has every cluster that gets a replica, and tells whether a binding enforces it there.
	enforced map[string]bool
	bindings []boundBy
	// reach has the clusters of each of those bindings, by its name.
	reach map[string][]string
}

func (h *hub) registerPropagation() {
	h.indexPropagation()
	h.roots = h.NewController(propagatorManager, h.reconcileRoot)
	h.rootStatuses = h.NewController(propagatorManager, h.reconcileRootStatus)
	h.replicas = h.NewController(propagatorManager, h.reconcileReplica)

	h.policies.OnChange(h.policyChanged)
	h.bindings.OnChange(func(c engine.Change[*binding]) {
		if c.Removed {
			h.wakeSubjects(c.Old, h.roots.WakeLater)
			return
		}
		if h.wakeSubjects(c.New, h.roots.Wake); !c.Added {
			h.wakeSubjects(c.Old, h.roots.Wake)
		}
	})
	onEither(h.policySets, func(s *policySet) { wakeRoots(h.roots.Wake, s.Namespace, s.Spec.Policies...) })
	onEither(h.rules, func(r *rule) { h.wakeBound(r.Namespace, refer(kinds.PlacementRule, r.Name)) })
	onEither(h.placements, func(p *placement) { h.wakeBound(p.Namespace, refer(kinds.Placement, p.Name)) })
	onEither(h.decisions, func(d *decision) { h.wakeBound(d.Namespace, refer(kinds.Placement, d.Labels[placementLabel])) })
}

func (h *hub) indexPropagation() {
	h.bindingsByPlacement = h.bindings.Index(func(b *binding) []string { return []string{b.Placement.in(b.Namespace)} })
	h.bindingsBySubject = h.bindings.Index(func(b *binding) (subjects []string) {
		for _, subject := range b.Subjects {
			subjects = append(subjects, subject.in(b.Namespace))
		}
		return subjects
	})
	h.setsByPolicy = h.policySets.Index(func(s *policySet) (members []string) {
		for _, name := range s.Spec.Policies {
			members = append(members, s.Namespace+"/"+name)
		}
		return members
	})
	h.replicasByRoot = h.policies.Index(func(p *policy) []string { return []string{p.Labels[rootLabel]} })
}

// onEither calls a handler with an object as it was, and as it is.
func onEither[T engine.Object](table *engine.Table[T], handler func(T)) {
	table.OnChange(func(c engine.Change[T]) {
		if !c.Added {
			handler(c.Old)
		}
		if !c.Removed {
			handler(c.New)
		}
	})
}

func (h *hub) policyChanged(c engine.Change[*policy]) {
	p := c.Latest
	if !p.isReplica() {
		h.roots.Wake(p.Key())
		return
	}
	root := rootOf(p.Name)
	if h.targetsOf(root) == nil {
		h.roots.Wake(root)
	}
	if !sameContent(c.Old, c.New) {
		h.replicas.Wake(p.Key())
	}
	h.rootStatuses.WakeLater(root)
}

func (h *hub) wakeBound(namespace string, placement reference) {
	for _, b := range h.bindingsByPlacement.Get(placement.in(namespace)) {
		h.wakeSubjects(b, h.roots.Wake)
	}
}

func (h *hub) wakeSubjects(b *binding, wake func(engine.Key)) {
	for _, subject := range b.Subjects {
		if subject.Kind == kinds.Policy.Name {
			wakeRoots(wake, b.Namespace, subject.Name)
		} else if set := h.policySets.Get(b.Namespace, subject.Name); set != nil {
			wakeRoots(wake, b.Namespace, set.Spec.Policies...)
		}
	}
}

func wakeRoots(wake func(engine.Key), namespace string, names ...string) {
	for _, name := range names {
		wake(engine.Key{Namespace: namespace, Name: name})
	}
}

func (h *hub) targetsOf(root engine.Key) *targets {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.targets[root]
}

// reconcileRoot works out a root policy's targets, and wakes the replicas for which something changed.
func (h *hub) reconcileRoot(_ context.Context, p *engine.Pass) error {
	now := h.aim(h.policies.Get(p.Key.Namespace, p.Key.Name))
	h.mu.Lock()
	before := h.targets[p.Key]
	h.targets[p.Key] = now
	h.mu.Unlock()

	name := replicaName(p.Key)
	if before == nil {
		before = &targets{}
	}
	edited, missed := !sameContent(before.root, now.root), h.missed(p.Key.Namespace, before, now)
	if edited || now.root == nil {
		engine.WakeAll(h.replicas, h.replicasByRoot.Get(name))
	}
	for _, cluster := range slices.Concat(slices.Collect(maps.Keys(before.enforced)), slices.Collect(maps.Keys(now.enforced))) {
		wasEnforced, was := before.enforced[cluster]
		if isEnforced, is := now.enforced[cluster]; edited || !missed[cluster] && (was != is || wasEnforced != isEnforced) {
			h.replicas.Wake(engine.Key{Namespace: cluster, Name: name})
		}
	}
	h.rootStatuses.WakeLater(p.Key)
	return nil
}

// missed returns the clusters that the propagator loses sight of. It finds those of a deleted binding through the placement,
// and so finds none if that has gone too. Their replicas stay as they are until the policy is edited or bound anew.
func (h *hub) missed(namespace string, before, now *targets) map[string]bool {
	missed := map[string]bool{}
	for _, b := range before.bindings {
		_, bound := now.reach[b.Binding]
		if !bound && h.rules.Get(namespace, b.Rule) == nil && h.placements.Get(namespace, b.Placement) == nil {
			for _, cluster := range before.reach[b.Binding] {
				missed[cluster] = true
			}
		}
	}
	for name, clusters := range now.reach {
		if !slices.Equal(before.reach[name], clusters) {
			for _, cluster := range clusters {
				delete(missed, cluster)
			}
		}
	}
	return missed
}

func sameContent(a, b *policy) bool {
	if a == nil || b == nil {
		return a == b
	}
	return slices.Equal(a.RawSpec, b.RawSpec) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

func (h *hub) aim(root *policy) *targets {
	t := &targets{root: root, enforced: map[string]bool{}, reach: map[string][]string{}}
	if root == nil || root.Deleting() || root.Spec.Disabled {
		return t
	}
	overridden := map[string]bool{}
	bind := func(subject reference, set string) {
		for _, b := range h.bindingsBySubject.Get(subject.in(root.Namespace)) {
			t.bindings, t.reach[b.Name] = append(t.bindings, b.describe(set)), h.clustersOf(b)
			for _, cluster := range t.reach[b.Name] {
				if b.Filter != "restricted" {
					t.enforced[cluster] = false
				}
				overridden[cluster] = overridden[cluster] || strings.EqualFold(b.Overrides.Remediation, enforce)
			}
		}
	}
	bind(refer(kinds.Policy, root.Name), "")
	for _, set := range h.setsByPolicy.Get(root.Key().String()) {
		bind(refer(kinds.PolicySet, set.Name), set.Name)
	}
	for cluster := range t.enforced {
		t.enforced[cluster] = overridden[cluster]
	}
	return t
}

func (b *binding) describe(set string) boundBy {
	if b.Placement.Kind == kinds.PlacementRule.Name {
		return boundBy{Binding: b.Name, Rule: b.Placement.Name, Set: set}
	}
	return boundBy{Binding: b.Name, Placement: b.Placement.Name, Set: set}
}

func (h *hub) clustersOf(b *binding) (clusters []string) {
	if r := h.rules.Get(b.Namespace, b.Placement.Name); r != nil && b.Placement.Kind == r.Kind {
		for _, d := range r.Status.Decisions {
			clusters = append(clusters, d.Cluster)
		}
	}
	if p := h.placements.Get(b.Namespace, b.Placement.Name); p != nil && b.Placement.Kind == p.Kind {
		for _, d := range h.decisionsByPlacement.Get(p.Key().String()) {
			for _, cluster := range d.Status.Clusters {
				clusters = append(clusters, cluster.Name)
			}
		}
	}
	return clusters
}

// reconcileRootStatus copies the replicas' verdicts to their root, with no regard to how old they are.
func (h *hub) reconcileRootStatus(ctx context.Context, p *engine.Pass) error {
	root, t := h.policies.Get(p.Key.Namespace, p.Key.Name), h.targetsOf(p.Key)
	if root == nil || t == nil {
		return nil
	}
	status := policyStatus{Placements: t.bindings}
	var verdicts []string
	for _, cluster := range slices.Sorted(maps.Keys(t.enforced)) {
		verdict := clusterVerdict{Cluster: cluster, Namespace: cluster}
		if replica := h.policies.Get(cluster, replicaName(p.Key)); replica != nil {
			verdict.Compliant = replica.Status.Compliant
		}
		status.Clusters, verdicts = append(status.Clusters, verdict), append(verdicts, verdict.Compliant)
	}
	status.Compliant = sum(verdicts)
	p.RestAfterListing(len(verdicts))
	return engine.SetStatus(ctx, h.policies, root, root.Status, status)
}
