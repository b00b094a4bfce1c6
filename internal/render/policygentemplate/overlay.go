package policygentemplate

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// isPlaceholder tells whether a source's value only marks the place for an overlay's.
func isPlaceholder(_ string, value any) bool {
	text, ok := value.(string)
	return ok && (text == "" || text[0] == '$')
}

// overlay lays an entry over one document of its source, in place.
func (e *entry) overlay(source render.Map, report *yamldoc.Report) {
	metadata := render.MapAt(source, "metadata")
	if e.metadata.Name != "" {
		metadata["name"] = e.metadata.Name
	}
	if e.metadata.Namespace != "" {
		metadata["namespace"] = e.metadata.Namespace
	}
	overlayText(metadata, "labels", e.metadata.Labels)
	overlayText(metadata, "annotations", e.metadata.Annotations)
	for i, section := range sections {
		if base, ok := source[section].(render.Map); ok {
			merge(base, e.overlays[i], report)
		} else if e.overlays[i].Given() {
			source[section] = e.overlays[i].Value()
		}
	}
}

func overlayText(metadata render.Map, key string, overlay map[string]string) {
	if len(overlay) == 0 {
		return
	}
	base := render.Ensure(metadata, key)
	maps.DeleteFunc(base, isPlaceholder)
	maps.Copy(base, render.TextMap(overlay))
}

// merge drops a map's own placeholders and lays an overlay over it. It looks inside only the
// values that the overlay names.
func merge(source render.Map, overlay yamldoc.Field, report *yamldoc.Report) {
	maps.DeleteFunc(source, isPlaceholder)
	for key, f := range overlay.Entries() {
		if f.Given() {
			source[key] = merged(source[key], f, report)
		} else if _, has := source[key]; !has {
			source[key] = nil
		}
	}
}

func merged(source any, overlay yamldoc.Field, report *yamldoc.Report) any {
	switch source := source.(type) {
	case render.Map:
		if !overlay.IsMap() {
			report.Error(overlay.Place, "the source CR has a map here, and the overlay does not", "write a map")
		}
		merge(source, overlay, report)
		return source
	case []any:
		if len(source) > 0 && isMap(source[0]) {
			return mergedByPosition(source, overlay, report)
		}
	}
	return overlay.Value()
}

func isMap(value any) bool {
	_, ok := value.(render.Map)
	return ok
}

func mergedByPosition(source []any, overlay yamldoc.Field, report *yamldoc.Report) []any {
	items := overlay.Items()
	if !overlay.IsListOfMaps() {
		report.Error(overlay.Place, "the source CR has a list of maps here, and the overlay does not", "write a list of maps")
		return source
	}
	if len(items) == 0 {
		report.Warn(overlay.Place, "an overlay cannot shorten a list of maps, so the source's items stay", "use a source CR of your own")
	}
	for i, item := range items {
		if i < len(source) {
			source[i] = merged(source[i], item, report)
		} else {
			source = append(source, item.Value())
		}
	}
	return source
}

// withPool returns a value with $mcp replaced in its keys and strings.
func withPool(value any, replace func(string) string) any {
	switch value := value.(type) {
	case string:
		return replace(value)
	case []any:
		for i, item := range value {
			value[i] = withPool(item, replace)
		}
	case render.Map:
		replaced := make(render.Map, len(value))
		for _, key := range render.SortedKeys(value) {
			replaced[replace(key)] = withPool(value[key], replace)
		}
		return replaced
	}
	return value
}

// variable is stricter than isPlaceholder, so that a script or a password hash gets no warning.
var variable = regexp.MustCompile(`^\$[A-Za-z_][\w.-]*$`)

// unfilled calls found with the path of each variable that is left in a value.
func unfilled(value any, path []string, found func(path string)) {
	switch value := value.(type) {
	case string:
		if strings.HasPrefix(value, "$") && variable.MatchString(value) {
			found(strings.TrimPrefix(strings.Join(path, ""), "."))
		}
	case []any:
		for i, item := range value {
			unfilled(item, append(path, "["+strconv.Itoa(i)+"]"), found)
		}
	case render.Map:
		for _, key := range render.SortedKeys(value) {
			unfilled(value[key], append(path, ".", key), found)
		}
	}
}
