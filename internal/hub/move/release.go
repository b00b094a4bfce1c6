package move

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// release deletes the site from the old hub, whose controllers must do nothing about that to the cluster.
func (m Mover) release(ctx context.Context) (waiting string, err error) {
	ledger, err := store.ReadLedger(ctx, m.From, m.Unit)
	if err != nil {
		return "", err
	}
	all, err := read(ctx, m.From, ledger)
	if err = cmp.Or(err, m.withdrawOffer(ctx)); err != nil {
		return "", err
	}
	var going objects
	for _, o := range all {
		goes := isOwn(o, m.Unit) || ofCluster(o) || o.GetDeletionTimestamp() != nil || slices.Contains(o.GetFinalizers(), secretFinalizer)
		if kindOf(o) == kube.Namespace && o.GetDeletionTimestamp() == nil {
			why, err := inventory.ReasonToKeep(ctx, m.From, m.Unit, o.GetName())
			if err == nil && why != "" {
				goes, err = false, inventory.RetainNamespace(ctx, m.From, o.GetName())
			}
			if err != nil {
				return "", err
			}
		}
		if goes {
			going = append(going, o)
		}
	}
	if waiting, err = discard(ctx, m.From, going); waiting != "" {
		waiting += " from the old hub"
	}
	return waiting, err
}

const secretFinalizer = "baremetalhost.metal3.io/secret"

// machineKinds have finalizers that would drain, wipe or power off, or have such an object deleted. They go first, with none.
var machineKinds = []contract.ObjectKind{kube.Host, kube.Agent, kube.ClusterInstance}

// discard deletes paused objects, and says which of them has yet to go.
func discard(ctx context.Context, hub *kube.Client, going objects) (waiting string, err error) {
	turn := func(o object) int {
		if i := slices.Index(machineKinds, kindOf(o)); i >= 0 {
			return i - len(machineKinds)
		}
		return inventory.StepOf(kube.RecordOfMetadata(kindOf(o), o))
	}
	slices.SortStableFunc(going, func(a, b object) int { return cmp.Compare(turn(a), turn(b)) })
	for _, o := range going {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			if err := edit(ctx, hub, refOf(o), defuse); err != nil {
				return err
			}
			return hub.DeleteIfUnchanged(ctx, kube.RecordOfMetadata(kindOf(o), o))
		})
		// A controller may have put its finalizer back just before the deletion.
		if err = cmp.Or(err, edit(ctx, hub, refOf(o), defuse)); err != nil {
			return "", err
		}
	}
	if len(going) == 0 {
		return "", nil
	}
	return "waiting for " + refOf(going[0]).String() + " to go", nil
}

// defuse takes from an object all by which its deletion would reach a machine, or wait for a controller that is paused.
func defuse(o object) error {
	kind := kindOf(o)
	if finalizers := o.GetFinalizers(); len(finalizers) > 0 {
		o.SetFinalizers(slices.DeleteFunc(finalizers, func(f string) bool {
			return slices.Contains(machineKinds, kind) || f == secretFinalizer || strings.HasPrefix(f, "hive.openshift.io/")
		}))
	}
	pauses[kind].setOn(o)
	switch kind {
	case kube.Host:
		// The assisted installer lifts the pause of a host that it knows as its own, and wipes one that asks for it.
		unstructured.RemoveNestedField(o.Object, "metadata", "labels", "infraenvs.agent-install.openshift.io")
		annotations{kube.AnnotationRemoveNode: nil}.setOn(o)
	case kube.Agent:
		kube.SetAnnotation(o, "agent.agent-install.openshift.io/skip-spoke-cleanup", "true")
	case kube.ClusterDeployment:
		annotations{kube.AnnotationProtectedDelete: nil}.setOn(o)
	case kube.ManagedCluster:
		// The hub takes the klusterlet off a cluster that it accepts.
		return accept(o, false)
	}
	return nil
}
