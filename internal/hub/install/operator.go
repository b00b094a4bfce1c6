package install

import (
	"context"
	"fmt"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// rendererFacts are all that decides who renders a site.
type rendererFacts struct {
	setting string
	// kept is the ledger's choice, and installed its word that the site was.
	kept      wire.Renderer
	installed bool
	// takenUp is true if the operator has touched the site's ClusterInstance.
	takenUp bool
	// deployedBy wrote the ClusterDeployment, if there is one. Any tool but the operator counts as ztpflow, which can adopt from it.
	deployedBy wire.Renderer
}

// decide returns nothing for a site that goes to the operator if that runs.
func (f rendererFacts) decide() wire.Renderer {
	switch {
	case f.takenUp:
		return wire.RendererOperator
	case f.kept != "" && (f.installed || f.deployedBy != ""):
		return f.kept
	case f.deployedBy != "":
		return f.deployedBy
	case f.setting == kube.OperatorOn:
		return wire.RendererOperator
	case f.setting == kube.OperatorOff:
		return wire.RendererZtpflow
	default:
		return f.kept
	}
}

func (f rendererFacts) choose(ctx context.Context, hub *kube.Client) (wire.Renderer, error) {
	if decided := f.decide(); decided != "" {
		return decided, nil
	}
	if runs, err := hub.OperatorRuns(ctx, hub); !runs {
		return wire.RendererZtpflow, err
	}
	return wire.RendererOperator, nil
}

// RendererOf says who renders a site that a ClusterInstance defines. With anew, it says who would after the teardown of a reinstall.
func RendererOf(ctx context.Context, hub *kube.Client, site contract.UnitID, anew bool) (wire.Renderer, error) {
	ledger, err := store.ReadLedger(ctx, hub, site)
	if err != nil {
		return "", err
	}
	instance, err := kube.InstanceOf(ctx, hub, site.Name)
	if err != nil {
		return "", err
	}
	facts := rendererFacts{setting: hub.SiteConfigOperator, kept: ledger.Renderer}
	takenUp := instance != nil && instance.Instance.TakenUp
	if anew {
		if takenUp {
			facts.kept = wire.RendererOperator
		}
		return facts.choose(ctx, hub)
	}
	facts.installed, facts.takenUp = ledger.Installed, takenUp
	switch deployment, err := hub.Lookup(ctx, kube.DeploymentRef(site.Name)); {
	case err != nil:
		return "", err
	case deployment != nil && len(kube.OperatorFields(deployment)) > 0:
		facts.deployedBy = wire.RendererOperator
	case deployment != nil:
		facts.deployedBy = wire.RendererZtpflow
	}
	return facts.choose(ctx, hub)
}

// ReadUnrendered says how the hub falls short of a site's ClusterInstance, or why the operator would apply no edit of it.
func ReadUnrendered(ctx context.Context, hub *kube.Client, through kube.Reader, site string) (string, error) {
	instance, err := kube.InstanceOf(ctx, through, site)
	if instance == nil {
		return "", err
	}
	runs, err := hub.OperatorRuns(ctx, through)
	if why := OperatorObstacle(instance, runs); why != "" || err != nil {
		return contract.Clip(why), err
	}
	for _, at := range instance.Instance.Rendered {
		if live, err := through.Get(ctx, at); kube.IgnoreMissingAPI(err) != nil {
			return "", err
		} else if live == nil {
			const text = "%s, which the SiteConfig operator rendered, is not on the hub; restore it from a backup, or reinstall the site"
			return contract.Clip(fmt.Sprintf(text, at)), nil
		}
	}
	return "", nil
}

// OperatorAbsent says that the operator does not run, and what to do.
const OperatorAbsent = "the SiteConfig operator, which renders this site, is not running; " +
	"enable the component siteconfig in the MultiClusterHub, or scale up the Deployment " + kube.OperatorDeployment

// OperatorObstacle says what keeps the operator from having applied a ClusterInstance, or from applying its next edit.
func OperatorObstacle(instance *kube.Record, runs bool) string {
	switch at, state := instance.Ref(), instance.Instance; {
	case !runs:
		return OperatorAbsent
	case state.Paused && state.PauseReason != "":
		return fmt.Sprintf("the SiteConfig operator has paused %s: %s; fix that, and remove its annotation %s",
			at, state.PauseReason, kube.AnnotationInstancePaused)
	case state.Paused:
		return fmt.Sprintf("the SiteConfig operator leaves %s alone while it has the annotation %s", at, kube.AnnotationInstancePaused)
	case instance.DeletionTimestamp != nil:
		return fmt.Sprintf("%s is being deleted, and the SiteConfig operator deletes all that it rendered", at)
	case state.Behind && state.Failure != "":
		return fmt.Sprintf("the SiteConfig operator has not applied the newest spec of %s: %s", at, state.Failure)
	case state.Behind:
		return fmt.Sprintf("waiting for the SiteConfig operator to apply the newest spec of %s", at)
	default:
		return ""
	}
}
