package teardown

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/metal3"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// doomed returns, whole, the objects of a kind that go with a unit: its own, and what the SiteConfig operator rendered for it.
func doomed(ctx context.Context, hub *kube.Client, kind contract.ObjectKind, owned []*kube.Record) (records []*kube.Record, err error) {
	var namespaces, operated []string
	for _, record := range owned {
		if record.Kind == kube.ClusterInstance {
			operated = append(operated, record.Namespace)
		}
		if record.Kind == kube.ClusterInstance || record.Kind == kind {
			namespaces = kube.AppendNew(namespaces, record.Namespace)
		}
	}
	for _, namespace := range namespaces {
		found, err := hub.List(ctx, kind, namespace)
		if kube.IgnoreMissingAPI(err) != nil {
			return nil, err
		}
		records = append(records, slices.DeleteFunc(found, func(r *kube.Record) bool {
			rendered := r.Owner == contract.UnitID{} && slices.Contains(operated, namespace)
			ours := slices.ContainsFunc(owned, func(o *kube.Record) bool { return o.UID == r.UID })
			return r.DeletionTimestamp != nil || !rendered && !ours
		})...)
	}
	slices.SortFunc(records, kube.ByName)
	return records, nil
}

// protection says which ClusterDeployment Hive would refuse to delete, or "" if there is none.
func protection(ctx context.Context, hub *kube.Client, owned []*kube.Record) (string, error) {
	deployments, err := doomed(ctx, hub, kube.ClusterDeployment, owned)
	if i := slices.IndexFunc(deployments, (*kube.Record).DeleteProtected); i >= 0 {
		return fmt.Sprintf("%s has the annotation %s, so nothing is deleted until that is removed on the hub",
			deployments[i].Ref(), kube.AnnotationProtectedDelete), nil
	}
	return "", err
}

// secure comes before each step that could end in a host's deletion. It says what must be awaited first, or "".
func (t *Teardown) secure(ctx context.Context, ledger *store.Ledger, owned []*kube.Record) (waiting string, err error) {
	if len(owned) == 0 || owned[0].Kind == kube.Binding {
		return "", nil
	}
	if waiting, err = protection(ctx, t.hub, owned); waiting != "" || err != nil || len(ledger.Wiped) > 0 {
		return waiting, err
	}
	hosts, err := doomed(ctx, t.hub, kube.Host, owned)
	if err != nil {
		return "", err
	}
	var toWipe []*kube.Record
	for _, record := range hosts {
		prepare, way := metal3.Detach, ""
		if ledger.Tombstone.Wipe && (metal3.Wipeable(record) || record.Spec.ExternallyProvisioned) {
			prepare, way = metal3.Attach, "; to go on without a wipe, deprovision again with --wipe=false"
			toWipe = append(toWipe, record)
		}
		awaited, err := prepare(ctx, t.hub, record)
		if err != nil {
			return "", err
		}
		if waiting == "" && awaited != "" {
			waiting = awaited + way
		}
	}
	if waiting != "" || len(toWipe) == 0 || inventory.StepOf(owned[0]) < inventory.DetachSteps {
		return waiting, nil
	}
	return "", t.commitToWipe(ctx, toWipe)
}

// commitToWipe is the point after which a wipe cannot be called off, and the machines are free for other sites.
func (t *Teardown) commitToWipe(ctx context.Context, hosts []*kube.Record) error {
	ledger, err := store.Amend(ctx, t.hub, t.owner, (*store.Ledger).TearsDown, func(l *store.Ledger) {
		for _, record := range hosts {
			if l.Tombstone.Wipe {
				l.Wiped, l.Claims = kube.AppendNew(l.Wiped, record.Name), l.Without(record.Machine())
			}
		}
	})
	if err == nil && !ledger.Tombstone.Wipe {
		return fmt.Errorf("the wipe of %s has been called off, so its hosts must be detached first", t.owner.Unit.Name)
	}
	return err
}

// wipeNote says what a finished teardown did about a wipe, or "" if none was asked for.
func wipeNote(ledger wire.Ledger) string {
	switch {
	case len(ledger.Wiped) > 0:
		return "metal3 was told to wipe and power off " + strings.Join(ledger.Wiped, ", ")
	case ledger.Tombstone.Wipe:
		return "no machine was wiped, since the hub had no provisioned host"
	default:
		return ""
	}
}

// noteMachines makes sure, before a teardown deletes a site's hosts, that its ledger knows their
// machines and whether they run a cluster.
func noteMachines(ctx context.Context, hub *kube.Client, owner wire.Owner) error {
	site := owner.Unit.Name
	hosts, err := hub.List(ctx, kube.Host, site)
	if kube.IgnoreMissingAPI(err) != nil {
		return err
	}
	deployment, err := hub.Get(ctx, kube.DeploymentRef(site))
	if kube.IgnoreMissingAPI(err) != nil {
		return err
	}
	_, err = store.Amend(ctx, hub, owner, (*store.Ledger).TearsDown, func(l *store.Ledger) {
		for _, record := range hosts {
			if !slices.Contains(l.Wiped, record.Name) {
				l.Machines = store.AddMachines(l.Machines, record.Machine())
			}
		}
		l.Installed = l.Installed || deployment != nil && deployment.Spec.Installed
	})
	return err
}
