package catalog

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render"
)

// files is a repository. Content "-> target" makes a link.
type files map[string]string

// with returns a later commit, from pairs of name and content. The content gone removes a file.
func (f files) with(changes ...string) files {
	next := maps.Clone(f)
	for i := 0; i < len(changes); i += 2 {
		if next[changes[i]] = changes[i+1]; changes[i+1] == gone {
			delete(next, changes[i])
		}
	}
	return next
}

const (
	gone = "\x00gone"
	kust = "kustomization.yaml"
)

func (f files) write(t testing.TB) string {
	dir := t.TempDir()
	for name, content := range f {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			require.NoError(t, os.Symlink(target, name))
		} else {
			require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

func (f files) tree(t testing.TB) git.Tree {
	tree, err := git.Dir(f.write(t))
	require.NoError(t, err)
	return tree
}

var reference = files{
	"extra-manifest/journal.yaml": machineConfig("journal"),
	"source-crs/Logging.yaml":     sourceCR("logging"),
	"source-crs/Timing.yaml":      sourceCR("timing"),
}

func (f files) load(t testing.TB, paths ...string) *Catalog {
	return NewLoader(reference.tree(t)).Load("lab", f.tree(t), paths)
}

// sound loads a repository in which all must be readable.
func (f files) sound(t testing.TB, paths ...string) *Catalog {
	t.Helper()
	c := f.load(t, paths...)
	require.Empty(t, c.Unreadable())
	return c
}

func machineConfig(name string) string {
	return "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\nmetadata:\n  name: " + name +
		"\n  labels: {machineconfiguration.openshift.io/role: master}\nspec:\n  kernelArguments: [quiet]\n"
}

func sourceCR(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: " + name + "\n  annotations: {ran.openshift.io/ztp-deploy-wave: \"2\"}\n"
}

func site(names ...string) string {
	text := `apiVersion: ran.openshift.io/v1
kind: SiteConfig
metadata: {name: any}
spec:
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  clusters:
`
	for _, name := range names {
		text += fmt.Sprintf(`  - clusterName: %[1]s
    clusterLabels: {common: true, site: %[1]s}
    nodes:
    - hostName: du.%[1]s.example.com
      bmcAddress: redfish-virtualmedia://bmc.%[1]s.example.com/redfish/v1/Systems/1
      bmcCredentialsName: {name: bmc}
      bootMACAddress: "00:00:5e:00:53:01"
`, name)
	}
	return text
}

func instance(name string) string {
	return fmt.Sprintf(`apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: %[1]s, namespace: %[1]s}
spec:
  clusterName: %[1]s
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  extraLabels: {ManagedCluster: {common: true, release: 4.10}}
  templateRefs: [{name: ai-cluster-templates-v1, namespace: open-cluster-management}]
  nodes:
  - hostName: du.%[1]s.example.com
    bmcAddress: redfish-virtualmedia://bmc.%[1]s.example.com/redfish/v1/Systems/1
    bmcCredentialsName: {name: bmc}
    bootMACAddress: "00:00:5e:00:53:02"
    templateRefs: [{name: ai-node-templates-v1, namespace: open-cluster-management}]
`, name)
}

// template is a set with the one policy <name>-config.
func template(name, rules, sourceFile string) string {
	return fmt.Sprintf(`apiVersion: ran.openshift.io/v1
kind: PolicyGenTemplate
metadata: {name: %s, namespace: ztp}
spec:
  bindingRules: {%s}
  sourceFiles:
  - fileName: %s
    policyName: config
`, name, rules, sourceFile)
}

func namespace(name string) string {
	return "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + name + "}\n"
}

func secret(namespace, name string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: " + name + ", namespace: '" + namespace + "'}\nstringData: {password: hunter2}\n"
}

func docs(texts ...string) string { return strings.Join(texts, "---\n") }

func ids(c *Catalog) []string {
	var all []string
	for _, u := range c.Units() {
		all = append(all, u.ID.String())
	}
	return all
}

func unit(t testing.TB, c *Catalog, id string) *Unit {
	t.Helper()
	parsed, err := contract.ParseUnitID(id)
	require.NoError(t, err)
	u, ok := c.Unit(parsed)
	require.True(t, ok, "%s is not in %v: %v", id, ids(c), c.Unreadable())
	return u
}

// rendered returns a unit's objects under names such as "Secret oslo/bmc".
func rendered(t testing.TB, c *Catalog, id string) map[string]render.Object {
	t.Helper()
	objects, problems := unit(t, c, id).Render(RenderOptions{})
	require.Empty(t, contract.Errors(problems))
	named := map[string]render.Object{}
	for _, o := range objects {
		require.NotContains(t, named, o.Ref().String())
		named[o.Ref().String()] = o
	}
	return named
}

func names(objects map[string]render.Object) []string { return render.SortedKeys(objects) }

func said(problems []contract.Problem) string {
	var lines []string
	for _, p := range problems {
		lines = append(lines, p.String())
	}
	return strings.Join(lines, "\n")
}
