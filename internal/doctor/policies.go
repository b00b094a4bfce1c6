package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/spoke"
)

const (
	checkTALM     = "talm"
	checkClusters = "clusters"
)

// examinePolicies checks what the enforcing of policies depends on.
func examinePolicies(ctx context.Context, s hubSettings, t *target) []Finding {
	if t == nil || s.Observes {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*requestTimeout)
	defer cancel()
	findings := append([]Finding{examineTALM(ctx, t.hub, s.TALM)}, examineProxy(ctx, t.hub, s.ClusterProxy)...)
	return append(findings, examineCluster(ctx, spoke.Dialer{Hub: t.hub, Proxy: s.ClusterProxy, ReadOnly: true}))
}

func examineTALM(ctx context.Context, hub *kube.Client, setting string) Finding {
	runs, err := policy.RunsTALM(ctx, hub)
	var upgrades []*kube.Record
	if err == nil && !runs {
		upgrades, err = hub.List(ctx, kube.ClusterGroupUpgrade, "")
	}
	if kube.IgnoreMissingAPI(err) != nil {
		return Finding{checkTALM, Skipped, "cannot tell whether TALM runs: " + err.Error(), "see the check of the rights"}
	}
	return judgeTALM(setting, runs, upgrades)
}

func judgeTALM(setting string, runs bool, upgrades []*kube.Record) Finding {
	unfinished := slices.IndexFunc(upgrades, func(u *kube.Record) bool { return u.Condition("Progressing").IsTrue() })
	switch {
	case runs && setting == "off":
		return Finding{checkTALM, Warning, "TALM runs and --talm is off, so both enforce the policies of new sites",
			"use --talm auto, or uninstall TALM"}
	case runs:
		return passed(checkTALM, "TALM runs, so it enforces the policies of new sites")
	case setting == "on":
		return Finding{checkTALM, Failed, "--talm is on and TALM does not run, so nothing enforces the policies of new sites",
			"use --talm auto, or start TALM"}
	case unfinished >= 0:
		const format = "TALM does not run, so ztpflow enforces the policies of new sites, " +
			"but the bindings of the unfinished %s still enforce"
		return Finding{checkTALM, Warning, fmt.Sprintf(format, upgrades[unfinished].Ref()),
			"start TALM until its ClusterGroupUpgrades have ended, or delete their PlacementBindings"}
	default:
		return passed(checkTALM, "TALM does not run, so ztpflow enforces the policies of new sites")
	}
}

// examineCluster tries the API of one available site.
func examineCluster(ctx context.Context, dialer spoke.Dialer) Finding {
	site, err := availableSite(ctx, dialer.Hub)
	if kube.IgnoreMissingAPI(err) != nil {
		return Finding{checkClusters, Skipped, "cannot read the clusters: " + err.Error(), "see the check of the rights"}
	}
	if site == "" {
		return passed(checkClusters, "found no available site, so no cluster's API was tried")
	}
	fix := "give the workers a route to each cluster's API, or use --cluster-proxy"
	if dialer.Proxy.URL != "" {
		fix = "check the cluster's add-ons, with `oc get managedclusteraddons -n " + site + "`"
	}
	switch err := reachCluster(ctx, dialer, site); {
	case errors.Is(err, spoke.ErrNoAccount):
		return passed(checkClusters,
			"the cluster %s has both add-ons; it was not tried, since ztpflow's account is made on first use", site)
	case err != nil:
		return Finding{checkClusters, Warning, fmt.Sprintf("cannot reach the API of the cluster %s from here: %v", site, err),
			fix + "; upgrades and the approval of InstallPlans need that API"}
	default:
		return passed(checkClusters, "the API of the cluster %s answers from here", site)
	}
}

func availableSite(ctx context.Context, hub *kube.Client) (string, error) {
	clusters, err := hub.ListMetadata(ctx, kube.ManagedCluster, "", "")
	sites := slices.DeleteFunc(clusters, func(c *kube.Record) bool { return c.Owner.Kind != contract.KindSite && !c.Configured() })
	for _, site := range contract.Listed(sites) {
		if cluster, err := hub.Get(ctx, site.Ref()); err != nil || cluster.Availability().IsTrue() {
			return site.Name, err
		}
	}
	return "", err
}

func reachCluster(ctx context.Context, dialer spoke.Dialer, site string) error {
	client, err := dialer.Dial(ctx, site)
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Ping(ctx)
}
