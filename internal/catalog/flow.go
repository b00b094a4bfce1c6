package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// jsonOf returns a value as JSON that is also YAML, which forbids some characters that JSON allows.
func jsonOf[T any](value T) string {
	escape := func(s string) string { return fmt.Sprintf(`\u%04x`, []rune(s)[0]) }
	return yamlUnsafe.ReplaceAllStringFunc(string(render.JSON(value)), escape)
}

var yamlUnsafe = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// flowText returns a document without its comments and layout. Unlike JSON, it keeps a number
// as it was written, so that a label 4.10 does not become 4.1.
func flowText(root *yaml.Node) string {
	var b strings.Builder
	// With a brace first, the library would take the text for JSON.
	b.WriteString("---\n")
	writeFlow(&b, root, false)
	return b.String() + "\n"
}

var bareScalar = regexp.MustCompile(`^[\w.+~-]+$`)

func writeFlow(b *strings.Builder, n *yaml.Node, asString bool) {
	if n.Kind == yaml.ScalarNode {
		switch {
		case n.ShortTag() == "!!null":
			b.WriteString("null")
		case asString || n.ShortTag() == "!!str" || !bareScalar.MatchString(n.Value):
			b.WriteString(jsonOf(n.Value))
		default:
			b.WriteString(n.Value)
		}
		return
	}
	isMap := n.Kind == yaml.MappingNode
	brackets := map[bool]string{true: "{}", false: "[]"}[isMap]
	b.WriteByte(brackets[0])
	for i, item := range n.Content {
		switch {
		case isMap && i%2 == 1:
			b.WriteString(": ")
			writeFlow(b, item, asString || textMaps[n.Content[i-1].Value])
			continue
		case i > 0:
			b.WriteString(", ")
		}
		writeFlow(b, item, asString || isMap)
	}
	b.WriteByte(brackets[1])
}

// textMaps are the fields that hold only text, and that the library would otherwise retype.
var textMaps = map[string]bool{
	"labels": true, "annotations": true, "matchLabels": true, "clusterLabels": true, "nodeLabels": true,
	"extraLabels": true, "extraAnnotations": true, "bindingRules": true, "bindingExcludedRules": true,
}

// asText returns a field with each scalar as the text that was written, except under the
// typed keys. Nulls are dropped.
func asText(f yamldoc.Field, typed []string) any {
	switch {
	case f.IsList():
		items := []any{}
		for _, item := range f.Items() {
			items = append(items, asText(item, typed))
		}
		return items
	case f.IsMap():
		entries := render.Map{}
		for key, entry := range f.Entries() {
			switch {
			case !entry.Given():
			case slices.Contains(typed, key):
				entries[key] = entry.Value()
			case slices.Contains(labelMaps, key):
				entries[key] = asText(entry, nil)
			default:
				entries[key] = asText(entry, typed)
			}
		}
		return entries
	default:
		return f.Text()
	}
}

// labelMaps are the fields whose keys are the user's own.
var labelMaps = []string{"labels", "annotations", "pairs"}
