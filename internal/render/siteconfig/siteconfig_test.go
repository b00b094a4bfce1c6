package siteconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
	"github.com/ztpflow/ztpflow/internal/render/siteconfig"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

type files = rendertest.Files

const header = `apiVersion: ran.openshift.io/v1
kind: SiteConfig
spec:
  baseDomain: edge.test
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  clusters:
`

// oslo returns a SiteConfig with more fields on its cluster (line 9) and on its node (line 12).
func oslo(cluster, node string) string {
	return header + "  - {clusterName: oslo,\n     " + cluster + "\n     nodes: [\n       {hostName: n1,\n        " + node + "}]}\n"
}

func caseOf(text string, repo files) rendertest.Case {
	return rendertest.Case{Parse: siteconfig.Parse, Text: text, Repo: repo, Reference: files{"extra-manifest/base.yaml": note("base")}}
}

func note(name string) string { return "kind: Note\nmetadata: {name: " + name + "}\n" }

func TestASiteGetsItsObjectsInWaves(t *testing.T) {
	r := caseOf(oslo("clusterLabels: {common: true, release: 4.10, bare: , vendor: own}, holdInstallation: false, apiVIPs: [], proxy: {noProxy: ''},",
		"bmcAddress: ipmi://192.0.2.1, bmcCredentialsName: {name: bmc}, nodeLabels: {rack: 012, role: ''}, rootDeviceHints: {rotational: false}"), nil).Run(t)
	require.Equal(t, []string{
		"Namespace/oslo", "AgentClusterInstall/oslo", "ClusterDeployment/oslo", "InfraEnv/oslo", "ConfigMap/oslo",
		"ManagedCluster/oslo", "KlusterletAddonConfig/oslo", "BareMetalHost/n1",
	}, r.Names())
	require.Empty(t, r.Warnings())
	rendertest.Equal(t, `{common: "true", release: "4.10", bare: "", vendor: own, cloud: auto-detect}`, r.Get("ManagedCluster/oslo", "metadata", "labels"))
	rendertest.Equal(t, `
clusterDeploymentRef: {name: oslo}
imageSetRef: {name: release}
manifestsConfigMapRef: {name: oslo}
apiVIPs: []
networking: {}
provisionRequirements: {controlPlaneAgents: 1}`, r.Get("AgentClusterInstall/oslo", "spec"))
	rendertest.Equal(t, `
argocd.argoproj.io/sync-wave: "3"
ran.openshift.io/ztp-gitops-generated: "{}"
bmac.agent-install.openshift.io/hostname: n1
bmac.agent-install.openshift.io/role: master
bmac.agent-install.openshift.io.node-label.rack: "012"
bmac.agent-install.openshift.io.node-label.role: ""`, r.Get("BareMetalHost/n1", "metadata", "annotations"))
	rendertest.Equal(t, `
online: true
bootMode: UEFI
automatedCleaningMode: disabled
rootDeviceHints: {rotational: false}
bmc: {address: "ipmi://192.0.2.1", credentialsName: bmc, disableCertificateVerification: true}`, r.Get("BareMetalHost/n1", "spec"))
}

func TestWorkersCountOnlyBesideSeveralMasters(t *testing.T) {
	for nodes, want := range map[string]string{
		"}, {hostName: n2, role: worker":                 "{controlPlaneAgents: 1}",
		"}, {hostName: n2}, {hostName: n3, role: worker": "{controlPlaneAgents: 2, workerAgents: 1}",
	} {
		rendertest.Equal(t, want, caseOf(oslo("", nodes), nil).Run(t).Get("AgentClusterInstall/oslo", "spec", "provisionRequirements"))
	}
}

func TestVersionTwoAndAcceleration(t *testing.T) {
	const data = "siteConfigMap: {data: {vlan: 7}},"
	r := caseOf(strings.Replace(oslo(data, ""), "/v1", "/v2", 1), nil).Run(t)
	rendertest.Equal(t, `[{name: oslo}]`, r.Get("AgentClusterInstall/oslo", "spec", "manifestsConfigMapRefs"))
	rendertest.Equal(t, `{vlan: "7"}`, r.Get("ConfigMap/ztp-site-oslo", "data"))
	require.Equal(t, "ztp-site", r.Get("ConfigMap/ztp-site-oslo", "metadata", "namespace"))

	r = caseOf(oslo(data+"clusterLabels: {accelerated-ztp: full},", ""), nil).Run(t)
	rendertest.Equal(t, `[{name: oslo}, {name: oslo-aztp}]`, r.Get("AgentClusterInstall/oslo", "spec", "manifestsConfigMapRefs"))
	require.Nil(t, r.Get("AgentClusterInstall/oslo", "spec", "manifestsConfigMapRef"))
	require.NotContains(t, r.Names(), "ConfigMap/ztp-site-oslo")
}

