package apply

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
)

// FieldChange is one difference between two versions of an object. A side that lacks the field is empty.
type FieldChange struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

const masked = "(secret)"

// bookkeeping changes with every write, and tells a reader nothing.
var bookkeeping = [][]string{
	{"metadata", "labels", kube.LabelIncarnation}, {"metadata", "labels", kube.KeyUnit}, {"metadata", "annotations", kube.AnnotationHash},
	{"metadata", "annotations", kube.AnnotationContent}, {"metadata", "annotations", kube.AnnotationOutdated},
	{"metadata", "annotations", kube.AnnotationLastApplied},
}

// Diff lists the fields that differ. It shows no value of a Secret, even of one inside a policy.
func Diff(before, after *unstructured.Unstructured) []FieldChange {
	trimmed := func(object *unstructured.Unstructured) map[string]any {
		fields := object.DeepCopy().Object
		for _, path := range slices.Concat(serverFields, bookkeeping) {
			unstructured.RemoveNestedField(fields, path...)
		}
		return fields
	}
	changes := DiffWhole(trimmed(before), trimmed(after))
	for i, change := range changes {
		changes[i].Before, changes[i].After = contract.Clip(change.Before), contract.Clip(change.After)
	}
	return changes
}

// DiffWhole is Diff for manifests that no hub has written: it leaves out no field, and cuts no value.
func DiffWhole(before, after render.Map) []FieldChange { return diffValues("", before, after, false) }

func diffValues(path string, before, after any, secret bool) (changes []FieldChange) {
	if render.Equal(before, after) {
		return nil
	}
	beforeMap, wasMap := before.(map[string]any)
	afterMap, isMap := after.(map[string]any)
	beforeList, wasList := before.([]any)
	afterList, isList := after.([]any)
	switch {
	case (wasMap || before == nil) && (isMap || after == nil):
		inSecret := beforeMap["kind"] == kube.Secret.Kind || afterMap["kind"] == kube.Secret.Kind
		for _, key := range sets.List(sets.KeySet(beforeMap).Union(sets.KeySet(afterMap))) {
			hidden := secret || inSecret && (key == "data" || key == "stringData")
			changes = append(changes, diffValues(strings.TrimPrefix(path+"."+key, "."), beforeMap[key], afterMap[key], hidden)...)
		}
	case (wasList || before == nil) && (isList || after == nil):
		for i := range max(len(beforeList), len(afterList)) {
			changes = append(changes, diffValues(fmt.Sprintf("%s[%d]", path, i), itemAt(beforeList, i), itemAt(afterList, i), secret)...)
		}
	default:
		secret = secret || holdsSecret(before) || holdsSecret(after)
		before, after = changedLines(before, after)
		changes = []FieldChange{{Path: path, Before: shown(before, secret), After: shown(after, secret)}}
	}
	return changes
}

func itemAt(list []any, i int) any {
	if i < len(list) {
		return list[i]
	}
	return nil
}

// changedLines cuts two texts, such as extra manifests, down to the lines between their common ends.
func changedLines(before, after any) (any, any) {
	beforeText, wasText := before.(string)
	afterText, isText := after.(string)
	if !wasText || !isText {
		return before, after
	}
	a, b := strings.SplitAfter(beforeText, "\n"), strings.SplitAfter(afterText, "\n")
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return strings.Join(a, ""), strings.Join(b, "")
}

func shown(value any, secret bool) string {
	if value == nil {
		return ""
	}
	if secret {
		return masked
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It came from JSON.
	return strings.TrimSpace(text.String())
}
