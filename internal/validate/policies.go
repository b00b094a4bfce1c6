package validate

import (
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
)

// hubLabels begin the labels that a cluster gets on the hub, and not from Git. The first is
// also the hub's own name.
var hubLabels = []string{
	"local-cluster", "ztp-done", "ztp-running", "vendor", "cloud", "clusterID", "openshiftVersion",
	"feature.open-cluster-management.io/",
}

// unboundPolicies warns of a policy that is placed on no site. It says nothing unless the
// sites are here and all readable.
func (f *fleet) unboundPolicies() []contract.Problem {
	var clusters []placement.Cluster
	for _, u := range f.units {
		if u.ID.Kind == contract.KindSite {
			clusters = append(clusters, placement.Cluster{Name: u.ID.Name, Labels: u.labels})
		}
	}
	if len(clusters) == 0 || len(f.catalog.Unreadable()) > 0 {
		return nil
	}
	return f.catalog.Unplaced(clusters, func(label string) bool {
		return slices.ContainsFunc(hubLabels, func(prefix string) bool { return strings.HasPrefix(label, prefix) })
	})
}
