package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Map is a manifest, or a part of one, in JSON's types.
type Map = map[string]any

// NewObject returns the object with the given content, generated from some place.
func NewObject(content Map, from yamldoc.Place) Object {
	return Object{Unstructured: &unstructured.Unstructured{Object: content}, File: from.File, Line: from.Line}
}

// MapAt returns the map under some keys, or nil.
func MapAt(m Map, keys ...string) Map {
	for _, key := range keys {
		m, _ = m[key].(Map)
	}
	return m
}

// TextAt returns the string under some keys, or "".
func TextAt(m Map, keys ...string) string {
	last := len(keys) - 1
	text, _ := MapAt(m, keys[:last]...)[keys[last]].(string)
	return text
}

// Ensure returns the map under some keys, and puts one wherever there is something else.
func Ensure(m Map, keys ...string) Map {
	for _, key := range keys {
		next, _ := m[key].(Map)
		if next == nil {
			next = Map{}
			m[key] = next
		}
		m = next
	}
	return m
}

// AddMissing adds entries to the map under some keys, and replaces none that is there.
func AddMissing(m Map, entries map[string]string, keys ...string) {
	if len(entries) == 0 {
		return
	}
	m = Ensure(m, keys...)
	for key, value := range entries {
		if _, has := m[key]; !has {
			m[key] = value
		}
	}
}

// Copy returns a deep copy of a map.
func Copy(m Map) Map { return runtime.DeepCopyJSON(m) }

// TextMap returns a map of strings in JSON's types.
func TextMap(entries map[string]string) Map {
	m := make(Map, len(entries))
	for key, value := range entries {
		m[key] = value
	}
	return m
}

// List returns a list of strings or of maps in JSON's types.
func List[T string | Map](items []T) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

// JSON returns a value as JSON, with sorted keys. It takes JSON's own types and structs of them, which always encode.
func JSON[T any](value T) []byte {
	text, _ := json.Marshal(value)
	return text
}

// FromJSON reads a text that JSON gave, and so cannot fail. Whole numbers become int64.
func FromJSON[T any](text []byte) (value T) {
	_ = kjson.Unmarshal(text, &value)
	return value
}

// Distinct returns the first of each set of equal items, in order.
func Distinct[T comparable](items []T) (distinct []T) {
	seen := make(map[T]bool, len(items))
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			distinct = append(distinct, item)
		}
	}
	return distinct
}

// SortedKeys returns a map's keys in byte order.
func SortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// MaxUnitSize is the most bytes that one site or policy set may draw from other files.
const MaxUnitSize = 32 << 20

// Budget counts what one unit draws from other files, so that a small definition cannot make
// a render of any size by naming a large file many times.
type Budget struct{ spent int }

// Spend tells whether the unit is still within MaxUnitSize, and reports it when it passes that.
func (b *Budget) Spend(bytes int, at yamldoc.Place, report *yamldoc.Report) bool {
	within := b.spent <= MaxUnitSize
	if b.spent += bytes; within && b.spent > MaxUnitSize {
		report.Error(at, fmt.Sprintf("the definition renders to more than the limit of %d MiB", MaxUnitSize>>20), "split it")
	}
	return b.spent <= MaxUnitSize
}

// SizeOf returns roughly the bytes of a value in JSON's types.
func SizeOf(value any) int { return sizeOf(value, 0) }

// MemoryOf is SizeOf for a value that is kept, where the table of each map counts too.
func MemoryOf(value any) int { return sizeOf(value, 300) }

func sizeOf(value any, perMap int) int {
	size := yamldoc.ValueOverhead
	switch value := value.(type) {
	case string:
		size += len(value)
	case []any:
		for _, item := range value {
			size += sizeOf(item, perMap)
		}
	case Map:
		size += perMap
		for key, entry := range value {
			size += len(key) + sizeOf(entry, perMap)
		}
	}
	return size
}
