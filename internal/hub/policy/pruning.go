package policy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// PlacesPruning reports whether any binding places a policy that prunes through the placement.
func PlacesPruning(ctx context.Context, hub *kube.Client, placement *kube.Record) (bool, error) {
	bindings, err := hub.List(ctx, kube.Binding, placement.Namespace)
	if kube.IgnoreMissingAPI(err) != nil {
		return false, err
	}
	for _, binding := range bindings {
		if binding.PlacementRef.Kind == placement.Kind.Kind && binding.PlacementRef.Name == placement.Name {
			if prunes, err := Prunes(ctx, hub, binding.Ref()); prunes || err != nil {
				return prunes, err
			}
		}
	}
	return false, nil
}

// Prunes reports whether a Policy, or any that a binding or a PolicySet names, deletes its
// objects from a cluster when it stops being placed there.
func Prunes(ctx context.Context, hub *kube.Client, at contract.ObjectRef) (bool, error) {
	object, err := hub.Lookup(ctx, at)
	if object == nil {
		return false, err
	}
	if at.ObjectKind == kube.Policy {
		return slices.ContainsFunc(kube.TemplatesOf(object), kube.TemplatePrunes), nil
	}
	for _, member := range MembersOf(at, object) {
		if prunes, err := Prunes(ctx, hub, member.Ref); prunes || err != nil {
			return prunes, err
		}
	}
	return false, nil
}

// Member is a Policy or a PolicySet that a binding or a PolicySet lists, with its entry in that list.
type Member struct {
	Ref   contract.ObjectRef
	Entry any
}

var MemberLists = map[contract.ObjectKind][]string{kube.Binding: {"subjects"}, kube.PolicySet: {"spec", "policies"}}

func MembersOf(at contract.ObjectRef, object *unstructured.Unstructured) (members []Member) {
	entries, _ := kube.ValueAt(object.Object, MemberLists[at.ObjectKind]...).([]any)
	for _, entry := range entries {
		kind, name := kube.Policy, ""
		switch e := entry.(type) {
		case string:
			name = e
		case map[string]any:
			if name = kube.StringAt(e, "name"); e["kind"] == kube.PolicySet.Kind {
				kind = kube.PolicySet
			}
		}
		if name != "" {
			members = append(members, Member{kube.Ref(kind, at.Namespace, name), entry})
		}
	}
	return members
}

func (m Member) IsAmong(members []Member) bool {
	return slices.ContainsFunc(members, func(other Member) bool { return other.Ref == m.Ref })
}
