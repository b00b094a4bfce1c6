package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// frozenField is one that the hub's webhooks let nobody change.
type frozenField struct {
	path []string
	why  string
}

// holdBack puts the live value back into each field of desired whose change the hub would
// refuse, so that the rest of the object can be applied. It names those fields.
func holdBack(p pair) (held []string) {
	at, desired, live := p.at, p.desired, p.live
	owned := kube.OurFields(live)
	for _, field := range frozenFields(at.ObjectKind, desired, live) {
		want, have, ours := kube.ValueAt(desired.Object, field.path...), kube.ValueAt(live.Object, field.path...), owned.Under(field.path...)
		if kube.Covers(have, want) && !ours.DroppedBy(desired) {
			continue
		}
		unstructured.RemoveNestedField(desired.Object, field.path...)
		for _, path := range ours {
			p.keep(path)
		}
		held = append(held, fmt.Sprintf("%s: %s cannot change %s; revert it in Git, or install the site anew with `ztpflow site reinstall`",
			at, strings.Join(field.path, "."), field.why))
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
	imageSet := frozenField{[]string{"spec", "imageSetRef"}, "(a new image set does not upgrade a cluster: `ztpflow upgrade start` does)"}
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
	names := map[string]bool{}
	for _, object := range []*unstructured.Unstructured{desired, live} {
		spec, _ := object.Object["spec"].(map[string]any)
		for name := range spec {
			names[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if !slices.Contains(free, name) {
			frozen = append(frozen, frozenField{[]string{"spec", name}, why})
		}
	}
	return frozen
}
