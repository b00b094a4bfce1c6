package hub_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const (
	asSiteConfig = `apiVersion: ran.openshift.io/v1
kind: SiteConfig
spec:
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: NAME
  sshPublicKey: key
  biosConfigRef: {filePath: bios.txt}
  clusters:
  - clusterName: NAME
    extraManifests: {searchPaths: [manifests]}
    serviceNetwork: [172.30.0.0/16]
    apiVIP: 192.0.2.10
    ingressVIPs: [192.0.2.11]
    nodes:`
	asClusterInstance = `apiVersion: v1
kind: ConfigMap
metadata: {name: manifests, namespace: NAME}
---
apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: NAME, namespace: NAME}
spec:
  clusterName: NAME
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: NAME
  sshPublicKey: key
  cpuArchitecture: x86_64
  extraManifestsRefs: [{name: manifests}]
  serviceNetwork: [{cidr: 172.30.0.0/16}]
  apiVIPs: [192.0.2.10]
  ingressVIPs: [192.0.2.11]
  templateRefs: [{name: ai-cluster-templates-v1, namespace: acm}]
  nodes:`
)

// definedAs renders the site from a definition, with the given nodes. Those named worker are workers.
func (f *fixture) definedAs(definition string, nodes ...string) apply.Request {
	f.Helper()
	for i, name := range nodes {
		role, templates := "master", ", templateRefs: [{name: ai-node-templates-v1, namespace: acm}]"
		if name == "worker" {
			role = name
		}
		if strings.Contains(definition, "kind: SiteConfig") {
			templates = ""
		}
		definition += fmt.Sprintf(`
    - {hostName: %s, role: %s, bootMACAddress: "MAC:0%d", bmcAddress: "redfish://NAME/%[3]d", bmcCredentialsName: {name: bmc},
       nodeNetwork: {interfaces: [{name: eno1, macAddress: "MAC:0%[3]d"}], config: {interfaces: [{name: eno1}]}}%s}`, name, role, i, templates)
	}
	tree := f.repository(map[string]string{
		"site.yaml": definition, "objects.yaml": namespaceYAML + "\n---\n" + secretsYAML, "bios.txt": "BootMode: Uefi", "manifests/.gitkeep": "",
	})
	return f.rendered(tree, f.owner.Unit)
}

func (f *fixture) repository(files map[string]string) *catalog.Catalog {
	dir := f.TempDir()
	for name, text := range files {
		require.NoError(f, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(f, os.WriteFile(filepath.Join(dir, name), []byte(f.named(text)), 0o600))
	}
	c, err := catalog.Checkout{Dir: dir}.Load("fleet")
	require.NoError(f, err)
	return c
}

func (f *fixture) rendered(c *catalog.Catalog, id contract.UnitID) apply.Request {
	f.Helper()
	unit, defined := c.Unit(id)
	require.True(f, defined, c.Unreadable())
	objects, problems := unit.Render(catalog.RenderOptions{})
	require.Empty(f, contract.Errors(problems))
	request := f.request(namespaceYAML)
	request.Objects = objects
	return request
}

// installUIDs maps the site's install objects to their UIDs.
func (f *fixture) installUIDs() map[string]string {
	records, err := inventory.List(f.Context(), f.outsider, f.owner.Unit, kube.InstallKinds, f.name)
	require.NoError(f, err)
	uids := map[string]string{}
	for _, record := range records {
		uids[record.Ref().String()] = string(record.UID)
	}
	return uids
}

func (f *fixture) requireNetworkReaches(node string) {
	f.Helper()
	env := f.value(kube.Ref(kube.Host, "NAME", node), "metadata", "labels", "infraenvs.agent-install.openshift.io").(string)
	selector := f.value(kube.Ref(kube.InfraEnv, "NAME", env), "spec", "nmStateConfigLabelSelector", "matchLabels")
	require.NotEmpty(f, selector)
	require.Subset(f, f.value(kube.Ref(kube.NMStateConfig, "NAME", node), "metadata", "labels"), selector)
}

func installedAs(t *testing.T, definition string, nodes ...string) *fixture {
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	require.Empty(t, f.run(f.definedAs(definition, nodes...)).Waiting)
	f.install()
	return f
}

func TestAChangeOfFormatReplacesNothingAndHoldsNothing(t *testing.T) {
	t.Parallel()
	for name, formats := range map[string][]string{
		"from a SiteConfig": {asSiteConfig, asClusterInstance}, "from a ClusterInstance": {asClusterInstance, asSiteConfig},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := []string{"node", "second", "third"}
			f := installedAs(t, formats[0], nodes...)
			before, installSpec := f.installUIDs(), f.value(theInstall, "spec", "manifestsConfigMapRefs")
			manifests := kube.Ref(kube.ConfigMap, "NAME", map[string]string{asSiteConfig: "NAME", asClusterInstance: "manifests"}[formats[0]])
			for _, format := range []string{formats[1], formats[0], formats[1]} {
				changes := f.run(f.definedAs(format, nodes...))
				require.Empty(t, slices.Concat(changes.Held, changes.Waiting))
				require.True(t, f.exists(manifests), "the install names it")
				require.Subset(t, f.installUIDs(), before)
				envs, err := f.outsider.List(t.Context(), kube.InfraEnv, f.name)
				require.NoError(t, err)
				for _, env := range envs {
					require.Contains(t, before, env.Ref().String())
				}
				require.Equal(t, installSpec, f.value(theInstall, "spec", "manifestsConfigMapRefs"))
				f.requireNetworkReaches("second")

				require.False(t, f.drifted(f.run(f.definedAs(format, nodes...))))
				require.Empty(t, f.takeWrites())
			}

			changes := f.run(f.definedAs(formats[1], append(nodes, "worker")...))
			require.Empty(t, slices.Concat(changes.Held, changes.Waiting))
			require.Subset(t, f.installUIDs(), before)
			f.requireNetworkReaches("worker")
			f.requireNetworkReaches("second")
			f.run(f.definedAs(formats[1], append(nodes, "worker")...))
			require.Empty(t, f.takeWrites())
		})
	}
}

func TestARealChangeBesideAChangeOfFormatIsHeld(t *testing.T) {
	t.Parallel()
	f := installedAs(t, asSiteConfig, "node")
	held := f.run(f.definedAs(edited(asClusterInstance, "192.0.2.10", "192.0.2.99", "x86_64", "aarch64"), "node")).Held
	require.Contains(t, strings.Join(held, "\n"), "spec.apiVIPs cannot change")
	require.Contains(t, strings.Join(held, "\n"), "spec.cpuArchitecture cannot change")
	require.Equal(t, "192.0.2.10", f.value(theInstall, "spec", "apiVIP"))
}

func TestFirmwareSettingsThatLeaveASiteConfigAreHeld(t *testing.T) {
	t.Parallel()
	f := installedAs(t, asSiteConfig, "node")
	require.False(t, f.drifted(f.run(f.definedAs(asSiteConfig, "node"))))
	changes := f.run(f.definedAs(edited(asSiteConfig, "  biosConfigRef: {filePath: bios.txt}\n", ""), "node"))
	require.Equal(t, []contract.ObjectRef{f.at(kube.Ref(kube.FirmwareSettings, "NAME", "node"))}, changes.Dropped)
}
