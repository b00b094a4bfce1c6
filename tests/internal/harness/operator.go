package harness

import "fmt"

// InstanceKind names the kind ClusterInstance to a Hub.
const InstanceKind = "siteconfig.open-cluster-management.io/v1alpha1/ClusterInstance"

// SiteConfigOperator returns the Deployment that turns the sandbox's SiteConfig operator on, for the whole hub.
func SiteConfigOperator(replicas int) string {
	return Documents(Namespace("open-cluster-management"), fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: siteconfig-controller-manager, namespace: open-cluster-management}
spec:
  replicas: %d
  selector: {matchLabels: {app: siteconfig}}
  template:
    metadata: {labels: {app: siteconfig}}
    spec: {containers: [{name: manager, image: registry.example.com/siteconfig}]}
`, replicas))
}
