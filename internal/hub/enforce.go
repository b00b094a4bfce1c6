package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// enforcementKinds are in the order in which they are withdrawn.
var enforcementKinds = []contract.ObjectKind{kindBinding, kindPlacement, kindPlacementRule}

func placementKind(name string) contract.ObjectKind {
	if name == kindPlacementRule.Kind {
		return kindPlacementRule
	}
	return kindPlacement
}

func enforcementName(site contract.UnitID) string {
	return safeName("ztpflow-enforce-"+site.Name, site.Name)
}

// Cluster returns a site's ManagedCluster, or nil.
func Cluster(ctx context.Context, hub Reader, site string) (*Record, error) {
	return hub.Get(ctx, ref(kindManagedCluster, "", site))
}

// Enforce makes one policy, and no other, enforce on a site. The root policy stays as it is:
// a restricted binding overrides the action on this site's replica alone.
func (h *Hub) Enforce(ctx context.Context, owner wire.Owner, policy wire.PolicyRef) error {
	objects := enforcement(owner.Unit, policy)
	if err := h.withdrawExcept(ctx, owner.Unit, objects); err != nil {
		return err
	}
	if err := h.labelCluster(ctx, owner, labelRunning); err != nil {
		return err
	}
	a := newApplier(h, Apply{Owner: owner, Keeps: func(string, contract.UnitID, contract.ObjectRef) bool { return true }})
	for _, object := range objects {
		if err := a.apply(ctx, object); err != nil {
			return err
		}
	}
	if obstacles := append(a.Waiting, a.Held...); len(obstacles) > 0 {
		return errors.New(strings.Join(obstacles, "; "))
	}
	return nil
}

// Withdraw ends all enforcement on a site.
func (h *Hub) Withdraw(ctx context.Context, site contract.UnitID) error {
	return h.withdrawExcept(ctx, site, nil)
}

// MarkConfigured ends all enforcement on a site, and labels it ztp-done.
func (h *Hub) MarkConfigured(ctx context.Context, owner wire.Owner) error {
	if err := h.Withdraw(ctx, owner.Unit); err != nil {
		return err
	}
	if err := cmp.Or(h.unshelter(ctx, owner.Unit.Name), h.dropTicket(ctx, owner.Unit)); err != nil {
		return err
	}
	if err := h.labelCluster(ctx, owner, labelDone); err != nil {
		return err
	}
	return h.amendLiving(ctx, owner, func(l *Ledger) bool {
		changed := !l.Installed || !l.Configured
		l.Installed, l.Configured = true, true
		return changed
	})
}

func (h *Hub) withdrawExcept(ctx context.Context, site contract.UnitID, keep []render.Object) error {
	records, err := h.enforcementOf(ctx, site)
	if err != nil {
		return err
	}
	for _, record := range records {
		if !slices.ContainsFunc(keep, func(o render.Object) bool { return o.Ref() == record.Ref() }) {
			if err := h.deleteIfStillOurs(ctx, record); err != nil {
				return err
			}
		}
	}
	return nil
}

// enforcementOf goes by name too, since Git may hold bindings of its own in a site's namespace.
func (h *Hub) enforcementOf(ctx context.Context, site contract.UnitID) ([]*Record, error) {
	records, err := h.inventory(ctx, site, enforcementKinds, "")
	return slices.DeleteFunc(records, func(r *Record) bool { return r.Name != enforcementName(site) }), err
}

// labelCluster sets ztp-running or ztp-done, as TALM would, and removes the first with the second.
func (h *Hub) labelCluster(ctx context.Context, owner wire.Owner, key string) error {
	cluster, err := Cluster(ctx, h, owner.Unit.Name)
	if err != nil {
		return err
	}
	if cluster == nil {
		return errors.New(ref(kindManagedCluster, "", owner.Unit.Name).String() + " does not exist")
	}
	if _, has := cluster.Labels[key]; has || cluster.Configured() {
		return nil
	}
	if _, err := h.fence(ctx, owner); err != nil {
		return err
	}
	labels := map[string]*string{labelRunning: nil}
	labels[key] = new("")
	return h.patch(ctx, cluster, metadataPatch{Labels: labels})
}

// enforcement returns a placement of the one site, and the binding that enforces through it.
func enforcement(site contract.UnitID, policy wire.PolicyRef) []render.Object {
	name, kind := enforcementName(site), placementKind(policy.PlacementKind)
	selector := map[string]any{"matchExpressions": []any{
		map[string]any{"key": "name", "operator": "In", "values": []any{site.Name}},
	}}
	placement := newObject(ref(kind, policy.Namespace, name))
	placement.Object["spec"] = map[string]any{"clusterSelector": selector}
	if kind == kindPlacement {
		// Without the tolerations, a reboot of the site would drop it from the placement.
		placement.Object["spec"] = map[string]any{
			"predicates": []any{map[string]any{"requiredClusterSelector": map[string]any{"labelSelector": selector}}},
			"tolerations": []any{
				map[string]any{"key": "cluster.open-cluster-management.io/unavailable", "operator": "Exists"},
				map[string]any{"key": "cluster.open-cluster-management.io/unreachable", "operator": "Exists"},
			},
		}
	}
	binding := newObject(ref(kindBinding, policy.Namespace, name))
	binding.Object["bindingOverrides"] = map[string]any{"remediationAction": "enforce"}
	binding.Object["subFilter"] = "restricted"
	binding.Object["placementRef"] = map[string]any{"apiGroup": group(kind), "kind": kind.Kind, "name": name}
	binding.Object["subjects"] = []any{map[string]any{"apiGroup": group(kindPolicy), "kind": kindPolicy.Kind, "name": policy.Name}}

	objects := make([]render.Object, 0, 2)
	for _, object := range []*unstructured.Unstructured{placement, binding} {
		objects = append(objects, render.Object{Unstructured: object})
	}
	return objects
}
