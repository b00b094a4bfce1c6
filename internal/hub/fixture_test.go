// These tests take the packages below this folder together, against one API server that is linked and started once.

package hub_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/sim/apiserver"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// server has the hub's kinds and refusals, and no controllers: the tests play those.
var server *apiserver.Server

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "hub")
	if err == nil {
		server, err = apiserver.Start(context.Background(), apiserver.Options{Dir: dir})
	}
	if err != nil {
		panic(err)
	}
	status := m.Run()
	server.Close()
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// fixture is a unit with a name of its own, which replaces NAME in every manifest and reference.
type fixture struct {
	*testing.T
	hub, outsider *kube.Client
	name          string
	owner         wire.Owner

	mu     sync.Mutex
	writes []string
	// wideLists are the resources that were listed across the whole hub.
	wideLists []string
	// lag holds up the unit's watches while it is locked.
	lag sync.RWMutex
	// beforeWrite, if set, runs before each of the unit's writes is sent.
	beforeWrite func(request string)
}

var fixtures atomic.Int32

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newFixture(t *testing.T, kind contract.Kind) *fixture {
	f := &fixture{T: t, name: fmt.Sprint("unit-", fixtures.Add(1))}
	config := rest.CopyConfig(server.Config())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
				parts := strings.Split(r.URL.Path, "/")
				f.wrote(r.Method + " " + strings.ReplaceAll(strings.Join(parts[len(parts)-2:], "/"), f.name, "NAME"))
			}
			query := r.URL.Query()
			if query.Has("labelSelector") && !query.Has("resourceVersion") && !query.Has("watch") && !query.Has("fieldSelector") && !strings.Contains(r.URL.Path, "/namespaces/") {
				f.mu.Lock()
				f.wideLists = append(f.wideLists, path.Base(r.URL.Path))
				f.mu.Unlock()
			}
			response, err := next.RoundTrip(r)
			if err == nil && query.Has("watch") {
				response.Body = laggingBody{response.Body, &f.lag}
			}
			return response, err
		})
	})
	var err error
	f.hub, err = kube.New(t.Context(), config)
	require.NoError(t, err)
	f.outsider, err = kube.New(t.Context(), server.Config())
	require.NoError(t, err)
	f.owner = f.enrol(contract.UnitID{Kind: kind, Name: f.name})
	return f
}

type laggingBody struct {
	io.ReadCloser
	lag *sync.RWMutex
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.lag.RLock()
	defer b.lag.RUnlock()
	return n, err
}

func (f *fixture) wrote(request string) {
	f.mu.Lock()
	f.writes = append(f.writes, request)
	hook := f.beforeWrite
	f.mu.Unlock()
	if hook != nil {
		hook(request)
	}
}

// takeWrites returns the writes since it was last called.
func (f *fixture) takeWrites() (writes []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	writes, f.writes = f.writes, nil
	return writes
}

// takeObjectWrites is takeWrites without those of the unit's ledger.
func (f *fixture) takeObjectWrites() []string {
	ledger := "PUT configmaps/" + strings.ReplaceAll(kube.UnitLabel(f.owner.Unit), f.name, "NAME")
	return slices.DeleteFunc(f.takeWrites(), func(write string) bool { return write == ledger })
}

func (f *fixture) accept(request apply.Request, replaces ...string) *apply.ChangeSet {
	f.Helper()
	request.Accepted = &wire.Acceptance{Replaces: replaces, At: time.Now()}
	return f.run(request)
}

// awaitCached waits until the unit's cache shows each object as the hub has it.
func (f *fixture) awaitCached(objects ...contract.ObjectRef) {
	f.Helper()
	for _, at := range objects {
		f.await(func() bool {
			live, _ := f.outsider.Get(f.Context(), f.at(at))
			cached, err := f.hub.Cache.Get(f.Context(), f.at(at))
			return err == nil && (live == nil) == (cached == nil) && (live == nil || live.ResourceVersion == cached.ResourceVersion)
		})
	}
}

func (f *fixture) enrol(id contract.UnitID) wire.Owner {
	ledger, err := store.Enrol(f.Context(), f.outsider, wire.Owner{Unit: id}, "fleet")
	require.NoError(f, err)
	return ledger.Owner
}

func (f *fixture) named(text string) string {
	var n int
	_, _ = fmt.Sscanf(f.name, "unit-%d", &n)
	return strings.NewReplacer("NAME", f.name, "MAC:", fmt.Sprintf("02:00:00:%02x:%02x:", n>>8, n&255)).Replace(text)
}

