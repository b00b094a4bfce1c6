package convert

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/validate"
	"github.com/ztpflow/ztpflow/tests/need"
)

const oslo = `apiVersion: ran.openshift.io/v1
kind: SiteConfig
spec:
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  clusters:
  - clusterName: oslo
    clusterLabels: {common: true, release: 4.10, du: ""}
    cpuPartitioningMode: AllNodes
    installConfigOverrides: '{"fips": true}'
    serviceNetwork: [172.30.0.0/16]
    apiVIP: 192.0.2.9
    nodes:
    - hostName: du.oslo
      bmcAddress: redfish://192.0.2.1/redfish/v1/Systems/1
      bmcCredentialsName: {name: bmc}
      bootMACAddress: "10:20:30:40:50:00"
      nodeLabels: {rack: "7"}
`

func folderWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func run(t *testing.T, from catalog.Checkout, out string) (Report, error) {
	c, err := from.Load("lab")
	require.NoError(t, err)
	return Run(c, slices.DeleteFunc(c.Units(), func(u *catalog.Unit) bool { return !Convertible(u) }), Options{out, "acm"})
}

// converted converts the one site of some files, and returns what the new folder renders to.
func converted(t *testing.T, files map[string]string) (Site, map[contract.ObjectRef]render.Map) {
	out := filepath.Join(t.TempDir(), "new", "folder")
	report, err := run(t, catalog.Checkout{Dir: folderWith(t, files), Reference: filepath.Join(need.Root(t), "examples", "reference")}, out)
	require.NoError(t, err)
	require.Len(t, report.Sites, 1)
	return report.Sites[0], renderFolder(t, out)
}

func renderFolder(t *testing.T, dir string) map[contract.ObjectRef]render.Map {
	c, err := catalog.Checkout{Dir: dir}.Load("lab")
	require.NoError(t, err)
	objects, problems := validate.Render(c)
	require.Empty(t, contract.Errors(problems))
	byRef := map[contract.ObjectRef]render.Map{}
	for _, o := range objects {
		byRef[o.Ref()] = o.Object
	}
	return byRef
}

func differing(site Site) (fields []string) {
	for _, d := range site.Differences {
		for _, f := range d.Fields {
			fields = append(fields, d.Kind+" "+f.Path)
		}
	}
	return fields
}

func TestASiteKeepsItsValuesItsPatchesAndItsExtraManifests(t *testing.T) {
	t.Parallel()
	site, objects := converted(t, map[string]string{"oslo.yaml": oslo, "kustomization.yaml": `generators: [oslo.yaml]
patches:
- {target: {kind: ManagedCluster}, patch: '- {op: add, path: /metadata/labels/region, value: north}'}
- {target: {kind: KlusterletAddonConfig}, patch: '- {op: replace, path: /spec/searchCollector/enabled, value: true}'}
`})
	require.Equal(t, Same, site.Outcome, "%+v", site)
	assert.Subset(t, render.MapAt(objects[kube.ClusterRef("oslo")], "metadata", "labels"),
		render.Map{"common": "true", "release": "4.10", "du": "", "region": "north"})
	assert.Equal(t, true, kube.ValueAt(objects[kube.Ref(kube.AddonConfig, "oslo", "oslo")], "spec", "searchCollector", "enabled"))
	install := objects[kube.Ref(kube.AgentClusterInstall, "oslo", "oslo")]
	assert.Equal(t, `{"networking":{"networkType":"OVNKubernetes"},"cpuPartitioningMode":"AllNodes","fips":true}`,
		render.TextAt(install, "metadata", "annotations", annotationInstallConfig))
	assert.Equal(t, []any{"192.0.2.9"}, kube.ValueAt(install, "spec", "apiVIPs"))
	assert.Equal(t, []any{render.Map{"name": "oslo"}}, kube.ValueAt(install, "spec", "manifestsConfigMapRefs"))
	assert.Contains(t, render.TextAt(objects[kube.Ref(kube.ConfigMap, "oslo", "oslo")], "data", "50-master-journal-size.yaml"), "MachineConfig")
	assert.Contains(t, objects, kube.NamespaceRef("oslo"))
}

