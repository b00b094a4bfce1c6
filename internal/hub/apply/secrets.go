package apply

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// labelHidden marks an object whose Secret values were taken out.
const labelHidden = "ztpflow.io/hidden"

// HideSecrets replaces the values of each Secret in an object, and each text that holds a Secret,
// and reports whether there were any. No API server accepts the object afterwards: the mask is
// neither base64 nor a label's value.
func HideSecrets(object *unstructured.Unstructured) bool {
	hidden, found := withoutSecretValues(object.Object)
	if found {
		object.Object = hidden.(map[string]any)
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{labelHidden: masked}))
	}
	return found
}

// withoutSecretValues returns a copy of a value in which each Secret's values, and each text that holds a Secret, are masked.
func withoutSecretValues(value any) (hidden any, found bool) {
	hide := func(inner any) any {
		inner, has := withoutSecretValues(inner)
		found = found || has
		return inner
	}
	switch v := value.(type) {
	case map[string]any:
		v = maps.Clone(v)
		for key, inner := range v {
			v[key] = hide(inner)
		}
		if v["kind"] == kube.Secret.Kind && (v["data"] != nil || v["stringData"] != nil) {
			// Under stringData the mask would be a valid value.
			v["data"], found = maskedKeys(v["data"], v["stringData"]), true
			delete(v, "stringData")
		}
		return v, found
	case []any:
		v = slices.Clone(v)
		for i, inner := range v {
			v[i] = hide(inner)
		}
		return v, found
	case string:
		if embeddedSecret.MatchString(v) {
			return masked, true
		}
	}
	return value, false
}

func holdsSecret(value any) bool {
	_, found := withoutSecretValues(value)
	return found
}

// maskedKeys keeps the keys of a Secret's sections. In a policy a section may be a template instead.
func maskedKeys(sections ...any) any {
	keys := map[string]any{}
	for _, section := range sections {
		values, isMap := section.(map[string]any)
		if !isMap && section != nil {
			return masked
		}
		for key := range values {
			keys[key] = masked
		}
	}
	return keys
}

// WithoutSecrets keeps only the reason and the fields of an error about an object that holds a
// Secret, since the API server quotes the values that it refuses.
func WithoutSecrets(object *unstructured.Unstructured, err error) error {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !holdsSecret(object.Object) {
		return err
	}
	status := failure.Status()
	if apierrors.IsForbidden(err) && strings.Contains(status.Message, " cannot ") && !strings.Contains(status.Message, "webhook") {
		return err // RBAC names the right that is missing, and no value.
	}
	var fields []string
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			fields = kube.AppendNew(fields, cause.Field)
		}
	}
	status.Details = nil
	status.Message = strings.TrimSpace(cmp.Or(string(status.Reason), "Invalid")+" "+strings.Join(fields, ", ")) +
		" (the hub's message is withheld, since it may quote a Secret; `kubectl apply --server-side --dry-run=server` shows it)"
	return &apierrors.StatusError{ErrStatus: status}
}

// embeddedSecret finds a Secret in YAML or JSON that is held as text, as an extra manifest is.
var embeddedSecret = regexp.MustCompile(`\bkind["']?\s*:\s*["']?Secret\b`)
