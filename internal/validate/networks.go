package validate

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// noNetworks refuses what the built-in templates, ours and the SiteConfig operator's, make of a ClusterInstance that names no network.
func noNetworks(o render.Object) []contract.Problem {
	networking, set := render.MapAt(o.Object, "spec")["networking"]
	if o.Ref().ObjectKind != kube.AgentClusterInstall || !set || networking != nil {
		return nil
	}
	const cause = "the cluster names no network, and the hub refuses an AgentClusterInstall without spec.networking"
	return []contract.Problem{o.Place().Problem(cause, "give it a clusterNetwork, a serviceNetwork and a machineNetwork")}
}
