package apply

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// labelHidden marks an object whose Secret values were taken out.
const labelHidden = "ztpflow.io/hidden"

// HideSecrets replaces the values of each Secret in an object, and each text that holds a Secret,
// and reports whether there were any. No API server accepts the object afterwards: the mask is
// neither base64 nor a label's value.
func HideSecrets(object *unstructured.Unstructured) bool {
	if !holdsSecret(object.Object) {
		return false
	}
	hideIn(object.Object)
	labels := object.GetLabels()
	if labels == nil {
		labels = map[string]string{}
	}
	labels[labelHidden] = masked
	object.SetLabels(labels)
	return true
}

func hideIn(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			v[key] = hideIn(inner)
		}
		if v["kind"] == kube.Secret.Kind && (v["data"] != nil || v["stringData"] != nil) {
			// Under stringData the mask would be a valid value.
			v["data"] = maskedKeys(v["data"], v["stringData"])
			delete(v, "stringData")
		}
	case []any:
		for i, inner := range v {
			v[i] = hideIn(inner)
		}
	case string:
		if embeddedSecret.MatchString(v) {
			return masked
		}
	}
	return value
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

// withoutSecrets keeps only the reason and the fields of an error about an object that holds a
// Secret, since the API server quotes the values that it refuses.
func withoutSecrets(object *unstructured.Unstructured, err error) error {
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

func holdsSecret(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		if v["kind"] == kube.Secret.Kind && (v["data"] != nil || v["stringData"] != nil) {
			return true
		}
		for _, inner := range v {
			if holdsSecret(inner) {
				return true
			}
		}
	case []any:
		for _, inner := range v {
			if holdsSecret(inner) {
				return true
			}
		}
	case string:
		return embeddedSecret.MatchString(v)
	}
	return false
}
