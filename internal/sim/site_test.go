package sim_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

// site is a test's hold on one site. In manifests and names, SITE stands for its name. A name without a slash is in its namespace.
type site struct {
	testing.TB
	client dynamic.Interface
	name   string
}

// object is nil for one that does not exist.
type object map[string]any

// text returns what is at a dotted path, or "" for nothing. A list is indexed by number, or by the type of a condition.
func (o object) text(path string) string {
	var value any = map[string]any(o)
	for path != "" {
		key, rest, _ := strings.Cut(path, ".")
		switch v := value.(type) {
		case map[string]any:
			if _, whole := v[path]; whole {
				key, rest = path, ""
			}
			value = v[key]
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil {
				i = slices.IndexFunc(v, func(item any) bool { return item.(map[string]any)["type"] == key })
			}
			if i < 0 || i >= len(v) {
				return ""
			}
			value = v[i]
		default:
			return ""
		}
		path = rest
	}
	if s, isText := value.(string); isText || value == nil {
		return s
	}
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func (s site) expand(text string) string { return strings.ReplaceAll(text, "SITE", s.name) }

func (s site) locate(kind kinds.Kind, name string) (dynamic.ResourceInterface, string) {
	namespace, name, qualified := strings.Cut(s.expand(name), "/")
	if !qualified {
		namespace, name = s.name, namespace
	}
	if !kind.Namespaced {
		namespace = ""
	}
	return s.client.Resource(kind.Resource()).Namespace(namespace), name
}

// apply fills in the apiVersion and the namespace, and waits for a kind that is not served yet.
func (s site) apply(manifests ...string) {
	s.Helper()
	known := slices.Concat(kinds.Custom, []kinds.Kind{kinds.Namespace, kinds.ConfigMap, kinds.Secret, kinds.ServiceAccount, kinds.CustomResourceDefinition})
	for _, manifest := range manifests {
		o := &unstructured.Unstructured{}
		require.NoError(s, yaml.Unmarshal([]byte(s.expand(manifest)), &o.Object))
		kind := known[slices.IndexFunc(known, func(k kinds.Kind) bool { return k.Name == o.GetKind() })]
		o.SetAPIVersion(kind.APIVersion())
		client, name := s.locate(kind, strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/"))
		var err error
		s.until(func(t *assert.CollectT) {
			_, err = client.Apply(s.Context(), name, o, metav1.ApplyOptions{FieldManager: "test"})
			assert.False(t, apierrors.IsNotFound(err), err)
		})
		require.NoError(s, err)
	}
}

func (s site) tryPatch(kind kinds.Kind, name, patch string) error {
	client, name := s.locate(kind, name)
	body, err := yaml.YAMLToJSON([]byte(s.expand(patch)))
	require.NoError(s, err)
	_, err = client.Patch(s.Context(), name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}

func (s site) patch(kind kinds.Kind, name, patch string) {
	s.Helper()
	require.NoError(s, s.tryPatch(kind, name, patch))
}

// fault with an empty value clears it.
func (s site) fault(name, value string) {
	s.Helper()
	quoted := strconv.Quote(value)
	if value == "" {
		quoted = "null"
	}
	s.patch(kinds.Namespace, "SITE", fmt.Sprintf(`metadata: {annotations: {sandbox.ztpflow.io/%s: %s}}`, name, quoted))
	// The hub labels the namespace of a cluster, and so shows that it has seen the annotation.
	if mc := s.get(kinds.ManagedCluster, "SITE"); value != "" && mc != nil {
		const label = "cluster.open-cluster-management.io/managedCluster"
		s.patch(kinds.Namespace, "SITE", `metadata: {labels: {`+label+`: stale}}`)
		s.await(kinds.Namespace, "SITE", "metadata.labels."+label, "SITE")
	}
}

func (s site) get(kind kinds.Kind, name string) object {
	client, name := s.locate(kind, name)
	o, err := client.Get(s.Context(), name, metav1.GetOptions{})
	if err != nil {
		if !apierrors.IsNotFound(err) && s.Context().Err() == nil {
			s.Error(err)
		}
		return nil
	}
	return o.Object
}

func (s site) list(kind kinds.Kind, selector string) []unstructured.Unstructured {
	client, _ := s.locate(kind, "")
	list, err := client.List(s.Context(), metav1.ListOptions{LabelSelector: selector})
	require.NoError(s, err)
	return list.Items
}

func (s site) until(check func(*assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, waitLimit, step)
}

func (s site) await(kind kinds.Kind, name, path, want string) {
	s.Helper()
	s.until(func(t *assert.CollectT) {
		assert.Equal(t, s.expand(want), s.get(kind, name).text(path), "%s %s", kind.Name, path)
	})
}

func (s site) awaitPart(kind kinds.Kind, name, path, want string) {
	s.Helper()
	s.until(func(t *assert.CollectT) { assert.Contains(t, s.get(kind, name).text(path), s.expand(want)) })
}

// stays waits for a value, and checks that it is still there after the sandbox has had time for several steps. A namespace takes
// at least one step to go, and serves as the sandbox's clock.
func (s site) stays(kind kinds.Kind, name, path, want string) {
	s.Helper()
	s.await(kind, name, path, want)
	for range 3 {
		s.apply(`{kind: Namespace, metadata: {name: SITE-clock}}`)
		s.deleteAndWait(kinds.Namespace, "SITE-clock")
	}
	require.Equal(s, s.expand(want), s.get(kind, name).text(path))
}

func (s site) delete(kind kinds.Kind, name string) {
	s.Helper()
	client, name := s.locate(kind, name)
	require.NoError(s, client.Delete(s.Context(), name, metav1.DeleteOptions{}))
}

func (s site) awaitGone(kind kinds.Kind, name string) {
	s.Helper()
	s.await(kind, name, "metadata.name", "")
}

func (s site) deleteAndWait(kind kinds.Kind, name string) {
	s.Helper()
	s.delete(kind, name)
	s.awaitGone(kind, name)
}

func (s site) record(key string) string {
	return s.get(kinds.ConfigMap, "ztpsim/SITE").text("data." + key)
}

func (s site) awaitEvents(pattern string) {
	s.Helper()
	s.until(func(t *assert.CollectT) { assert.Regexp(t, "(?ms)"+s.expand(pattern), s.record("events")) })
}

// awaitSpoke returns the site's own API, once the kubeconfig on the hub reaches it.
func (s site) awaitSpoke() site {
	s.Helper()
	spoke := s
	s.until(func(t *assert.CollectT) {
		kubeconfig, err := base64.StdEncoding.DecodeString(s.get(kinds.Secret, "SITE-admin-kubeconfig").text("data.kubeconfig"))
		require.NoError(t, err)
		config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
		require.NoError(t, err)
		config.QPS = -1
		spoke.client = dynamic.NewForConfigOrDie(config)
		_, err = spoke.client.Resource(clusterVersion.Resource()).Get(s.Context(), "version", metav1.GetOptions{})
		require.NoError(t, err)
	})
	return spoke
}

var (
	clusterVersion = kinds.Kind{Name: "ClusterVersion", Group: "config.openshift.io", Version: "v1", Plural: "clusterversions"}
	installPlan    = kinds.Kind{Name: "InstallPlan", Group: "operators.coreos.com", Version: "v1alpha1", Plural: "installplans", Namespaced: true}
)
