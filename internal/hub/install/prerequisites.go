package install

import (
	"strings"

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
	need(kube.ConfigMap, namespace, kube.StringAt(spec, "manifestsConfigMapRef", "name"))
	for _, manifests := range append(kube.MapsAt(spec, "manifestsConfigMapRefs"), kube.MapsAt(spec, "extraManifestsRefs")...) {
		// Accelerated ZTP makes its ConfigMap only once the ManagedCluster exists.
		if name := kube.StringAt(manifests, "name"); !strings.HasSuffix(name, "-aztp") {
			need(kube.ConfigMap, namespace, name)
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
