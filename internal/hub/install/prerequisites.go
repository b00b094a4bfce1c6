package install

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// Prerequisite is an object that an install needs. The hub takes the install without it, and
// then hangs with a symptom somewhere else.
type Prerequisite struct {
	Object contract.ObjectRef
	// Keys must be in a Secret's data.
	Keys []string
}

// AcceleratingManifests names the ConfigMap of accelerated ZTP, which TALM makes only once the ManagedCluster exists.
func AcceleratingManifests(site string) contract.ObjectRef {
	return kube.Ref(kube.ConfigMap, site, site+"-aztp")
}

// ManifestsOf returns the ConfigMaps of extra manifests that an object of an install names.
func ManifestsOf(object render.Object) (configMaps []contract.ObjectRef) {
	spec := render.MapAt(object.Object, "spec")
	refs := []render.Map{render.MapAt(spec, "manifestsConfigMapRef")}
	for _, ref := range slices.Concat(refs, kube.MapsAt(spec, "manifestsConfigMapRefs"), kube.MapsAt(spec, "extraManifestsRefs")) {
		if name := kube.StringAt(ref, "name"); name != "" {
			configMaps = append(configMaps, kube.Ref(kube.ConfigMap, object.GetNamespace(), name))
		}
	}
	return configMaps
}

// PrerequisitesOf returns what an object of an install refers to. A reference that is not set has no name.
func PrerequisitesOf(object render.Object) (needed []Prerequisite) {
	spec, _ := object.Object["spec"].(map[string]any)
	need := func(kind contract.ObjectKind, namespace, name string, keys ...string) {
		needed = append(needed, Prerequisite{kube.Ref(kind, namespace, name), keys})
	}
	namespace := object.GetNamespace()
	need(kube.Secret, namespace, kube.StringAt(spec, "pullSecretRef", "name"), ".dockerconfigjson")
	need(kube.Secret, namespace, kube.StringAt(spec, "bmc", "credentialsName"), "username", "password")
	need(kube.ImageSet, "", kube.StringAt(spec, "imageSetRef", "name"))
	for _, manifests := range ManifestsOf(object) {
		if manifests != AcceleratingManifests(namespace) {
			needed = append(needed, Prerequisite{Object: manifests})
		}
	}
	if object.Ref().ObjectKind == kube.ClusterInstance {
		need(kube.ImageSet, "", kube.StringAt(spec, "clusterImageSetNameRef"))
		for _, node := range kube.MapsAt(spec, "nodes") {
			if node["hostRef"] == nil {
				need(kube.Secret, namespace, kube.StringAt(node, "bmcCredentialsName", "name"), "username", "password")
			}
		}
	}
	return needed
}