func (f *fixture) objects(manifests ...string) (objects []render.Object) {
	for i, text := range strings.Split(f.named(strings.Join(manifests, "\n---\n")), "\n---\n") {
		objects = append(objects, render.Object{Unstructured: parse(f.T, text), File: "unit.yaml", Line: i + 1})
	}
	return objects
}

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	data, err := yaml.YAMLToJSON([]byte(manifest))
	require.NoError(t, err)
	object := &unstructured.Unstructured{}
	require.NoError(t, object.UnmarshalJSON(data))
	return object
}

func (f *fixture) request(manifests ...string) apply.Request {
	return apply.Request{
		Owner: f.owner, Repo: "fleet", Objects: f.objects(manifests...),
		Keeps: func(string, contract.UnitID, contract.ObjectRef) bool { return true }, InGit: func(contract.UnitID) bool { return true },
		LabelsInGit: func(string) map[string]string { return nil }, EnforcingInGit: func() []policy.Plan { return nil },
	}
}

func (f *fixture) apply(manifests ...string) *apply.ChangeSet { return f.run(f.request(manifests...)) }

func (f *fixture) run(request apply.Request) *apply.ChangeSet {
	f.Helper()
	f.takeWrites()
	changes, err := apply.Run(f.Context(), f.hub, request)
	require.NoError(f, err)
	return changes
}

// create makes objects as somebody else would.
func (f *fixture) create(manifests ...string) {
	f.Helper()
	for _, object := range f.objects(manifests...) {
		resource, err := f.outsider.Resource(f.Context(), object.Ref().ObjectKind, object.GetNamespace())
		require.NoError(f, err)
		_, err = resource.Create(f.Context(), object.Unstructured, metav1.CreateOptions{FieldManager: "someone"})
		require.NoError(f, err)
	}
}

// control changes an object as one of the hub's controllers would.
func (f *fixture) control(at contract.ObjectRef, patch string) {
	f.Helper()
	at = f.at(at)
	body, err := yaml.YAMLToJSON([]byte(f.named(patch)))
	require.NoError(f, err)
	resource, err := f.outsider.Resource(f.Context(), at.ObjectKind, at.Namespace)
	require.NoError(f, err)
	var subresource []string
	if strings.HasPrefix(patch, "status:") {
		subresource = []string{"status"}
	}
	_, err = resource.Patch(f.Context(), at.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "controller"}, subresource...)
	require.NoError(f, err)
}

func (f *fixture) remove(at contract.ObjectRef) {
	record, err := f.outsider.Get(f.Context(), f.at(at))
	require.NoError(f, err)
	require.NoError(f, f.outsider.Delete(f.Context(), record))
}

func (f *fixture) at(at contract.ObjectRef) contract.ObjectRef {
	return kube.Ref(at.ObjectKind, f.named(at.Namespace), f.named(at.Name))
}

func (f *fixture) value(at contract.ObjectRef, path ...string) any {
	f.Helper()
	object, err := f.outsider.Fetch(f.Context(), f.at(at))
	require.NoError(f, err)
	if object == nil {
		return nil
	}
	return kube.ValueAt(object.Object, path...)
}

func (f *fixture) exists(at contract.ObjectRef) bool { return f.value(at, "kind") != nil }

func (f *fixture) writeTombstone(mode contract.Mode) {
	_, err := store.WriteTombstone(f.Context(), f.outsider, f.tombstone(mode, f.owner.Incarnation))
	require.NoError(f, err)
}

var (
	theNamespace  = kube.NamespaceRef("NAME")
	theCluster    = kube.ClusterRef("NAME")
	theDeployment = kube.DeploymentRef("NAME")
	theInstall    = kube.Ref(kube.AgentClusterInstall, "NAME", "NAME")
	theHost       = kube.Ref(kube.Host, "NAME", "node")
	theBMCSecret  = kube.Ref(kube.Secret, "NAME", "bmc")
)

