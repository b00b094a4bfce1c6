package harness

import "fmt"

// GroupUpgradeKind names TALM's kind to a Hub. That of a new site is in the namespace ztp-install, under the site's name.
const GroupUpgradeKind = "ran.openshift.io/v1alpha1/ClusterGroupUpgrade"

// TALM returns the Deployment that turns the sandbox's TALM on, for the whole hub. With no replica it is off.
func TALM(replicas int) string {
	return Documents(Namespace("openshift-operators"), fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-group-upgrades-controller-manager-v2, namespace: openshift-operators}
spec:
  replicas: %d
  selector: {matchLabels: {app: talm}}
  template:
    metadata: {labels: {app: talm}}
    spec: {containers: [{name: manager, image: registry.example.com/talm}]}
`, replicas))
}
