package library

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestARenderThatMayYetSucceedIsNotRemembered(t *testing.T) {
	const generator = "{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, metadata: {name: g}, " +
		"policyDefaults: {namespace: lab}, policies: [{name: p, manifests: [{path: secret.yaml}]}]}"
	tooLarge := "generators: [oslo.yaml, set.yaml]\npatches:\n- target: {kind: Namespace|Policy}\n  patch: |\n"
	for i := range 30 {
		tooLarge += fmt.Sprintf("    - {op: copy, from: /metadata, path: /metadata/copy%d}\n", i)
	}
	h := newHistory(t)
	h.push("kustomization", tooLarge, "oslo", site("oslo"), "set", generator, "secret", secret("lab"))
	c, err := h.repo.Catalog(t.Context(), h.base)
	require.NoError(t, err)
	require.Empty(t, EnforcingInGit(c)())
	LabelsInGit(c)("oslo")

	set, found := c.Unit(contract.PolicySet("lab", "g"))
	require.True(t, found)
	_, remembered := plans.Get(set.ID.String() + " " + set.Digest)
	require.False(t, remembered)
	oslo, found := c.Unit(contract.Site("oslo"))
	require.True(t, found)
	_, remembered = clusterLabels.Get("oslo " + oslo.Digest)
	require.False(t, remembered)
}
