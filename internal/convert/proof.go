package convert

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/formats"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Difference is an object that the SiteConfig renders as Before, and the new files as After.
type Difference struct {
	contract.ObjectRef
	Fields []apply.FieldChange `json:"fields"`
}

// renderFile reads a written file as a server would.
func renderFile(c *catalog.Catalog, name string, text []byte) (objects []render.Object, problems []contract.Problem) {
	docs, problems := yamldoc.Parse(name, text)
	for _, doc := range docs {
		if formats.Of(doc) == formats.Plain {
			object, failed := render.ObjectOf(doc)
			objects, problems = append(objects, object), append(problems, failed...)
			continue
		}
		defs, failed := formats.Parse(doc)
		problems = append(problems, failed...)
		for _, def := range defs {
			rendered, failed := def.Render(render.Inputs{Lookup: c.Lookup})
			objects, problems = append(objects, rendered...), append(problems, failed...)
		}
	}
	return objects, problems
}

// differences compares a site's objects in their plain form. ownNamespace is empty unless the repository has one.
func differences(site string, before, after []render.Object, ownNamespace render.Object) (found []Difference) {
	had, seen := map[contract.ObjectRef]render.Map{}, map[contract.ObjectRef]bool{}
	for _, o := range before {
		had[o.Ref()] = plainForm(site, o)
	}
	note := func(at contract.ObjectRef, fields []apply.FieldChange) {
		if len(fields) > 0 {
			found = append(found, Difference{at, fields})
		}
	}
	for _, o := range after {
		has := plainForm(site, o)
		at := render.NewObject(has, o.Place()).Ref()
		seen[at] = true
		note(o.Ref(), apply.DiffWhole(had[at], has))
		if networking, set := render.MapAt(o.Object, "spec")["networking"]; set && networking == nil {
			// The hub refuses this, and takes the empty map.
			note(at, []apply.FieldChange{{Path: "spec.networking", Before: "{}", After: "null"}})
		}
	}
	for _, o := range before {
		switch at := o.Ref(); {
		case seen[at]:
		case at.ObjectKind == kube.Namespace && ownNamespace.Unstructured != nil:
			// Its keys won already, so only what it lacks is lost.
			fields := apply.DiffWhole(had[at], ownNamespace.Object)
			note(at, slices.DeleteFunc(fields, func(f apply.FieldChange) bool { return f.After != "" }))
		default:
			note(at, apply.DiffWhole(had[at], nil))
		}
	}
	return found
}

// marks begin the labels and annotations by which each format signs and orders its objects.
var marks = []string{
	"argocd.argoproj.io/sync-wave", "ran.openshift.io/ztp-gitops-generated", "ran.openshift.io/ztp-warning",
	"siteconfig.open-cluster-management.io/sync-wave", kube.LabelInstanceOwner,
}

// fixed is a value that one format writes and the other leaves out.
type fixed struct {
	path  []string
	value any
}

var fixedValues = map[contract.ObjectKind][]fixed{
	kube.AgentClusterInstall: {{[]string{"spec", "holdInstallation"}, false}},
	kube.InfraEnv:            {{[]string{"spec", "cpuArchitecture"}, "x86_64"}},
	kube.Host: {
		{[]string{"spec", "architecture"}, "x86_64"}, {[]string{"metadata", "annotations", annotationInspect}, ""},
		{[]string{"metadata", "labels", "cluster.open-cluster-management.io/backup"}, "cluster-activation"},
	},
}

// perNode are the places where a ClusterInstance names the node, since each has an InfraEnv, and a SiteConfig the cluster.
var perNode = map[contract.ObjectKind][][]string{
	kube.InfraEnv:      {{"spec", "nmStateConfigLabelSelector", "matchLabels", labelNetwork}, {"metadata", "name"}},
	kube.NMStateConfig: {{"metadata", "labels", labelNetwork}},
	kube.Host:          {{"metadata", "labels", labelInfraEnv}},
}

// plainForm returns a copy of an object without what the two formats always write differently.
func plainForm(site string, o render.Object) render.Map {
	content, at := render.Copy(o.Object), o.Ref()
	for _, section := range []string{"labels", "annotations"} {
		maps.DeleteFunc(render.MapAt(content, "metadata", section), func(key string, _ any) bool {
			return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(key, mark) })
		})
	}
	for _, f := range fixedValues[at.ObjectKind] {
		if kube.ValueAt(content, f.path...) == f.value {
			unstructured.RemoveNestedField(content, f.path...)
		}
	}
	for _, path := range perNode[at.ObjectKind] {
		if last := len(path) - 1; render.TextAt(content, path...) == at.Name {
			render.MapAt(content, path[:last]...)[path[last]] = site
		}
	}
	switch spec := render.MapAt(content, "spec"); at.ObjectKind {
	case kube.Namespace:
		delete(render.MapAt(content, "metadata", "labels"), "name")
	case kube.AgentClusterInstall:
		for _, single := range []string{"apiVIP", "ingressVIP", "manifestsConfigMapRef"} {
			intoList(spec, single, single+"s")
		}
		fallthrough
	case kube.InfraEnv, kube.Host:
		dropBlanks(spec)
	}
	return content
}

// intoList moves a value to the list that has taken its field's place, unless that list starts with another.
func intoList(spec render.Map, single, plural string) {
	list, _ := spec[plural].([]any)
	if spec[single] != nil && len(list) == 0 {
		list = []any{spec[single]}
		spec[plural] = list
	}
	if len(list) > 0 && kube.Covers(list[0], spec[single]) {
		delete(spec, single)
	}
}

// dropBlanks removes each "" and 0, which the hub takes for absent in these kinds.
func dropBlanks(value any) {
	switch value := value.(type) {
	case render.Map:
		maps.DeleteFunc(value, func(_ string, inner any) bool {
			dropBlanks(inner)
			return inner == "" || inner == int64(0)
		})
	case []any:
		for _, item := range value {
			dropBlanks(item)
		}
	}
}
