package move

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func parse(t *testing.T, kind contract.ObjectKind, text string) object {
	data, err := yaml.YAMLToJSON([]byte("apiVersion: " + kind.APIVersion + "\nkind: " + kind.Kind + "\n" + text))
	require.NoError(t, err)
	o := &unstructured.Unstructured{}
	require.NoError(t, o.UnmarshalJSON(data))
	return o
}

func TestWhichHubHasASite(t *testing.T) {
	t.Parallel()
	going := func(from, to string, at int64, step contract.MoveStep) *wire.Ledger {
		move := contract.Move{From: from, MoveOrder: contract.MoveOrder{To: to}, At: time.Unix(at, 0), Step: step}
		ledger := &wire.Ledger{Move: &move}
		if step == contract.MoveDone {
			ledger.Leave(move)
		}
		return ledger
	}
	type ledgers = map[string]*wire.Ledger
	left, copying := going("b", "a", 2, contract.MoveDone), going("b", "a", 2, contract.MoveCopy)
	gone := going("a", "b", 1, contract.MoveDone)
	for name, c := range map[string]struct {
		ledgers ledgers
		home    string
		heir    *wire.Ledger
	}{
		"new":                       {ledgers{"a": nil, "b": nil}, "a", nil},
		"live on another":           {ledgers{"a": nil, "b": {}}, "b", nil},
		"deprovisioned on another":  {ledgers{"a": nil, "b": {Tombstone: &contract.Confirmation{}, Finished: true}}, "b", nil},
		"on its way here":           {ledgers{"a": copying, "b": copying}, "b", nil},
		"on its way from silence":   {ledgers{"a": copying, "b": nil}, "b", nil},
		"arrived":                   {ledgers{"a": copying, "b": left}, "a", left},
		"back again":                {ledgers{"a": gone, "b": left}, "a", left},
		"gone to a silent hub":      {ledgers{"a": gone, "b": nil}, "b", nil},
		"gone on from there":        {ledgers{"a": gone, "b": going("b", "c", 2, contract.MoveDone), "c": nil}, "c", nil},
		"gone to a hub now removed": {ledgers{"a": gone}, "a", gone},
	} {
		home, heir := Home("a", c.ledgers)
		require.Equal(t, c.home, home, name)
		require.True(t, heir == c.heir, name)
	}
}

func TestWhenAStepIsGivenUp(t *testing.T) {
	t.Parallel()
	down := errors.New("the hub is down")
	for name, c := range map[string]struct {
		step          contract.MoveStep
		stop, waiting string
		err           error
		after         time.Duration
		want          string
	}{
		"waits":          {contract.MoveDeliver, "", "waiting", nil, time.Minute, ""},
		"fails a while":  {contract.MoveCopy, "", "", down, time.Minute, ""},
		"succeeds late":  {contract.MoveCopy, "", "", nil, time.Hour, ""},
		"waits too long": {contract.MoveSwitch, "", "waiting", nil, time.Hour, "after 15m0s it was still waiting"},
		"fails too long": {contract.MoveCopy, "", "", down, time.Hour, "it failed for 15m0s: the hub is down"},
		"is refused":     {contract.MoveCopy, "", "", apierrors.NewBadRequest("no"), 0, "no"},
		"is called off":  {contract.MoveSwitch, "called off", "waiting", nil, 0, "called off"},
		"has arrived":    {contract.MoveSwitch, "called off", "", nil, time.Hour, ""},
	} {
		move := contract.Move{Step: c.step, Since: time.Unix(1, 0)}
		require.Equal(t, c.want, failureOf(move, c.stop, c.waiting, c.err, move.Since.Add(c.after)), name)
	}
}

func TestACopyIsPausedAndResumesAsItsOriginalWas(t *testing.T) {
	t.Parallel()
	const marks = `annotations: {baremetalhost.metal3.io/paused: assisted, baremetalhost.metal3.io/status: saved}`
	original := parse(t, kube.Host, `metadata: {name: node, namespace: s, uid: u, finalizers: [f], `+marks+`}`+"\nstatus: {poweredOn: true}")
	for range 2 {
		require.NoError(t, suspend(original, pauses[kube.Host]))
	}
	copied, err := copyOf(original, "first")
	require.NoError(t, err)
	require.Equal(t, ours, copied.GetAnnotations()[kube.AnnotationPaused])
	require.NotContains(t, copied.GetAnnotations(), annotationHostStatus)
	require.NoError(t, resume(copied))
	require.Equal(t, parse(t, kube.Host, `metadata: {name: node, namespace: s, `+marks+`}`), copied)
}

func TestOnlyWhatNoHubMakesTravels(t *testing.T) {
	t.Parallel()
	all := objects{
		parse(t, kube.ClusterDeployment, `metadata: {name: s, namespace: s, uid: cd}`+"\nspec: {pullSecretRef: {name: pull}}"),
		parse(t, kube.Secret, `metadata: {name: admin, namespace: s, ownerReferences: [{kind: ClusterDeployment, uid: cd}]}`),
		parse(t, kube.Secret, `metadata: {name: pull, namespace: s, ownerReferences: [{kind: ExternalSecret, uid: other}]}`),
		parse(t, kube.Secret, `metadata: {name: by-hand, namespace: s}`),
		parse(t, kube.Secret, `metadata: {name: s-import, namespace: s}`),
		parse(t, kube.Secret, `metadata: {name: token, namespace: s}`+"\ntype: kubernetes.io/service-account-token"),
		parse(t, kube.Secret, `metadata: {name: add-on, namespace: s, ownerReferences: [{kind: ManagedClusterAddOn, uid: other}]}`),
		parse(t, kube.ConfigMap, `metadata: {name: kube-root-ca.crt, namespace: s}`),
	}
	require.Equal(t, all[:4], all.travelling(contract.Site("s")))
}

func TestAKubeconfigCountsOnceItsOwnGenerationIsApplied(t *testing.T) {
	t.Parallel()
	work := func(applied string) object {
		return parse(t, kube.ManifestWork, "metadata: {generation: 2}\nspec: {workload: {manifests: [{data: {kubeconfig: new}}]}}\n"+
			`status: {conditions: [{type: Applied, status: "True", observedGeneration: `+applied+`}]}`)
	}
	require.True(t, delivered(work("2"), "new"))
	require.False(t, delivered(work("1"), "new"))
	require.False(t, delivered(work("2"), "newer"))
}

func TestWhatCannotBeMovedSafelyIsRefused(t *testing.T) {
	t.Parallel()
	const own = "metadata: {name: s, namespace: s, labels: {siteconfig.open-cluster-management.io/owned-by: s_s}}\n"
	for says, o := range map[string]object{
		"not the site's own":    parse(t, kube.Host, "metadata: {name: node, namespace: s}\nstatus: {provisioning: {state: provisioned}}"),
		"is not provisioned":    parse(t, kube.Host, own+"status: {provisioning: {state: provisioning}}"),
		"neither an assisted":   parse(t, kube.ClusterDeployment, own),
		"take its hosts back":   parse(t, kube.InfraEnv, own),
		"outside the namespace": parse(t, kube.ImageClusterInstall, own+"spec: {bareMetalHostRef: {namespace: pool}}"),
	} {
		c := &checker{Mover: Mover{Owner: wire.Owner{Unit: contract.Site("s")}}}
		c.checkObject(o)
		require.Len(t, c.obstacles, 1, says)
		require.Contains(t, c.obstacles[0], says)
	}
}
