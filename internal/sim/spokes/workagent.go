package spokes

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	workAgent       = "system:serviceaccount:open-cluster-management-agent:klusterlet-work-sa"
	aggregateToWork = "open-cluster-management.io/aggregate-to-work"
)

// ErrAway says that a spoke's own API does not answer its agents.
var ErrAway = errors.New("the cluster's API does not answer")

// workAgentRule stands for the role admin, with the right to escalate.
var workAgentRule = rbacv1.PolicyRule{
	Verbs: []string{"*"}, Resources: []string{"*"},
	APIGroups: []string{"", "apps", "batch", rbacv1.GroupName, "apiextensions.k8s.io", "operators.coreos.com"},
}

// Deliver applies a manifest as the klusterlet's work agent. One of an object that the spoke simulates is merged into that.
func (f *Fleet) Deliver(name string, manifest *unstructured.Unstructured) error {
	body, err := manifest.MarshalJSON()
	if err != nil {
		return err
	}
	next, err := decodePlain(body)
	if err != nil {
		return err
	}
	err = ErrAway
	f.find(name).change(func(c *cluster) {
		var live *unstructured.Unstructured
		live, err = c.asWorkAgent("update", manifest)
		switch old := c.plainOf(manifest); {
		case err != nil:
		case old != nil:
			next.Metadata.UID, next.Metadata.CreationTimestamp = old.Metadata.UID, old.Metadata.CreationTimestamp
			c.storePlain(fromWithin(http.MethodPut), old, next)
		case next.Metadata.Namespace != "" && live == nil && !c.has(namespaces, "", next.Metadata.Namespace):
			err = fmt.Errorf("namespaces %q not found", next.Metadata.Namespace)
		case live == nil:
			next.Metadata.UID, next.Metadata.CreationTimestamp = rand.Text(), now()
			c.storePlain(fromWithin(http.MethodPost), nil, next)
		case next.Kind != namespaces.kind:
			_, err = c.call(http.MethodPatch, manifest, body)
		}
	})
	return err
}

// Delivered returns the object of a manifest as the work agent reads it, or nil.
func (f *Fleet) Delivered(name string, manifest *unstructured.Unstructured) (live *unstructured.Unstructured, err error) {
	err = ErrAway
	f.find(name).read(func(c *cluster) { live, err = c.asWorkAgent("get", manifest) })
	return live, err
}

// Withdraw deletes the object of a manifest, unless the spoke simulates it.
func (f *Fleet) Withdraw(name string, manifest *unstructured.Unstructured) {
	f.find(name).change(func(c *cluster) {
		if old := c.plainOf(manifest); old != nil {
			c.storePlain(fromWithin(http.MethodDelete), old, nil)
		}
	})
}

func (c *cluster) plainOf(manifest *unstructured.Unstructured) *plain {
	return c.findPlain(api{kind: manifest.GetKind()}, manifest.GetNamespace(), manifest.GetName())
}

// asWorkAgent checks one right of the agent, and returns the manifest's object or nil.
func (c *cluster) asWorkAgent(verb string, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	rules := []rbacv1.PolicyRule{workAgentRule}
	for _, role := range allPlain[rbacv1.ClusterRole](c, clusterRoles) {
		if role.Labels[aggregateToWork] == "true" {
			rules = slices.Concat(rules, role.Rules)
		}
	}
	resource, _ := meta.UnsafeGuessKindToResource(manifest.GroupVersionKind())
	if needed := (right{verb, resource.Group, resource.Resource, manifest.GetName()}); !needed.grantedBy(rules) {
		return nil, errors.New(needed.denial(workAgent))
	}
	return c.call(http.MethodGet, manifest, nil)
}

func fromWithin(method string) *http.Request {
	return &http.Request{Method: method, URL: &url.URL{}, Header: http.Header{"Content-Type": {mergePatch}}}
}

// call makes a request from within the cluster. It returns nil for an object that is not there.
func (c *cluster) call(method string, manifest *unstructured.Unstructured, body []byte) (*unstructured.Unstructured, error) {
	resource, _ := meta.UnsafeGuessKindToResource(manifest.GroupVersionKind())
	target := "apis/" + manifest.GetAPIVersion()
	if resource.Group == "" {
		target = "api/" + manifest.GetAPIVersion()
	}
	if namespace := manifest.GetNamespace(); namespace != "" {
		target = path.Join(target, namespaces.resource, namespace)
	}
	switch reply := c.answer(fromWithin(method), path.Join(target, resource.Resource, manifest.GetName()), body); reply.code {
	case hangUp.code, http.StatusServiceUnavailable:
		return nil, ErrAway
	case http.StatusNotFound:
		return nil, nil
	case http.StatusOK:
		object := &unstructured.Unstructured{}
		return object, object.UnmarshalJSON(reply.body)
	default:
		var refusal metav1.Status
		return nil, errors.Join(json.Unmarshal(reply.body, &refusal), errors.New(refusal.Message))
	}
}
