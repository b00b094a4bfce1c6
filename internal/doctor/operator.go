package doctor

import (
	"context"
	"fmt"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	checkOperator  = "siteconfig"
	enableOperator = "enable the component siteconfig in the MultiClusterHub, or scale up the Deployment " + kube.OperatorDeployment
)

// examineOperator says who renders the ClusterInstances in Git, of which sites has the count by renderer. With none it says nothing.
func (t *target) examineOperator(ctx context.Context, sites map[wire.Renderer]int) []Finding {
	if t == nil || len(sites) == 0 {
		return nil
	}
	runs, err := t.hub.FindsOperator(ctx, t.hub)
	if err != nil {
		return []Finding{{checkOperator, Failed, err.Error(), "grant the right to list Deployments"}}
	}
	return []Finding{judgeOperator(t.hub.SiteConfigOperator, runs, sites)}
}

func judgeOperator(setting string, runs bool, sites map[wire.Renderer]int) Finding {
	counts := fmt.Sprintf("of the ClusterInstances in Git it renders %d, and ztpflow %d",
		sites[wire.RendererOperator], sites[wire.RendererZtpflow])
	switch absent := "the SiteConfig operator is not running; " + counts; {
	case runs:
		return passed(checkOperator, "the SiteConfig operator is running; %s", counts)
	case setting == kube.OperatorOn:
		const cause = "--siteconfig-operator is on, and the operator's Deployment was not found with replicas; "
		return Finding{checkOperator, Warning, cause + counts, enableOperator + ", unless it runs under another name"}
	case sites[wire.RendererOperator] > 0:
		return Finding{checkOperator, Failed, absent, enableOperator}
	default:
		return passed(checkOperator, "%s", absent)
	}
}
