package render

import (
	"reflect"
	"slices"
)

// Equal is reflect.DeepEqual, several times faster for JSON's types. A nil map or list equals an empty one.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case string, bool, int64, nil:
		return a == b
	case []any:
		other, is := b.([]any)
		return is && slices.EqualFunc(a, other, Equal)
	case Map:
		other, is := b.(Map)
		if !is || len(a) != len(other) {
			return false
		}
		for key, value := range a {
			if counterpart, has := other[key]; !has || !Equal(value, counterpart) {
				return false
			}
		}
		return true
	default:
		return reflect.DeepEqual(a, b)
	}
}
