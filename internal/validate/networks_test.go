package validate

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAClusterInstanceWithNoNetworkIsAnError(t *testing.T) {
	const instance = `apiVersion: siteconfig.open-cluster-management.io/v1alpha1
kind: ClusterInstance
metadata: {name: b, namespace: b}
spec:
  clusterName: b
  baseDomain: example.com
  pullSecretRef: {name: pull}
  clusterImageSetNameRef: release
  templateRefs: [{name: ai-cluster-templates-v1, namespace: acm}]
  nodes:
  - {hostName: b, bmcAddress: "ipmi://192.0.2.1", bmcCredentialsName: {name: bmc}, bootMACAddress: "00:00:5e:00:53:bb",
     templateRefs: [{name: ai-node-templates-v1, namespace: acm}]}
`
	errs, _ := problemsBeside(t, instance)
	require.Contains(t, errs, "b.yaml:9")
	require.Contains(t, errs, "serviceNetwork")
	errs, _ = problemsBeside(t, instance+"  serviceNetwork: [{cidr: 172.30.0.0/16}]\n")
	require.Empty(t, errs)
}
