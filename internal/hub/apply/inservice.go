package apply

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// InService returns a rendered object as a hub has it once its unit is applied and its site is Ready, as far as the guards look.
// They ask which fields we own only of an object that is applied again, and those are costly to read.
func InService(owner wire.Owner, rendered render.Object, withFields bool) *unstructured.Unstructured {
	at, object := rendered.Ref(), sendable(rendered.Unstructured)
	(&applier{Request: Request{Owner: owner}}).mark(object)
	owned := render.Map{}
	if withFields {
		owned = fieldsIn(object.Object)
	}
	set := func(value any, path ...string) {
		render.Ensure(object.Object, path[:len(path)-1]...)[path[len(path)-1]] = value
	}
	switch at.ObjectKind {
	case kube.Policy:
		kube.SetAnnotation(object, kube.AnnotationContent, policy.ContentOf(object))
	case kube.ManagedCluster:
		inGit := object.GetLabels()
		labels := LabelsInService(at.Name, inGit)
		maps.DeleteFunc(render.MapAt(owned, "f:metadata", "f:labels"), func(field string, _ any) bool {
			return labels[field[len("f:"):]] != inGit[field[len("f:"):]]
		})
		object.SetLabels(labels)
	case kube.ClusterDeployment:
		set(true, "spec", "installed")
	case kube.AgentClusterInstall:
		set([]any{render.Map{"type": "Completed", "status": "True", "reason": "InstallationCompleted"}}, "status", "conditions")
	case kube.ImageClusterInstall:
		set(render.Map{}, "status", "bareMetalHostRef")
	case kube.InfraEnv:
		render.AddMissing(object.Object, map[string]string{"cpuArchitecture": "x86_64"}, "spec")
	case kube.Host:
		set("detached", "status", "operationalStatus")
	}
	object.SetUID(types.UID(kube.GroupOf(at.ObjectKind) + " " + at.String()))
	set([]any{render.Map{
		"manager": kube.FieldManager, "operation": string(metav1.ManagedFieldsOperationApply), "fieldsType": "FieldsV1", "fieldsV1": owned,
	}}, "metadata", "managedFields")
	return object
}

// LabelsInService adds to the labels in Git those that every Ready site is known to have.
func LabelsInService(site string, inGit map[string]string) map[string]string {
	labels := map[string]string{kube.LabelDone: "", "cluster.open-cluster-management.io/clusterset": "default"}
	maps.Copy(labels, inGit)
	if labels["name"] = site; labels["vendor"] == render.DetectedLabels()["vendor"] {
		labels["vendor"] = "OpenShift"
	}
	return labels
}

// fieldsIn spells the fields of a manifest as managedFields does, with each list as one value.
func fieldsIn(content render.Map) render.Map {
	fields := make(render.Map, len(content))
	for key, value := range content {
		inner, _ := value.(render.Map)
		fields["f:"+key] = fieldsIn(inner)
	}
	return fields
}
