package kube

import (
	"encoding/json"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ValueAt returns nil if there is nothing at the path.
func ValueAt(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

func StringAt(object map[string]any, path ...string) string {
	text, _ := ValueAt(object, path...).(string)
	return text
}

// MapsAt returns the maps in the list at the path.
func MapsAt(object map[string]any, path ...string) []map[string]any {
	items, _ := ValueAt(object, path...).([]any)
	var found []map[string]any
	for _, item := range items {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}

// Covers reports whether live has every value that desired has. The server adds defaults, and
// leaves the empty values of its built-in kinds out.
func Covers(live, desired any) bool {
	switch want := desired.(type) {
	case nil:
		return true
	case map[string]any:
		have, _ := live.(map[string]any)
		for key, value := range want {
			if !Covers(have[key], value) {
				return false
			}
		}
		return true
	case []any:
		have, _ := live.([]any)
		if len(have) != len(want) {
			return false
		}
		for i := range want {
			if !Covers(have[i], want[i]) {
				return false
			}
		}
		return true
	case float64:
		whole, isWhole := live.(int64)
		return live == desired || isWhole && float64(whole) == want
	default:
		return live == desired || live == nil && reflect.ValueOf(desired).IsZero()
	}
}

func SetAnnotation(object *unstructured.Unstructured, key, value string) {
	// This fails only where annotations are not a map, and the hub refuses such an object by name.
	_ = unstructured.SetNestedField(object.Object, value, "metadata", "annotations", key)
}

func SetLabel(object *unstructured.Unstructured, key, value string) {
	_ = unstructured.SetNestedField(object.Object, value, "metadata", "labels", key)
}

func HashOf(value any) string {
	// Manifests hold only JSON's values, and maps are written in the order of their keys.
	text, _ := json.Marshal(value)
	return ShortHash(string(text))
}

func AppendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
