package precache

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func softwareWith(t *testing.T, spec string) (software, error) {
	policy := &unstructured.Unstructured{}
	require.NoError(t, yaml.Unmarshal([]byte(`spec: {policy-templates: [{objectDefinition: {spec: {`+spec+`}}}]}`), &policy.Object))
	return softwareIn(policy)
}

func TestPoliciesNameTheReleaseTheCatalogsAndTheOperators(t *testing.T) {
	t.Parallel()
	found, err := softwareWith(t, `object-templates: [
  {objectDefinition: {kind: ClusterVersion, spec: {channel: stable-4.19, upstream: "https://graph.example.com"}}},
  {objectDefinition: {kind: ClusterVersion, spec: {desiredUpdate: {version: 4.19.3}}}},
  {objectDefinition: {kind: CatalogSource, spec: {image: "index:new"}}},
  {objectDefinition: {kind: CatalogSource, spec: {image: "index:old"}}, complianceType: MustNotHave},
  {objectDefinition: {kind: Subscription, spec: {name: ptp, channel: stable}}},
  {objectDefinition: {kind: Subscription, status: {state: AtLatestKnown}}}]`)
	require.NoError(t, err)
	require.Equal(t, software{
		release{Version: "4.19.3", Upstream: "https://graph.example.com", Channel: "stable-4.19"}, []string{"index:new"}, []string{"ptp:stable"},
	}, found)

	_, err = softwareWith(t, `object-templates: [
  {objectDefinition: {kind: ClusterVersion, spec: {desiredUpdate: {version: 4.19.3}}}},
  {objectDefinition: {kind: ClusterVersion, spec: {desiredUpdate: {version: 4.19.4}}}}]`)
	require.ErrorContains(t, err, `has "4.19.4" where another has "4.19.3"`)
}

func TestARawTemplateIsReadWithoutItsActions(t *testing.T) {
	t.Parallel()
	const raw = "{{ if true }}\n- objectDefinition:\n    kind: Subscription\n    metadata: {name: {{ .Name }} }\n" +
		"    spec:\n      name: ptp\n      channel: %s\n{{- end }}\n"
	found, err := softwareWith(t, "object-templates-raw: "+strconv.Quote(fmt.Sprintf(raw, "stable")))
	require.NoError(t, err)
	require.Equal(t, []string{"ptp:stable"}, found.operators)
	require.False(t, found.hasTemplate())

	found, err = softwareWith(t, "object-templates-raw: "+strconv.Quote(fmt.Sprintf(raw, "{{hub .Channel hub}}")))
	require.NoError(t, err)
	require.True(t, found.hasTemplate())
}

func TestAReleaseThatTheClusterDoesNotListIsLookedUpInThePoliciesGraph(t *testing.T) {
	t.Parallel()
	graph := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("channel") != "stable-4.19" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = io.WriteString(w, `{"nodes":[{"version":"4.19.2","payload":"graph:2"},{"version":"4.19.3","payload":"graph:3"}]}`)
	}))
	defer graph.Close()
	var cluster upgrade.ClusterVersion
	cluster.Status.AvailableUpdates = []upgrade.Release{{Version: "4.19.2", Image: "cluster:2"}}
	for want, r := range map[string]release{
		"own:2":     {"4.19.2", "own:2", graph.URL, "stable-4.19"},
		"cluster:2": {"4.19.2", "", graph.URL, "stable-4.19"},
		"graph:3":   {"4.19.3", "", graph.URL, "stable-4.19"},
		"":          {"", "", graph.URL, "stable-4.19"},
	} {
		image, err := r.resolve(t.Context(), cluster)
		require.NoError(t, err)
		require.Equal(t, want, image)
	}
	_, err := release{"4.19.4", "", graph.URL, "stable-4.19"}.resolve(t.Context(), cluster)
	require.ErrorAs(t, err, &problem{})
	_, err = release{"4.19.3", "", graph.URL + "?token=hunter2", "other"}.resolve(t.Context(), cluster)
	require.ErrorContains(t, err, "answers 400")
	require.NotErrorAs(t, err, &problem{})
	require.NotContains(t, err.Error(), "hunter2")
}

func TestAPlansDigestIgnoresOrderAndWhatIsNotPulled(t *testing.T) {
	t.Parallel()
	digest := func(wanted contract.UpgradePreCache) string {
		request := contract.UpgradeRequest{To: "4.19.3", Image: "release:1", PreCache: &wanted}
		plan, err := Planner{JobImage: "talm:1"}.Plan(t.Context(), Site{Machines: 1}, request, request.To)
		require.NoError(t, err)
		require.Empty(t, plan.Problem)
		return plan.Digest()
	}
	first := digest(contract.UpgradePreCache{Images: []string{"a:1", "b:1"}})
	require.Equal(t, first, digest(contract.UpgradePreCache{Images: []string{"b:1", "a:1", "b:1"}, Space: "1GiB", JobImage: "other:1"}))
	require.NotEqual(t, first, digest(contract.UpgradePreCache{Images: []string{"a:1"}, Exclude: []string{"b:1"}}))
}

func TestWhatPoliciesGiveIsHeldToARequestsRules(t *testing.T) {
	t.Parallel()
	for want, plan := range map[string]wire.PreCachePlan{
		"is not an image":           {Release: "--tls-verify=false release:1"},
		"a catalog and no operator": {Catalogs: []string{"index:1"}},
		"nothing to pull":           {Operators: []string{"ptp:stable"}},
	} {
		require.ErrorContains(t, check(plan), want)
	}
}
