package clusterinstance_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/clusterinstance"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	ownedBy = "siteconfig.open-cluster-management.io/owned-by"
	network = "nodeNetwork: {config: {interfaces: [{name: eno1, mtu: 9000}]}, interfaces: [{name: eno1, macAddress: '02:00:00:00:00:01'}]},"
)

func node(name, fields string) string {
	return "\n  - {" + fields + " hostName: " + name + ", bmcAddress: 'ipmi://192.0.2.1', bmcCredentialsName: {name: bmc}, bootMACAddress: '02:00:00:00:00:01'," +
		" templateRefs: [{name: ai-node-templates-v1, namespace: acm}]}"
}

// oslo returns a ClusterInstance with more fields, on line 10, and with more on its first node.
func oslo(spec, fields string) string {
	return `apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: site, namespace: oslo}
spec:
  clusterName: oslo
  baseDomain: edge.test
  clusterImageSetNameRef: release
  pullSecretRef: {name: pull}
  templateRefs: [{name: ai-cluster-templates-v1, namespace: acm}]
  ` + spec + "\n  nodes:" + node("n1", fields)
}

func caseOf(text string) rendertest.Case {
	return rendertest.Case{Parse: clusterinstance.Parse, Text: text}
}

// withTemplate puts the user's template in place of a built-in set.
func withTemplate(text, set, template string) rendertest.Case {
	c := caseOf(text)
	c.Plain = fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: acm}\ndata: {T: %q}\n", set, template)
	return c
}

func TestTheAssistedSet(t *testing.T) {
	r := caseOf(oslo(`sshPublicKey: "one \"a\\b\"\ntwo\n"`+"\n  clusterType: SNO\n  serviceNetwork: [{cidr: 10.0.0.0/8}]\n  installConfigOverrides: '{}'",
		network+`installerArgs: '["it''s"]', rootDeviceHints: {rotational: false, model: ''},`) + node("n2", "role: worker, cpuArchitecture: aarch64,")).Run(t)
	require.Equal(t, []string{
		"AgentClusterInstall/oslo", "ClusterDeployment/oslo", "InfraEnv/n1", "InfraEnv/n2", "NMStateConfig/n1",
		"KlusterletAddonConfig/oslo", "ManagedCluster/oslo", "BareMetalHost/n1", "BareMetalHost/n2",
	}, r.Names())
	require.Empty(t, r.Warnings())
	rendertest.Equal(t, `
clusterDeploymentRef: {name: oslo}
imageSetRef: {name: release}
holdInstallation: false
sshPublicKey: "one \"a\\b\"\ntwo\n"
networking: {serviceNetwork: [10.0.0.0/8]}
provisionRequirements: {controlPlaneAgents: 1, workerAgents: 0, arbiterAgents: 0}`, r.Get("AgentClusterInstall/oslo", "spec"))
	require.Equal(t, `{"networking":{"networkType":"OVNKubernetes"}}`,
		r.Get("AgentClusterInstall/oslo", "metadata", "annotations", "agent-install.openshift.io/install-config-overrides"))
	require.Equal(t, `["it's"]`, r.Get("BareMetalHost/n1", "metadata", "annotations", "bmac.agent-install.openshift.io/installer-args"))
	rendertest.Equal(t, `{rotational: false}`, r.Get("BareMetalHost/n1", "spec", "rootDeviceHints"))
	require.Equal(t, []any{"x86_64", "aarch64"}, []any{r.Get("InfraEnv/n1", "spec", "cpuArchitecture"), r.Get("BareMetalHost/n2", "spec", "architecture")})
}

func TestTheImageBasedSet(t *testing.T) {
	r := caseOf(strings.ReplaceAll(oslo("caBundleRef: {name: ca}", network+"hostRef: {name: h, namespace: pool},"), "ai-", "ibi-")).Run(t)
	require.Equal(t, []string{"BareMetalHost/h", "ClusterDeployment/oslo", "ImageClusterInstall/oslo", "Secret/h", "KlusterletAddonConfig/oslo", "ManagedCluster/oslo"}, r.Names())
	rendertest.Equal(t, `
clusterDeploymentRef: {name: oslo}
imageSetRef: {name: release}
hostname: n1
sshKey: ""
caBundleRef: {name: ca}
bareMetalHostRef: {name: h, namespace: pool}`, r.Get("ImageClusterInstall/oslo", "spec"))
	require.Equal(t, base64.StdEncoding.EncodeToString([]byte("interfaces:\n- mtu: 9000\n  name: eno1"))+"\n", r.Get("Secret/h", "data", "nmstate"))
	require.Equal(t, "h", r.Get("BareMetalHost/h", "spec", "preprovisioningNetworkDataName"))
	require.Nil(t, r.Get("BareMetalHost/h", "spec", "architecture"))
}

