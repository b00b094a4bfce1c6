// Package apiclient calls the HTTP API of a running server.
package apiclient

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
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// DefaultServer is where `ztpflow serve` listens unless told otherwise.
const DefaultServer = "http://127.0.0.1:8080"

// Client reaches one server. A setting that is left empty comes from its variable, and the token always does.
type Client struct {
	Server, CAFile string
	AllowPlain     bool
	// Outage is set once an answer has said that there is one.
	Outage atomic.Bool

	once   sync.Once
	client *http.Client
	broken error
}

// Error is an error that the server answered with.
type Error struct {
	// Status is in the body only when an answer had begun as a 200 before it failed.
	Status  int    `json:"status"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// HasStatus reports whether the server answered with one of the given HTTP statuses.
func HasStatus(err error, statuses ...int) bool {
	var answer *Error
	return errors.As(err, &answer) && slices.Contains(statuses, answer.Status)
}

// errUnreachable marks a request that got no whole answer.
var errUnreachable = errors.New("cannot reach the server")

// Transient reports whether a restart of the server could explain the error.
func Transient(err error) bool {
	return errors.Is(err, errUnreachable) || AnsweredTransiently(err)
}

// AnsweredTransiently reports whether the server, or a proxy before it, said to try again.
func AnsweredTransiently(err error) bool {
	return HasStatus(err, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
}

type hubKey struct{}

var takesHub = regexp.MustCompile(`^/(hub$|policysets|resources)[^?]*$`)

// OnHub limits the requests about a hub's binding, a policy set or resources to the named hub.
func OnHub(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, hubKey{}, name)
}

// Get reads a path below /api/v1, such as "/sites".
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return call[T](ctx, c, http.MethodGet, path, nil)
}

// Post sends a body to a path below /api/v1.
func Post[T, B any](ctx context.Context, c *Client, path string, body B) (T, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return *new(T), err
	}
	return call[T](ctx, c, http.MethodPost, path, data)
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (T, error) {
	var result T
	base, err := c.base()
	if err != nil {
		return result, err
	}
	if hub, _ := ctx.Value(hubKey{}).(string); hub != "" && takesHub.MatchString(path) {
		path += "?hub=" + url.QueryEscape(hub)
	}
	request, err := http.NewRequestWithContext(ctx, method, base.JoinPath("api/v1").String()+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if token := strings.TrimSpace(os.Getenv("ZTPFLOW_TOKEN")); token != "" {
		if err := c.checkPlain(base); err != nil {
			return result, err
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	if c.once.Do(c.connect); c.broken != nil {
		return result, c.broken
	}
	status, data, err := c.exchange(request)
	if late := lateError(data); late != nil && status == http.StatusOK {
		return result, late
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return result, fmt.Errorf("cannot trust the server at %s: %w; check the host's name, "+
			"and give its authority with --ca-file or ZTPFLOW_CA_FILE", base.Redacted(), untrusted.Err)
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		return result, fmt.Errorf("%s does not speak TLS; begin its URL with http://", base.Redacted())
	} else if err != nil {
		return result, fmt.Errorf("%w at %s: %w; start it with 'ztpflow serve', or set --server",
			errUnreachable, base.Redacted(), err)
	}
	if status/100 == 2 && json.Unmarshal(data, &result) == nil {
		return result, nil
	}
	return result, errorOf(base, status, data)
}

// lateError returns the error that ends a long answer, or nil. Such an answer begins with a space.
func lateError(data []byte) *Error {
	var late Error
	if !bytes.HasPrefix(data, []byte(" ")) || json.Unmarshal(data, &late) != nil || late.Status == 0 {
		return nil
	}
	return &late
}

func errorOf(server *url.URL, status int, data []byte) *Error {
	var ours Error
	if json.Unmarshal(data, &ours) == nil && ours.Message != "" {
		return &Error{status, ours.Message}
	}
	format := "%s does not answer like a ztpflow server (HTTP %d); check --server and ZTPFLOW_SERVER"
	switch {
	case AnsweredTransiently(&Error{Status: status}):
		format = "a proxy at %s got no answer from the server (HTTP %d); check that it runs, and read the status before you try again"
	case status == http.StatusBadRequest && server.Scheme == "http":
		format = "%s does not answer like a ztpflow server (HTTP %d); if it speaks TLS, begin its URL with https://"
	}
	return &Error{status, fmt.Sprintf(format, server.Redacted(), status)}
}

func (c *Client) connect() {
	// A redirect would turn a command into a GET that looks like a success.
	c.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	path := cmp.Or(c.CAFile, os.Getenv("ZTPFLOW_CA_FILE"))
	if path == "" {
		return
	}
	authorities := x509.NewCertPool()
	if _, err := auth.AddCAFile(authorities, path); err != nil {
		c.broken = fmt.Errorf("--ca-file or ZTPFLOW_CA_FILE: %w", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12}
	c.client.Transport = transport
}

func (c *Client) exchange(request *http.Request) (status int, body []byte, err error) {
	response, err := c.client.Do(request)
	if err != nil {
		return 0, nil, errors.Unwrap(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.Header.Get(contract.HeaderOutages) != "" {
		c.Outage.Store(true)
	}
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (c *Client) base() (*url.URL, error) {
	server := cmp.Or(c.Server, os.Getenv("ZTPFLOW_SERVER"), DefaultServer)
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
		return nil, usage.Errorf("--server or ZTPFLOW_SERVER is not a URL such as %s", DefaultServer)
	}
	return u, nil
}

// checkPlain keeps the token off the network, unless AllowPlain or its variable allows that.
func (c *Client) checkPlain(server *url.URL) error {
	allowed, _ := strconv.ParseBool(strings.TrimSpace(os.Getenv("ZTPFLOW_ALLOW_PLAIN_HTTP")))
	if allowed || c.AllowPlain || server.Scheme == "https" || auth.Loopback(server.Host) {
		return nil
	}
	return usage.Errorf("ZTPFLOW_TOKEN would travel to %s in the clear; use https, or give --allow-plain-http", server.Redacted())
}
