package validate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
)

const houseInstance = `apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: visby, namespace: visby}
spec:
  clusterName: visby
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  templateRefs: [{name: house, namespace: templates}]
  nodes:
  - hostName: du.visby.example.com
    bmcAddress: redfish://192.0.2.7/redfish/v1/Systems/1
    bmcCredentialsName: {name: bmc}
    bootMACAddress: "00:00:5e:00:53:07"
    templateRefs: [{name: ai-node-template-v1, namespace: open-cluster-management}]
`

func TestTemplatesThatOnlyAHubMayHaveAreAWarningButCannotBeRendered(t *testing.T) {
	t.Parallel()
	errs, warnings := problemsBeside(t, houseInstance)
	require.Empty(t, errs)
	require.Contains(t, warnings, `b.yaml:9: spec.templateRefs[0]: the templates "templates/house" are neither built in nor in the repository, `+
		"so they could not be checked")
	require.Contains(t, warnings, `did you mean "ai-node-templates-v1"?`)

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(houseInstance), 0o600))
	c, err := catalog.Checkout{Dir: dir}.Load("lab")
	require.NoError(t, err)
	_, problems := Render(c)
	require.Len(t, contract.Errors(problems), 2)
}

func TestAGeneratedObjectNeedsItsNamespaceToo(t *testing.T) {
	t.Parallel()
	errs, _ := problemsBeside(t, houseInstance+`---
apiVersion: v1
kind: ConfigMap
metadata: {name: house, namespace: templates}
data: {Notes: "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}"}
`)
	require.Contains(t, errs, `b.yaml:9: the ConfigMap "notes" has no namespace`)
}
