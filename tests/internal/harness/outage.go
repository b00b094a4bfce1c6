package harness

import (
	"context"
	"net/http"
	"os"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ztpflow/ztpflow/internal/child"
	"github.com/ztpflow/ztpflow/tests/need"
)

// Hang accepts every request and answers none, as a hub that has been stopped does. They go on at its end.
func (p *Proxy) Hang(t testing.TB) (end func()) {
	over, end := context.WithCancel(t.Context())
	p.add(t, func(http.ResponseWriter, Request) bool {
		<-over.Done()
		return false
	})
	return end
}

// Cut drops every request with no answer, as a hub that is down does, until its end.
func (p *Proxy) Cut(t testing.TB) (end func()) {
	end = p.add(t, func(http.ResponseWriter, Request) bool { panic(http.ErrAbortHandler) })
	p.CutWatches()
	p.server.CloseClientConnections()
	return end
}

// RequireToken answers 401 to every request that has another token.
func (p *Proxy) RequireToken(token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.required = token
}

// URL is the hub's address as ztpflow knows it.
func (p *Proxy) URL() string { return p.server.URL }

// EditUser changes the credentials in the servers' kubeconfig.
func (s *Stack) EditUser(t testing.TB, user clientcmdapi.AuthInfo) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(s.Kubeconfig())
	require.NoError(t, err)
	config.AuthInfos["hub"] = &user
	require.NoError(t, clientcmd.WriteToFile(*config, s.Kubeconfig()))
}

// OtherHub is a second sandbox, with a proxy of its own.
type OtherHub struct {
	*Hub
	Proxy *Proxy
	// Kubeconfig is the path of one that leads through the proxy.
	Kubeconfig string
}

// StartOtherHub starts one that ends with the stack.
func (s *Stack) StartOtherHub(t testing.TB) OtherHub {
	t.Helper()
	direct, proxied := s.path("other.kubeconfig"), s.path("other-ztpflow.kubeconfig")
	s.launch(t, Binary(t, "ztpsim"), "up", "--step", step, "--kubeconfig-out", direct).Await(t, "the other sandbox", exists(direct))
	hub := Connect(t, direct)
	hub.Apply(t, ImageSet(DefaultImageSet, "4.18.20"))
	proxy := newProxy(t, hub.config, proxied)
	t.Cleanup(proxy.close)
	return OtherHub{hub, proxy, proxied}
}

// SwapKubeconfigs exchanges the servers' kubeconfig with the other hub's.
func (s *Stack) SwapKubeconfigs(t testing.TB, other OtherHub) {
	t.Helper()
	ours := readText(s.Kubeconfig())
	require.NoError(t, os.Rename(other.Kubeconfig, s.Kubeconfig()))
	writeFile(t, other.Kubeconfig, ours)
}

// MoveApart turns a new stack of the layout Alone into an api and one worker, with no need of
// PostgreSQL. Its first serve stays, only to lend them a namespace of its Temporal.
func (s *Stack) MoveApart(t testing.TB) {
	t.Helper()
	namespace := (&Cluster{address: s.TemporalAddress}).newNamespace(t)
	kubeconfig, address := readText(s.Kubeconfig()), child.Loopback(freePort(t))
	// What a test does to the kubeconfig must not reach that serve.
	s.kubeconfig = s.path("apart.kubeconfig")
	writeFile(t, s.kubeconfig, kubeconfig)
	s.serveArgs = append(s.serveArgs, "--listen", address, "--kubeconfig", s.kubeconfig)
	s.commands, s.temporalPort, s.TemporalNamespace, s.URL = []string{"api", "worker"}, 0, namespace, "http://"+address
	s.Serve(t)
}

// FillDisk makes the program's writes to files fail, which needs no privilege.
func (p Program) FillDisk(t testing.TB) (free func()) {
	t.Helper()
	limit := func(size string) {
		Run(t, nil, need.Program(t, "prlimit"), "--pid", strconv.Itoa(p.ID()), "--fsize="+size+":").OK(t)
	}
	limit("0")
	return func() { limit("unlimited") }
}