func TestTheNearestLevelWins(t *testing.T) {
	r := caseOf(oslo(
		"crAnnotations: {add: {BareMetalHost: {a: cluster, argocd.argoproj.io/sync-wave: '9'}}}, biosConfigRef: {filePath: all}, crSuppression: [InfraEnv],",
		"crAnnotations: {add: {BareMetalHost: {}}}, biosConfigRef: {filePath: own}, ironicInspect: disabled}, {hostName: n2, role: worker",
	), files{"all": "Turbo: Off", "own": "Ratio: 1.50"}).Run(t)
	annotation := func(host, key string) any { return r.Get("BareMetalHost/"+host, "metadata", "annotations", key) }
	require.Equal(t, []any{nil, "cluster", "3"}, []any{annotation("n1", "a"), annotation("n2", "a"), annotation("n2", "argocd.argoproj.io/sync-wave")})
	require.Equal(t, []any{"disabled", nil}, []any{annotation("n1", "inspect.metal3.io"), annotation("n2", "inspect.metal3.io")})
	rendertest.Equal(t, `{settings: {Ratio: "1.50"}}`, r.Get("HostFirmwareSettings/n1", "spec"))
	rendertest.Equal(t, `{settings: {Turbo: "Off"}}`, r.Get("HostFirmwareSettings/n2", "spec"))
	require.NotContains(t, r.Names(), "InfraEnv/oslo")
}

const managedTemplate = `apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: "{{.Cluster.ClusterName}}"
  labels: {own: true}
  annotations: {argocd.argoproj.io/sync-wave: "2", masters: "{{ .Cluster.NumMasters }}"}
spec:
  networks: "{{ .Cluster.ClusterNetwork }}"
  empty: "{{ .Cluster.ApiVIP }}"
  unknown: "{{ .Cluster.ApiVip }}"
  hidden: "{{ .Cluster.level }}"
  node: "{{ .Node.HostName }}"
  text: "at {{ .Site.BaseDomain }}"
  list: [0, [1], "{{ .Site.BaseDomain }}", ~, {domain: "{{ .Site.BaseDomain }}"}]
`

const templated = "clusterNetwork: [{cidr: 10.0.0.0/8}], crTemplates: {ManagedCluster: t.yaml},"

func TestATemplateReplacesTheObject(t *testing.T) {
	r := caseOf(oslo(templated, ""), files{"t.yaml": managedTemplate}).Run(t)
	rendertest.Equal(t, `
networks: [{cidr: 10.0.0.0/8, hostPrefix: 0}]
text: "at {{ .Site.BaseDomain }}"
list: [0, [1], "{{ .Site.BaseDomain }}", ~, {domain: edge.test}]`, r.Get("ManagedCluster/oslo", "spec"))
	rendertest.Equal(t, `{own: "true", vendor: auto-detect, cloud: auto-detect}`, r.Get("ManagedCluster/oslo", "metadata", "labels"))
	require.Equal(t, "1", r.Get("ManagedCluster/oslo", "metadata", "annotations", "masters"))
	require.Contains(t, r.Warnings(), `t.yaml:10: spec.unknown: the key is dropped: there is no field "ApiVip"; did you mean "ApiVIP"?`)
}

func TestATemplateForAnotherNameIsIgnoredAloud(t *testing.T) {
	r := caseOf(oslo(templated, ""), files{"t.yaml": strings.Replace(managedTemplate, "{{.Cluster.ClusterName}}", "bergen", 1)}).Run(t)
	rendertest.Equal(t, `{hubAcceptsClient: true}`, r.Get("ManagedCluster/oslo", "spec"))
	require.Contains(t, r.Warnings(), `the template "t.yaml" is ignored: it is for "bergen", not "oslo"`)
}

func TestABadTemplateIsRefused(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"kind: ManagedCluster", "kind: Namespace", `t.yaml:2: kind: the kind is "Namespace"`},
		{"metadata:", "meta:", "the template has no metadata"},
		{`wave: "2"`, `wave: "1"`, `must be the string "2"`},
		{".Cluster.ApiVIP", ".Spec.ApiVIP", `t.yaml:9: spec.empty: "{{.Spec.ApiVIP}}" is not a placeholder`},
		{".Cluster.NumMasters", ".Cluster.ClusterNetwork", "the annotation is not text"},
		{managedTemplate, "# nothing", `"t.yaml" is empty`},
	} {
		require.Contains(t, caseOf(oslo(templated, ""), files{"t.yaml": strings.Replace(managedTemplate, c.old, c.new, 1)}).Run(t).Errors(), c.want)
	}
}

