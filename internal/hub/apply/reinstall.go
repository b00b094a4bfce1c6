package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ObstaclesToReinstall says what would keep a site from being installed, if its install objects were gone. It writes nothing.
func ObstaclesToReinstall(ctx context.Context, hub *kube.Client, request Request) ([]string, error) {
	request.DryRun, request.Pretended = true, map[contract.ObjectRef]bool{}
	s := siteApplier{newApplier(hub, request)}
	if s.Shape == wire.ShapeImported {
		return []string{"it is an imported site, and Git defines no install for it"}, nil
	}
	var installing []render.Object
	for _, object := range s.Objects {
		if at := object.Ref(); slices.Contains(kube.InstallKinds, at.ObjectKind) {
			installing = append(installing, object)
		} else if at.ObjectKind == kube.Secret || at.ObjectKind == kube.ConfigMap || at.ObjectKind == kube.ImageSet {
			live, err := s.current(ctx, at)
			if kube.IgnoreMissingAPI(err) != nil {
				return nil, err
			}
			s.Pretended[at] = live == nil
		}
	}
	if s.Renderer == wire.RendererOperator {
		if runs, err := hub.OperatorRuns(ctx, hub); !runs {
			return []string{install.OperatorAbsent}, err
		}
	}
	if err := s.checkPrerequisites(ctx, installing); err != nil || s.blocked() {
		return s.Waiting, err
	}
	if err := s.readVersion(ctx); err != nil {
		return nil, err
	}
	if why := s.obstacleInVersion(); why != "" {
		return []string{why}, nil
	}
	if why, err := s.freezes.holds(ctx, s.Unit.Name); why != "" || err != nil {
		return []string{why + "; `ztpflow freeze override " + s.Unit.Name + "` lets it out"}, err
	}
	for _, object := range installing {
		if err := s.tryCreating(ctx, object); IsRefusal(err) {
			s.refused(object, nil, err)
		} else if err != nil {
			return nil, err
		}
	}
	return s.Waiting, nil
}

// tryCreating asks the hub whether it would take an object as a new one. The hub notices that the name is in use only after the
// schema and the webhooks have had their say.
func (s siteApplier) tryCreating(ctx context.Context, object render.Object) error {
	desired := sendable(object.Unstructured)
	if object.Ref().ObjectKind == kube.ClusterInstance {
		unstructured.RemoveNestedField(desired.Object, "spec", "reinstall")
	}
	resource, err := s.hub.Resource(ctx, object.Ref().ObjectKind, object.GetNamespace())
	if err != nil {
		return err
	}
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: metav1.FieldValidationStrict}
	if _, err = resource.Create(ctx, desired, options); apierrors.IsAlreadyExists(err) {
		return nil
	}
	// A namespace that is missing comes back with the site.
	return kube.IgnoreGone(err)
}
