package apply

import (
	"encoding/base64"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// neverSent are the fields that only the hub's controllers write, whatever Git says.
var neverSent = map[contract.ObjectKind][][]string{
	kube.ClusterDeployment:   {{"spec", "installed"}, {"spec", "clusterMetadata"}},
	kube.AgentClusterInstall: {{"spec", "clusterMetadata"}},
	kube.ImageClusterInstall: {{"spec", "clusterMetadata"}},
	kube.Host:                {{"spec", "customDeploy"}},
	kube.ManagedCluster:      {{"spec", "taints"}, {"metadata", "labels", "name"}},
}

var serverFields = [][]string{
	{"status"}, {"metadata", "uid"}, {"metadata", "resourceVersion"}, {"metadata", "generation"},
	{"metadata", "creationTimestamp"}, {"metadata", "deletionTimestamp"}, {"metadata", "managedFields"},
}

// sendable returns a copy of a rendered object that server-side apply takes as it is.
func sendable(rendered *unstructured.Unstructured) *unstructured.Unstructured {
	object := rendered.DeepCopy()
	kind := kube.NewKind(object.GetAPIVersion(), object.GetKind())
	for _, paths := range [][][]string{serverFields, neverSent[kind]} {
		for _, path := range paths {
			unstructured.RemoveNestedField(object.Object, path...)
		}
	}
	dropNulls(object.Object)
	if kind == kube.Secret {
		encodeAsStored(object)
	}
	return object
}

// dropNulls leaves lists alone: a policy's templates lie in one, and there a null is content.
func dropNulls(object map[string]any) {
	for key, value := range object {
		if value == nil {
			delete(object, key)
		} else if inner, ok := value.(map[string]any); ok {
			dropNulls(inner)
		}
	}
}

// encodeAsStored writes a Secret's values as the server would, so that they can be compared.
// Left to the server, a key that is removed from stringData would stay in data for good.
func encodeAsStored(secret *unstructured.Unstructured) {
	data, _, dataErr := unstructured.NestedStringMap(secret.Object, "data")
	texts, _, textsErr := unstructured.NestedStringMap(secret.Object, "stringData")
	if dataErr != nil || textsErr != nil || len(data)+len(texts) == 0 {
		return // The hub says what is wrong with it.
	}
	stored := map[string]any{}
	for key, value := range data {
		stored[key] = strings.NewReplacer("\n", "", "\r", "").Replace(value)
	}
	for key, text := range texts {
		stored[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	secret.Object["data"] = stored
	delete(secret.Object, "stringData")
}

// yield removes from desired the shared fields that a controller has taken over.
func yield(kind contract.ObjectKind, desired, live *unstructured.Unstructured) {
	owned := kube.OurFields(live)
	for _, field := range kube.SharedFields[kind] {
		if field.Only != "" && kube.StringAt(desired.Object, field.Path...) != field.Only {
			continue
		}
		have := kube.ValueAt(live.Object, field.Path...)
		taken := have != nil && !kube.Covers(have, kube.ValueAt(desired.Object, field.Path...)) || have == nil && field.Removable
		if taken && !owned.Has(field.Path...) {
			unstructured.RemoveNestedField(desired.Object, field.Path...)
		}
	}
}