func TestABadSiteIsRefusedByName(t *testing.T) {
	const disk = "diskPartition: [{partitions: [{mount_point: /a, size: 1, start: 25000}]}]"
	for text, want := range map[string]string{
		strings.Replace(oslo("", ""), "/v1", "/v3", 1):               `:1: apiVersion: "ran.openshift.io/v3" is not allowed`,
		strings.Replace(oslo("", ""), "release", "", 1):              "clusterImageSetNameRef: neither",
		oslo("", "role: worker"):                                     ":10: spec.clusters[0].nodes: the cluster has no master",
		oslo("", "}, {hostName: n1"):                                 `:12: spec.clusters[0].nodes[1].hostName: the host "n1" is also on line 11`,
		oslo("", "}, {role: worker"):                                 "nodes[1].hostName: the field is required",
		oslo("", "ironicInspect: off"):                               `"off" is not allowed`,
		oslo("cpuPartitioningMode: All,", ""):                        `"All" is not allowed`,
		oslo("serviceNetwork: 10.0.0.0/8,", ""):                      ":9: spec.clusters[0].serviceNetwork: the value is text; write a list here",
		oslo("installConfigOverrides: '{',", ""):                     "not valid JSON",
		oslo("", "crTemplates: {InfraEnv: t}"):                       "move it to the cluster",
		oslo("crTemplates: {Infraenv: t},", ""):                      `did you mean "InfraEnv"?`,
		oslo("biosConfigRef: {filePath: nowhere},", ""):              `:9: spec.clusters[0].biosConfigRef.filePath: "nowhere" does not exist`,
		oslo("biosConfigRef: {filePath: ../x},", ""):                 "outside the repository",
		oslo("extraManifestPath: /x,", ""):                           "outside the repository",
		oslo("", disk+"}, {hostName: n2"):                            "only a cluster with one master",
		oslo("", strings.Replace(disk, "25000", "24999", 1)):         "start: the partition would overlap",
		oslo("", strings.Replace(disk, "size: 1", "size: 0", 1)):     "size: the size is not positive",
		oslo("", strings.Replace(disk, "/a", "a", 1)):                "mount_point: the mount point is missing or relative",
		oslo("", strings.Repeat("}, {", render.MaxNodes)):            "limit of 2000 nodes",
		oslo("", "") + strings.TrimPrefix(oslo("", ""), header):      `the cluster "oslo" is also defined on line 13`,
		oslo("extraManifests: {filter: {include: [a]}},", ""):        "the list must be empty while inclusionDefault is include",
		oslo("extraManifests: {filter: {inclusionDefault: x}},", ""): `"x" is not allowed`,
	} {
		r := caseOf(text, nil).Run(t)
		require.Contains(t, r.Errors(), want)
		require.Equal(t, contract.Site("oslo"), r.Definitions[0].ID)
		require.Empty(t, r.Objects)
	}
}

func TestAClusterWithNoNameIsNotMistakenForAbsent(t *testing.T) {
	for _, clusters := range []string{"  - {clustername: oslo}", "    clusterName: oslo", "  - oslo", strings.Repeat("  - {}\n", siteconfig.MaxClusters+1)} {
		docs, _ := yamldoc.Parse("f.yaml", []byte(header+clusters))
		defs, problems := siteconfig.Parse(docs[0])
		require.Empty(t, defs)
		require.NotEmpty(t, contract.Errors(problems))
	}
}

func TestClustersOfOneFileAreIndependent(t *testing.T) {
	alone := caseOf(oslo("", ""), nil).Run(t)
	beside := caseOf("# note\n"+strings.Replace(oslo("", ""), "clusters:\n", "clusters:\n  - {clusterName: broken}\n", 1), nil).Run(t)
	require.Equal(t, alone.Definitions[0].Digest, beside.Definitions[1].Digest)
	require.Len(t, beside.Objects, len(alone.Objects))
	require.Contains(t, beside.Errors(), "no master")
	for _, changed := range []string{oslo("", "bootMode: legacy"), strings.Replace(oslo("", ""), "edge.test", "core.test", 1), strings.Replace(oslo("", ""), "/v1", "/v2", 1)} {
		require.NotEqual(t, alone.Definitions[0].Digest, caseOf(changed, nil).Run(t).Definitions[0].Digest)
	}
}

func TestHostsComeWithTheirLines(t *testing.T) {
	def := caseOf(oslo("", "bmcAddress: b, bootMACAddress: m1,\n        nodeNetwork: {interfaces: [{macAddress: m2}]}"), nil).Run(t).Definitions[0]
	at := func(line int, field string) yamldoc.Place {
		return yamldoc.Place{File: rendertest.FileName, Line: line, Field: "spec.clusters[0].nodes[0]." + field}
	}
	require.Equal(t, []render.Host{{
		Name: "n1", BMC: render.Address{Value: "b", Place: at(12, "bmcAddress")},
		MACs: []render.Address{{Value: "m1", Place: at(12, "bootMACAddress")}, {Value: "m2", Place: at(13, "nodeNetwork.interfaces[0].macAddress")}},
	}}, def.Hosts)
}

