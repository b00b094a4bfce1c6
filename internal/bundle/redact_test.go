package bundle

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestNoSecretIsLeftWhereverAHubKeepsOne(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(text), &object.Object))
		return object
	}
	const secret = `{kind: Secret, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: leak}}, data: {username: cm9vdA==, password: bGVhaw==}}`
	r := newRedactor([]*unstructured.Unstructured{parse(secret)})
	for text, kept := range map[string]string{
		secret: "password",
		`{kind: BareMetalHost, status: {errorMessage: "root cannot log in with leak or bGVhaw=="}}`:                         "root cannot log in",
		`{kind: BareMetalHost, spec: {bmc: {address: "redfish://me:lEak@bmc.example.com/1"}}}`:                              "bmc.example.com/1",
		`{kind: InfraEnv, status: {isoDownloadURL: "https://images.example.com/byapikey/lEak/4.19/full.iso"}}`:              "/4.19/full.iso",
		`{kind: AgentClusterInstall, status: {debugInfo: {logsURL: "https://a.example.com/logs?api_key=lEak&type=all"}}}`:   "&type=all",
		`{kind: Agent, status: {note: "sent eyJhbGciOi.lEak.c2ln to it"}}`:                                                  "to it",
		`{kind: InfraEnv, spec: {ignitionConfigOverride: lEak, proxy: {httpProxy: "http://me:l@Eak@proxy:3128"}}}`:          "proxy:3128",
		`{kind: BareMetalHost, metadata: {annotations: {bmac.agent-install.openshift.io/ignition-config-overrides: lEak}}}`: "bmac.",
		`{kind: NMStateConfig, spec: {config: {interfaces: [{name: eth0, 802.1x: {private-key-password: lEak}}]}}}`:         "eth0",
		`{kind: ConfigMap, data: {wifi.yaml: lEak}, binaryData: {key: lEak}}`:                                               "wifi.yaml",
		`{kind: Policy, spec: {policy-templates: [{value: lEak}]}, status: {compliant: NonCompliant}}`:                      "NonCompliant",
		`{kind: ClusterDeployment, spec: {clusterMetadata: {adminPasswordSecretRef: {name: oslo-admin}}}}`:                  "oslo-admin",
	} {
		redacted, err := yaml.Marshal(r.object(parse(text)).Object)
		require.NoError(t, err)
		require.NotRegexp(t, "(?i)eak|bGVhaw", string(redacted))
		require.Contains(t, string(redacted), kept)
	}
}
