package hub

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

func newLinkedServer(t *testing.T) *linkedServer {
	s := &linkedServer{}
	s.uid.Store("ours")
	s.status.Store(http.StatusOK)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/prefix/api/v1/namespaces/kube-system" {
			s.others.Add(1)
			w.WriteHeader(int(s.status.Load()))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadata","metadata":{"uid":%q}}`, s.uid.Load())
	}))
	t.Cleanup(s.Close)
	kubeconfig, err := FollowKubeconfig(func() (*rest.Config, error) { return &rest.Config{Host: s.URL + "/prefix"}, nil })
	require.NoError(t, err)
	s.link = NewLink(kubeconfig, func(_ context.Context, found contract.HubIdentity, _ *Hub) error {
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
	s := newLinkedServer(t)
	require.NoError(t, s.send(t, http.MethodPost, "/api/v1/namespaces"))
	require.NoError(t, s.send(t, http.MethodPost, "/api/v1/namespaces"))
	s.uid.Store("theirs")
	s.CloseClientConnections()
	// Every write first reads its ledger. That may meet the closed connection, and be repeated.
	require.Eventually(t, func() bool {
		err := s.send(t, http.MethodGet, "/api/v1/namespaces/ztpflow/configmaps/site.a")
		return err == nil || errors.Is(err, errNotOurs)
	}, time.Minute, time.Millisecond)
	before := s.others.Load()
	require.ErrorIs(t, s.send(t, http.MethodPost, "/api/v1/namespaces"), errNotOurs)
	require.Equal(t, before, s.others.Load())

	s.uid.Store("ours")
	require.NoError(t, s.link.Check(t.Context()))
	require.NoError(t, s.send(t, http.MethodPost, "/api/v1/namespaces"))
}

func TestOnlyAWatchThatOnceWorkedIsAnOutageWhenItIsForbidden(t *testing.T) {
	s := newLinkedServer(t)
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
