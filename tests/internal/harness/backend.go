package harness

import (
	"cmp"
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

// startHubs starts a hub for each name, or one if there is none, each behind its proxy.
func (s *Stack) startHubs(t testing.TB, names []string) {
	if len(names) == 0 {
		names = []string{""}
	}
	file := func(hub int, name string) string {
		if hub == 0 {
			return s.path(name)
		}
		return s.path(names[hub] + "-" + name)
	}
	var kubeconfigs []string
	for i := range names {
		kubeconfigs = append(kubeconfigs, file(i, "hub.kubeconfig"))
	}
	var token string
	if s.bare || Stock(t) {
		token = s.startStock(t, kubeconfigs)
	} else {
		s.startSandbox(t, kubeconfigs)
	}
	for i, name := range names {
		hub := &NamedHub{Name: name, Hub: Connect(t, kubeconfigs[i]), Proxied: file(i, "ztpflow.kubeconfig")}
		access := hub.Config()
		access.BearerToken = cmp.Or(token, access.BearerToken)
		hub.Proxy = newProxy(t, access, hub.Proxied)
		s.Hubs = append(s.Hubs, hub)
		if s.bare {
			direct := clientcmdapi.Cluster{Server: access.Host, CertificateAuthority: access.CAFile}
			writeKubeconfig(t, hub.Proxied, direct, access.BearerToken)
		}
		hub.Apply(t, ImageSet(DefaultImageSet, "4.18.20"))
	}
	s.Hub, s.Proxy = s.Hubs[0].Hub, s.Hubs[0].Proxy
}

func repeat(flag string, values []string) (args []string) {
	for _, value := range values {
		args = append(args, flag, value)
	}
	return args
}

// startSandbox starts the hubs, and writes an administrator's kubeconfig for each.
func (s *Stack) startSandbox(t testing.TB, kubeconfigs []string) {
	s.launch(t, Binary(t, "ztpsim"), append([]string{"up", "--step", step}, repeat("--kubeconfig-out", kubeconfigs)...)...).
		Await(t, "the sandbox", exists(kubeconfigs[len(kubeconfigs)-1]))
}

// startStock is startSandbox on etcd and kube-apiserver. The token that it returns has only the
// rights that deploy/ grants, so the whole suite checks those files.
func (s *Stack) startStock(t testing.TB, kubeconfigs []string) (ztpflowToken string) {
	tools := needStock(t)
	adminToken, ztpflowToken := rand.Text(), rand.Text()
	s.observerToken = rand.Text()
	writeFile(t, s.path("tokens.csv"), fmt.Sprintf("%s,admin,1,system:masters\n%s,system:serviceaccount:ztpflow:ztpflow,2\n"+
		"%s,system:serviceaccount:ztpflow-observer:ztpflow-observer,3\n", adminToken, ztpflowToken, s.observerToken))
	writeFile(t, s.path("service-accounts.key"), newKey(t))

	etcd := "http://" + child.Loopback(freePort(t))
	s.launch(t, tools.etcd, "--data-dir", s.path("etcd"), "--unsafe-no-fsync", "--quota-backend-bytes", "8000000000",
		// An etcd this old cannot be asked how far a watch has come. Unless it says so by itself,
		// kube-apiserver's cache of a quiet kind lags without end, and requests wait for it.
		"--experimental-watch-progress-notify-interval", "5s",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", "http://"+child.Loopback(freePort(t)))
	for i, kubeconfig := range kubeconfigs {
		port := freePort(t)
		flags := []string{"--etcd-servers", etcd, "--etcd-prefix", "/hub-" + strconv.Itoa(i), "--cert-dir", s.path("certs"),
			"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", strconv.Itoa(port),
			"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "192.0.2.0/24",
			"--token-auth-file", s.path("tokens.csv"), "--authorization-mode", "RBAC",
			"--service-account-issuer", "https://127.0.0.1", "--service-account-key-file", s.path("service-accounts.key"),
			"--service-account-signing-key-file", s.path("service-accounts.key")}
		cluster := clientcmdapi.Cluster{Server: "https://" + child.Loopback(port), CertificateAuthority: s.path("certs/apiserver.crt")}
		writeKubeconfig(t, kubeconfig, cluster, adminToken)
		s.APIServer = cmp.Or(s.APIServer, startService(t, "kube-apiserver",
			func(t testing.TB) Program { return s.launch(t, tools.apiserver, flags...) },
			func(t testing.TB) error { return ready(t, kubeconfig) }))
		Connect(t, kubeconfig).furnish(t, tools.crds)
	}
	if !s.bare {
		args := append([]string{"attach", "--step", step, "--ready-file", s.path("attached")}, repeat("--kubeconfig", kubeconfigs)...)
		s.launch(t, Binary(t, "ztpsim"), args...).Await(t, "the sandbox's controllers", exists(s.path("attached")))
	}
	return ztpflowToken
}

// furnish gives a stock API server the hub's kinds, and ztpflow's roles.
func (h *Hub) furnish(t testing.TB, crds string) {
	files, err := filepath.Glob(filepath.Join(crds, "*.yaml"))
	require.NoError(t, err)
	// ACM installs the first whether or not the SiteConfig operator is enabled.
	for _, kind := range []string{"clusterinstances.siteconfig", "managedserviceaccounts.authentication", "klusterletconfigs.config"} {
		files = append(files, filepath.Join(crds, "../optional/hub", kind+".open-cluster-management.io.yaml"))
	}
	for _, file := range files {
		h.Apply(t, readText(file))
	}
	h.Apply(t, addOnDefinition)
	for _, file := range []string{"rights/namespace", "rights/rbac", "rights/callers", "single/rbac", "observe/rbac"} {
		h.Apply(t, readText(filepath.Join(need.Root(t), "deploy", file+".yaml")))
	}
	h.awaitCRDs(t)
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
