package sim

import (
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// KubeconfigName is the name of the cluster, the user and the context in a kubeconfig of the sandbox.
const KubeconfigName = world.KubeconfigName

// Kubeconfig returns the text of a kubeconfig with a connection's address, certificate authority and token.
func Kubeconfig(config *rest.Config) ([]byte, error) {
	return world.Kubeconfig(config, config.BearerToken)
}