func TestSlipsAreWarnings(t *testing.T) {
	for text, want := range map[string]string{
		oslo("", "bootMacAddress: x"):                    `:12: spec.clusters[0].nodes[0].bootMacAddress: unknown field, which is ignored; did you mean "bootMACAddress"?`,
		oslo("", "bootMACAddress: 'b4:96:91'"):           `"b4:96:91" is not a MAC address`,
		oslo("", "bmcAddress: 'https://192.0.2.1'"):      "unknown driver",
		oslo("", "rootDeviceHints: {devicename: a}"):     `did you mean "deviceName"?`,
		oslo("", "rootDeviceHints: {wwn: 0x5000c5}"):     "put it in quotes",
		oslo("", "cpuset: 0-1"):                          "cpuset: the field has no effect",
		oslo("", "installerArgs: '[a]'"):                 "not valid JSON",
		oslo("machineNetwork: [{cidr: 10.0.0.0}],", ""):  "is not a CIDR",
		oslo("crSuppression: [BareMetalHost],", ""):      "move it to a node",
		oslo("clusterLabels: {zone: north pole},", ""):   `no label can have the value "north pole"`,
		oslo("siteConfigMap: {name: a},", ""):            "ignored in ran.openshift.io/v1",
		strings.Replace(oslo("", ""), "oslo", "Oslo", 1): "cannot be a namespace's name",
	} {
		r := caseOf(text, nil).Run(t)
		require.Contains(t, r.Warnings(), want)
		require.NotEmpty(t, r.Names())
	}
}

func TestTheFieldsOfOldReleasesGetNoWarning(t *testing.T) {
	r := caseOf(oslo("clusterType: sno, clusterProfile: du, numMasters: 3, manifestsConfig: {ntpServer: a},", ""), nil).Run(t)
	require.Empty(t, r.Problems)
	require.EqualValues(t, 1, r.Get("AgentClusterInstall/oslo", "spec", "provisionRequirements", "controlPlaneAgents"))
}

const typicalNode = `bmcAddress: "redfish-virtualmedia://192.0.2.1/redfish/v1/Systems/1", bmcCredentialsName: {name: bmc},
        bootMACAddress: "02:00:00:00:00:01", rootDeviceHints: {deviceName: /dev/sda},
        nodeNetwork: {interfaces: [{name: eno1, macAddress: "02:00:00:00:00:01"}], config: {
          interfaces: [{name: eno1, type: ethernet, state: up, ipv4: {enabled: true, address: [{ip: 192.0.2.9, prefix-length: 24}]}}],
          dns-resolver: {config: {server: [192.0.2.2]}},
          routes: {config: [{destination: 0.0.0.0/0, next-hop-address: 192.0.2.1, next-hop-interface: eno1}]}}}`

// BenchmarkSite parses and renders a single-node site that has 20 extra manifests and a template.
func BenchmarkSite(b *testing.B) {
	c := caseOf(oslo("clusterLabels: {common: true}, machineNetwork: [{cidr: 192.0.2.0/24}],", typicalNode), nil)
	for i := range 20 {
		c.Reference[fmt.Sprintf("extra-manifest/%d.yaml", i)] = note("n") + "text: " + strings.Repeat("x", 3000)
	}
	c.Reference["extra-manifest/disk.yaml.tmpl"] = diskTemplate
	for _, cached := range []bool{true, false} {
		b.Run(fmt.Sprint("cached=", cached), func(b *testing.B) {
			in := c.Inputs()
			if !cached {
				in.Cache = nil
			}
			b.ReportAllocs()
			for b.Loop() {
				docs, _ := yamldoc.Parse("f.yaml", []byte(c.Text))
				defs, _ := siteconfig.Parse(docs[0])
				if objects, problems := defs[0].Render(in); len(objects) == 0 {
					b.Fatal(problems)
				}
			}
		})
	}
}

func FuzzSiteConfig(f *testing.F) {
	f.Add(oslo(templated+"extraManifestPath: own, biosConfigRef: {filePath: own/a},", typicalNode), managedTemplate, note("a"))
	f.Add(oslo("extraManifests: {searchPaths: [own]}, mergeDefaultMachineConfigs: true,", partitioned), diskTemplate, machineConfig("a", oldConfig))
	f.Add(oslo("extraManifests: {searchPaths: [own]}, mergeDefaultMachineConfigs: true,", ""), "", machineConfig("a", firstConfig))
	f.Fuzz(func(t *testing.T, text, template, manifest string) {
		r := caseOf(text, files{"t.yaml": template, "own/t.tmpl": template, "own/a": manifest}).Run(t)
		for _, o := range r.Objects {
			require.NotEmpty(t, o.GetName())
		}
	})
}