func TestExtrasSuppressionAndPruning(t *testing.T) {
	r := caseOf(oslo(`extraLabels: {ManagedCluster: {common: true, release: 4.10, vendor: own, gone: }, BareMetalHost: {rack: a}}
  suppressedManifests: [InfraEnv]
  pruneManifests: [{apiVersion: hive.openshift.io/v1, kind: ClusterDeployment}, {apiVersion: v9, kind: AgentClusterInstall}]`,
		network+"extraLabels: {BareMetalHost: {}}, suppressedManifests: [NMStateConfig, ManagedCluster],") + node("n2", "")).Run(t)
	require.Equal(t, []string{"AgentClusterInstall/oslo", "KlusterletAddonConfig/oslo", "ManagedCluster/oslo", "BareMetalHost/n1", "BareMetalHost/n2"}, r.Names())
	labels := `{common: "true", release: "4.10", vendor: auto-detect, cloud: auto-detect, ` + ownedBy + `: oslo_site}`
	rendertest.Equal(t, labels, r.Get("ManagedCluster/oslo", "metadata", "labels"))
	rendertest.Equal(t, labels, r.Definitions[0].Labels)
	require.Equal(t, []any{nil, "a"}, []any{r.Get("BareMetalHost/n1", "metadata", "labels", "rack"), r.Get("BareMetalHost/n2", "metadata", "labels", "rack")})
}

const noteTemplate = `{{ with .SpecialVars.CurrentNode }}{{ if .NodeNetwork }}
apiVersion: example.com/v1
kind: Note
metadata: {name: {{ .HostName | upper | lower }}}
spec:
  image: {{ $.SpecialVars.ReleaseImage | default "none" }}
  keys: {{ keys (dict "c" 1 "a" 2 "b" 3) | toJson }}
  changed: {{ hasKey .NodeNetwork.NetConfig "seen" }}{{ $_ := set .NodeNetwork.NetConfig "seen" 1 }}
  bmc: {{- .BmcCredentialsName | toYaml | nindent 4 }}
{{ end }}{{ end }}`

func TestAUsersTemplateReplacesABuiltInSet(t *testing.T) {
	c := withTemplate(oslo("", network)+node("n2", ""), "ai-node-templates-v1", noteTemplate)
	require.Contains(t, c.Run(t).Warnings(), "a template reads ReleaseImage, which is empty")
	c.Plain += "---\napiVersion: hive.openshift.io/v1\nkind: ClusterImageSet\nmetadata: {name: release}\nspec: {releaseImage: image}"
	r := c.Run(t)
	require.Equal(t, []string{"Note/n1", "AgentClusterInstall/oslo", "ClusterDeployment/oslo", "KlusterletAddonConfig/oslo", "ManagedCluster/oslo"}, r.Names())
	rendertest.Equal(t, `{image: image, keys: [a, b, c], changed: false, bmc: {name: bmc}}`, r.Get("Note/n1", "spec"))
	rendertest.Equal(t, `{name: n1, labels: {`+ownedBy+`: oslo_site}}`, r.Get("Note/n1", "metadata"))
}

func TestAnObjectThatEachNodeGivesAlikeIsKeptOnce(t *testing.T) {
	const template = "{apiVersion: v1, kind: Note, metadata: {name: shared}}"
	require.Len(t, withTemplate(oslo("", "")+node("n2", ""), "ai-node-templates-v1", template).Run(t).Names(), 5)
}

func TestTemplatesCannotReadTheWorld(t *testing.T) {
	for name := range strings.FieldsSeq("env expandenv getHostByName now date ago durationRound toDate randAlpha randInt randBytes shuffle uuidv4 genPrivateKey genCA bcrypt htpasswd encryptAES") {
		errors := withTemplate(oslo("", ""), "ai-node-templates-v1", "{{ if false }}{{ "+name+" }}{{ end }}").Run(t).Errors()
		require.Contains(t, errors, `plain.yaml:1: data["T"]: on line 1 of the template: the function "`+name+`" is not available`)
	}
}

