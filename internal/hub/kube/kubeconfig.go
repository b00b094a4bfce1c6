package kube

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// rereadAfter is how long a kubeconfig is used before it is read again.
const rereadAfter = time.Second

// Kubeconfig sends each request as the kubeconfig says now, so that a new token, certificate or
// address needs no restart. While the file cannot be read, what it last said stays.
type Kubeconfig struct {
	load func() (*rest.Config, error)

	mu      sync.Mutex
	current *connection
	read    time.Time
}

// connection is one version of a kubeconfig.
type connection struct {
	server    *url.URL
	digest    [sha256.Size]byte
	transport http.RoundTripper
	dialer    *connrotation.Dialer
	// dials counts the network connections that were made. Each may have reached another hub.
	dials atomic.Int64
}

// FollowKubeconfig fails unless the kubeconfig can be used now. It does not reach the hub.
func FollowKubeconfig(load func() (*rest.Config, error)) (*Kubeconfig, error) {
	k := &Kubeconfig{load: load}
	return k, k.reread()
}

// Config is for clients that are to follow the kubeconfig.
func (k *Kubeconfig) Config() *rest.Config { return configOver(k) }

// configOver has a stand-in for the host, which each connection replaces with its own.
func configOver(transport http.RoundTripper) *rest.Config {
	return &rest.Config{Host: "https://hub", Transport: transport}
}

// RoundTrip implements http.RoundTripper.
func (k *Kubeconfig) RoundTrip(request *http.Request) (*http.Response, error) {
	return k.connection().RoundTrip(request)
}

func (k *Kubeconfig) connection() *connection {
	k.mu.Lock()
	defer k.mu.Unlock()
	if time.Since(k.read) >= rereadAfter {
		_ = k.reread() // The file may be half written, and what it last said may still work.
	}
	return k.current
}

func (k *Kubeconfig) reread() error {
	k.read = time.Now()
	config, err := k.load()
	if err != nil {
		return err
	}
	digest, last := digestOf(config), k.current
	if last != nil && last.digest == digest {
		return nil
	}
	next, err := connect(config)
	if err != nil {
		return fmt.Errorf("connect to the hub: %w", err)
	}
	next.digest, k.current = digest, next
	switch {
	case last == nil:
	case last.address() != next.address():
		last.dialer.CloseAll()
	default:
		// A watch needs its credentials only to begin, so those that are open go on.
		utilnet.CloseIdleConnectionsFor(last.transport)
	}
	return nil
}

func connect(config *rest.Config) (c *connection, err error) {
	config, c = rest.CopyConfig(config), &connection{}
	if c.server, _, err = rest.DefaultServerUrlFor(config); err != nil {
		return nil, err
	}
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: requestTimeout, KeepAlive: requestTimeout}).DialContext
	}
	c.dialer = connrotation.NewDialer(dial)
	config.Dial = c.dial
	c.transport, err = rest.TransportFor(config)
	return c, err
}

func (c *connection) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := c.dialer.DialContext(ctx, network, address)
	if err == nil {
		c.dials.Add(1)
	}
	return conn, err
}

// address leaves out any credentials in the URL.
func (c *connection) address() string {
	return c.server.Scheme + "://" + c.server.Host + strings.TrimSuffix(c.server.Path, "/")
}

func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	to := request.URL
	request.Host, to.Scheme, to.Host = "", c.server.Scheme, c.server.Host
	if to.RawPath != "" {
		to.RawPath = strings.TrimSuffix(c.server.EscapedPath(), "/") + to.RawPath
	}
	to.Path = strings.TrimSuffix(c.server.Path, "/") + to.Path
	if user := c.server.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return c.transport.RoundTrip(request)
}

// digestOf covers all that a kubeconfig says of a server and a user, and the files that it names.
func digestOf(config *rest.Config) [sha256.Size]byte {
	var proxy *url.URL
	if server, _, err := rest.DefaultServerUrlFor(config); err == nil && config.Proxy != nil {
		proxy, _ = config.Proxy(&http.Request{URL: server})
	}
	hash := sha256.New()
	// These are plain data, and a hash takes every write.
	_ = json.NewEncoder(hash).Encode([]any{
		config.Host, config.Username, config.Password, config.BearerToken, config.Impersonate,
		config.AuthProvider, config.ExecProvider, config.TLSClientConfig, fmt.Sprint(proxy),
	})
	for _, path := range []string{config.BearerTokenFile, config.CAFile, config.CertFile, config.KeyFile} {
		content, _ := os.ReadFile(path) // Most are not set, and connect names one that is missing.
		hash.Write(content)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
