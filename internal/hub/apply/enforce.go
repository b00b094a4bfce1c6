package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Enforce makes one policy, and no other, enforce on a site. The root policy stays as it is:
// a restricted binding overrides the action on this site's replica alone. pinned, if set, is the only content
// that it may enforce: see policy.AwaitWithdrawal.
func Enforce(ctx context.Context, hub *kube.Client, owner wire.Owner, root wire.PolicyRef, pinned string) error {
	objects := enforcement(owner.Unit, root, pinned)
	if err := withdrawExcept(ctx, hub, owner.Unit, objects); err != nil {
		return err
	}
	if err := labelCluster(ctx, hub, owner, kube.LabelRunning); err != nil {
		return err
	}
	a := newApplier(hub, Request{Owner: owner, Keeps: func(string, contract.UnitID, contract.ObjectRef) bool { return true }})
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
func Withdraw(ctx context.Context, hub *kube.Client, site contract.UnitID) error {
	return withdrawExcept(ctx, hub, site, nil)
}

// MarkConfigured ends all enforcement on a site, and labels it ztp-done.
func MarkConfigured(ctx context.Context, hub *kube.Client, owner wire.Owner) error {
	if err := Withdraw(ctx, hub, owner.Unit); err != nil {
		return err
	}
	if err := cmp.Or(inventory.EndRetentionForReinstall(ctx, hub, owner.Unit.Name), install.DropTicket(ctx, hub, owner.Unit)); err != nil {
		return err
	}
	if err := labelCluster(ctx, hub, owner, kube.LabelDone); err != nil {
		return err
	}
	return store.AmendLiving(ctx, hub, owner, func(l *store.Ledger) { l.Installed, l.Configured = true, true })
}

// withdrawExcept keeps all or nothing, since a binding must not outlive its placement.
func withdrawExcept(ctx context.Context, hub *kube.Client, site contract.UnitID, keep []render.Object) error {
	records, err := inventory.EnforcementOf(ctx, hub, site)
	goes := func(r *kube.Record) bool {
		return !slices.ContainsFunc(keep, func(o render.Object) bool { return o.Ref() == r.Ref() })
	}
	if err != nil || !slices.ContainsFunc(records, goes) {
		return err
	}
	for _, record := range records {
		if record.Kind == kube.Binding {
			err = policy.Unbind(ctx, hub, site.Name, record)
		} else {
			err = hub.DeleteIfUnchanged(ctx, record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// RestartTALM deletes a site's ClusterGroupUpgrade if that has timed out, upon which TALM makes another.
func RestartTALM(ctx context.Context, hub *kube.Client, owner wire.Owner) error {
	upgrade, err := hub.Get(ctx, policy.GroupUpgradeRef(owner.Unit.Name))
	if !policy.TimedOut(upgrade) {
		return kube.IgnoreMissingAPI(err)
	}
	if _, err := store.Fence(ctx, hub, owner); err != nil {
		return err
	}
	return hub.DeleteIfUnchanged(ctx, upgrade)
}

// labelCluster sets ztp-running or ztp-done, as TALM would, and removes the first with the second.
func labelCluster(ctx context.Context, hub *kube.Client, owner wire.Owner, key string) error {
	cluster, err := hub.Get(ctx, kube.ClusterRef(owner.Unit.Name))
	if err != nil {
		return err
	}
	if cluster == nil {
		return errors.New(kube.ClusterRef(owner.Unit.Name).String() + " does not exist")
	}
	if _, has := cluster.Labels[key]; has || cluster.Configured() {
		return nil
	}
	if _, err := store.Fence(ctx, hub, owner); err != nil {
		return err
	}
	labels := map[string]*string{kube.LabelRunning: nil}
	labels[key] = new("")
	return hub.Patch(ctx, cluster, kube.MetadataPatch{Labels: labels})
}

// enforcement returns a placement of the one site, and the binding that enforces through it.
func enforcement(site contract.UnitID, policy wire.PolicyRef, pinned string) []render.Object {
	name, kind := inventory.EnforcementName(site), kube.PlacementKind(policy.PlacementKind)
	selector := map[string]any{"matchExpressions": []any{
		map[string]any{"key": "name", "operator": "In", "values": []any{site.Name}},
	}}
	placement := kube.NewObject(kube.Ref(kind, policy.Namespace, name))
	placement.Object["spec"] = map[string]any{"clusterSelector": selector}
	if kind == kube.Placement {
		// Without the tolerations, a reboot of the site would drop it from the placement.
		placement.Object["spec"] = map[string]any{
			"predicates": []any{map[string]any{"requiredClusterSelector": map[string]any{"labelSelector": selector}}},
			"tolerations": []any{
				map[string]any{"key": "cluster.open-cluster-management.io/unavailable", "operator": "Exists"},
				map[string]any{"key": "cluster.open-cluster-management.io/unreachable", "operator": "Exists"},
			},
		}
	}
	binding := kube.NewObject(kube.Ref(kube.Binding, policy.Namespace, name))
	binding.Object["bindingOverrides"] = map[string]any{"remediationAction": "enforce"}
	binding.Object["subFilter"] = "restricted"
	binding.Object["placementRef"] = map[string]any{"apiGroup": kube.GroupOf(kind), "kind": kind.Kind, "name": name}
	subject := map[string]any{"apiGroup": kube.GroupOf(kube.Policy), "kind": kube.Policy.Kind, "name": policy.Name}
	binding.Object["subjects"] = []any{subject}
	if pinned != "" {
		kube.SetAnnotation(binding, kube.AnnotationContent, pinned)
	}

	return []render.Object{{Unstructured: placement}, {Unstructured: binding}}
}

// MarkCluster changes the labels and annotations of a site's ManagedCluster, if it has one.
func MarkCluster(ctx context.Context, hub *kube.Client, owner wire.Owner, marks contract.ClusterMarks) error {
	cluster, err := hub.Get(ctx, kube.ClusterRef(owner.Unit.Name))
	if cluster == nil {
		return err
	}
	if _, err := store.Fence(ctx, hub, owner); err != nil {
		return err
	}
	changes := func(add map[string]string, remove []string) map[string]*string {
		changed := map[string]*string{}
		for _, key := range remove {
			changed[key] = nil
		}
		for key, value := range add {
			changed[key] = &value
		}
		return changed
	}
	return hub.Patch(ctx, cluster, kube.MetadataPatch{
		Labels: changes(marks.AddLabels, marks.RemoveLabels), Annotations: changes(marks.AddAnnotations, marks.RemoveAnnotations),
	})
}
