package move

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// statusKinds have a status that no controller can work out again, and without which it would install.
var statusKinds = []contract.ObjectKind{
	kube.ClusterDeployment, kube.ImageClusterInstall, kube.Host, kube.FirmwareSettings, firmwareComponents, kube.ClusterInstance,
}

// copy pauses the site on the old hub, and creates it, paused too, on the new.
func (m Mover) copy(ctx context.Context, move contract.Move) error {
	ledger, err := m.fence(ctx, move)
	if err != nil {
		return err
	}
	if err := store.Receive(ctx, m.To, ledger.Ledger, m.Repo); err != nil {
		return err
	}
	all, err := read(ctx, m.From, ledger)
	if err != nil {
		return err
	}
	fenced := func() error {
		_, err := m.fence(ctx, move)
		return err
	}
	for _, o := range all.of(slices.Collect(maps.Keys(pauses))...) {
		pause := func(o object) error { return cmp.Or(fenced(), suspend(o, pauses[kindOf(o)])) }
		if err := edit(ctx, m.From, refOf(o), pause); err != nil {
			return err
		}
	}
	// The originals are those from before the pause, unless an earlier attempt made it.
	all = all.travelling(m.Unit)
	copies := map[types.UID]object{}
	for _, o := range all {
		if err := fenced(); err != nil {
			return err
		}
		if copies[o.GetUID()], err = m.create(ctx, o, move.ID); err != nil {
			return err
		}
	}
	for _, o := range all {
		if isCopy(copies[o.GetUID()]) {
			if err := m.relate(ctx, o, copies); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyOf returns what is created for an object.
func copyOf(original object, id string) (object, error) {
	o, kind := original.DeepCopy(), kindOf(original)
	delete(o.Object, "status")
	o.Object["metadata"] = map[string]any{"name": original.GetName()}
	o.SetNamespace(original.GetNamespace())
	o.SetLabels(original.GetLabels())
	o.SetAnnotations(original.GetAnnotations())
	if err := cmp.Or(resume(o), suspend(o, pauses[kind]), suspend(o, pausesOfCopy[kind])); err != nil {
		return nil, err
	}
	kube.SetAnnotation(o, annotationCopy, id)
	switch kind {
	case kube.Namespace:
		// The new hub would delete a namespace with this label and no cluster, and gives out its own ranges of users.
		unstructured.RemoveNestedField(o.Object, "metadata", "labels", "cluster.open-cluster-management.io/managedCluster")
		kept := o.GetAnnotations()
		maps.DeleteFunc(kept, func(key, _ string) bool { return strings.HasPrefix(key, "openshift.io/sa.scc.") })
		o.SetAnnotations(kept)
	case kube.ManagedCluster:
		unstructured.RemoveNestedField(o.Object, "spec", "managedClusterClientConfigs")
	case kube.ImageClusterInstall:
		kube.SetLabel(o, labelRestored, cmp.Or(o.GetLabels()[labelRestored], ours))
	case kube.ClusterInstance:
		// The operator refuses a new one that asks for a reinstall.
		unstructured.RemoveNestedField(o.Object, "spec", "reinstall")
	}
	return o, nil
}

// create returns the object on the new hub. One that was there before the move is left as it is.
func (m Mover) create(ctx context.Context, original object, id string) (object, error) {
	wanted, err := copyOf(original, id)
	if err != nil {
		return nil, err
	}
	resource, err := m.To.Resource(ctx, kindOf(original), original.GetNamespace())
	if err != nil {
		return nil, err
	}
	o, err := resource.Create(ctx, wanted, metav1.CreateOptions{FieldManager: kube.PatchManager})
	if apierrors.IsAlreadyExists(err) {
		o, err = resource.Get(ctx, original.GetName(), metav1.GetOptions{})
	}
	status, _ := original.DeepCopy().Object["status"].(map[string]any)
	if err != nil || !isCopy(o) || len(status) == 0 || !slices.Contains(statusKinds, kindOf(o)) {
		return o, failed("copy", wanted, err)
	}
	if kindOf(o) == kube.ClusterInstance {
		// The operator would otherwise apply its render again, by force, which turns an image-based site's host off.
		status["observedGeneration"], status["paused"] = o.GetGeneration(), nil
	}
	body, err := json.Marshal(map[string]any{"status": status})
	if err == nil {
		options := metav1.PatchOptions{FieldManager: kube.PatchManager}
		o, err = resource.Patch(ctx, o.GetName(), types.MergePatchType, body, options, "status")
	}
	return o, failed("copy the status of", wanted, err)
}

// relate gives a copy its owners, and its fields their managers, so that an apply takes it for its own and changes nothing.
func (m Mover) relate(ctx context.Context, original object, copies map[types.UID]object) error {
	return edit(ctx, m.To, refOf(original), func(o object) error {
		owners := o.GetOwnerReferences()
		for _, r := range original.GetOwnerReferences() {
			owner := copies[r.UID]
			if owner != nil && !slices.ContainsFunc(owners, func(has metav1.OwnerReference) bool { return has.UID == owner.GetUID() }) {
				// Blocking an owner's deletion takes a right to its finalizers.
				r.UID, r.BlockOwnerDeletion = owner.GetUID(), nil
				owners = append(owners, r)
			}
		}
		o.SetOwnerReferences(owners)
		o.SetManagedFields(original.GetManagedFields())
		return nil
	})
}

// activate lets the new hub's controllers take the site up, and gives that hub the site's history.
func (m Mover) activate(ctx context.Context) error {
	ledger, err := store.ReadLedger(ctx, m.From, m.Unit)
	if err != nil {
		return err
	}
	all, err := read(ctx, m.To, ledger)
	for _, o := range all {
		if err == nil && isCopy(o) {
			err = edit(ctx, m.To, refOf(o), resume)
		}
	}
	if err != nil {
		return err
	}
	history, err := store.History(ctx, m.From, m.Unit)
	if err != nil {
		return err
	}
	return store.MergeHistory(ctx, m.To, m.Unit, history)
}
