package validate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/tests/need"
)

func site(name, bmc, mac string) string {
	return fmt.Sprintf(`apiVersion: ran.openshift.io/v1
kind: SiteConfig
spec:
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  clusters:
  - clusterName: %[1]s
    clusterLabels: {site: %[1]s}
    nodes:
    - hostName: du.%[1]s.example.com
      bmcAddress: %[2]s
      bmcCredentialsName: {name: bmc}
      bootMACAddress: "00:00:5e:00:53:%[3]s"
      nodeNetwork:
        interfaces: [{name: eno1, macAddress: "00:00:5e:00:53:%[3]s"}]
        config: {interfaces: [{name: eno1}]}
`, name, bmc, mac)
}

func template(name, rules string) string {
	return fmt.Sprintf(`apiVersion: ran.openshift.io/v1
kind: PolicyGenTemplate
metadata: {name: %s, namespace: ztp}
spec:
  bindingRules: {%s}
  sourceFiles: [{fileName: TimingOperatorNamespace.yaml, policyName: config}]
`, name, rules)
}

const bmcOfA = "redfish-virtualmedia://bmc.example.com/redfish/v1/Systems/1"

// problemsBeside validates the site a beside one more file.
func problemsBeside(t *testing.T, other string) (errs, warnings string) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(site("a", bmcOfA, "aa")), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "b.yaml"), []byte(other), 0o600))
	c, err := catalog.Checkout{Dir: dir, Reference: filepath.Join(need.Root(t), "examples", "reference")}.Load("lab")
	require.NoError(t, err)
	for _, p := range Problems(c) {
		if p.Warning {
			warnings += p.String() + "\n"
		} else {
			errs += p.String() + "\n"
		}
	}
	return errs, warnings
}

func TestSoundFleetsHaveNoProblem(t *testing.T) {
	for _, other := range []string{
		site("b", "redfish-virtualmedia://bmc.example.com/redfish/v1/Systems/2", "bb"),
		site("b", "redfish-virtualmedia://bmc.example.com:8443/redfish/v1/Systems/1", "bb"),
		template("own", "site: a"), template("named", "name: a"), template("hub", "name: local-cluster"), template("later", `openshiftVersion-major: "4"`),
	} {
		errs, warnings := problemsBeside(t, other)
		assert.Empty(t, errs+warnings, other)
	}
}

func TestClashesAcrossTheFleetAreErrors(t *testing.T) {
	const elsewhere = "redfish://192.0.2.1/redfish/v1/Systems/1"
	for want, other := range map[string]string{
		`b.yaml:12: spec.clusters[0].nodes[0].bmcAddress: the host "du.a.example.com" of the site "a" has the same BMC (a.yaml:12)`: site("b", "idrac-virtualmedia+https://me:hunter2@BMC.example.com:443/redfish/v1/Systems/1/", "bb"),
		`a.yaml:14: spec.clusters[0].nodes[0].bootMACAddress: the host "du.b.example.com" of the site "b" has the same MAC`:         site("b", elsewhere, "AA"),
		`b.yaml:1: spec.bootMACAddress: the host "du.a.example.com" of the site "a" has the same MAC`: `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: h, namespace: b}, spec: {bootMACAddress: "00:00:5e:00:53:aa"}}
---
{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, metadata: {name: b, namespace: b}}`,
		`the site "a" is also defined at a.yaml:8`:            site("a", elsewhere, "bb"),
		`"ManagedCluster a" comes from both site/a and resou`: "apiVersion: cluster.open-cluster-management.io/v1\nkind: ManagedCluster\nmetadata: {name: a}",
	} {
		errs, warnings := problemsBeside(t, other)
		assert.Contains(t, errs, want)
		assert.NotContains(t, errs+warnings, "hunter2")
	}
}

func TestLikelyMistakesAreWarnings(t *testing.T) {
	for want, other := range map[string]string{
		`b.yaml:3: metadata.name: the policy "typo-config" binds no site`: template("typo", "site: aa"),
		`did you mean "clusterLabels"?`:                                   strings.Replace(site("b", bmcOfA+"0", "bb"), "clusterLabels", "clusterLables", 1),
		"bootMACAddress":                                                  site("b", bmcOfA+"0", "b"),
		`b.yaml:1: the hub would refuse the name "Ztp" for a Namespace`:   "apiVersion: v1\nkind: Namespace\nmetadata: {name: Ztp}",
		`the name "a.b" for a Namespace`:                                  "apiVersion: v1\nkind: Secret\nmetadata: {name: s.t, namespace: a.b}",
		`the name "s_t" for a Secret`:                                     "apiVersion: v1\nkind: Secret\nmetadata: {name: s_t, namespace: a}",
		`the name "Tromsø-config" for a Policy`:                           template("Tromsø", "site: a"),
		`the ClusterDeployment "b" is no site`:                            "{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment, metadata: {name: b, namespace: c}}",
		"the file defines nothing":                                        "# off\n",
	} {
		errs, warnings := problemsBeside(t, other)
		assert.Empty(t, errs)
		assert.Contains(t, warnings, want)
	}
}

func TestRenderGivesNothingOnAnyError(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "good.yaml"), []byte("apiVersion: v1\nkind: Namespace\nmetadata: {name: n}"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bad.yaml"), []byte("{"), 0o600))
	c, err := catalog.Checkout{Dir: dir}.Load("lab")
	require.NoError(t, err)
	objects, problems := Render(c)
	require.Empty(t, objects)
	require.Len(t, contract.Errors(problems), 1)
}
