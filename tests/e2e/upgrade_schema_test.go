package e2e

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/wire"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

var spokeResources = []schema.GroupVersionResource{
	{Group: "config.openshift.io", Version: "v1", Resource: "clusterversions"},
	{Group: "config.openshift.io", Version: "v1", Resource: "clusteroperators"},
	{Group: "machineconfiguration.openshift.io", Version: "v1", Resource: "machineconfigpools"},
	{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "subscriptions"},
	{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "installplans"},
	{Group: "operators.coreos.com", Version: "v1alpha1", Resource: "clusterserviceversions"},
	{Version: "v1", Resource: "configmaps"},
}

// spokeAPI is an API server, reached both as ztpflow does and as any other client.
type spokeAPI struct {
	*spoke.Client
	objects dynamic.Interface
}

func reachSpokeAPI(t *testing.T, kubeconfig []byte) spokeAPI {
	client, err := spoke.Connect(kubeconfig)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	return spokeAPI{client, dynamic.NewForConfigOrDie(config)}
}

// apiWithSpokeCRDs borrows the hub's API server, where nothing acts on a spoke's kinds.
func apiWithSpokeCRDs(t *testing.T, e h.Env, crds string) spokeAPI {
	files, err := filepath.Glob(filepath.Join(crds, "*.yaml"))
	require.NoError(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		e.Hub.Apply(t, string(text))
	}
	e.Hub.Apply(t, h.Documents(h.Namespace("openshift-config"), h.Namespace("openshift-config-managed"), h.Namespace("up-schema")))
	config, err := clientcmd.LoadFromFile(e.Hub.Kubeconfig)
	require.NoError(t, err)
	require.NoError(t, clientcmdapi.FlattenConfig(config))
	kubeconfig, err := clientcmd.Write(*config)
	require.NoError(t, err)
	api := reachSpokeAPI(t, kubeconfig)
	for _, resource := range spokeResources {
		h.Await(t, resource.Resource, func() error {
			_, err := api.objects.Resource(resource).List(t.Context(), metav1.ListOptions{Limit: 1})
			return err
		})
	}
	return api
}

// copyTo makes every object anew, with unknown fields refused.
func (from spokeAPI) copyTo(t *testing.T, to spokeAPI) {
	for _, resource := range spokeResources {
		list, err := from.objects.Resource(resource).List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		for _, object := range list.Items {
			target, generation := to.objects.Resource(resource).Namespace(object.GetNamespace()), object.GetGeneration()
			_ = target.Delete(t.Context(), object.GetName(), metav1.DeleteOptions{})
			object.SetResourceVersion("")
			created, err := target.Create(t.Context(), &object, metav1.CreateOptions{FieldValidation: "Strict"})
			require.NoError(t, err)
			if status, has := object.Object["status"].(map[string]any); has {
				// A new object starts again at generation 1.
				if observed, has, _ := unstructured.NestedInt64(status, "observedGeneration"); has {
					status["observedGeneration"] = observed - generation + 1
				}
				created.Object["status"] = status
				_, err = target.UpdateStatus(t.Context(), created, metav1.UpdateOptions{FieldValidation: "Strict"})
				require.NoError(t, err)
			}
		}
	}
}

// Simulated spokes are served from memory, where no schema checks them or what is sent to them.
func TestASpokesObjectsAndOurPatchesFitTheRealSchemas(t *testing.T) {
	crds := need.Shared(t, "crds/spoke")
	served, ctx := apiWithSpokeCRDs(t, h.Shared(t), crds), t.Context()
	fleet, err := spokes.Start(spokes.Options{Step: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Close()) })
	require.NoError(t, fleet.Add("s", spokes.Spec{Version: "4.18.20", ControlPlane: 3, Workers: 2}))
	kubeconfig, _ := fleet.Kubeconfig("s")
	simulated := reachSpokeAPI(t, kubeconfig)

	want := contract.UpgradeSubscription{Namespace: "up-schema", Name: "timing", Channel: "stable-2.0", CSV: "timing.v2.0.1"}
	request := contract.UpgradeRequest{
		To: "4.19.3", Acknowledge: []string{"ack-4.18-api-removals"}, Override: []string{contract.UpgradeCheckRecommended},
		Gates: []contract.UpgradeGate{{API: "machineconfigpools.machineconfiguration.openshift.io/v1"}, {API: "widgets.absent.example.com"}},
	}
	read := func(api spokeAPI) wire.Reading {
		reading, err := api.Read(ctx, wire.Query{Request: request, Target: request.To, Gates: true, Subscription: &want})
		require.NoError(t, err)
		return reading
	}
	mirror := func(faults map[string]string) {
		require.NoError(t, fleet.SetFaults("s", faults))
		for fleet.Advance("s") {
		}
		simulated.copyTo(t, served)
		require.Equal(t, read(simulated), read(served))
	}

	fleet.Subscribe("s", spokes.Subscription{Namespace: want.Namespace, Name: want.Name, Channel: "stable-1.0", Manual: true})
	mirror(map[string]string{spokes.FaultPrefix + "admin-gate": "4.18", spokes.FaultPrefix + "not-recommended": "4.19.3"})
	for _, api := range []spokeAPI{served, simulated} {
		require.NoError(t, api.SetChannel(ctx, "eus-4.20"))
		require.NoError(t, api.HoldPools(ctx, "one"))
		require.NoError(t, api.RequestUpdate(ctx, request, request.To))
		plan, err := api.ApproveTowards(ctx, want)
		require.NoError(t, err)
		require.NotEmpty(t, plan)
		require.NoError(t, api.Subscribe(ctx, want))
		reading := read(api)
		require.Equal(t, []string{"worker"}, reading.HeldPools)
		require.Empty(t, reading.Subscription.Approve)
		require.Len(t, reading.ClosedGates, 1)
	}

	version := served.objects.Resource(spokeResources[0])
	requested := func() bool {
		object, err := version.Get(ctx, "version", metav1.GetOptions{})
		require.NoError(t, err)
		_, has, _ := unstructured.NestedMap(object.Object, "spec", "desiredUpdate")
		return has
	}
	require.True(t, requested())
	started, err := served.Withdraw(ctx, request.To)
	require.NoError(t, err)
	require.False(t, started || requested())
	require.NoError(t, served.ReleasePools(ctx))
	require.Empty(t, read(served).HeldPools)
	plan, err := served.ApprovePlan(ctx, want.Namespace, "no-such-subscription")
	require.NoError(t, err)
	require.Empty(t, plan)

	mirror(map[string]string{spokes.FaultPrefix + "hold": "etcd"})
	mirror(nil)
	require.True(t, read(served).ControlPlaneDone(nil))
}
