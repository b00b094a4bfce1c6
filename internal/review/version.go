package review

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// version is a unit in one commit.
type version struct {
	*catalog.Unit
	// byOperator is true for a site whose ClusterInstance goes to the hub.
	byOperator bool
	refs       []contract.ObjectRef
	labels     map[string]string
	// kept are the objects that are likely to be needed again. All of a fleet's would take gigabytes.
	kept []render.Object
}

// fleetKinds are those that the guards of one unit look at in all others.
var fleetKinds = append([]contract.ObjectKind{kube.ManagedCluster, kube.Host, kube.ClusterSet, kube.ClusterSetBinding},
	kube.PolicyKinds...)

// render returns all that the hub has of the unit, or its errors.
func (v *version) render() ([]render.Object, []contract.Problem) {
	objects, problems := v.Render(catalog.RenderOptions{Unchecked: v.byOperator})
	if errs := contract.Errors(problems); !v.byOperator || len(errs) > 0 {
		return objects, errs
	}
	sent, problems := v.Render(catalog.RenderOptions{KeepInstance: true})
	if i := slices.IndexFunc(sent, func(o render.Object) bool { return o.Ref().ObjectKind == kube.ClusterInstance }); i >= 0 {
		objects = slices.Concat(objects, missingFrom(objects, v.standIns(sent[i])), sent[i:i+1])
	}
	return objects, contract.Errors(problems)
}

// standIns are the least that any templates make of a ClusterInstance.
func (v *version) standIns(instance render.Object) []render.Object {
	standIn := func(at contract.ObjectRef, spec render.Map) render.Object {
		object := render.NewObject(kube.NewObject(at).Object, instance.Place())
		object.Object["spec"] = spec
		return object
	}
	cluster := standIn(kube.ClusterRef(v.ID.Name), render.Map{})
	cluster.SetLabels(v.ClusterLabels(nil))
	objects := []render.Object{cluster, standIn(kube.DeploymentRef(v.ID.Name), render.Map{})}
	for _, node := range kube.MapsAt(instance.Object, "spec", "nodes") {
		spec := render.Map{"bmc": render.Map{"address": node["bmcAddress"]}, "bootMACAddress": node["bootMACAddress"]}
		objects = append(objects, standIn(kube.HostOfNode(v.ID.Name, node), spec))
	}
	return objects
}

// keep notes what the unit has. Beside the objects of fleetKinds it keeps those that are wanted.
func (v *version) keep(objects []render.Object, wanted func(contract.ObjectRef) bool) {
	v.labels, v.refs = v.ClusterLabels(objects), make([]contract.ObjectRef, len(objects))
	for i, o := range objects {
		if v.refs[i] = o.Ref(); slices.Contains(fleetKinds, v.refs[i].ObjectKind) || wanted(v.refs[i]) {
			v.kept = append(v.kept, o)
		}
	}
}
