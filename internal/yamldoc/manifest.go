package yamldoc

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Manifest is Map for a Kubernetes object. Where Kubernetes takes only strings (names, labels, annotations,
// selectors, the data of a ConfigMap or a Secret), an unquoted true or 4.10 stays the text that was written.
func (d Document) Manifest() map[string]any {
	content := d.LabelledMap()
	top := d.Top()
	metadata, _ := content["metadata"].(map[string]any)
	for _, key := range []string{"name", "namespace"} {
		if text := top.Get("metadata", key).Text(); text != "" {
			metadata[key] = text
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		entries, _ := metadata[key].(map[string]any)
		for name, value := range entries {
			if value == nil {
				entries[name] = ""
			}
		}
	}
	if d.APIVersion == "v1" && (d.Kind == "ConfigMap" || d.Kind == "Secret") {
		for _, key := range []string{"data", "stringData"} {
			keepText(top.Get(key).node, content[key])
		}
	}
	return content
}

// Map returns a fresh copy of the document, each value with the type that YAML gives it.
func (d Document) Map() map[string]any {
	content, _ := nodeValue(d.Root).(map[string]any)
	return content
}

// LabelledMap is Map with labels, annotations and label selectors as the text that was written.
func (d Document) LabelledMap() map[string]any {
	content := d.Map()
	keepLabelText(d.Root, content, "")
	return content
}

// keepLabelText walks a node beside its value, which was found under the key parent.
func keepLabelText(n *yaml.Node, value any, parent string) {
	switch value := value.(type) {
	case []any:
		for i, item := range n.Content {
			if parent == "values" && item.Kind == yaml.ScalarNode && !isNull(item) {
				value[i] = scalarText(item)
			}
			keepLabelText(item, value[i], parent)
		}
	case map[string]any:
		for i := 0; i < len(n.Content); i += 2 {
			key, child := n.Content[i].Value, n.Content[i+1]
			switch {
			case key == "matchLabels", parent == "metadata" && (key == "labels" || key == "annotations"):
				keepText(child, value[key])
			case key == "values" && parent != "matchExpressions":
				keepLabelText(child, value[key], "")
			default:
				keepLabelText(child, value[key], key)
			}
		}
	}
}

// keepText sets each scalar of a map, but a null, to its text.
func keepText(n *yaml.Node, value any) {
	m, ok := value.(map[string]any)
	for i := 0; ok && i < len(n.Content); i += 2 {
		if child := n.Content[i+1]; child.Kind == yaml.ScalarNode && !isNull(child) {
			m[n.Content[i].Value] = scalarText(child)
		}
	}
}

// Require records an error unless the field holds some text, and tells whether it does.
func (r *Report) Require(f Field) bool {
	switch {
	case f.IsMap(), f.IsList():
		r.Error(f.Place, "the value is "+shape(f.node), "write text here")
	case f.Text() == "":
		r.Error(f.Place, "the field is required", "give it a value")
	}
	return f.Text() != ""
}

// OneOf records an error if the field holds text that is none of the allowed values.
func (r *Report) OneOf(f Field, allowed ...string) {
	if text := f.Text(); text != "" && !slices.Contains(allowed, text) {
		r.Error(f.Place, Quote(text)+" is not allowed", "use one of "+strings.Join(allowed, ", "))
	}
}

// Expect records a warning if the field holds text that is none of the usual values.
func (r *Report) Expect(f Field, usual ...string) {
	if text := f.Text(); text != "" && !slices.Contains(usual, text) {
		r.Warn(f.Place, Quote(text)+" is not a known value", "use one of "+strings.Join(usual, ", "))
	}
}

// CheckLabels warns of the entries of a map that Kubernetes would refuse as labels.
func (r *Report) CheckLabels(f Field) {
	for key, value := range f.Entries() {
		if len(validation.IsQualifiedName(key)) > 0 {
			r.Warn(value.Place, Quote(key)+" cannot be a label's key", labelFix)
		}
		r.CheckLabelValue(value.Place, value.Text())
	}
}

// CheckLabelValue warns of text that no label can have as its value.
func (r *Report) CheckLabelValue(at Place, value string) {
	if len(validation.IsValidLabelValue(value)) > 0 {
		r.Warn(at, "no label can have the value "+Quote(value), labelFix)
	}
}

const labelFix = "use up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
