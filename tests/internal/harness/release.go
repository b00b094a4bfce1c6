package harness

// Release is a version of OpenShift as a ClusterImageSet in a folder of its own. A site gets it through Site.ImageSet.
type Release string

// ImageSet returns the name of the image set.
func (r Release) ImageSet() string { return "openshift-" + string(r) }

// Files returns the release's folder.
func (r Release) Files() Files { return Plain{r.ImageSet(), ImageSet(r.ImageSet(), string(r))}.Files() }
