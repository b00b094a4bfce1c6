package starter

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
)

// routerTimeout is how long OpenShift's router lets a server send nothing.
const routerTimeout = 30 * time.Second

// routerConn fails a read as that router does.
type routerConn struct{ net.Conn }

func (c routerConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(routerTimeout - time.Millisecond))
	return c.Conn.Read(p)
}

// oneConn is a listener with one connection.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l *oneConn) Close() error { return nil }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

// slowTemporal has workflows that take their time to give a result.
type slowTemporal struct {
	fakeTemporal
	run slowRun
}

type slowRun struct {
	client.WorkflowRun
	takes time.Duration
	err   error
}

func (r slowRun) Get(ctx context.Context, _ any) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(r.takes):
		return r.err
	}
}

func (s *slowTemporal) ExecuteWorkflow(context.Context, client.StartWorkflowOptions, any, ...any) (client.WorkflowRun, error) {
	return s.run, nil
}

func (s *slowTemporal) CancelWorkflow(context.Context, string, string) error { return nil }

// throughRouter returns an answer's status and body, and the error that ended the body.
func throughRouter(t *testing.T, run slowRun, target, body string) (int, string, error) {
	near, far := net.Pipe()
	defer func() { _ = near.Close() }()
	fleet := NewClient(&slowTemporal{run: run}).WithOutages(func(context.Context) []contract.Outage { return nil })
	handler := NewHandler(fleet, HandlerOptions{Repos: []string{"main"}})
	go func() { _ = http.Serve(&oneConn{conn: far}, handler) }()
	request := newRequest(target, strings.NewReader(body))
	require.NoError(t, request.Write(near))
	response, err := http.ReadResponse(bufio.NewReader(routerConn{near}), request)
	require.NoError(t, err, "the router gave up on %s", target)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}

func TestALongRequestOutlastsARouterThatCutsSilentOnes(t *testing.T) {
	for target, body := range map[string]string{
		"POST /api/v1/sync":                  `{"wait":true}`,
		"POST /api/v1/rollouts/plan":         `{"name":"spring","sites":["oslo"],"maxConcurrency":1,"upgrade":{"to":"4.19.3"}}`,
		"GET /api/v1/rollouts/spring/report": "",
	} {
		synctest.Test(t, func(t *testing.T) {
			_, prompt, _ := throughRouter(t, slowRun{}, target, body)
			status, late, err := throughRouter(t, slowRun{takes: 5 * time.Minute}, target, body)
			require.NoError(t, err, target)
			require.Equal(t, http.StatusOK, status, late)
			require.JSONEq(t, prompt, late)
		})
	}
}

func TestAnyOtherRequestIsAnsweredBeforeTheRouterGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status, body, err := throughRouter(t, slowRun{takes: time.Hour}, "POST /api/v1/sites/oslo/preview", "")
		require.NoError(t, err)
		require.Equal(t, http.StatusGatewayTimeout, status)
		require.Contains(t, body, "did not answer in time")
	})
}

func TestAFailureOfALongRequestNeverPassesForSuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := serviceerror.NewUnavailable("no database")
		status, _, err := throughRouter(t, slowRun{takes: 10 * time.Second, err: down}, "POST /api/v1/sync", "")
		require.NoError(t, err)
		require.Equal(t, http.StatusServiceUnavailable, status)

		_, body, err := throughRouter(t, slowRun{takes: time.Minute, err: down}, "POST /api/v1/sync", "")
		require.ErrorIs(t, err, io.ErrUnexpectedEOF)
		var late struct {
			Error  string
			Status int
		}
		require.NoError(t, json.Unmarshal([]byte(body), &late))
		require.Equal(t, http.StatusServiceUnavailable, late.Status)
		require.Contains(t, late.Error, "no database")
	})
}
