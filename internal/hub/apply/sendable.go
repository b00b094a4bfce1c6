package apply

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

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
	for _, path := range slices.Concat(serverFields, neverSent[kind]) {
		unstructured.RemoveNestedField(object.Object, path...)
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
	owned := sync.OnceValue(func() kube.Fields { return kube.OurFields(live) })
	for _, field := range kube.SharedFields[kind] {
		if field.Only != "" && kube.StringAt(desired.Object, field.Path...) != field.Only {
			continue
		}
		have := kube.ValueAt(live.Object, field.Path...)
		taken := have != nil && !kube.Covers(have, kube.ValueAt(desired.Object, field.Path...)) || have == nil && field.Removable
		if taken && !owned().Has(field.Path...) {
			unstructured.RemoveNestedField(desired.Object, field.Path...)
		}
	}
}

const revertOrReinstall = "revert it in Git, or install the site anew with `ztpflow site reinstall`"

// frozenField is one that the hub's webhooks let nobody change.
type frozenField struct {
	path []string
	why  string
}

// holdBack puts the live value back into each field of desired whose change the hub would
// refuse, so that the rest of the object can be applied. It names those fields.
func holdBack(p pair) []string {
	return holdFrozen(p, frozenFields(p.at.ObjectKind, p.desired, p.live))
}

func holdFrozen(p pair, frozen []frozenField) (held []string) {
	if len(frozen) == 0 {
		return nil
	}
	at, desired, live := p.at, p.desired, p.live
	owned, asInGit := kube.OurFields(live), pair{at, desired.DeepCopy(), live}
	for _, field := range frozen {
		want, have := kube.ValueAt(desired.Object, field.path...), kube.ValueAt(live.Object, field.path...)
		ours := owned.Under(field.path...)
		if kube.Covers(have, want) && !ours.DroppedBy(desired) {
			continue
		}
		unstructured.RemoveNestedField(desired.Object, field.path...)
		for _, path := range ours {
			p.keep(path)
		}
		if asInGit.isMoot(field.path) {
			continue
		}
		held = append(held, fmt.Sprintf("%s: %s cannot change %s; %s", at, strings.Join(field.path, "."), field.why, revertOrReinstall))
	}
	return held
}

func frozenFields(kind contract.ObjectKind, desired, live *unstructured.Unstructured) []frozenField {
	const always = "once the object exists"
	switch kind {
	case kube.ClusterDeployment:
		return specExcept(desired, live, always, "certificateBundles", "clusterMetadata", "controlPlaneConfig", "ingress", "installed",
			"preserveOnDelete", "clusterPoolRef", "powerState", "hibernateAfter", "installAttemptsLimit", "platform")
	case kube.AgentClusterInstall:
		return frozenInstallFields(desired, live)
	case kube.ImageClusterInstall:
		if kube.ValueAt(live.Object, "status", "bareMetalHostRef") != nil {
			return specExcept(desired, live, "once its image is ready", "clusterMetadata")
		}
	case kube.InfraEnv:
		return []frozenField{{[]string{"spec", "clusterRef"}, always}, {[]string{"spec", "cpuArchitecture"}, always}}
	case kube.ClusterInstance:
		return []frozenField{{[]string{"spec", "reinstall"}, "from Git, since the SiteConfig operator would wipe the cluster"}}
	case kube.Host:
		return frozenHostFields(live)
	}
	return nil
}

func frozenInstallFields(desired, live *unstructured.Unstructured) []frozenField {
	const why = "once the install has started"
	imageSet := frozenField{pathImageSet, "once the object exists"}
	free := []string{"imageSetRef", "clusterMetadata", "ignitionEndpoint"}
	switch kube.RecordOf(kube.AgentClusterInstall, live).Condition("Completed").Reason {
	case "InstallationInProgress":
		return append(specExcept(desired, live, why, free...), imageSet)
	case "InstallationFailed", "InstallationCompleted":
		return append(specExcept(desired, live, why, append(free, "provisionRequirements")...), imageSet)
	default:
		return []frozenField{imageSet}
	}
}

func frozenHostFields(live *unstructured.Unstructured) (frozen []frozenField) {
	if kube.StringAt(live.Object, "spec", "bootMACAddress") != "" {
		frozen = append(frozen, frozenField{[]string{"spec", "bootMACAddress"}, "once it is set"})
	}
	movable := kube.StringAt(live.Object, "status", "provisioning", "state") == "registering" ||
		kube.StringAt(live.Object, "status", "operationalStatus") == "detached"
	if !movable && kube.StringAt(live.Object, "spec", "bmc", "address") != "" {
		frozen = append(frozen, frozenField{[]string{"spec", "bmc", "address"}, "unless the host is registering or detached"})
	}
	return frozen
}

func specExcept(desired, live *unstructured.Unstructured, why string, free ...string) (frozen []frozenField) {
	want, _ := desired.Object["spec"].(map[string]any)
	have, _ := live.Object["spec"].(map[string]any)
	for _, name := range sets.List(sets.KeySet(want).Union(sets.KeySet(have)).Delete(free...)) {
		frozen = append(frozen, frozenField{[]string{"spec", name}, why})
	}
	return frozen
}
