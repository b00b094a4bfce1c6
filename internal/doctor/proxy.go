package doctor

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/spoke"
)

const checkProxy = "proxy"

// examineProxy checks what all clusters share of the way through cluster-proxy. With no proxy it says nothing.
func examineProxy(ctx context.Context, hub *kube.Client, proxy spoke.Proxy) (findings []Finding) {
	if proxy.URL == "" {
		return nil
	}
	for _, kind := range []contract.ObjectKind{kube.AddOn, kube.ManagedAccount, kube.ManifestWork} {
		if err := hub.Served(ctx, kind); err != nil {
			const fix = "enable the components cluster-proxy-addon and managedserviceaccount in the MultiClusterEngine"
			findings = append(findings, Finding{checkProxy, Failed, err.Error(), fix})
		}
	}
	if err := proxy.Ping(ctx); err != nil {
		findings = append(findings, failure(checkProxy, err, "check --cluster-proxy and --cluster-proxy-ca-file"))
	}
	if len(findings) == 0 {
		return []Finding{passed(checkProxy, "cluster-proxy answers at %s, with a trusted certificate", proxy.URL)}
	}
	return findings
}
