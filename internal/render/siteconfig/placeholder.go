package siteconfig

import (
	"reflect"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// placeholder returns the name in a value such as "{{ .Node.HostName }}".
func placeholder(value any) (string, bool) {
	text, _ := value.(string)
	text, opens := strings.CutPrefix(text, "{{")
	text, closes := strings.CutSuffix(text, "}}")
	return strings.ReplaceAll(text, " ", ""), opens && closes
}

// filler copies a template with its placeholders filled in.
type filler struct {
	def *definition
	// node is nil for a kind that a cluster has one of.
	node   *node
	report *yamldoc.Report
	// size is roughly the bytes that the placeholders gave.
	size int
}

// fill walks a template beside the field that it was read from, which is empty for a built-in one.
func (fl *filler) fill(template any, f yamldoc.Field) any {
	switch template := template.(type) {
	case render.Map:
		filled := make(render.Map, len(template))
		for _, key := range render.SortedKeys(template) {
			if name, ok := placeholder(template[key]); !ok {
				filled[key] = fl.fill(template[key], below(f, key))
			} else if value := fl.lookUp(name, below(f, key).Place); value.IsValid() && !value.IsZero() {
				filled[key] = fl.plain(value)
			}
		}
		return filled
	case []any:
		items := f.Items()
		filled := make([]any, len(template))
		for i, item := range template {
			var at yamldoc.Field
			if item != nil && len(items) > 0 {
				at, items = items[0], items[1:]
			}
			filled[i] = fl.fill(item, at)
		}
		return filled
	default:
		return template
	}
}

func below(f yamldoc.Field, key string) yamldoc.Field {
	if !f.Given() {
		return f
	}
	return f.Get(key)
}

// lookUp returns what a placeholder names, or no value.
func (fl *filler) lookUp(name string, at yamldoc.Place) reflect.Value {
	var value reflect.Value
	switch parts := strings.SplitN(name, ".", 3); {
	case len(parts) < 3 || parts[0] != "":
	case parts[1] == "Site":
		value, name = reflect.ValueOf(&fl.def.site).Elem(), parts[2]
	case name == ".Cluster.ClusterLabels":
		return reflect.ValueOf(fl.def.cluster.placeholderLabels())
	case parts[1] == "Cluster":
		value, name = reflect.ValueOf(fl.def.cluster).Elem(), parts[2]
	case parts[1] == "Node" && fl.node != nil:
		value, name = reflect.ValueOf(fl.node).Elem(), parts[2]
	case parts[1] == "Node":
		fl.report.Warn(at, "the key is dropped: this kind belongs to the cluster and has no .Node", "use .Cluster or .Site")
		return value
	}
	if !value.IsValid() {
		fl.report.Error(at, yamldoc.Quote("{{"+name+"}}")+" is not a placeholder", "start it with .Site., .Cluster. or .Node.")
		return value
	}
	for part := range strings.SplitSeq(name, ".") {
		var field reflect.Value
		if value.Kind() == reflect.Struct {
			field = value.FieldByName(part)
		}
		if !field.IsValid() || !field.CanInterface() {
			cause := "the key is dropped: there is no field " + yamldoc.Quote(part)
			fl.report.Warn(at, cause, yamldoc.Suggest(part, fieldNames(value.Type()), "remove it"))
			return reflect.Value{}
		}
		value = field
	}
	return value
}

// placeholderLabels returns the labels as the ManagedCluster has them. The SiteConfig plugin
// shares one map between all of a cluster's objects, and live hubs hold the result.
func (c *cluster) placeholderLabels() map[string]string {
	if c.ClusterLabels == nil || slices.Contains(c.CrSuppression, kindManaged) {
		return c.ClusterLabels
	}
	return c.managedLabels()
}

func fieldNames(t reflect.Type) []string {
	if t.Kind() != reflect.Struct {
		return nil
	}
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() {
			names = append(names, field.Name)
		}
	}
	return names
}

// plain copies a value into JSON's types, under the keys of the input.
func (fl *filler) plain(v reflect.Value) any {
	const overhead = 32
	if fl.size += overhead; fl.size > render.MaxUnitSize {
		return nil
	}
	switch v.Kind() {
	case reflect.Invalid:
		return nil
	case reflect.Interface:
		return fl.plain(v.Elem())
	case reflect.Struct:
		return fl.plainStruct(v, render.Map{})
	case reflect.Map:
		m := make(render.Map, v.Len())
		for entry := v.MapRange(); entry.Next(); {
			m[entry.Key().String()] = fl.plain(entry.Value())
		}
		return m
	case reflect.Slice:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = fl.plain(v.Index(i))
		}
		return list
	case reflect.Int:
		return v.Int()
	case reflect.String:
		fl.size += v.Len()
		return v.String()
	default:
		return v.Interface()
	}
}

func (fl *filler) plainStruct(v reflect.Value, into render.Map) render.Map {
	for field, value := range v.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Type == reflect.TypeFor[level]():
			fl.plainStruct(value, into)
		case key != "" && key != "-" && (option == "" || !value.IsZero()):
			into[key] = fl.plain(value)
		}
	}
	return into
}