const (
	namespaceYAML = `{apiVersion: v1, kind: Namespace, metadata: {name: NAME}}`
	imageSetYAML  = `{apiVersion: hive.openshift.io/v1, kind: ClusterImageSet, metadata: {name: NAME}, spec: {releaseImage: "r:4.18.1"}}`
	secretsYAML   = `{apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: NAME}, data: {.dockerconfigjson: "e30=\n"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: bmc, namespace: NAME}, stringData: {username: root, password: hunter2}}`
	installYAML = `apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: node, namespace: NAME, annotations: {argocd.argoproj.io/sync-wave: "3", bmac.agent-install.openshift.io/role: master}}
spec: {online: false, bootMACAddress: "MAC:01", bmc: {address: "redfish://NAME/1", credentialsName: bmc}}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata: {name: NAME, labels: {cloud: auto-detect, vendor: auto-detect, rack: a}, annotations: {argocd.argoproj.io/sync-wave: "2"}}
spec: {hubAcceptsClient: true}
---
apiVersion: hive.openshift.io/v1
kind: ClusterDeployment
metadata: {name: NAME, namespace: NAME}
spec: {installed: false, baseDomain: example.com, clusterName: NAME, pullSecretRef: {name: pull}}
---
apiVersion: extensions.hive.openshift.io/v1beta1
kind: AgentClusterInstall
metadata: {name: NAME, namespace: NAME, labels: {tier: one}}
spec: {imageSetRef: {name: NAME}, sshPublicKey: key1, proxy: {httpProxy: "http://a", noProxy: b}, networking: null}
---
{apiVersion: agent-install.openshift.io/v1beta1, kind: InfraEnv, metadata: {name: NAME, namespace: NAME}, spec: {clusterRef: {name: NAME}}}`
	siteYAML = installYAML + "\n---\n" + secretsYAML + "\n---\n" + namespaceYAML
)

func appliedSite(t *testing.T) *fixture {
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	require.Empty(t, f.apply(siteYAML).Waiting)
	return f
}

func installedSite(t *testing.T) *fixture {
	f := appliedSite(t)
	f.install()
	require.NoError(t, apply.MarkConfigured(t.Context(), f.hub, f.owner))
	return f
}

// install does to a site what the hub does.
func (f *fixture) install() {
	f.control(theInstall, `status: {conditions: [{type: Completed, status: "True", reason: InstallationCompleted}]}`)
	f.control(theDeployment, `spec: {installed: true, clusterMetadata: {clusterID: a, infraID: b, adminKubeconfigSecretRef: {name: admin}}}`)
	f.control(theCluster, `metadata: {labels: {cloud: BareMetal, vendor: OpenShift, name: NAME}}`)
	f.control(theHost, `spec: {online: true}`)
}

func edited(manifests string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(manifests)
}

func policyYAML(name, content string) string {
	return fmt.Sprintf(`apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: %s, namespace: NAME, annotations: {ran.openshift.io/ztp-deploy-wave: "1"}}
spec: {disabled: false, remediationAction: inform, policy-templates: [{objectDefinition: {metadata: {name: config}, spec: {%s}}}]}`, name, content)
}

func bindingYAML(policies ...string) string {
	var subjects []string
	for _, policy := range policies {
		subjects = append(subjects, "{apiGroup: policy.open-cluster-management.io, kind: Policy, name: "+policy+"}")
	}
	return `{apiVersion: apps.open-cluster-management.io/v1, kind: PlacementRule, metadata: {name: rule, namespace: NAME}, spec: {}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: binding, namespace: NAME}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: rule}
subjects: [` + strings.Join(subjects, ", ") + `]`
}

func thePolicy(name string) contract.ObjectRef { return kube.Ref(kube.Policy, "NAME", name) }

func newSet(t *testing.T) *fixture {
	f := newFixture(t, contract.KindPolicySet)
	f.create(namespaceYAML)
	return f
}

func (f *fixture) await(condition func() bool) {
	f.Helper()
	require.Eventually(f, condition, time.Minute, 20*time.Millisecond)
}

// serve adds a kind to the hub unless it has it, and returns its definition.
func (f *fixture) serve(served contract.ObjectKind) contract.ObjectRef {
	plural := strings.ToLower(served.Kind) + "s"
	definition := kube.Ref(kube.NewKind("apiextensions.k8s.io/v1", "CustomResourceDefinition"), "", plural+"."+kube.GroupOf(served))
	if !f.exists(definition) {
		f.create(fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: Namespaced
  names: {plural: %s, kind: %s}
  versions: [{name: %s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
			definition.Name, kube.GroupOf(served), plural, served.Kind, path.Base(served.APIVersion)))
	}
	f.await(func() bool {
		_, err := f.outsider.List(f.Context(), served, f.name)
		return err == nil
	})
	return definition
}

func (f *fixture) ledgerRef() contract.ObjectRef {
	return kube.Ref(kube.ConfigMap, contract.Namespace, kube.UnitLabel(f.owner.Unit))
}

func (f *fixture) tombstone(mode contract.Mode, incarnation string) wire.TombstoneRequest {
	confirmed := contract.Confirmation{Mode: mode, Incarnation: incarnation}
	return wire.TombstoneRequest{Claim: wire.Claim{Owner: f.owner, Repo: "fleet"}, Confirmation: confirmed}
}
