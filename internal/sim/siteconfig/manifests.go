package siteconfig

import (
	"context"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// The operator gives an object 30 minutes to go. A finalizer that a fault has stuck gets less, so that no test waits for that.
const deletionSteps, stuckDeletionSteps = 1800, 20

// manifest is an entry of status.manifestsRendered.
type manifest struct {
	APIVersion string      `json:"apiGroup"`
	Kind       string      `json:"kind"`
	Namespace  string      `json:"namespace,omitempty"`
	Name       string      `json:"name"`
	Wave       int         `json:"syncWave"`
	Status     string      `json:"status"`
	Applied    metav1.Time `json:"lastAppliedTime"`
}

func manifestOf(o render.Object) manifest {
	wave, _ := strconv.Atoi(o.GetAnnotations()[waveAnnotation])
	return manifest{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(), Wave: wave}
}

func (m manifest) ref() contract.ObjectRef {
	kind := contract.ObjectKind{APIVersion: m.APIVersion, Kind: m.Kind}
	return contract.ObjectRef{ObjectKind: kind, Namespace: m.Namespace, Name: m.Name}
}

func (m manifest) is(other manifest) bool { return m.ref() == other.ref() }

// note gives manifests a status. One that is no longer rendered stays listed, and on the hub.
func (s *status) note(state string, manifests ...manifest) {
	for _, m := range manifests {
		i := slices.IndexFunc(s.Manifests, m.is)
		if i < 0 {
			m.Applied = metav1.Now()
			i, s.Manifests = len(s.Manifests), append(s.Manifests, m)
		}
		s.Manifests[i].Status = state
	}
}

func (o *operator) resource(at contract.ObjectRef) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(at.APIVersion, at.Kind))
	if i := slices.IndexFunc(kinds.Custom, func(k kinds.Kind) bool { return k.Name == at.Kind }); i >= 0 {
		resource.Resource = kinds.Custom[i].Plural
	}
	return o.client.Resource(resource).Namespace(at.Namespace)
}

// deleteInWaves deletes the highest wave that is left, and reports whether all are gone. It pauses if one takes too long.
func (o *operator) deleteInWaves(ctx context.Context, p *engine.Pass, ci *instance, manifests []manifest) (gone bool, err error) {
	manifests = slices.SortedStableFunc(slices.Values(manifests), func(a, b manifest) int { return b.Wave - a.Wave })
	var deleted, going []manifest
	for _, m := range manifests {
		if len(going) > 0 && m.Wave < going[0].Wave {
			break
		}
		if gone, err := o.delete(ctx, ci, m); err != nil {
			return false, err
		} else if gone {
			deleted = append(deleted, m)
		} else {
			going = append(going, m)
		}
	}
	err = o.report(ctx, ci, func(s *status) {
		s.Manifests = slices.DeleteFunc(s.Manifests, func(m manifest) bool { return slices.ContainsFunc(deleted, m.is) })
		s.note("deletion-in-progress", going...)
	})
	if err != nil || len(going) == 0 {
		return err == nil, err
	}
	p.Requeue(retrySteps)
	first, steps := going[0], deletionSteps
	if o.FaultNames(ci.Namespace, world.FaultStuckFinalizer, first.Kind) {
		steps = stuckDeletionSteps
	}
	if !p.Waited(first.ref().String(), steps) {
		return false, nil
	}
	if err := o.instances.Patch(ctx, ci, engine.Annotations(map[string]string{pausedAnnotation: ""})); err != nil {
		return false, err
	}
	paused := &pause{Reason: "deletion timeout exceeded for object (" + first.ref().String() + ")", TimeSet: metav1.Now()}
	return false, o.report(ctx, ci, func(s *status) { s.Paused = paused })
}

// delete takes an object that is not the instance's own for gone.
func (o *operator) delete(ctx context.Context, ci *instance, m manifest) (gone bool, err error) {
	client, policy := o.resource(m.ref()), metav1.DeletePropagationForeground
	live, err := client.Get(ctx, m.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && live.GetLabels()[ownerLabel] != ci.Namespace+"_"+ci.Name:
		return true, nil
	case err != nil || live.GetDeletionTimestamp() != nil:
		return false, err
	case m.Kind == kinds.ManagedCluster.Name:
		policy = metav1.DeletePropagationBackground
	}
	return false, client.Delete(ctx, m.Name, metav1.DeleteOptions{PropagationPolicy: &policy})
}
