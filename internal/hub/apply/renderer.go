package apply

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// An apply gives the SiteConfig operator this long to answer an edit. After that, the site's status says that it waits.
const operatorPatience, operatorPoll = 30 * time.Second, 20 * time.Millisecond

// keepRenderer writes down who renders the site, before any object of its install is written.
func (s siteApplier) keepRenderer(ctx context.Context) error {
	if s.Renderer == "" {
		return nil
	}
	if s.Renderer == wire.RendererZtpflow && !s.DryRun {
		// One that no operator has taken up would have the site rendered twice, on the day that the operator is enabled.
		instance, err := kube.InstanceOf(ctx, s.hub, s.Unit.Name)
		if instance != nil && instance.Owner == s.Unit && !instance.Instance.TakenUp {
			if _, err = store.Fence(ctx, s.hub, s.Owner); err == nil {
				err = s.hub.Delete(ctx, instance)
			}
			s.seen[instance.Ref()] = nil
			s.record(instance.Ref(), Deleted)
		}
		if err != nil {
			return err
		}
	}
	return s.amendLedger(ctx, func(l *store.Ledger) { l.Renderer = s.Renderer })
}

// writeInstance writes nothing while the operator is away, since that would act later on what was safe only now.
func (a *applier) writeInstance(ctx context.Context, object render.Object, p pair) (Action, error) {
	if runs, err := a.hub.OperatorRuns(ctx, a.hub); err != nil {
		return Skipped, err
	} else if !runs {
		a.waitFor(wire.Need{Object: kube.TheOperator}, p.at.String()+" is not written: "+install.OperatorAbsent)
		// Nothing on the hub shows a new setting, which may give the site another renderer.
		a.Refused = a.Refused || !a.reached.Installed
		return Skipped, nil
	}
	if !a.DryRun {
		if err := a.restoreCluster(ctx, p); err != nil {
			return Skipped, err
		}
	}
	action, err := a.write(ctx, object, p)
	if action != Skipped && err == nil && !a.DryRun {
		a.awaitOperator(ctx, p.live, a.seen[p.at])
	}
	return action, err
}

// awaitOperator waits until the operator has applied an edit, or has a new reason not to. Its conditions name no generation.
func (a *applier) awaitOperator(ctx context.Context, before, written *unstructured.Unstructured) {
	at, known := render.Object{Unstructured: written}.Ref(), ""
	if before != nil {
		known = kube.RecordOf(kube.ClusterInstance, before).Instance.Failure
	}
	// Whatever ends the wait, the look that follows the apply says how things stand.
	_ = wait.PollUntilContextTimeout(ctx, operatorPoll, operatorPatience, true, func(ctx context.Context) (bool, error) {
		cached, err := a.hub.Cache.Get(ctx, at)
		if cached == nil || kube.CompareVersions(cached.ResourceVersion, written.GetResourceVersion()) < 0 {
			return false, err
		}
		state := cached.Instance
		return !state.Behind || state.Paused || state.Failure != "" && state.Failure != known, nil
	})
}

// retryUntakenInstance has a site applied again for as long as its renderer may still change.
func (a *applier) retryUntakenInstance(ctx context.Context) error {
	if a.Renderer != wire.RendererOperator || a.reached.Installed || a.DryRun {
		return nil
	}
	instance, err := kube.InstanceOf(ctx, a.hub, a.Unit.Name)
	a.Refused = a.Refused || instance != nil && !instance.Instance.TakenUp
	return err
}
