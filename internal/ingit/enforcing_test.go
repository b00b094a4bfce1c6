package ingit

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
)

const (
	secret = "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: lab}}"
	site   = `apiVersion: ran.openshift.io/v1
kind: SiteConfig
spec:
  clusterImageSetNameRef: release
  clusters:
  - clusterName: oslo
    extraManifests: {searchPaths: []}
    nodes: [{hostName: du}]
`
)

func TestARenderThatMayYetSucceedIsNotRemembered(t *testing.T) {
	const generator = "{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, metadata: {name: g}, " +
		"policyDefaults: {namespace: lab}, policies: [{name: p, manifests: [{path: secret.yaml}]}]}"
	const patched = "generators: [oslo.yaml, set.yaml]\ncommonAnnotations: {team: ran}\n"
	// With this the process that runs kustomize cannot start.
	t.Setenv("GOMEMLIMIT", "malformed")
	dir := t.TempDir()
	for name, text := range map[string]string{"kustomization": patched, "oslo": site, "set": generator, "secret": secret} {
		require.NoError(t, os.WriteFile(dir+"/"+name+".yaml", []byte(text), 0o600))
	}
	c, err := catalog.Checkout{Dir: dir}.Load("lab")
	require.NoError(t, err)
	require.Empty(t, Enforcing(c)())
	Labels(c)("oslo")

	set, found := c.Unit(contract.PolicySet("lab", "g"))
	require.True(t, found)
	_, remembered := plans.Get(set.ID.String() + " " + set.Digest)
	require.False(t, remembered)
	_, problems := set.Render(catalog.RenderOptions{})
	require.True(t, contract.AnyProvisional(problems), problems)
	oslo, found := c.Unit(contract.Site("oslo"))
	require.True(t, found)
	_, remembered = clusterLabels.Get("oslo " + oslo.Digest)
	require.False(t, remembered)
}
