package hub

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
		if v["kind"] == kindSecret.Kind && (v["data"] != nil || v["stringData"] != nil) {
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
