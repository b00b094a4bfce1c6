package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const defaultServer = "http://127.0.0.1:8080"

// remote is the HTTP API of a running server.
type remote struct {
	server, caFile string
	allowPlain     bool
	// outage is set once an answer has said that there is one.
	outage atomic.Bool

	once   sync.Once
	client *http.Client
	broken error
}

// serverFlag adds --server and --ca-file, and returns the API that they name.
func serverFlag(cmd *cobra.Command) *remote {
	r := &remote{}
	cmd.Flags().StringVar(&r.server, "server", "", "`URL` of the server (default $ZTPFLOW_SERVER, or "+defaultServer+")")
	cmd.Flags().StringVar(&r.caFile, "ca-file", "", "PEM `FILE` with the authority of the server's certificate (default $ZTPFLOW_CA_FILE)")
	cmd.Flags().BoolVar(&r.allowPlain, allowPlainFlag, false,
		"send $ZTPFLOW_TOKEN to an http server beyond loopback (default $ZTPFLOW_ALLOW_PLAIN_HTTP)")
	return r
}

// apiError is an error that the server answered with.
type apiError struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *apiError) Error() string { return e.Message }

// hasStatus reports whether the server answered with the given HTTP status.
func hasStatus(err error, status int) bool {
	var answer *apiError
	return errors.As(err, &answer) && answer.Status == status
}

// errUnreachable marks a request that got no whole answer.
var errUnreachable = errors.New("cannot reach the server")

// transient reports whether a restart of the server could explain the error.
func transient(err error) bool {
	return errors.Is(err, errUnreachable) || answeredTransiently(err)
}

// answeredTransiently reports whether the server, or a proxy before it, said to try again.
func answeredTransiently(err error) bool {
	return hasStatus(err, http.StatusBadGateway) || hasStatus(err, http.StatusServiceUnavailable) || hasStatus(err, http.StatusGatewayTimeout)
}

// get reads a path below /api/v1, such as "/sites".
func get[T any](ctx context.Context, r *remote, path string) (T, error) {
	return call[T](ctx, r, http.MethodGet, path, nil)
}

// post sends a body to a path below /api/v1.
func post[T, B any](ctx context.Context, r *remote, path string, body B) (T, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return *new(T), err
	}
	return call[T](ctx, r, http.MethodPost, path, data)
}

func call[T any](ctx context.Context, r *remote, method, path string, body []byte) (T, error) {
	var result T
	base, err := r.base()
	if err != nil {
		return result, err
	}
	request, err := http.NewRequestWithContext(ctx, method, base.JoinPath("api/v1").String()+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token := strings.TrimSpace(os.Getenv("ZTPFLOW_TOKEN")); token != "" {
		if err := checkPlainServer(base, r.allowPlain); err != nil {
			return result, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if r.once.Do(r.connect); r.broken != nil {
		return result, r.broken
	}
	status, data, err := r.exchange(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return result, fmt.Errorf("cannot trust the server at %s: %w; check the host's name, and give its authority with --ca-file or ZTPFLOW_CA_FILE", base.Redacted(), untrusted.Err)
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		return result, fmt.Errorf("%s does not speak TLS; begin its URL with http://", base.Redacted())
	} else if err != nil {
		return result, fmt.Errorf("%w at %s: %w; start it with 'ztpflow serve', or set --server", errUnreachable, base.Redacted(), err)
	}
	answer := &apiError{Status: status}
	if status/100 == 2 && json.Unmarshal(data, &result) == nil {
		return result, nil
	}
	if status == http.StatusBadRequest && bytes.HasPrefix(data, []byte("Client sent an HTTP request to an HTTPS server")) {
		answer.Message = base.Redacted() + " speaks TLS; begin its URL with https://"
	} else if json.Unmarshal(data, answer) != nil || answer.Message == "" {
		answer.Message = fmt.Sprintf("%s does not answer like a ztpflow server (HTTP %d); check --server and ZTPFLOW_SERVER", base.Redacted(), status)
	}
	return result, answer
}

func (r *remote) connect() {
	// A redirect would turn a command into a GET that looks like a success.
	r.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	path := cmp.Or(r.caFile, os.Getenv("ZTPFLOW_CA_FILE"))
	if path == "" {
		return
	}
	authorities := x509.NewCertPool()
	if text, err := yamldoc.ReadText(path); err != nil {
		r.broken = fmt.Errorf("--ca-file or ZTPFLOW_CA_FILE: %w", err)
	} else if !authorities.AppendCertsFromPEM(text) {
		r.broken = fmt.Errorf("--ca-file or ZTPFLOW_CA_FILE: %s holds no certificate; give one in PEM", path)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}
	r.client.Transport = transport
}

func (r *remote) exchange(request *http.Request) (status int, body []byte, err error) {
	response, err := r.client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get(contract.HeaderOutages) != "" {
		r.outage.Store(true)
	}
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (r *remote) base() (*url.URL, error) {
	server := cmp.Or(r.server, os.Getenv("ZTPFLOW_SERVER"), defaultServer)
	switch host, _, _ := strings.Cut(server, "/"); {
	case strings.Contains(server, "://"):
	case auth.Loopback(host):
		server = "http://" + server
	default:
		// A token crosses the network in the clear only for someone who asks for that.
		server = "https://" + server
	}
	u, err := url.Parse(server)
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") || u.RawQuery != "" || u.Fragment != "" {
		return nil, usageErrorf("--server or ZTPFLOW_SERVER is not a URL such as %s", defaultServer)
	}
	return u, nil
}
