package yamldoc

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Unknown says what a Decoder does with a field that its target lacks.
type Unknown int

// The ways to treat an unknown field.
const (
	WarnUnknown Unknown = iota
	RefuseUnknown
	IgnoreUnknown
)

// Ignored is the type of a field that a format knows and does not use.
type Ignored struct{}

// Decoder fills structs from fields, by their json tags. Unlike the YAML library it takes any
// scalar for a string, keeps its text, and names the line and the path of every mismatch.
//
// A null leaves its target as it was, and a null list item is skipped. An empty list or map
// gives a value that is not nil.
type Decoder struct {
	Report  *Report
	Unknown Unknown
	// DropNulls leaves a null out of a map of strings, where it would otherwise be "".
	DropNulls bool
}

// Decode fills the value that target points to.
func (d Decoder) Decode(f Field, target any) { d.decode(f, reflect.ValueOf(target).Elem()) }

func (d Decoder) decode(f Field, v reflect.Value) {
	if !f.Given() || v.Type() == reflect.TypeFor[Ignored]() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(f, v.Elem())
	case reflect.Interface:
		v.Set(reflect.ValueOf(f.Value()))
	case reflect.Struct:
		d.decodeStruct(f, v)
	case reflect.Map:
		d.decodeMap(f, v)
	case reflect.Slice:
		d.decodeSlice(f, v)
	case reflect.String:
		if d.expect(f, f.node.Kind == yaml.ScalarNode, "text") {
			v.SetString(f.Text())
		}
	case reflect.Bool:
		var b bool
		if d.expect(f, f.node.Kind == yaml.ScalarNode && f.node.Decode(&b) == nil, "an unquoted true or false") {
			v.SetBool(b)
		}
	default:
		i, whole := f.Value().(int64)
		if d.expect(f, whole && !v.OverflowInt(i), "an unquoted whole number") {
			v.SetInt(i)
		}
	}
}

func (d Decoder) decodeSlice(f Field, v reflect.Value) {
	if !d.expect(f, f.IsList(), "a list") {
		return
	}
	items := f.Items()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, v.Index(i))
	}
}

func (d Decoder) decodeMap(f Field, v reflect.Value) {
	if !d.expect(f, f.IsMap(), "a map") {
		return
	}
	elem := v.Type().Elem()
	if elem.Kind() == reflect.Interface {
		v.Set(reflect.ValueOf(f.Value()))
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for key, entry := range f.Entries() {
		if entry.Given() || (elem.Kind() == reflect.String && !d.DropNulls) {
			value := reflect.New(elem).Elem()
			d.decode(entry, value)
			v.SetMapIndex(reflect.ValueOf(key), value)
		}
	}
}

func (d Decoder) decodeStruct(f Field, v reflect.Value) {
	if !d.expect(f, f.IsMap(), "a map") {
		return
	}
	keys := keysOf(v.Type())
	for key, entry := range f.Entries() {
		if index, known := keys[key]; known {
			d.decode(entry, v.FieldByIndex(index))
		} else {
			d.unknown(key, entry, keys)
		}
	}
}

func (d Decoder) unknown(key string, f Field, keys map[string][]int) {
	switch {
	case d.Unknown == RefuseUnknown && !d.Report.Full():
		d.Report.Error(f.Place, "unknown field", Suggest(key, slices.Collect(maps.Keys(keys)), "remove it"))
	// A field that only holds an anchor for use elsewhere is no mistake.
	case d.Unknown == WarnUnknown && d.Report.warnings <= maxProblems && f.node.Anchor == "":
		d.Report.Warn(f.Place, "unknown field, which is ignored", Suggest(key, slices.Collect(maps.Keys(keys)), "remove it"))
	}
}

func (d Decoder) expect(f Field, ok bool, want string) bool {
	if !ok {
		d.Report.Error(f.Place, "the value is "+shape(f.node), "write "+want+" here")
	}
	return ok
}

var keysByType sync.Map

// keysOf maps a struct's keys to its fields, those of embedded structs included.
func keysOf(t reflect.Type) map[string][]int {
	cached, _ := keysByType.Load(t)
	if keys, ok := cached.(map[string][]int); ok {
		return keys
	}
	keys := map[string][]int{}
	for _, field := range reflect.VisibleFields(t) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
			keys[key] = field.Index
		}
	}
	keysByType.Store(t, keys)
	return keys
}
