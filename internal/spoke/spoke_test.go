package spoke

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/cert"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const secret = "s3cret-value"

func kubeconfig(cluster, user string) []byte {
	return fmt.Appendf(nil, "apiVersion: v1\nkind: Config\nclusters: [{name: c, cluster: {%s}}]\nusers: [{name: u, user: {%s}}]\n"+
		"contexts: [{name: x, context: {cluster: c, user: u}}]\n", cluster, user)
}

func TestAKubeconfigThatIsMoreThanDataIsRefusedAndNeverQuoted(t *testing.T) {
	const server = "server: 'https://api.example.com'"
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	for want, config := range map[string][]byte{
		"exec":                       kubeconfig(server, "exec: {command: "+secret+"}"),
		"auth-provider":              kubeconfig(server, "auth-provider: {name: "+secret+"}"),
		"tokenFile":                  kubeconfig(server, "tokenFile: "+secret),
		"client-key, a file":         kubeconfig(server, "client-key: "+secret),
		"client-certificate, a file": kubeconfig(server, "client-certificate: "+secret),
		"certificate-authority, a":   kubeconfig(server+", certificate-authority: "+secret, ""),
		"impersonate":                kubeconfig(server, "as: "+secret),
		"holds no certificate":       kubeconfig(server+", certificate-authority-data: "+encoded, ""),
		"not a key pair":             kubeconfig(server, "client-key-data: "+encoded),
		"plain https":                kubeconfig("server: 'http://api.example.com'", "token: "+secret),
		"https address":              kubeconfig("server: 'https://u:"+secret+"@api.example.com'", ""),
		"proxy-url":                  kubeconfig(server+", proxy-url: "+secret, ""),
		"does not parse":             []byte("users: " + secret),
		"no current context":         nil,
	} {
		_, err := Connect(config)
		require.ErrorIs(t, err, ErrKubeconfig, want)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret)
	}
}

// fakeAPI answers each path with a body, or with a status and then a body.
type fakeAPI struct {
	*Client
	open     atomic.Int32
	mu       sync.Mutex
	requests []string
}

func serve(t *testing.T, answers map[string]string) *fakeAPI {
	api := &fakeAPI{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		api.mu.Lock()
		defer api.mu.Unlock()
		api.requests = append(api.requests, fmt.Sprintf("%s %s %s as %s", r.Method, r.URL.RequestURI(), body, r.TLS.PeerCertificates[0].DNSNames))
		answer, known := answers[r.URL.Path]
		code := http.StatusOK
		if !known {
			code, answer = http.StatusNotFound, "404 page not found"
		} else if n, _ := fmt.Sscanf(answer, "%d ", &code); n == 1 {
			answer = answer[4:]
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, answer)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		api.open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)
	chain, key, err := cert.GenerateSelfSignedCertKey("admin", nil, nil)
	require.NoError(t, err)
	encode := base64.StdEncoding.EncodeToString
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	api.Client, err = Connect(kubeconfig("server: '"+server.URL+"', certificate-authority-data: "+encode(authority),
		"client-certificate-data: "+encode(chain)+", client-key-data: "+encode(key)))
	require.NoError(t, err)
	t.Cleanup(api.Close)
	return api
}

func (api *fakeAPI) asked(text string) int {
	api.mu.Lock()
	defer api.mu.Unlock()
	return strings.Count(strings.Join(api.requests, "\n"), text)
}

const (
	missing       = `404 {"details":{"name":"x"}}`
	steadyVersion = `{"metadata":{"resourceVersion":"7"},"spec":{"desiredUpdate":{"version":"4.18.5","image":"old","force":true}},
		"status":{"desired":{"version":"4.18.5"},"history":[{"version":"4.18.5","state":"Completed"}],"availableUpdates":[{"version":"4.18.6","image":"new"}]}}`
)

func steady() map[string]string {
	return map[string]string{
		versionPath: steadyVersion, clusterOperators.path("", ""): `{"items":[]}`, pools.path("", ""): `{"items":[]}`,
		adminGatesPath: missing, adminAcksPath: missing,
	}
}

func TestWhatCannotBeReadIsNeverAnEmptyList(t *testing.T) {
	for answer, want := range map[string]string{
		"404 page not found": "does not serve this API", "503 <html>": "503 Service Unavailable", `403 {"message":"no"}`: "403 Forbidden: no",
		"302 moved": "302 Found", "{}": "not a list", "<html>": "invalid character",
	} {
		answers := steady()
		answers[pools.path("", "")] = answer
		_, err := serve(t, answers).Read(t.Context(), wire.Query{Target: "4.18.5"})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "machineconfigpools")
	}
}

