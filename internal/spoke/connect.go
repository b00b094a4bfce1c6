// Package spoke reaches a managed cluster, with its admin kubeconfig or through cluster-proxy: it reads the cluster's
// state, requests an update, and approves the plans of OLM operators.
package spoke

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

const (
	connectTimeout = 10 * time.Second
	requestTimeout = 20 * time.Second
	// idleTimeout also closes the connections of a Client whose Close is never called.
	idleTimeout = 30 * time.Second
)

// ErrKubeconfig marks a kubeconfig that cannot be used.
var ErrKubeconfig = errors.New("the cluster's admin kubeconfig cannot be used")

// Client talks to one cluster. It is safe for concurrent use.
type Client struct {
	server string
	http   *http.Client
}

// Dialer is the one way to a site's cluster.
type Dialer struct {
	Hub *kube.Client
	// Proxy, if it has a URL, takes the place of every admin kubeconfig.
	Proxy Proxy
	// ReadOnly keeps the dialer from asking for an account or a token.
	ReadOnly bool
}

// Dial returns a client for a site's cluster, and sends nothing to that yet.
func (d Dialer) Dial(ctx context.Context, site string) (*Client, error) {
	if d.Proxy.URL != "" {
		return d.Proxy.dial(ctx, account{d.Hub, site, d.ReadOnly})
	}
	kubeconfig, err := adminKubeconfig(ctx, d.Hub, site)
	if err != nil {
		return nil, err
	}
	return Connect(kubeconfig)
}

// Connect returns a client for the current context of a kubeconfig, and sends nothing yet.
//
// Whoever can write a Secret on the hub can write a kubeconfig, so it is taken as data only: one that
// would run a program or read a file is refused. No error quotes it.
func Connect(kubeconfig []byte) (*Client, error) {
	client, err := connect(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrKubeconfig, err)
	}
	return client, nil
}

// Close closes the client's connections.
func (c *Client) Close() { utilnet.CloseIdleConnectionsFor(c.http.Transport) }

func connect(kubeconfig []byte) (*Client, error) {
	config, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("it does not parse") // The parser's error may quote a credential.
	}
	if field := unsafeField(config); field != "" {
		return nil, fmt.Errorf("it sets %s; only inline certificates, tokens and passwords are accepted", field)
	}
	cluster, user, err := current(config)
	if err != nil {
		return nil, err
	}
	server, ok := plainHTTPS(cluster.Server)
	if !ok {
		return nil, errors.New("its server is not a plain https address")
	}
	transport, err := newTransport(cluster, user)
	if err != nil {
		return nil, err
	}
	return newClient(server.String(), transport), nil
}

func plainHTTPS(address string) (*url.URL, bool) {
	server, err := url.Parse(address)
	return server, err == nil && server.Scheme == "https" && server.Host != "" &&
		server.User == nil && server.RawQuery+server.Fragment == ""
}

func newClient(server string, transport http.RoundTripper) *Client {
	return &Client{
		server: strings.TrimSuffix(server, "/"),
		http: &http.Client{
			Transport:     transport,
			Timeout:       requestTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// unsafeField returns a field that makes config more than data, or "".
func unsafeField(config *clientcmdapi.Config) string {
	for _, cluster := range config.Clusters {
		if cluster.CertificateAuthority != "" {
			return "certificate-authority, a file path"
		}
	}
	for _, user := range config.AuthInfos {
		switch {
		case user.Exec != nil:
			return "exec"
		case user.AuthProvider != nil:
			return "auth-provider"
		case user.ClientCertificate != "":
			return "client-certificate, a file path"
		case user.ClientKey != "":
			return "client-key, a file path"
		case user.TokenFile != "":
			return "tokenFile, a file path"
		case user.Impersonate != "":
			return "as, to impersonate a user"
		}
	}
	return ""
}

func current(config *clientcmdapi.Config) (*clientcmdapi.Cluster, *clientcmdapi.AuthInfo, error) {
	context := config.Contexts[config.CurrentContext]
	if config.CurrentContext == "" && len(config.Contexts) == 1 {
		for _, only := range config.Contexts {
			context = only
		}
	}
	if context == nil {
		return nil, nil, errors.New("it has no current context")
	}
	cluster, user := config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo]
	if cluster == nil || user == nil {
		return nil, nil, errors.New("its current context names a cluster or a user that it does not define")
	}
	return cluster, user, nil
}

// newTransport has client-go sign the requests, but does not use its transports, which are
// cached for each certificate and cannot be closed.
func newTransport(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) (http.RoundTripper, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS12,
		ServerName:         cluster.TLSServerName,
		InsecureSkipVerify: cluster.InsecureSkipTLSVerify, //nolint:gosec // The kubeconfig's own choice, as with kubectl.
	}
	if len(cluster.CertificateAuthorityData) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(cluster.CertificateAuthorityData) {
			return nil, errors.New("its certificate-authority-data holds no certificate")
		}
	}
	if len(user.ClientCertificateData)+len(user.ClientKeyData) > 0 {
		pair, err := tls.X509KeyPair(user.ClientCertificateData, user.ClientKeyData)
		if err != nil {
			return nil, errors.New("its client-certificate-data and client-key-data are not a key pair")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	proxy := http.ProxyFromEnvironment
	if cluster.ProxyURL != "" {
		address, err := url.Parse(cluster.ProxyURL)
		if err != nil || address.Host == "" {
			return nil, errors.New("its proxy-url is not an address")
		}
		proxy = http.ProxyURL(address)
	}
	signing := &rest.Config{UserAgent: kube.FieldManager, BearerToken: user.Token}
	if user.Token == "" {
		signing.Username, signing.Password = user.Username, user.Password
	}
	return rest.HTTPWrappersForConfig(signing, &http.Transport{
		Proxy:               proxy,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     idleTimeout,
	})
}

// adminKubeconfig is read anew each time, since the installer
// rewrites it, and must never reach a log or a workflow's history.
func adminKubeconfig(ctx context.Context, hub *kube.Client, site string) ([]byte, error) {
	at := kube.DeploymentRef(site)
	deployment, err := hub.Lookup(ctx, at)
	if err != nil {
		return nil, err
	}
	name := site + "-admin-kubeconfig"
	advice := ", and " + at.String() + " does not exist; put an imported cluster's kubeconfig in that Secret, under the key kubeconfig, " +
		"or use --cluster-proxy"
	if deployment != nil {
		name, advice = kube.StringAt(deployment.Object, "spec", "clusterMetadata", "adminKubeconfigSecretRef", "name"), ""
	}
	if name == "" {
		return nil, fmt.Errorf("%s names no admin kubeconfig yet", at)
	}
	at = kube.Ref(kube.Secret, site, name)
	secret, err := hub.Fetch(ctx, at)
	if secret == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s does not exist%s", at, advice))
	}
	kubeconfig, err := base64.StdEncoding.DecodeString(kube.StringAt(secret.Object, "data", "kubeconfig"))
	if err != nil || len(kubeconfig) == 0 {
		return nil, fmt.Errorf("%s has no key kubeconfig", at)
	}
	return kubeconfig, nil
}
