package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// step is the sandbox's pace.
const step = "50ms"

// Stock reports whether the hub is a stock kube-apiserver, and not the sandbox's own.
func Stock(t testing.TB) bool {
	t.Helper()
	switch backend := os.Getenv("ZTPFLOW_E2E_HUB"); backend {
	case "", "sandbox":
		return false
	case "stock":
		return true
	default:
		t.Fatalf("ZTPFLOW_E2E_HUB is %q; set it to sandbox or stock", backend)
		return false
	}
}

// stockTools are what a stock hub is made of.
type stockTools struct{ etcd, apiserver, crds string }

func needStock(t testing.TB) stockTools {
	t.Helper()
	return stockTools{need.Program(t, "etcd"), need.Program(t, "kube-apiserver"), need.Shared(t, "crds/hub")}
}

// startSandbox starts a hub, and returns it with the access that ztpflow is to have.
func (s *Stack) startSandbox(t testing.TB) (*Hub, *rest.Config) {
	kubeconfig := s.path("hub.kubeconfig")
	s.launch(t, Binary(t, "ztpsim"), "up", "--step", step, "--kubeconfig-out", kubeconfig).
		Await(t, "the sandbox", exists(kubeconfig))
	hub := Connect(t, kubeconfig)
	return hub, hub.config
}

// startStock is startSandbox on etcd and kube-apiserver. There ztpflow has only the rights
// that deploy/ grants, so the whole suite checks those files.
func (s *Stack) startStock(t testing.TB) (*Hub, *rest.Config) {
	tools := needStock(t)
	adminToken, ztpflowToken := rand.Text(), rand.Text()
	s.observerToken = rand.Text()
	writeFile(t, s.path("tokens.csv"), fmt.Sprintf("%s,admin,1,system:masters\n%s,system:serviceaccount:ztpflow:ztpflow,2\n"+
		"%s,system:serviceaccount:ztpflow-observer:ztpflow-observer,3\n", adminToken, ztpflowToken, s.observerToken))
	writeFile(t, s.path("service-accounts.key"), newKey(t))

	etcd, port := "http://"+child.Loopback(freePort(t)), freePort(t)
	s.launch(t, tools.etcd, "--data-dir", s.path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes", "8000000000",
		// An etcd this old cannot be asked how far a watch has come. Unless it says so by itself,
		// kube-apiserver's cache of a quiet kind lags without end, and requests wait for it.
		"--experimental-watch-progress-notify-interval", "5s",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", "http://"+child.Loopback(freePort(t)))
	flags := []string{"--etcd-servers", etcd, "--cert-dir", s.path("certs"),
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", strconv.Itoa(port),
		"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "192.0.2.0/24",
		"--token-auth-file", s.path("tokens.csv"), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://127.0.0.1", "--service-account-key-file", s.path("service-accounts.key"),
		"--service-account-signing-key-file", s.path("service-accounts.key")}

	kubeconfig := s.path("hub.kubeconfig")
	cluster := clientcmdapi.Cluster{Server: "https://" + child.Loopback(port), CertificateAuthority: s.path("certs/apiserver.crt")}
	writeKubeconfig(t, kubeconfig, cluster, adminToken)
	s.APIServer = startService(t, "kube-apiserver",
		func(t testing.TB) Program { return s.launch(t, tools.apiserver, flags...) },
		func(t testing.TB) error { return ready(t, kubeconfig) })

	hub := Connect(t, kubeconfig)
	crds, err := filepath.Glob(filepath.Join(tools.crds, "*.yaml"))
	require.NoError(t, err)
	// ACM installs this CRD whether or not the SiteConfig operator is enabled.
	instances := filepath.Join(tools.crds, "../optional/hub/clusterinstances.siteconfig.open-cluster-management.io.yaml")
	accounts := filepath.Join(tools.crds, "../optional/hub/managedserviceaccounts.authentication.open-cluster-management.io.yaml")
	for _, file := range append(crds, instances, accounts) {
		hub.Apply(t, readText(file))
	}
	hub.Apply(t, addOnDefinition)
	for _, file := range []string{"rights/namespace", "rights/rbac", "rights/callers", "single/rbac", "observe/rbac"} {
		hub.Apply(t, readText(filepath.Join(need.Root(t), "deploy", file+".yaml")))
	}
	hub.awaitCRDs(t)
	if !s.bare {
		s.launch(t, Binary(t, "ztpsim"), "attach", "--step", step, "--kubeconfig", kubeconfig, "--ready-file", s.path("attached")).
			Await(t, "the sandbox's controllers", exists(s.path("attached")))
	}

	access := rest.CopyConfig(hub.config)
	access.BearerToken = ztpflowToken
	return hub, access
}

func ready(t testing.TB, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	return client.RESTClient().Get().AbsPath("/readyz").Do(t.Context()).Error()
}

func newKey(t testing.TB) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	require.NoError(t, err)
	return string(encoded)
}

func writeKubeconfig(t testing.TB, path string, cluster clientcmdapi.Cluster, token string) {
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": &cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"hub": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "hub"}},
		CurrentContext: "hub",
	}, path))
}
