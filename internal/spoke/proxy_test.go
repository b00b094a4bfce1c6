package spoke

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const applied = `{"type":"Applied","status":"True","observedGeneration":2}`

// proxied is a site behind a proxy, on a hub whose objects are texts by "<resource>/<name>".
type proxied struct {
	Dialer
	mu      sync.Mutex
	objects map[string]string
	// written has the last body that was sent for each object.
	written map[string]string
}

func newProxied(t *testing.T, proxy http.HandlerFunc) *proxied {
	p := &proxied{written: map[string]string{}, objects: map[string]string{
		"managedclusters/oslo":                        `"metadata":{"name":"oslo","uid":"the-cluster"}`,
		"configmaps/site.oslo":                        `"data":{"ledger.json":"{\"format\":1,\"incarnation\":\"one\"}"}`,
		"managedclusteraddons/cluster-proxy":          `"status":{"conditions":[{"type":"Available","status":"Unknown","message":"no lease"}]}`,
		"managedclusteraddons/managed-serviceaccount": `"status":{"namespace":"add-ons"}`,
		"managedserviceaccounts/ztpflow-access":       `"metadata":{"name":"ztpflow-access","namespace":"oslo"}`,
	}}
	p.set("secrets/ztpflow-access", tokenData(secret))
	p.set("manifestworks/ztpflow-access", workWith(applied, ""))
	hub, server := httptest.NewServer(http.HandlerFunc(p.serveHub)), httptest.NewTLSServer(proxy)
	t.Cleanup(hub.Close)
	t.Cleanup(server.Close)
	p.Proxy = Proxy{URL: server.URL + "/", CAFile: filepath.Join(t.TempDir(), "ca.crt")}
	require.NoError(t, os.WriteFile(p.Proxy.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	var err error
	p.Hub, err = kube.New(t.Context(), &rest.Config{Host: hub.URL})
	require.NoError(t, err)
	return p
}

func tokenData(token string) string {
	encoded, _ := json.Marshal([]byte(token + "\n"))
	return `"data":{"token":` + string(encoded) + `}`
}

func workWith(condition, manifest string) string {
	return fmt.Sprintf(`"metadata":{"generation":2,"annotations":{%q:%q}},"status":{"conditions":[%s],"resourceStatus":{"manifests":[%s]}}`,
		annotationRole, roleVersion, condition, manifest)
}

// set with no fields deletes.
func (p *proxied) set(object, fields string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.objects[object] = fields
}

func (p *proxied) sent(object string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written[object]
}

func (p *proxied) serveHub(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	name := path.Base(r.URL.Path)
	object := path.Base(path.Dir(r.URL.Path)) + "/" + name
	switch {
	case strings.HasPrefix(name, "v1"):
		var served []string
		for _, kind := range strings.Fields("Secret ConfigMap ManagedCluster ManagedClusterAddOn ManagedServiceAccount ManifestWork") {
			served = append(served, fmt.Sprintf(`{"name":"%ss","kind":%q,"namespaced":%t}`, strings.ToLower(kind), kind, kind != "ManagedCluster"))
		}
		_, _ = fmt.Fprintf(w, `{"kind":"APIResourceList","apiVersion":"v1","resources":[%s]}`, strings.Join(served, ","))
	case r.Method == http.MethodPatch:
		body, _ := io.ReadAll(r.Body)
		if p.written[object] = string(body); p.objects[object] == "" && strings.HasPrefix(object, "manifestworks") {
			p.objects[object] = workWith(applied, "")
		}
		_, _ = io.WriteString(w, `{"apiVersion":"v1","kind":"Any"}`)
	case p.objects[object] == "":
		w.WriteHeader(http.StatusNotFound)
		_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404,"details":{"name":%q}}`, name)
	default:
		_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Any",%s}`, p.objects[object])
	}
}

func (p *proxied) setChannel(t *testing.T) error {
	client, err := p.Dial(t.Context(), "oslo")
	if err != nil {
		return err
	}
	defer client.Close()
	return client.SetChannel(t.Context(), "fast")
}

func answering(code int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, "TOKEN", r.Header.Get("Authorization")))
	}
}

func TestTheFirstDialAsksForAnAccountThatGoesWithTheCluster(t *testing.T) {
	t.Parallel()
	p := newProxied(t, answering(http.StatusOK, "application/json", "{}"))
	require.NoError(t, p.setChannel(t))
	require.Empty(t, p.sent("manifestworks/ztpflow-access"), "an account that works costs no write")

	p.set("manifestworks/ztpflow-access", "")
	p.ReadOnly = true
	require.ErrorIs(t, p.setChannel(t), ErrNoAccount)
	require.Empty(t, p.sent("manifestworks/ztpflow-access"))

	p.ReadOnly = false
	require.NoError(t, p.setChannel(t))
	require.Contains(t, p.sent("manifestworks/ztpflow-access"), `{"kind":"ServiceAccount","name":"ztpflow-access","namespace":"add-ons"}`)
	require.NotContains(t, p.sent("manifestworks/ztpflow-access"), `"*"`)
	require.Contains(t, p.sent("managedserviceaccounts/ztpflow-access"), `"validity":"24h0m0s"`)
	for _, object := range []string{"manifestworks/ztpflow-access", "managedserviceaccounts/ztpflow-access"} {
		require.Contains(t, p.sent(object), `"kind":"ManagedCluster","name":"oslo","uid":"the-cluster"`)
	}
}

