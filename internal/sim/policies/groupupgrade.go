package policies

import (
	"cmp"
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	// upgradeAnnotation ties a binding and its rule to their ClusterGroupUpgrade, which is in another namespace.
	upgradeAnnotation = "ztpsim.ztpflow.io/cluster-group-upgrade"

	progressing = "Progressing"
	succeeded   = "Succeeded"

	defaultMinutes = 240
	stepsPerMinute = 60
)

// groupUpgrade is a ClusterGroupUpgrade. All its clusters are one batch.
type groupUpgrade struct {
	engine.Meta `json:",inline"`
	Spec        struct {
		Enable   *bool    `json:"enable,omitempty"`
		Clusters []string `json:"clusters"`
		Policies []string `json:"managedPolicies,omitempty"`
		Strategy struct {
			Concurrency int `json:"maxConcurrency"`
			Minutes     int `json:"timeout"`
		} `json:"remediationStrategy"`
		Actions struct {
			Before labelActions `json:"beforeEnable"`
			After  labelActions `json:"afterCompletion"`
		} `json:"actions"`
	} `json:"spec"`
	Status struct {
		Conditions world.Conditions `json:"conditions,omitempty"`
	} `json:"status"`
}

type labelActions struct {
	Add    map[string]string `json:"addClusterLabels,omitempty"`
	Remove []string          `json:"removeClusterLabels,omitempty"`
}

func (t *talm) reconcileUpgrade(ctx context.Context, p *engine.Pass) error {
	u := t.upgrades.Get(p.Key.Namespace, p.Key.Name)
	switch {
	case !t.runs():
		return nil
	case u == nil || u.Status.Conditions.Get(succeeded).Status != "":
		return t.unbind(ctx, p)
	case u.Spec.Enable != nil && !*u.Spec.Enable:
		return nil
	}
	status, minutes := u.Status, cmp.Or(u.Spec.Strategy.Minutes, defaultMinutes)
	var err error
	switch open := t.openReplicas(u); {
	case !u.Status.Conditions.Holds(progressing):
		err = t.label(ctx, u.Spec.Clusters, u.Spec.Actions.Before)
		status.Conditions = status.Conditions.With(world.True(progressing, "InProgress", "Remediating non-compliant policies"))
	case len(open) == 0:
		const message = "All clusters are compliant with all the managed policies"
		err = t.label(ctx, u.Spec.Clusters, u.Spec.Actions.After)
		status.Conditions = status.Conditions.With(
			world.False(progressing, "Completed", message), world.True(succeeded, "Completed", message))
	case p.Waited(string(u.UID), minutes*stepsPerMinute):
		const message = "Policy remediation took too long"
		status.Conditions = status.Conditions.With(
			world.False(progressing, "TimedOut", message), world.False(succeeded, "TimedOut", message))
	default:
		return t.bind(ctx, u, open)
	}
	if err != nil {
		return err
	}
	return engine.SetStatus(ctx, t.upgrades, u, u.Status, status)
}

// openReplicas returns each cluster's first policy that does not comply.
func (t *talm) openReplicas(u *groupUpgrade) (open []*policy) {
	for _, cluster := range u.Spec.Clusters {
		replicas := t.policies.In(cluster)
		for _, name := range u.Spec.Policies {
			isOpen := func(r *policy) bool { return rootOf(r.Name).Name == name && r.Status.Compliant != compliant }
			if i := slices.IndexFunc(replicas, isOpen); i >= 0 {
				open = append(open, replicas[i])
				break
			}
		}
	}
	return open
}

// bind enforces policies until the ClusterGroupUpgrade ends.
func (t *talm) bind(ctx context.Context, u *groupUpgrade, replicas []*policy) error {
	for _, replica := range replicas {
		root := rootOf(replica.Name)
		meta := engine.Named(root.Namespace, "talm-"+digest([]byte(u.Key().String()+replica.Key().String())))
		meta.Annotations = map[string]string{upgradeAnnotation: u.Key().String()}
		if t.rules.Lookup(meta.Key()) == nil {
			r := &rule{Meta: meta}
			r.Spec.Clusters = []world.Ref{{Name: replica.Namespace}}
			if err := t.rules.Put(ctx, r); err != nil {
				return err
			}
		}
		if t.bindings.Lookup(meta.Key()) == nil {
			b := &binding{Meta: meta, Placement: refer(kinds.PlacementRule, meta.Name), Filter: "restricted"}
			b.Subjects, b.Overrides.Remediation = []reference{refer(kinds.Policy, root.Name)}, enforce
			if err := t.bindings.Put(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// unbind keeps a rule until the propagator has seen its binding go.
func (t *talm) unbind(ctx context.Context, p *engine.Pass) error {
	for _, b := range t.bindingsByUpgrade.Get(p.Key.String()) {
		if err := t.bindings.Delete(ctx, b); err != nil {
			return err
		}
	}
	for _, r := range t.rulesByUpgrade.Get(p.Key.String()) {
		if t.stillBound(r.Key()) {
			t.upgradePasses.WakeLater(p.Key)
		} else if err := t.rules.Delete(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (t *talm) stillBound(binding engine.Key) bool {
	return t.bindings.Lookup(binding) != nil || slices.ContainsFunc(t.policies.In(binding.Namespace), func(root *policy) bool {
		targets := t.targetsOf(root.Key())
		return targets != nil && len(targets.reach[binding.Name]) > 0
	})
}

func (t *talm) label(ctx context.Context, clusters []string, actions labelActions) error {
	patch := map[string]*string{}
	for _, key := range actions.Remove {
		patch[key] = nil
	}
	for key, value := range actions.Add {
		patch[key] = &value
	}
	for _, name := range clusters {
		if mc := t.ManagedClusters.Get("", name); mc != nil && len(patch) > 0 {
			if err := t.ManagedClusters.Patch(ctx, mc, engine.Fields{"metadata.labels": patch}); err != nil {
				return err
			}
		}
	}
	return nil
}