func TestABadTemplateIsRefused(t *testing.T) {
	for template, want := range map[string]string{
		"\n{{ .Spec.Nope }}":             "on line 2 of the template: at <.Spec.Nope>: can't evaluate field Nope",
		"{{ range 999999999 }}{{ end }}": "limit of 250000 steps",
		"a: 1\n  b: 2":                   "on line 2 of the template's output: not valid YAML",
		"kind: Note":                     "metadata.name: the field is required",
		"{apiVersion: v1, kind: N, metadata: {name: a, annotations: {siteconfig.open-cluster-management.io/sync-wave: x}}}": "is not a whole number",
	} {
		require.Contains(t, withTemplate(oslo("", ""), "ai-cluster-templates-v1", template).Run(t).Errors(), want)
	}
}

func TestABadInstanceIsRefusedByName(t *testing.T) {
	replaced := func(old, new string) string { return strings.Replace(oslo("", ""), old, new, 1) }
	for text, want := range map[string]string{
		replaced("baseDomain", "basedomain"):              "spec.baseDomain: the field is required",
		replaced("02:00:00:", ""):                         `:12: spec.nodes[0].bootMACAddress: "00:00:01" is not a MAC address`,
		replaced("ai-node-templates", "ai-node-template"): `did you mean "ai-node-templates-v1"?`,
		replaced("ai-cluster", "ai-node"):                 "is a set of templates for a node",
		replaced("ai-cluster", "hcp-cluster"):             "hosted control planes have no built-in templates",
		replaced(", namespace: acm", ""):                  "spec.templateRefs[0].namespace: the field is required",
		oslo("networkType: Calico", ""):                   `:10: spec.networkType: "Calico" is not allowed`,
		oslo("apiVIPs: [a, b, c]", ""):                    "more than two addresses",
		oslo("machineNetwork: [{}]", ""):                  "cidr: the field is required",
		oslo("ignitionConfigOverride: '{'", ""):           "not valid JSON",
		oslo("reinstall: {}", ""):                         "generation: the field is required",
		oslo("", "nodeNetwork: {interfaces: []},"):        "the list is empty",
		oslo("", "role: worker,"):                         "no master node",
		oslo("clusterType: HostedControlPlane", ""):       "can have no master",
		oslo("clusterType: SNO", "") + node("n2", ""):     "has one master node, and this has 2",
		oslo("clusterType: HighlyAvailableArbiter", ""):   "needs two master nodes and an arbiter",
		oslo("", "") + node("n2", "role: arbiter,"):       "only a HighlyAvailableArbiter cluster",
		oslo("", "") + node("n1", "role: worker,"):        `"BareMetalHost oslo/n1" is generated twice`,
	} {
		r := caseOf(text).Run(t)
		require.Contains(t, r.Errors(), want)
		require.Equal(t, contract.Site("oslo"), r.Definitions[0].ID)
	}
}

func TestTheInstanceItselfHasOnlyTextInItsLabels(t *testing.T) {
	docs, _ := yamldoc.Parse("f.yaml", []byte(oslo("extraLabels: {ManagedCluster: {common: true, gone: }}", "nodeLabels: {release: 4.10},")))
	object, problems := clusterinstance.Object(docs[0])
	require.Empty(t, problems)
	rendertest.Equal(t, `{ManagedCluster: {common: "true"}}`, rendertest.At(object.Object, "spec", "extraLabels"))
	rendertest.Equal(t, `{release: "4.10"}`, rendertest.At(object.Object, "spec", "nodes", 0, "nodeLabels"))
}

func BenchmarkSite(b *testing.B) {
	text := []byte(oslo("machineNetwork: [{cidr: 192.0.2.0/24}]", network))
	b.ReportAllocs()
	for b.Loop() {
		docs, _ := yamldoc.Parse("f.yaml", text)
		defs, _ := clusterinstance.Parse(docs[0])
		if objects, problems := defs[0].Render(render.Inputs{}); len(objects) == 0 {
			b.Fatal(problems)
		}
	}
}

func FuzzClusterInstance(f *testing.F) {
	f.Add(oslo("extraLabels: {Note: {a: b}}", network), noteTemplate)
	f.Add(strings.ReplaceAll(oslo("proxy: {noProxy: a}", network+"hostRef: {name: h, namespace: p},"), "ai-", "ibi-"), "")
	f.Fuzz(func(t *testing.T, text, template string) {
		for _, o := range withTemplate(text, "ai-node-templates-v1", template).Run(t).Objects {
			require.NotEmpty(t, o.GetName())
		}
		docs, _ := yamldoc.Parse("f.yaml", []byte(text))
		for _, doc := range docs {
			_, _ = clusterinstance.Object(doc)
		}
	})
}
