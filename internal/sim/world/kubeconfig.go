package world

import (
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// KubeconfigName is the name of the cluster, the user and the context in a kubeconfig of the sandbox.
const KubeconfigName = "ztpsim"

// Kubeconfig returns the text of a kubeconfig with a connection's address and certificate authority, and a token.
func Kubeconfig(config *rest.Config, token string) ([]byte, error) {
	const name = KubeconfigName
	return clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}