func TestARequestWritesEveryFieldAndLeavesNoConnection(t *testing.T) {
	api := serve(t, steady())
	require.ErrorContains(t, api.RequestUpdate(t.Context(), contract.UpgradeRequest{To: "4.18.7"}, "4.18.7"), "not offered")
	require.NoError(t, api.RequestUpdate(t.Context(), contract.UpgradeRequest{To: "4.18.6"}, "4.18.6"))
	require.Equal(t, 1, api.asked(`{"metadata":{"resourceVersion":"7"},"spec":{"desiredUpdate":{"version":"4.18.6","image":"new","force":false,"architecture":null}}} as [admin]`))

	_, err := api.Withdraw(t.Context(), "4.18.9")
	require.NoError(t, err)
	require.Equal(t, 1, api.asked("PATCH"), "another's request is left alone")
	api.Close()
	require.Eventually(t, func() bool { return api.open.Load() == 0 }, 20*time.Second, time.Millisecond)
}

func TestOnlyAPendingPlanIsApproved(t *testing.T) {
	const pending = `{"status":{"state":"UpgradePending","installPlanRef":{"name":"p"}}}`
	for _, c := range []struct{ subscription, plan, want string }{
		{pending, `{"metadata":{"name":"p"}}`, "p"},
		{pending, `{"metadata":{"name":"p"},"spec":{"approved":true}}`, ""},
		{pending, missing, ""},
		{strings.Replace(pending, "UpgradePending", "AtLatestKnown", 1), `{"metadata":{"name":"p"}}`, ""},
		{missing, "", ""},
		{"404 page not found", "", ""},
	} {
		api := serve(t, map[string]string{subscriptions.path("n", "s"): c.subscription, installPlans.path("n", "p"): c.plan})
		approved, err := api.ApprovePlan(t.Context(), "n", "s")
		require.NoError(t, err)
		require.Equal(t, c.want, approved)
		require.Equal(t, len(c.want), api.asked(`{"spec":{"approved":true}}`))
	}
	_, err := serve(t, map[string]string{subscriptions.path("n", "s"): "500 oops"}).ApprovePlan(t.Context(), "n", "s")
	require.Error(t, err)
}

func TestADiagnosisIsBoundedAndBelievesOnlyDiscovery(t *testing.T) {
	const group = "machineconfiguration.openshift.io"
	for name, c := range map[string]struct {
		v1, alpha string
		missing   []string
		says      string
	}{
		"not served":             {`{}`, `{}`, []string{"machineosconfigs." + group}, "inferred from the kind MachineOSConfig"},
		"served in a version":    {`{}`, `{"resources":[{"name":"mosc","kind":"MachineOSConfig"}]}`, []string{"mosc." + group}, "only v1alpha1 is served"},
		"served since":           {`{"resources":[{"name":"mosc","kind":"MachineOSConfig"}]}`, `{}`, nil, "no missing API"},
		"discovery has a hiccup": {"503 busy", `{}`, nil, "not everything could be read"},
	} {
		t.Run(name, func(t *testing.T) {
			daemons := ""
			answers := map[string]string{
				clusterOperators.path("", "mco"): `{"status":{"relatedObjects":[{"resource":"namespaces","name":"n"},{"group":"` + group + `","resource":"machineconfigs"}]}}`,
				pods.path("n", "z") + "/log":     secret + " failed to list *v1.MachineOSConfig: the server could not find the requested resource",
				"/apis":                          `{"groups":[{"name":"` + group + `","versions":[{"version":"v1"},{"version":"v1alpha1"}]}]}`,
				"/apis/" + group + "/v1":         c.v1, "/apis/" + group + "/v1alpha1": c.alpha,
			}
			for i := range 100 {
				daemons += fmt.Sprintf(`{"metadata":{"name":"d%d","generateName":"d"},"spec":{"containers":[{"name":"c"}]}},`, i)
				answers[pods.path("n", fmt.Sprint("d", i))+"/log"] = "fine"
			}
			answers[pods.path("n", "")] = `{"items":[` + daemons + `{"metadata":{"name":"z"},"spec":{"containers":[{"name":"c"}]}}]}`
			api := serve(t, answers)
			diagnosis := api.Diagnose(t.Context(), "mco")
			require.Equal(t, c.missing, diagnosis.MissingAPIs)
			require.Contains(t, diagnosis.Message, c.says)
			require.NotContains(t, diagnosis.Message, secret)
			require.Equal(t, maxLogs, api.asked("tailLines=500&limitBytes=262144"))
		})
	}
}
