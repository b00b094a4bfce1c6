package announce

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/ztpflow/ztpflow/internal/auth"
)

const (
	requestTimeout = 10 * time.Second
	maxAnswer      = 256 << 10
)

// endpoint is a receiver. Its errors hold neither its address nor its answer, since the one may be
// a secret and the other may repeat one, and errors go to histories and logs.
type endpoint struct {
	name   string
	caFile string
}

// statusError is an answer other than 2xx.
type statusError struct {
	name   string
	status int
	answer []byte
}

func (e *statusError) Error() string {
	text := fmt.Sprintf("%s answered %d %s", e.name, e.status, http.StatusText(e.status))
	switch {
	case e.status/100 == 3:
		return text + "; give the address that it redirects to"
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden || e.status == http.StatusNotFound:
		return text + "; check its address, its token and the token's rights"
	}
	return text
}

func (e endpoint) post(ctx context.Context, address string, header http.Header, body []byte) error {
	header.Set("Content-Type", "application/json")
	_, err := e.ask(ctx, http.MethodPost, address, header, body)
	return err
}

// ask returns the answer's body, or as much of it as came.
func (e endpoint) ask(ctx context.Context, method, address string, header http.Header, body []byte) ([]byte, error) {
	client, err := e.client()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("the address of %s is not a URL", e.name)
	}
	request.Header = header
	request.Header.Set("User-Agent", "ztpflow")
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %s", e.name, causeOf(err))
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // The status says enough.
	if response.StatusCode/100 == 2 {
		return answer, nil
	}
	return nil, &statusError{e.name, response.StatusCode, answer}
}

// client reads the CA file each time, so that it can be replaced while ztpflow runs.
func (e endpoint) client() (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if e.caFile != "" {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if _, err := auth.AddCAFile(roots, e.caFile); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{
		Transport: transport, Timeout: requestTimeout,
		// A redirect would carry the token elsewhere, or turn the POST into a GET that succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// causeOf words a failure without the library's text, which quotes the address.
func causeOf(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	switch {
	case errors.As(err, new(*net.DNSError)):
		return "its host name does not resolve"
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "its certificate is signed by an unknown authority; give that authority's certificate as the CA file"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "its certificate has expired, or is for another host"
	case errors.Is(err, http.ErrSchemeMismatch):
		return "it speaks http, and its address says https"
	case errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err):
		return "it did not answer within " + requestTimeout.String()
	default:
		return "the connection ended before a whole answer"
	}
}

// webURL parses an address without ever quoting it.
func webURL(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && u.Hostname() != "" && (u.Scheme == "https" || u.Scheme == "http")
}
