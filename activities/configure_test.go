package activities

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/pace"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// put writes an object and its status, and waits for the cache. SITE stands for the name of the worker's first repository.
func (w *worker) put(manifest string) {
	object := &unstructured.Unstructured{}
	require.NoError(w, yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "SITE", w.north)), &object.Object))
	at := kube.Ref(kube.NewKind(object.GetAPIVersion(), object.GetKind()), object.GetNamespace(), object.GetName())
	resource, err := w.Hub.Resource(w.Context(), at.ObjectKind, at.Namespace)
	require.NoError(w, err)
	written, err := resource.Apply(w.Context(), at.Name, object, metav1.ApplyOptions{FieldManager: "test"})
	if err == nil && object.Object["status"] != nil {
		written, err = resource.ApplyStatus(w.Context(), at.Name, object, metav1.ApplyOptions{FieldManager: "test"})
	}
	require.NoError(w, err)
	require.NoError(w, w.Hub.Cache.Await(w.Context(), kube.Scope{Kind: at.ObjectKind}, at, written.GetResourceVersion()))
}

// subscribed returns the judge of a site whose policy is enforced and Compliant, and asks for a Subscription with more in its spec.
func subscribed(t *testing.T, more string) (*policyJudge, *spokes.Fleet) {
	w := newWorker(t)
	w.push(w.north, imageSet(w.north, "4.18.1"))
	fleet, err := spokes.Start(spokes.Options{Step: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, fleet.Close()) })
	require.NoError(t, fleet.Add("s", spokes.Spec{Version: "4.18.5"}))
	kubeconfig, _ := fleet.Kubeconfig("s")
	const policy = "{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, "
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Namespace, metadata: {name: SITE}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: admin, namespace: SITE}, data: {kubeconfig: ` + base64.StdEncoding.EncodeToString(kubeconfig) + `}}`,
		`{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, metadata: {name: SITE, namespace: SITE},
			spec: {clusterMetadata: {adminKubeconfigSecretRef: {name: admin}}}}`,
		`{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: SITE}, spec: {},
			status: {conditions: [{type: ManagedClusterConditionAvailable, status: "True"}]}}`,
		policy + `metadata: {name: SITE, namespace: default}, spec: {remediationAction: inform}}`,
		policy + `metadata: {name: default.SITE, namespace: SITE, labels: {policy.open-cluster-management.io/root-policy: default.SITE}},
			spec: {remediationAction: enforce, policy-templates: [{objectDefinition: {kind: ConfigurationPolicy, metadata: {name: ptp},
				spec: {object-templates: [{objectDefinition: {apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
					metadata: {name: ptp, namespace: timing}, spec: {installPlanApproval: Manual, ` + more + `}}}]}}}]},
			status: {compliant: Compliant}}`,
	} {
		w.put(manifest)
	}
	claim := wire.Claim{Owner: wire.Owner{Unit: contract.Site(w.north)}, Repo: w.north}
	fleet.Subscribe("s", spokes.Subscription{Namespace: "timing", Name: "ptp", Channel: "stable-1.0"})
	for fleet.Advance("s") {
	}
	fleet.Subscribe("s", spokes.Subscription{Namespace: "timing", Name: "ptp", Channel: "stable-2.0", Manual: true})
	return &policyJudge{Units: &Units{w.Environment}, PolicyWait: wire.PolicyWait{Claim: claim, Only: []string{w.north}}}, fleet
}

// look is one turn of AwaitPolicies.
func (j *policyJudge) look(t *testing.T, soaked bool) wire.Waves {
	if j.Known.Enforce {
		require.NoError(t, j.tendOperators(t.Context()))
	}
	step, err := j.step(t.Context(), j.Hub, soaked)
	require.NoError(t, err)
	j.Known = step.Waves
	return step.Waves
}

func TestARolloutWaitsUntilOLMHasReactedAndSettled(t *testing.T) {
	for more, want := range map[string]string{"": "ptp.v2.0.1", "startingCSV: ptp.v2.0.0": "ptp.v2.0.0"} {
		judge, fleet := subscribed(t, more)
		require.False(t, judge.look(t, false).Done)
		before := judge.look(t, false)
		require.Equal(t, 30*time.Second, before.Soak, "the Subscription still shows its old status")

		var said string
		for moving := true; moving; {
			moving = fleet.Advance("s")
			waves := judge.look(t, false)
			require.False(t, waves.Done)
			said, moving = fmt.Sprintln(said, waves.Message), moving || waves.Soak == 0
		}
		require.Contains(t, said, want+" is Installing")
		status, _ := fleet.Subscription("s", "timing", "ptp")
		require.Equal(t, want, status.InstalledCSV)
		require.NotEqual(t, before.Streak, judge.Known.Streak, "the wait starts again")
		require.True(t, judge.look(t, true).Done)
	}
}

func TestARolloutNeverPassesAnOperatorThatItCannotSee(t *testing.T) {
	judge, fleet := subscribed(t, "")
	fleet.SetOffline("s", true)
	for range 3 {
		require.False(t, judge.look(t, true).Done)
	}
	require.Contains(t, judge.Known.Message, "cannot approve")
}

func TestOnlyANewSitesFirstLookPassesAFullGate(t *testing.T) {
	full := &Units{&Environment{Gate: new(pace.Gate)}}
	passes := func(wait wire.PolicyWait) (looked bool) {
		env := new(testsuite.WorkflowTestSuite).NewTestActivityEnvironment()
		try := func(ctx context.Context) error {
			ended, end := context.WithCancel(ctx)
			end()
			return full.inTurn(ended, wait, func() error { looked = true; return nil })
		}
		env.RegisterActivity(try)
		_, err := env.ExecuteActivity(try)
		require.Equal(t, looked, err == nil, err)
		return looked
	}
	require.True(t, passes(wire.PolicyWait{}))
	require.False(t, passes(wire.PolicyWait{Known: wire.Waves{Message: "waiting for a policy"}}))
	require.False(t, passes(wire.PolicyWait{Operation: &contract.OperationRef{}}))
}
