package install

import (
	"cmp"
	"strings"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	versionLabel = "openshiftVersion"
	versionClaim = "version.openshift.io"
	idClaim      = "id.openshift.io"

	// addOnSteps is how long the hub's add-on takes to start on a cluster that has become available.
	addOnSteps = 5
)

// claimsOf plays the add-on that reports what a cluster is.
func (h *hub) claimsOf(p *engine.Pass, mc *world.ManagedCluster) []world.Claim {
	report := h.Spokes.Report(mc.Name)
	if report.Version == "" || !h.Online(mc.Name) || !h.Manages(mc.Name) {
		return mc.Status.Claims
	}
	if len(mc.Status.Claims) == 0 && (!mc.Status.Conditions.Holds(world.Available) || !p.Waited("add-on", addOnSteps)) {
		return nil
	}
	return []world.Claim{
		{Name: idClaim, Value: report.ClusterID},
		{Name: "platform.open-cluster-management.io", Value: "Other"},
		{Name: "product.open-cluster-management.io", Value: "OpenShift"},
		{Name: versionClaim, Value: report.Version},
	}
}

// hubLabels are those that the hub gives a cluster. Most of them follow its claims.
func hubLabels(mc *world.ManagedCluster) map[string]string {
	labels := map[string]string{"name": mc.Name, world.ClusterSetLabel: cmp.Or(mc.Labels[world.ClusterSetLabel], "default")}
	claims := mc.Claimed()
	version := strings.Split(claims[versionClaim], ".")
	if len(version) < 2 {
		return labels
	}
	for name, detected := range map[string]string{"cloud": "Other", "vendor": "OpenShift"} {
		if mc.Labels[name] == "auto-detect" {
			labels[name] = detected
		}
	}
	labels["clusterID"], labels[versionLabel] = claims[idClaim], claims[versionClaim]
	labels[versionLabel+"-major"], labels[versionLabel+"-major-minor"] = version[0], version[0]+"."+version[1]
	return labels
}
