package apply

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	labelAccelerated = "accelerated-ztp"
	// annotationStandIn marks the empty ConfigMap that stands in for TALM's.
	annotationStandIn = "ztpflow.io/stand-in"
)

// settleAcceleration is for accelerated ZTP, in which the installer waits for a ConfigMap that TALM makes of the site's policies.
func (s siteApplier) settleAcceleration(ctx context.Context) error {
	at := install.AcceleratingManifests(s.Unit.Name)
	named := slices.ContainsFunc(s.Objects, func(o render.Object) bool {
		o.Unstructured = cmp.Or(s.seen[o.Ref()], o.Unstructured)
		return slices.Contains(install.ManifestsOf(o), at)
	})
	if !named || s.DryRun {
		s.Unaccelerated = !named && slices.ContainsFunc(s.Objects, asksForAcceleration)
		return nil
	}
	live, err := s.current(ctx, at)
	if live != nil {
		s.Unaccelerated = live.GetAnnotations()[annotationStandIn] != ""
	}
	if live != nil || err != nil || s.reached.Installed || !s.started() {
		return err
	}
	if talm, err := s.RunsTALM(ctx); err != nil {
		return err
	} else if talm && s.Shape != wire.ShapeUnimported {
		s.AwaitsTALM, s.Needs = at.String(), kube.AppendNew(s.Needs, wire.Need{Object: at})
		return nil
	}
	return s.createStandIn(ctx, at)
}

func asksForAcceleration(o render.Object) bool {
	return o.Ref().ObjectKind == kube.ManagedCluster && o.GetLabels()[labelAccelerated] != "" ||
		kube.StringAt(o.Object, "spec", "extraLabels", kube.ManagedCluster.Kind, labelAccelerated) != ""
}

// createStandIn makes a ConfigMap that no unit owns, so that a TALM which comes later may replace it.
func (s siteApplier) createStandIn(ctx context.Context, at contract.ObjectRef) error {
	if allowed, err := s.mayWrite(ctx, at); !allowed {
		return err
	}
	standIn := kube.NewObject(at)
	kube.SetAnnotation(standIn, annotationStandIn, "empty, since no TALM made the manifests of accelerated ZTP")
	if err := s.hub.Create(context.WithoutCancel(ctx), standIn); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	s.Unaccelerated = true
	return nil
}
