package placement

import "maps"

// lateLabels and the claims come from an add-on, which starts some time after the cluster has become available.
var lateLabels = []string{"vendor", "cloud", "clusterID", "openshiftVersion", "openshiftVersion-major", "openshiftVersion-major-minor"}

// versionClaim is among the first claims of every OpenShift cluster.
const versionClaim = "version.openshift.io"

// Cluster is a cluster as placements see it.
type Cluster struct {
	Name           string
	Labels, Claims map[string]string
	Sets           Sets
}

// Sets is what the hub knows of cluster sets.
type Sets struct {
	// Bound has the sets that are bound to each namespace.
	Bound map[string][]string
	// Selected tells, of each set that has a label selector, whether it holds the cluster.
	Selected map[string]bool
}

// WithHubLabels adds the labels that the hub gives every cluster at once.
func (c Cluster) WithHubLabels() Cluster {
	labels := map[string]string{"name": c.Name, clusterSetLabel: "default"}
	maps.Copy(labels, c.Labels)
	c.Labels = labels
	return c
}

func (c Cluster) awaitsLabel(key string) bool {
	// The hub fills these two in only on request.
	if key == "vendor" || key == "cloud" {
		return c.Labels[key] == "auto-detect"
	}
	return c.Labels[key] == ""
}

func (c Cluster) inSet(name string) bool {
	if selected, hasSelector := c.Sets.Selected[name]; hasSelector {
		return selected
	}
	return name == "global" || name == c.Labels[clusterSetLabel]
}
