package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
)

var errNotOurs = errors.New("not ours")

// linkedServer says that it has the UID, and answers all else with the status.
type linkedServer struct {
	*httptest.Server
	uid            atomic.Value
	status, others atomic.Int64
	link           *Link
}

func newLinkedServer(t *testing.T, http2 bool) *linkedServer {
	s := &linkedServer{}
	s.uid.Store("ours")
	s.status.Store(http.StatusOK)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/prefix/api/v1/namespaces/kube-system" {
			s.others.Add(1)
			w.WriteHeader(int(s.status.Load()))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{"uid":%q}}`, s.uid.Load())
	}))
	s.EnableHTTP2 = http2
	s.StartTLS()
	t.Cleanup(s.Close)
	kubeconfig, err := FollowKubeconfig(func() (*rest.Config, error) {
		return &rest.Config{Host: s.URL + "/prefix", TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, nil
	})
	require.NoError(t, err)
	s.link = NewLink(kubeconfig, func(_ context.Context, found contract.HubIdentity, _ *Client) error {
		if found.UID != "ours" {
			return errNotOurs
		}
		return nil
	})
	return s
}

func (s *linkedServer) send(t *testing.T, method, path string) error {
	request, err := http.NewRequestWithContext(t.Context(), method, s.link.Config().Host+path, strings.NewReader(""))
	require.NoError(t, err)
	response, err := s.link.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestAnotherHubBehindTheSameAddressGetsNoWrite(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		s := newLinkedServer(t, http2)
		require.NoError(t, s.send(t, http.MethodPost, "/api/v1/namespaces"))
		require.NoError(t, s.send(t, http.MethodPost, "/api/v1/namespaces"))
		s.uid.Store("theirs")
		s.CloseClientConnections()
		// A write may first meet the closed connection.
		require.Eventually(t, func() bool {
			return errors.Is(s.send(t, http.MethodPost, "/api/v1/namespaces"), errNotOurs)
		}, time.Minute, time.Millisecond)
		require.EqualValues(t, 2, s.others.Load())

		s.uid.Store("ours")
		require.NoError(t, s.link.Check(t.Context()))
		s.CloseClientConnections()
		require.Eventually(t, func() bool {
			return s.link.Check(t.Context()) == nil && s.send(t, http.MethodPost, "/api/v1/namespaces") == nil
		}, time.Minute, time.Millisecond)
	}
}

func TestOnlyAWatchThatOnceWorkedIsAnOutageWhenItIsForbidden(t *testing.T) {
	s := newLinkedServer(t, true)
	watch := func(resource string, status int64) error {
		s.status.Store(status)
		require.NoError(t, s.send(t, http.MethodGet, "/api/v1/"+resource+"?watch=true"))
		return s.link.Check(t.Context())
	}
	require.NoError(t, watch("services", http.StatusForbidden))
	require.NoError(t, watch("secrets", http.StatusOK))
	require.ErrorContains(t, watch("secrets", http.StatusForbidden), "watch secrets;")
	require.NoError(t, watch("secrets", http.StatusOK))
}
