package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands between ztpflow and the hub. It records every request, and can make trouble.
type Proxy struct {
	server  *httptest.Server
	forward *httputil.ReverseProxy

	mu       sync.Mutex
	requests []*Request
	rules    []*rule
	// token, if set, takes the place of the one that the proxy was made with.
	token string
	// required, if set, is the token that ztpflow must send.
	required string
	// watches ends when the open watches are to be cut.
	watches context.Context
	cut     context.CancelFunc

	expiring atomic.Bool
}

// rule sees a request before the hub does. It returns true if it has answered.
type rule func(http.ResponseWriter, Request) bool

// newProxy writes a kubeconfig that leads through the proxy to the hub.
func newProxy(t testing.TB, hub *rest.Config, kubeconfig string) *Proxy {
	target, err := url.Parse(hub.Host)
	require.NoError(t, err)
	transport, err := rest.TransportFor(hub)
	require.NoError(t, err)
	quiet := log.New(io.Discard, "", 0)
	p := &Proxy{forward: &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport,
		ErrorLog:  quiet,
	}}
	p.watches, p.cut = context.WithCancel(context.Background())
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	writeKubeconfig(t, kubeconfig, clientcmdapi.Cluster{Server: p.server.URL, CertificateAuthorityData: authority}, "")
	return p
}

func (p *Proxy) actAs(token string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.token = token
}

func (p *Proxy) close() {
	p.CutWatches()
	p.server.CloseClientConnections()
	p.server.Close()
}

func (p *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	request := parseRequest(req, body)
	record := request
	p.mu.Lock()
	p.requests = append(p.requests, &record)
	rules, watches := slices.Clone(p.rules), p.watches
	unauthorized := p.required != "" && req.Header.Get("Authorization") != "Bearer "+p.required
	if p.required != "" {
		req.Header.Del("Authorization")
	}
	if p.token != "" {
		req.Header.Set("Authorization", "Bearer "+p.token)
	}
	p.mu.Unlock()

	w = &witness{w, func(status int) {
		p.mu.Lock()
		defer p.mu.Unlock()
		record.Status = status
	}}
	if unauthorized {
		answer(w, http.StatusUnauthorized, wireStatus(apierrors.NewUnauthorized("Unauthorized")))
		return
	}
	if slices.ContainsFunc(rules, func(r *rule) bool { return (*r)(w, request) }) {
		return
	}
	parent := req.Context()
	if Writes(request) {
		// A write that is on its way reaches the hub, even if its sender has given up or died.
		parent = context.WithoutCancel(parent)
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	if request.Verb == "watch" {
		defer context.AfterFunc(watches, cancel)()
		defer p.endWatch()
	}
	p.forward.ServeHTTP(w, req.WithContext(ctx))
}

// endWatch lets a cut watch end in good order while watches expire. After a reset stream a client
// lists again at once, and so would never be told.
func (p *Proxy) endWatch() {
	if !p.expiring.Load() {
		return
	}
	if aborted := recover(); aborted != nil && aborted != any(http.ErrAbortHandler) {
		panic(aborted)
	}
}

// witness reports the status of an answer.
type witness struct {
	http.ResponseWriter
	saw func(status int)
}

func (w *witness) WriteHeader(status int) {
	w.saw(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *witness) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// Mark is a place in the record of requests. The zero Mark is its start.
type Mark int

// Mark returns the present end of the record.
func (p *Proxy) Mark() Mark {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Mark(len(p.requests))
}

// Since returns the requests after a mark that meet every match, in the order of their arrival.
func (p *Proxy) Since(mark Mark, matches ...Match) []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []Request
	match := all(matches)
	for _, r := range p.requests[mark:] {
		if match(*r) {
			found = append(found, *r)
		}
	}
	return found
}

// RequireNone fails the test if any request after the mark meets every match.
func (p *Proxy) RequireNone(t testing.TB, mark Mark, matches ...Match) {
	t.Helper()
	if found := p.Since(mark, matches...); len(found) > 0 {
		t.Fatalf("ztpflow sent %d requests that it should not have: %v", len(found), found)
	}
}

// add applies a rule until the test ends or the returned function is called.
func (p *Proxy) add(t testing.TB, r rule) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rules = append(p.rules, &r)
	remove = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules = slices.DeleteFunc(p.rules, func(other *rule) bool { return other == &r })
	}
	t.Cleanup(remove)
	return remove
}

// Hold is a request that the proxy keeps from the hub.
type Hold struct {
	// Release lets the request go on.
	Release func()
	caught  atomic.Bool
}

// Hold keeps back the next request that meets every match.
func (p *Proxy) Hold(t testing.TB, matches ...Match) *Hold {
	released, release := context.WithCancel(t.Context())
	hold, match := &Hold{Release: release}, all(matches)
	p.add(t, func(_ http.ResponseWriter, r Request) bool {
		if match(r) && hold.caught.CompareAndSwap(false, true) {
			<-released.Done()
		}
		return false
	})
	return hold
}

// Await waits until the request has arrived.
func (h *Hold) Await(t testing.TB) {
	t.Helper()
	Await(t, "the request to hold", func() error { return Want(h.caught.Load(), "none yet") })
}

// Refuse answers every nth request that meets the matches with an error, as an API server words it.
func (p *Proxy) Refuse(t testing.TB, nth int64, status int, matches ...Match) (stop func()) {
	var seen atomic.Int64
	match := all(matches)
	return p.add(t, func(w http.ResponseWriter, r Request) bool {
		if !match(r) || seen.Add(1)%nth != 0 {
			return false
		}
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		refusal := apierrors.NewGenericServerResponse(status, r.Verb, schema.GroupResource{Resource: r.Resource}, r.Name, "", 0, false)
		answer(w, status, wireStatus(refusal))
		return true
	})
}

// CutWatches breaks every open watch.
func (p *Proxy) CutWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
	p.watches, p.cut = context.WithCancel(context.Background())
}

// ExpireWatches answers every watch that tries to resume as an API server does once that
// version is compacted: 200, then an ERROR event with 410 Expired. It returns their count.
func (p *Proxy) ExpireWatches(t testing.TB) (expired func() int64) {
	var count atomic.Int64
	p.expiring.Store(true)
	t.Cleanup(func() { p.expiring.Store(false) })
	p.add(t, func(w http.ResponseWriter, r Request) bool {
		if r.Resumes {
			count.Add(1)
			gone := wireStatus(apierrors.NewResourceExpired("too old resource version"))
			answer(w, http.StatusOK, map[string]any{"type": "ERROR", "object": gone})
		}
		return r.Resumes
	})
	return count.Load
}

func wireStatus(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}

func answer(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}
