package spoke

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

// maxAnswer bounds what one answer of a cluster may cost in memory.
const maxAnswer = 16 << 20

// These tell the two meanings of 404 apart. Neither is ever read as an empty list.
var (
	errNotFound  = errors.New("not found")
	errNotServed = errors.New("the cluster does not serve this API")
)

// resource is a collection of the Kubernetes API.
type resource struct{ prefix, name string }

var (
	clusterVersions  = resource{"/apis/config.openshift.io/v1", "clusterversions"}
	clusterOperators = resource{"/apis/config.openshift.io/v1", "clusteroperators"}
	pools            = resource{"/apis/machineconfiguration.openshift.io/v1", "machineconfigpools"}
	subscriptions    = resource{"/apis/operators.coreos.com/v1alpha1", "subscriptions"}
	installPlans     = resource{"/apis/operators.coreos.com/v1alpha1", "installplans"}
	serviceVersions  = resource{"/apis/operators.coreos.com/v1alpha1", "clusterserviceversions"}
	configMaps       = resource{"/api/v1", "configmaps"}
	pods             = resource{"/api/v1", "pods"}
)

// path returns the address of an object, or of the collection if name is empty.
func (r resource) path(namespace, name string) string {
	path := r.prefix
	if namespace != "" {
		path += "/namespaces/" + url.PathEscape(namespace)
	}
	path += "/" + r.name
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	var object T
	body, err := c.send(ctx, http.MethodGet, path, nil)
	if err != nil {
		return object, err
	}
	if err := json.Unmarshal(body, &object); err != nil {
		return object, fmt.Errorf("GET %s: %w", path, err)
	}
	return object, nil
}

// find is get for an object that may not exist, and then returns nil.
func find[T any](ctx context.Context, c *Client, path string) (*T, error) {
	object, err := get[T](ctx, c, path)
	switch {
	case errors.Is(err, errNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &object, nil
}

func list[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	page, err := get[struct{ Items *[]T }](ctx, c, path)
	switch {
	case err != nil:
		return nil, err
	case page.Items == nil:
		return nil, fmt.Errorf("GET %s: the answer is not a list", path)
	}
	return *page.Items, nil
}

// mergePatch is a JSON merge patch, which never creates an object.
type mergePatch[Spec any] struct {
	Metadata patchMetadata     `json:"metadata,omitzero"`
	Spec     Spec              `json:"spec,omitzero"`
	Data     map[string]string `json:"data,omitempty"`
}

type patchMetadata struct {
	// ResourceVersion makes the patch fail if the object has changed since it was read.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Annotations that are nil are removed.
	Annotations map[string]*string `json:"annotations,omitempty"`
}

func patch[Spec any](ctx context.Context, c *Client, path string, change mergePatch[Spec]) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	_, err = c.send(ctx, http.MethodPatch, path+"?fieldManager=ztpflow&fieldValidation=Strict", body)
	return err
}

// apply creates an object, or takes over the fields that it gives.
func apply[T any](ctx context.Context, c *Client, path string, object T) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	_, err = c.sendAs(ctx, http.MethodPatch, path+"?fieldManager=ztpflow&force=true", "application/apply-patch+yaml", body)
	return err
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	return c.sendAs(ctx, method, path, "application/merge-patch+json", body)
}

func (c *Client) sendAs(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.server+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("%s %s: not a valid request", method, path)
	}
	request.Header.Set("Accept", "application/json, */*")
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	answer, err := c.roundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, path, err)
	}
	return answer, nil
}

func (c *Client) roundTrip(request *http.Request) ([]byte, error) {
	response, err := c.http.Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // It is always a *url.Error, which would repeat the method and the path.
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxAnswer:
		return nil, fmt.Errorf("the answer is larger than %d MiB", maxAnswer>>20)
	case response.StatusCode/100 != 2:
		return nil, refusal(response.StatusCode, body)
	}
	return body, nil
}

func refusal(code int, body []byte) error {
	var status struct {
		Message string
		Details struct{ Name string }
	}
	_ = json.Unmarshal(body, &status) // A proxy's answer, or that for an unknown path, is not JSON.
	switch {
	case code == http.StatusNotFound && status.Details.Name != "":
		return errNotFound
	case code == http.StatusNotFound:
		return errNotServed
	case status.Message == "":
		return fmt.Errorf("%d %s", code, http.StatusText(code))
	default:
		return fmt.Errorf("%d %s: %.300s", code, http.StatusText(code), status.Message)
	}
}
