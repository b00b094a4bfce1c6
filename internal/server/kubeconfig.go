package server

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// HubConfig reads the given kubeconfig. Without one it tries KUBECONFIG, ~/.kube/config and the
// pod's service account, in that order.
func HubConfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	// Reading a kubeconfig must not copy an old one into place.
	rules.MigrationRules = nil
	loaded, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read the hub's kubeconfig: %w; check --kubeconfig and KUBECONFIG", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	switch {
	case err == nil:
		return config, nil
	case !clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("cannot use the hub's kubeconfig: %w; check it with 'kubectl config view'", err)
	case path != "" || len(loaded.Clusters) > 0:
		return nil, errors.New("the hub's kubeconfig selects no cluster; set its context with 'kubectl config use-context'")
	}
	config, err = rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("found no kubeconfig for the hub; give --kubeconfig FILE or set KUBECONFIG " +
			"('ztpsim up' starts a sandbox hub to try)")
	}
	return config, err
}
