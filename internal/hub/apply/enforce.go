package apply

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Enforce makes one policy, and no other, enforce on a site, through a placement and a binding of the site's own.
func Enforce(ctx context.Context, hub *kube.Client, owner wire.Owner, root wire.PolicyRef) error {
	at := kube.Ref(kube.PlacementKind(root.PlacementKind), root.Namespace, inventory.EnforcementName(owner.Unit))
	if err := beginEnforcement(ctx, hub, owner, at); err != nil {
		return err
	}
	a := newApplier(hub, Request{Owner: owner, Keeps: func(string, contract.UnitID, contract.ObjectRef) bool { return true }})
	for _, object := range []*unstructured.Unstructured{policy.PlacementOf(at, owner.Unit.Name), policy.EnforcingBinding(at, root.Name)} {
		if err := a.apply(ctx, render.Object{Unstructured: object}); err != nil {
			return err
		}
	}
	if obstacles := append(a.Waiting, a.Held...); len(obstacles) > 0 {
		return errors.New(strings.Join(obstacles, "; "))
	}
	return nil
}

// EnforceShared is Enforce for a site of a rollout.
func EnforceShared(ctx context.Context, hub *kube.Client, owner wire.Owner, shared policy.Sharing) error {
	if err := beginEnforcement(ctx, hub, owner, shared.PlacementFor(owner.Unit.Name)); err != nil {
		return err
	}
	return shared.Join(ctx, hub, owner)
}

// beginEnforcement withdraws all but what goes through one placement, and writes that one into the ledger.
func beginEnforcement(ctx context.Context, hub *kube.Client, owner wire.Owner, through contract.ObjectRef) error {
	ledger, err := store.Fence(ctx, hub, owner)
	if err != nil {
		return err
	}
	if err := withdrawExcept(ctx, hub, ledger, through); err != nil {
		return err
	}
	// A ledger that is lost is left to the next apply.
	if ledger.Stored() {
		if _, err := ledger.Amended(ctx, hub, owner, func(l *store.Ledger) { l.Enforced = through }); err != nil {
			return err
		}
	}
	return labelCluster(ctx, hub, owner, kube.LabelRunning)
}

// Withdraw ends all enforcement on a site.
func Withdraw(ctx context.Context, hub *kube.Client, site contract.UnitID) error {
	ledger, err := store.ReadLedger(ctx, hub, site)
	if err != nil {
		return err
	}
	return withdrawExcept(ctx, hub, ledger, contract.ObjectRef{})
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

func withdrawExcept(ctx context.Context, hub *kube.Client, ledger *store.Ledger, keep contract.ObjectRef) error {
	placements, err := inventory.OwnPlacements(ctx, hub, ledger)
	if err != nil {
		return err
	}
	for _, at := range placements {
		if at != keep {
			if err := withdrawOwn(ctx, hub, ledger.Unit, at); kube.IgnoreMissingAPI(err) != nil {
				return err
			}
		}
	}
	return policy.LeaveShared(ctx, hub, ledger, keep)
}

// withdrawOwn deletes a site's placement, and first its binding, which must not outlive it.
func withdrawOwn(ctx context.Context, hub *kube.Client, site contract.UnitID, at contract.ObjectRef) error {
	binding, err := hub.Get(ctx, kube.Ref(kube.Binding, at.Namespace, at.Name))
	if binding != nil && binding.Owner == site && binding.BoundPlacement() == at {
		err = policy.Unbind(ctx, hub, site.Name, binding)
	}
	if err != nil {
		return err
	}
	placement, err := hub.Get(ctx, at)
	if placement == nil || placement.Owner != site {
		return err
	}
	return hub.DeleteIfUnchanged(ctx, placement)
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