func TestARequestIsRepeatedWithARotatedToken(t *testing.T) {
	t.Parallel()
	taken := make(chan string, 2)
	p := newProxied(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Header.Get("Authorization") == "Bearer newer" {
			taken <- r.URL.Path + " " + string(body)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	client, err := p.Dial(t.Context(), "oslo")
	require.NoError(t, err)
	defer client.Close()
	require.ErrorContains(t, client.SetChannel(t.Context(), "fast"), "the cluster refuses the token")
	require.Contains(t, p.sent("managedserviceaccounts/ztpflow-access"), annotationRefused, "the add-on is woken")

	p.set("secrets/ztpflow-access", tokenData("newer"))
	require.NoError(t, client.SetChannel(t.Context(), "fast"))
	require.Equal(t, `/oslo`+versionPath+` {"spec":{"channel":"fast"}}`, <-taken)
}

func TestWhatTheHubLacksIsNamed(t *testing.T) {
	t.Parallel()
	const (
		work    = "manifestworks/ztpflow-access"
		failed  = `{"type":"Applied","status":"False","observedGeneration":2}`
		refused = `{"conditions":[{"type":"Applied","status":"False","message":"a webhook denies it"}]}`
		buried  = `"data":{"ledger.json":"{\"format\":1,\"incarnation\":\"one\",\"tombstone\":{}}"}`
	)
	for want, changes := range map[string]map[string]string{
		"lacks the add-on cluster-proxy":          {work: "", "managedclusteraddons/cluster-proxy": ""},
		"lacks the add-on managed-serviceaccount": {work: "", "managedclusteraddons/managed-serviceaccount": ""},
		"has no token yet":                        {"secrets/ztpflow-access": ""},
		"has not applied it yet":                  {work: workWith(strings.Replace(applied, "2", "1", 1), "")},
		"a webhook denies it":                     {work: workWith(failed, refused)},
		"is not a site":                           {work: "", "configmaps/site.oslo": ""},
		"is being deprovisioned":                  {work: "", "configmaps/site.oslo": buried},
	} {
		p := newProxied(t, answering(http.StatusOK, "application/json", "{}"))
		for object, fields := range changes {
			p.set(object, fields)
		}
		require.ErrorContains(t, p.setChannel(t), want)
	}
}

func TestAClusterWithNoLifecycleAgentIsReachedThoughPartOfItsRoleFails(t *testing.T) {
	t.Parallel()
	p := newProxied(t, answering(http.StatusOK, "application/json", "{}"))
	p.set("manifestworks/ztpflow-access", workWith(`{"type":"Applied","status":"False","observedGeneration":2}`,
		`{"resourceMeta":{"namespace":"openshift-lifecycle-agent"},"conditions":[{"type":"Applied","status":"False"}]}`))
	require.NoError(t, p.setChannel(t))
}

func TestTheProxysOwnAnswerNeverPassesForTheClustersAndIsNeverQuoted(t *testing.T) {
	t.Parallel()
	for want, proxy := range map[string]http.HandlerFunc{
		"no tunnel to the cluster (502 Bad Gateway): the add-on cluster-proxy is not available (no lease)": answering(502, "text/plain", "TOKEN"),

		"answers 404 Not Found in the cluster's place": answering(404, "text/html", "TOKEN"),
		"answers 302 Found in the cluster's place":     answering(302, "text/html", "TOKEN"),
		"cannot patch it; ztpflow's role comes with":   answering(403, "application/json", `{"message":"cannot patch it"}`),
		"503 Service Unavailable: starting":            answering(503, "application/json", `{"message":"starting"}`),
	} {
		err := newProxied(t, proxy).setChannel(t)
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), secret)
	}
}

func TestTheTokenGoesOnlyToAProxyThatIsTrusted(t *testing.T) {
	t.Parallel()
	p := newProxied(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the proxy got the token")
		}
	})
	require.NoError(t, p.Proxy.Ping(t.Context()))
	p.Proxy.CAFile = ""
	require.ErrorContains(t, p.Proxy.Ping(t.Context()), "give its authority with --cluster-proxy-ca-file")
	require.ErrorContains(t, p.setChannel(t), "the certificate of cluster-proxy is not trusted")
	p.Proxy.URL = strings.Replace(p.Proxy.URL, "https", "http", 1)
	require.ErrorContains(t, p.setChannel(t), "give a plain https address")
}
