package kube

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/memo"
)

// Fields are the paths of the values that a manager owns in an object. A path ends where a list begins.
type Fields [][]string

// OurFields returns the fields that our applies own.
func OurFields(live metav1.Object) Fields { return FieldsOf(OurEntry(live)) }

// FieldsOf returns the fields of an entry of managedFields, which may be nil. The paths are shared, and so read-only.
func FieldsOf(entry *metav1.ManagedFieldsEntry) Fields {
	return slices.Clone(readFields(contract.ObjectKind{}, entry).paths)
}

// fieldsHashOf hashes the set of fields that we own in an object, without those that controllers may take.
func fieldsHashOf(kind contract.ObjectKind, object metav1.Object) string {
	return readFields(kind, OurEntry(object)).hash
}

type fieldsKey struct {
	kind contract.ObjectKind
	text string
}

type fieldSet struct {
	paths Fields
	hash  string
}

// fieldSets spares each site the parse, since the objects of one kind mostly have the same fields throughout a fleet.
var fieldSets = memo.New[fieldsKey, fieldSet](1 << 20)

func readFields(kind contract.ObjectKind, entry *metav1.ManagedFieldsEntry) fieldSet {
	key := fieldsKey{kind: kind}
	if entry != nil && entry.FieldsV1 != nil {
		key.text = string(entry.FieldsV1.GetRawBytes())
	}
	read, known := fieldSets.Get(key)
	if !known {
		set := fieldpath.NewSet()
		if set.FromJSON(strings.NewReader(key.text)) != nil {
			// An entry that cannot be read owns nothing, which makes us yield.
			set = fieldpath.NewSet()
		}
		read = fieldSet{pathsOf(set), hashOfUnshared(kind, set)}
		fieldSets.Put(key, read, 1+len(key.text))
	}
	return read
}

func pathsOf(set *fieldpath.Set) (owned Fields) {
	for path := range set.Leaves().All() {
		var names []string
		for i := 0; i < len(path) && path[i].FieldName != nil; i++ {
			names = append(names, *path[i].FieldName)
		}
		owned = append(owned, slices.Clip(names))
	}
	return slices.CompactFunc(owned, slices.Equal)
}

// Under returns the fields at or below a path.
func (f Fields) Under(path ...string) Fields {
	return slices.DeleteFunc(slices.Clone(f), func(field []string) bool { return !slices.Equal(field[:min(len(field), len(path))], path) })
}

// Has reports whether anything at or below a path is owned.
func (f Fields) Has(path ...string) bool { return len(f.Under(path...)) > 0 }

// Keys returns the owned keys of the map at a path.
func (f Fields) Keys(path ...string) (keys []string) {
	for _, field := range f.Under(path...) {
		if len(field) > len(path) {
			keys = append(keys, field[len(path)])
		}
	}
	return keys
}

// DroppedBy reports whether applying an object would remove any of the fields.
func (f Fields) DroppedBy(desired *unstructured.Unstructured) bool {
	return slices.ContainsFunc(f, func(field []string) bool { return ValueAt(desired.Object, field...) == nil })
}

func hashOfUnshared(kind contract.ObjectKind, set *fieldpath.Set) string {
	shared := fieldpath.NewSet()
	for _, field := range SharedFields[kind] {
		var path fieldpath.Path
		for _, name := range field.Path {
			path = append(path, fieldpath.PathElement{FieldName: &name})
		}
		shared.Insert(path)
	}
	text, _ := set.RecursiveDifference(shared).ToJSON() // It was read from JSON.
	return ShortHash(string(text))
}

// sharedField is one that Git sets first and a controller may change later.
type sharedField struct {
	Path []string
	// Only limits the rule to this value in Git.
	Only string
	// Removable is true if the controller may also have removed the field.
	Removable bool
}

// An image-based install renders its host as online: false and then powers it on. Forcing
// that value back would turn a live site off.
var SharedFields = map[contract.ObjectKind][]sharedField{
	ManagedCluster: {
		{Path: []string{"metadata", "labels", "cloud"}, Only: "auto-detect", Removable: true},
		{Path: []string{"metadata", "labels", "vendor"}, Only: "auto-detect", Removable: true},
	},
	Host: {
		{Path: []string{"spec", "online"}},
		{Path: []string{"spec", "image"}},
		{Path: []string{"spec", "externallyProvisioned"}},
		{Path: []string{"spec", "automatedCleaningMode"}},
		{Path: []string{"metadata", "annotations", "inspect.metal3.io"}, Removable: true},
		{Path: []string{"metadata", "annotations", "bmac.agent-install.openshift.io/ignition-config-overrides"}},
	},
}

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
func MapsAt(object map[string]any, path ...string) (found []map[string]any) {
	items, _ := ValueAt(object, path...).([]any)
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
		return slices.EqualFunc(have, want, Covers)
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