func TestWhatAClusterInstanceCannotSayIsListed(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string][2]string{
		"BareMetalHost spec.userData.name":      {"nodeLabels", "userData: {name: keys}\n      nodeLabels"},
		"ManagedCluster metadata.labels.vendor": {"common: true", "vendor: OpenShift"},
		"AgentClusterInstall spec.networking":   {"serviceNetwork: [172.30.0.0/16]", ""},
	} {
		site, _ := converted(t, map[string]string{"oslo.yaml": strings.Replace(oslo, edit[0], edit[1], 1)})
		assert.Equal(t, Differs, site.Outcome)
		assert.Equal(t, []string{want}, differing(site))
	}
}

func TestANamespaceInGitIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	site, objects := converted(t, map[string]string{"oslo.yaml": oslo + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: oslo, labels: {a: b}}}"})
	assert.Equal(t, Same, site.Outcome)
	assert.NotContains(t, objects, kube.NamespaceRef("oslo"))
}

func TestASiteThatFailsIsNotListed(t *testing.T) {
	t.Parallel()
	for want, edit := range map[string][2]string{
		`oslo/clusterinstance.yaml`: {"cpuPartitioningMode: AllNodes", "networkType: Calico"},
		"no master node":            {"nodeLabels", "role: worker\n      nodeLabels"},
		"cannot be the name":        {"clusterName: oslo", "clusterName: ../oslo"},
	} {
		site, objects := converted(t, map[string]string{"oslo.yaml": strings.Replace(oslo, edit[0], edit[1], 1)})
		require.Equal(t, Failed, site.Outcome)
		assert.Contains(t, site.Problems[0].String(), want)
		assert.Empty(t, objects)
	}
}

func TestNothingIsWrittenIntoAFolderInUse(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"oslo.yaml": oslo})
	for _, out := range []string{dir, filepath.Join(dir, "oslo.yaml")} {
		_, err := run(t, catalog.Checkout{Dir: dir}, out)
		require.ErrorContains(t, err, "--out")
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	text, err := os.ReadFile(filepath.Join(dir, "oslo.yaml"))
	require.NoError(t, err)
	require.Equal(t, oslo, string(text))
}

func TestTheRecordedSiteConfigsConvert(t *testing.T) {
	t.Parallel()
	root := need.Shared(t, "conformance")
	recorded, err := filepath.Glob(filepath.Join(root, "siteconfig", "*", "expected.json"))
	require.NoError(t, err)
	require.NotEmpty(t, recorded)
	unlike := map[string]string{}
	for _, file := range recorded {
		dir, out := filepath.Dir(file), t.TempDir()
		report, err := run(t, catalog.Checkout{Dir: filepath.Join(dir, "input"), Reference: filepath.Join(root, "reference")}, out)
		require.NoError(t, err)
		objects := renderFolder(t, out)
		for _, site := range report.Sites {
			assert.Equal(t, site.Outcome != Failed, objects[kube.DeploymentRef(site.Name)] != nil, dir)
			if len(site.Problems) > 0 {
				unlike[filepath.Base(dir)] = site.Problems[0].Field
			} else if fields := differing(site); len(fields) > 0 {
				unlike[filepath.Base(dir)] = fields[len(fields)-1]
			}
		}
	}
	// Each of these has something that the operator's templates cannot give, or lacks what a ClusterInstance must have.
	assert.Equal(t, map[string]string{
		"accelerated-ztp": "ManagedCluster metadata.labels.cloud", "several-clusters": "ManagedCluster metadata.labels.vendor",
		"cr-templates": "BareMetalHost spec.taints[0].value", "sno-plus-worker": "BareMetalHost spec.userData.namespace",
		"sno-minimal": "spec.pullSecretRef",
	}, unlike)
}
