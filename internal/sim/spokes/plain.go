package spokes

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

const (
	mergePatch = "application/merge-patch+json"
	applyPatch = "application/apply-patch+yaml"
)

var (
	namespaces = api{"v1", "namespaces", "Namespace", false}
	secrets    = api{"v1", "secrets", "Secret", true}

	// plainAPIs are the types of which a client may create and delete objects.
	plainAPIs = []api{namespaces, configMaps, secrets, serviceAccounts, roles, roleBindings, clusterRoles, clusterRoleBindings, jobs}
)

// plain is an object that a client has sent. It is replaced and never edited, so two systems may share it.
type plain struct {
	header
	// fields has all but the header.
	fields map[string]json.RawMessage
}

func (p *plain) MarshalJSON() ([]byte, error) {
	whole := map[string]json.RawMessage{}
	maps.Copy(whole, p.fields)
	head, err := json.Marshal(p.header)
	if err == nil {
		err = json.Unmarshal(head, &whole)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(whole)
}

func (p *plain) is(kind, namespace, name string) bool {
	return p.Kind == kind && p.Metadata.Namespace == namespace && p.Metadata.Name == name
}

// data returns that of a ConfigMap, or that of a Secret in base64.
func (p *plain) data() (data map[string]string) {
	_ = json.Unmarshal(p.fields["data"], &data) // An object with no data has none.
	return data
}

func decodePlain(text []byte) (*plain, error) {
	p := &plain{}
	if err := errors.Join(json.Unmarshal(text, &p.header), json.Unmarshal(text, &p.fields)); err != nil {
		return nil, err
	}
	if p.Kind == secrets.kind {
		var secret struct {
			Data       map[string][]byte `json:"data"`
			StringData map[string]string `json:"stringData"`
		}
		if err := json.Unmarshal(text, &secret); err != nil {
			return nil, err
		}
		data := map[string][]byte{}
		maps.Copy(data, secret.Data)
		for key, value := range secret.StringData {
			data[key] = []byte(value)
		}
		p.fields["data"], _ = json.Marshal(data) // Bytes always encode.
	}
	for _, field := range []string{"apiVersion", "kind", "metadata", "stringData"} {
		delete(p.fields, field)
	}
	return p, nil
}

func (c *cluster) findPlain(of api, namespace, name string) *plain {
	if i := slices.IndexFunc(c.plain, func(p *plain) bool { return p.is(of.kind, namespace, name) }); i >= 0 {
		return c.plain[i]
	}
	return nil
}

// ownNamespaces are those that a cluster has before any client makes one.
func (c *cluster) ownNamespaces() []object {
	names := []string{"default", "kube-system", "openshift-config", "openshift-config-managed"}
	if c.hasAgent() {
		names = append(names, agentNamespace)
	}
	if c.hasOADP() {
		names = append(names, oadpNamespace)
	}
	var all []object
	for _, name := range names {
		all = append(all, &plain{header: c.ownHeader(namespaces, "", name)})
	}
	return all
}

// ownHeader is for an object that is made anew for each request, and must look the same each time.
func (c *cluster) ownHeader(of api, namespace, name string) header {
	h := newHeader(of, namespace, name)
	h.Metadata.CreationTimestamp = c.version.Metadata.CreationTimestamp
	return h
}

func (c *cluster) has(of api, namespace, name string) bool {
	return slices.ContainsFunc(c.objects(of, namespace), func(o object) bool { return o.head().Metadata.Name == name })
}

// writesPlain reports whether a request writes an object that no controller of the spoke owns. The name is empty in a create.
func (c *cluster) writesPlain(r *http.Request, of api, namespace, name string) bool {
	return r.Method != http.MethodGet && slices.Contains(plainAPIs, of) && (name == "") == (r.Method == http.MethodPost) &&
		(c.findPlain(of, namespace, name) != nil || !c.has(of, namespace, name))
}

// writePlain serves create, update, merge patch, apply and delete. An apply replaces the object, as if it had one manager.
func (c *cluster) writePlain(r *http.Request, of api, namespace, name string, body []byte) answer {
	old, applies := c.findPlain(of, namespace, name), r.Header.Get("Content-Type") == applyPatch
	var err error
	switch {
	case old == nil && r.Method != http.MethodPost && !applies:
		return notFound(of, name)
	case r.Method == http.MethodDelete:
		c.storePlain(r, old, nil)
		return encoded(http.StatusOK, old)
	case applies:
		body, err = yaml.YAMLToJSON(body)
	case r.Method == http.MethodPatch && r.Header.Get("Content-Type") != mergePatch:
		return onlyMergePatches()
	case r.Method == http.MethodPatch:
		before, _ := json.Marshal(stamped(old)) // It was decoded from JSON.
		body, err = jsonpatch.MergePatch(before, body)
	}
	var next *plain
	if err == nil {
		next, err = decodePlain(body)
	}
	if err != nil {
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, err.Error())
	}
	if refusal, refused := c.refusePlain(of, namespace, name, old, next); refused {
		return refusal
	}
	meta, code := &next.Metadata, http.StatusCreated
	meta.Namespace, meta.UID, meta.CreationTimestamp = namespace, rand.Text(), now()
	if old != nil {
		meta.UID, meta.CreationTimestamp, code = old.Metadata.UID, old.Metadata.CreationTimestamp, http.StatusOK
	}
	c.storePlain(r, old, next)
	return encoded(code, stamped(next))
}

func (c *cluster) refusePlain(of api, namespace, name string, old, next *plain) (refusal answer, refused bool) {
	meta := next.Metadata
	switch {
	case next.APIVersion != of.groupVersion || next.Kind != of.kind || name != "" && meta.Name != name ||
		meta.Namespace != "" && meta.Namespace != namespace:
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest, "the object is not the one that the URL names"), true
	case of.namespaced && !c.has(namespaces, "", namespace):
		return notFound(namespaces, namespace), true
	case meta.Name == "" || meta.Namespace != "" && len(validation.IsDNS1123Subdomain(meta.Name)) > 0:
		return invalid(fmt.Sprintf("metadata.name: Invalid value: %q", meta.Name)), true
	case old == nil && c.has(of, namespace, meta.Name):
		return failure(http.StatusConflict, metav1.StatusReasonAlreadyExists,
			fmt.Sprintf("%s %q already exists", of.resource, meta.Name)), true
	case meta.ResourceVersion == "":
		return answer{}, false
	case old == nil:
		return failure(http.StatusBadRequest, metav1.StatusReasonBadRequest,
			"resourceVersion should not be set on objects to be created"), true
	}
	conflict := failure(http.StatusConflict, metav1.StatusReasonConflict, errConflict.Error())
	return conflict, meta.ResourceVersion != stamped(old).head().Metadata.ResourceVersion
}

// storePlain replaces one object by another, either of which may be nil. A Namespace takes its objects with it.
func (c *cluster) storePlain(r *http.Request, old, next *plain) {
	if r.URL.Query().Has("dryRun") {
		return
	}
	c.plain = slices.DeleteFunc(c.plain, func(p *plain) bool {
		return p == old || next == nil && old.Kind == namespaces.kind && p.Metadata.Namespace == old.Metadata.Name
	})
	if next != nil {
		c.plain = append(c.plain, next)
	}
}
