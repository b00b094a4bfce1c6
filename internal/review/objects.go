package review

import (
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// key is what makes two objects one on the hub.
type key struct{ group, kind, namespace, name string }

func keyOf(at contract.ObjectRef) key {
	k := key{kube.GroupOf(at.ObjectKind), at.Kind, at.Namespace, at.Name}
	if k.namespace != "" && render.ScopeOf(k.group, k.kind) == render.ClusterWide {
		k.namespace = ""
	}
	return k
}

// part is an object that is compared by itself.
type part struct {
	ref     contract.ObjectRef
	content render.Map
	// inner is true inside a policy, where the content of a new object is shown too.
	inner bool
}

func hubParts(objects []render.Object) []part {
	parts := make([]part, len(objects))
	for i, o := range objects {
		parts[i] = part{ref: o.Ref(), content: o.Object}
	}
	return parts
}

// compareParts pairs objects by identity, and those that share one by their order.
func compareParts(before, after []part) (objects []Object) {
	unpaired := make(map[key][]part, len(before))
	for _, p := range before {
		unpaired[keyOf(p.ref)] = append(unpaired[keyOf(p.ref)], p)
	}
	for _, p := range after {
		k := keyOf(p.ref)
		if len(unpaired[k]) == 0 {
			objects = append(objects, p.added())
			continue
		}
		was := unpaired[k][0]
		if unpaired[k] = unpaired[k][1:]; render.Equal(was.content, p.content) {
			continue
		}
		changed := Object{ObjectRef: p.ref, Change: Changed}
		if p.inner || p.ref.ObjectKind != kube.Policy {
			changed.Fields = apply.DiffWhole(was.content, p.content)
		}
		objects = append(objects, changed)
	}
	for _, p := range before {
		if k := keyOf(p.ref); len(unpaired[k]) > 0 {
			objects, unpaired[k] = append(objects, Object{ObjectRef: p.ref, Change: Removed}), unpaired[k][1:]
		}
	}
	return objects
}

func (p part) added() Object {
	object := Object{ObjectRef: p.ref, Change: Added}
	if p.inner {
		identity := render.Manifest(p.ref.APIVersion, p.ref.Kind, p.ref.Namespace, p.ref.Name)
		object.Fields = slices.DeleteFunc(apply.DiffWhole(identity, p.content), func(f apply.FieldChange) bool { return f.After == "" })
	}
	return object
}

// partsOf takes a policy apart into its own fields, its templates, and the objects in those. The policy may be nil.
func partsOf(policy render.Map) (own render.Map, parts []part) {
	for _, entry := range kube.MapsAt(policy, "spec", "policy-templates") {
		template := partIn(entry)
		wrapped := kube.MapsAt(template.content, "spec", "object-templates")
		if len(wrapped) > 0 {
			template.content = withoutInSpec(template.content, "object-templates")
		}
		parts = append(parts, template)
		for _, entry := range wrapped {
			parts = append(parts, partIn(entry))
		}
	}
	return withoutInSpec(policy, "policy-templates"), parts
}

// partIn puts what an entry says beside its object, such as complianceType, among that object's fields.
func partIn(entry render.Map) part {
	content := maps.Clone(entry)
	if definition := render.MapAt(entry, "objectDefinition"); definition != nil {
		delete(content, "objectDefinition")
		maps.Copy(content, definition)
	}
	kind := kube.NewKind(render.TextAt(content, "apiVersion"), render.TextAt(content, "kind"))
	return part{kube.Ref(kind, render.TextAt(content, "metadata", "namespace"), render.TextAt(content, "metadata", "name")), content, true}
}

func withoutInSpec(content render.Map, field string) render.Map {
	spec := maps.Clone(render.MapAt(content, "spec"))
	if spec == nil {
		return content
	}
	delete(spec, field)
	content = maps.Clone(content)
	content["spec"] = spec
	return content
}
