package bundle

import (
	"cmp"
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const mask = "(hidden)"

var (
	// secretKey names a field whose text is a secret, or a document that may hold one.
	secretKey = regexp.MustCompile(`(?i)passw(or)?d$|passphrase|token$|private.?key|psk|pre.?shared|cak$|config.?overrides?$|last-applied`)
	// The assisted installer puts a signed token in the URLs of its images, events and logs.
	token = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]*|` +
		`(?i)(?P<lead>[?&][\w-]*(?:key|token|signature)=|/by(?:apikey|token)/)[^\s&/"']+`)
	userInfo = regexp.MustCompile(`://[^\s/"']*@`)
)

// redactor also knows the values of the site's Secrets, since a controller's message may quote one.
type redactor struct{ values *strings.Replacer }

func newRedactor(secrets []*unstructured.Unstructured) redactor {
	var values []string
	for _, secret := range secrets {
		data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
		for key, encoded := range data {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			// Hiding a user name such as "root" would only garble other words.
			if value := strings.TrimSpace(string(decoded)); len(value) >= 8 || value != "" && secretKey.MatchString(key) {
				values = append(values, value, encoded)
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range values {
		pairs = append(pairs, value, mask)
	}
	return redactor{strings.NewReplacer(pairs...)}
}

func (r redactor) text(text string) string {
	return userInfo.ReplaceAllString(token.ReplaceAllString(r.values.Replace(text), "${lead}"+mask), "://"+mask+"@")
}

// object returns a copy that is safe to hand over.
func (r redactor) object(original *unstructured.Unstructured) *unstructured.Unstructured {
	object := original.DeepCopy()
	object.SetManagedFields(nil)
	switch object.GetKind() {
	case kube.Policy.Kind:
		// The hub has filled a replica's templates in, perhaps from Secrets.
		unstructured.RemoveNestedField(object.Object, "spec", "policy-templates")
	case kube.ConfigMap.Kind:
		// An extra manifest may write any file to a machine.
		for _, section := range []string{"data", "binaryData"} {
			entries, _ := object.Object[section].(map[string]any)
			for key := range entries {
				entries[key] = mask
			}
		}
	}
	apply.HideSecrets(object)
	r.value(object.Object, false)
	return object
}

func (r redactor) value(value any, secret bool) any {
	switch v := value.(type) {
	case map[string]any:
		for key, inner := range v {
			v[key] = r.value(inner, secretKey.MatchString(key))
		}
	case []any:
		for i, inner := range v {
			v[i] = r.value(inner, secret)
		}
	case string:
		if secret && v != "" {
			return mask
		}
		return r.text(v)
	case int64, float64:
		if secret {
			return mask
		}
	}
	return value
}
