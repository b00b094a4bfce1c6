package harness

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/contract"
)

// fieldManager is the name under which the tests write.
const fieldManager = "e2e"

// unitKinds are the kinds that the tests' units are made of, with their API versions.
var unitKinds = map[string]string{
	"Namespace":                "v1",
	"ConfigMap":                "v1",
	"Secret":                   "v1",
	"AgentClusterInstall":      "extensions.hive.openshift.io/v1beta1",
	"ImageClusterInstall":      "extensions.hive.openshift.io/v1alpha1",
	"ClusterDeployment":        "hive.openshift.io/v1",
	"ClusterImageSet":          "hive.openshift.io/v1",
	"InfraEnv":                 "agent-install.openshift.io/v1beta1",
	"NMStateConfig":            "agent-install.openshift.io/v1beta1",
	"BareMetalHost":            "metal3.io/v1alpha1",
	"ManagedCluster":           "cluster.open-cluster-management.io/v1",
	"ManagedClusterSetBinding": "cluster.open-cluster-management.io/v1beta2",
	"KlusterletAddonConfig":    "agent.open-cluster-management.io/v1",
	"Placement":                "cluster.open-cluster-management.io/v1beta1",
	"PlacementRule":            "apps.open-cluster-management.io/v1",
	"PlacementBinding":         "policy.open-cluster-management.io/v1",
	"Policy":                   "policy.open-cluster-management.io/v1",
}

// Hub is a test's own access to an API server, which the proxy does not see. A kind is
// named as one of unitKinds, or with its API version, as in "example.com/v1/Widget".
type Hub struct {
	// Kubeconfig is the path of a kubeconfig with the same access.
	Kubeconfig string

	config *rest.Config
	client dynamic.Interface
}

// Connect returns the access that a kubeconfig gives.
func Connect(t testing.TB, kubeconfig string) *Hub {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	require.NoError(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	require.NoError(t, err)
	return &Hub{kubeconfig, config, client}
}

// Config returns the access, for a client of the caller's own.
func (h *Hub) Config() *rest.Config { return rest.CopyConfig(h.config) }

// URL returns the API server's address.
func (h *Hub) URL() string { return h.config.Host }

// Resource returns a client for one kind, in a namespace or for "" in all.
func (h *Hub) Resource(kind, namespace string) dynamic.ResourceInterface {
	apiVersion := unitKinds[kind]
	if slash := strings.LastIndex(kind, "/"); slash >= 0 {
		apiVersion, kind = kind[:slash], kind[slash+1:]
	}
	resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(apiVersion, kind))
	return h.client.Resource(resource).Namespace(namespace)
}

// Object is an object on the hub.
type Object struct{ *unstructured.Unstructured }

// Field returns the value at a path, or nil.
func (o *Object) Field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// String returns the object as JSON.
func (o *Object) String() string {
	data, err := o.MarshalJSON()
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// Apply applies YAML documents on the server's side.
func (h *Hub) Apply(t testing.TB, manifests string) {
	t.Helper()
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		_, err = h.Resource(object.GetAPIVersion()+"/"+object.GetKind(), object.GetNamespace()).
			Apply(t.Context(), object.GetName(), &object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true})
		require.NoError(t, err)
	}
}

// Patch sends a JSON merge patch.
func (h *Hub) Patch(t testing.TB, kind, namespace, name, patch string) {
	t.Helper()
	_, err := h.Resource(kind, namespace).
		Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: fieldManager})
	require.NoError(t, err)
}

// Delete deletes an object, and does not wait for its finalizers.
func (h *Hub) Delete(t testing.TB, kind, namespace, name string) {
	t.Helper()
	require.NoError(t, h.Resource(kind, namespace).Delete(t.Context(), name, metav1.DeleteOptions{}))
}

// Find returns an object, or nil if there is none.
func (h *Hub) Find(t testing.TB, kind, namespace, name string) *Object {
	t.Helper()
	object, err := h.Resource(kind, namespace).Get(t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	require.NoError(t, err)
	return &Object{object}
}

// Get returns an object that must be there now.
func (h *Hub) Get(t testing.TB, kind, namespace, name string) *Object {
	t.Helper()
	object := h.Find(t, kind, namespace, name)
	require.NotNil(t, object, "the hub has no %s %s/%s", kind, namespace, name)
	return object
}

// List returns the objects of a kind in a namespace, or in all for "".
func (h *Hub) List(t testing.TB, kind, namespace string) []*Object {
	t.Helper()
	return h.list(t, kind, namespace, "")
}

func (h *Hub) list(t testing.TB, kind, namespace, selector string) []*Object {
	t.Helper()
	list, err := h.Resource(kind, namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(t, err, "listing %s", kind)
	objects := make([]*Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &Object{&list.Items[i]}
	}
	return objects
}

// Await waits for an object that meets every condition.
func (h *Hub) Await(t testing.TB, kind, namespace, name string, conditions ...func(*Object) bool) (object *Object) {
	t.Helper()
	Await(t, fmt.Sprintf("%s %s/%s", kind, namespace, name), func() error {
		if object = h.Find(t, kind, namespace, name); object == nil {
			return errors.New("not found")
		}
		return Want(meets(object, conditions), object)
	})
	return object
}

// AwaitGone waits until there is no such object.
func (h *Hub) AwaitGone(t testing.TB, kind, namespace, name string) {
	t.Helper()
	Await(t, fmt.Sprintf("%s %s/%s to go", kind, namespace, name), func() error {
		object := h.Find(t, kind, namespace, name)
		return Want(object == nil, object)
	})
}

func meets[T any](value T, conditions []func(T) bool) bool {
	for _, holds := range conditions {
		if !holds(value) {
			return false
		}
	}
	return true
}

// Inventory maps "Kind namespace/name" to the UID of each object that carries a unit's marks.
// Equal inventories show that nothing was added, deleted, begun to be deleted, or made again.
func (h *Hub) Inventory(t testing.TB, unit contract.UnitID) map[string]string {
	t.Helper()
	inventory := map[string]string{}
	for kind := range unitKinds {
		for _, object := range h.list(t, kind, "", "ztpflow.io/unit,!policy.open-cluster-management.io/root-policy") {
			if object.GetAnnotations()["ztpflow.io/unit"] != unit.String() {
				continue
			}
			ref := contract.ObjectRef{
				ObjectKind: contract.ObjectKind{Kind: kind}, Namespace: object.GetNamespace(), Name: object.GetName(),
			}
			inventory[ref.String()] = string(object.GetUID())
			if object.GetDeletionTimestamp() != nil {
				inventory[ref.String()] += " terminating"
			}
		}
	}
	return inventory
}

func (h *Hub) awaitCRDs(t testing.TB) {
	t.Helper()
	Await(t, "the CRDs to be established", func() error {
		for _, crd := range h.List(t, "apiextensions.k8s.io/v1/CustomResourceDefinition", "") {
			if conditions := fmt.Sprint(crd.Field("status", "conditions")); !strings.Contains(conditions, "InitialNamesAccepted") {
				return fmt.Errorf("%s: %s", crd.GetName(), conditions)
			}
		}
		return nil
	})
}
