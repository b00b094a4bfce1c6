package harness

import "cmp"

// Kubeconfig returns the kubeconfig through which ztpflow reaches the hub, by way of the proxy.
func (s *Stack) Kubeconfig() string { return cmp.Or(s.kubeconfig, s.path("ztpflow.kubeconfig")) }
