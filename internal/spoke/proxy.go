package spoke

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// maxRefusal bounds what is read of an answer that is no success.
const maxRefusal = 64 << 10

// Proxy is the user server of ACM's cluster-proxy, to which each cluster dials out.
type Proxy struct {
	// URL is such as https://cluster-proxy-addon-user.multicluster-engine.svc:9092.
	URL string
	// CAFile takes the place of the system's authorities. It is read for each connection, since OpenShift renews it.
	CAFile string
}

// CheckURL returns what is wrong with the URL, without quoting it.
func (p Proxy) CheckURL() error {
	if _, ok := plainHTTPS(p.URL); !ok {
		return errors.New("give a plain https address, such as https://cluster-proxy-addon-user.multicluster-engine.svc:9092")
	}
	return nil
}

// Authorities returns the content of CAFile, or nil if there is none.
func (p Proxy) Authorities() ([]byte, error) {
	if p.CAFile == "" {
		return nil, nil
	}
	data, err := os.ReadFile(p.CAFile)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(data) {
		err = fmt.Errorf("%s holds no certificate", p.CAFile)
	}
	return data, err
}

func (p Proxy) transport() (http.RoundTripper, error) {
	if err := p.CheckURL(); err != nil {
		return nil, fmt.Errorf("the address of cluster-proxy cannot be used; %w", err)
	}
	authorities, err := p.Authorities()
	if err != nil {
		return nil, fmt.Errorf("cannot read the authority of cluster-proxy: %w", err)
	}
	return newTransport(&clientcmdapi.Cluster{CertificateAuthorityData: authorities}, &clientcmdapi.AuthInfo{})
}

// Ping returns why the proxy does not answer or cannot be trusted. It sends no token, so any answer will do.
func (p Proxy) Ping(ctx context.Context) error {
	transport, err := p.transport()
	if err != nil {
		return err
	}
	client := newClient(p.URL, transport)
	defer client.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL, nil)
	if err != nil {
		return err
	}
	response, err := client.http.Do(request)
	if err != nil {
		return unreached(errors.Unwrap(err))
	}
	return response.Body.Close()
}

func unreached(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("the certificate of cluster-proxy is not trusted: %w; give its authority with --cluster-proxy-ca-file", err)
	}
	return fmt.Errorf("cluster-proxy does not answer: %w; check --cluster-proxy, and that this machine reaches it", err)
}

func (p Proxy) dial(ctx context.Context, as account) (*Client, error) {
	transport, err := p.transport()
	if err != nil {
		return nil, err
	}
	token, err := as.open(ctx)
	if err != nil {
		return nil, err
	}
	t := &tunnel{next: transport, account: as}
	t.token.Store(&token)
	return newClient(strings.TrimSuffix(p.URL, "/")+"/"+url.PathEscape(as.site), t), nil
}

// tunnel signs requests with the account's token, follows its rotation, and says which part of the way has failed.
type tunnel struct {
	next    http.RoundTripper
	account account
	token   atomic.Pointer[string]
}

// WrappedRoundTripper lets Client.Close find the connections.
func (t *tunnel) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t *tunnel) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, token := request.Context(), *t.token.Load()
	response, err := t.send(request, token)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		if newer, _ := t.account.token(ctx); newer != "" && newer != token {
			_ = response.Body.Close()
			t.token.Store(&newer)
			response, err = t.send(request, newer)
		}
	}
	if err != nil {
		return nil, unreached(err)
	}
	if err := t.explain(ctx, response); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

func (t *tunnel) send(request *http.Request, token string) (_ *http.Response, err error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.next.RoundTrip(request)
}

// explain returns nil for what is the cluster's own answer to the request. It never quotes the proxy, which has seen the token.
func (t *tunnel) explain(ctx context.Context, response *http.Response) error {
	// Without this, a 404 of whatever stands at a wrong address would pass for an API that the cluster does not serve.
	fromCluster := response.Header.Get("Audit-Id") != "" || strings.HasPrefix(response.Header.Get("Content-Type"), "application/json")
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized:
		return t.account.tokenRefused(ctx)
	case code == http.StatusForbidden && fromCluster:
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxRefusal))
		return t.account.rightRefused(ctx, refusal(code, body))
	case fromCluster || code/100 == 2:
		return nil
	case code >= http.StatusInternalServerError:
		return t.account.tunnelDown(ctx, code)
	default:
		return fmt.Errorf("cluster-proxy answers %d %s in the cluster's place; check --cluster-proxy", code, http.StatusText(code))
	}
}
