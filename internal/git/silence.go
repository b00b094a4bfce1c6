package git

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing/transport"
	gitclient "github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"golang.org/x/net/proxy"
)

// longestSilence is how long a server may send nothing. While Git prepares a pack it sends a
// keepalive every 5 seconds, so a slow fetch goes on for as long as it moves.
const longestSilence = 20 * time.Second

// sshDialer is a kind of proxy, since go-git offers no other way to an SSH connection.
const sshDialer = "ztpflow"

// watchdogs are those of the exchanges over SSH that are under way, by the host in their proxy's URL.
var watchdogs sync.Map

type watchdogKey struct{}

func init() {
	// With HTTP/1 and no reuse a connection serves one request, and only that request's answer keeps it alive.
	web := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	web.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		direct := new(net.Dialer).DialContext
		if w, ok := ctx.Value(watchdogKey{}).(*watchdog); ok {
			return w.dial(ctx, direct, network, address)
		}
		return direct(ctx, network, address)
	}
	for _, scheme := range []string{"http", "https"} {
		gitclient.InstallProtocol(scheme, githttp.NewClient(&http.Client{Transport: web}))
	}
	proxy.RegisterDialerType(sshDialer, func(u *url.URL, _ proxy.Dialer) (proxy.Dialer, error) {
		found, _ := watchdogs.Load(u.Host)
		if w, ok := found.(*watchdog); ok {
			return w, nil
		}
		return nil, errors.New("the fetch has ended")
	})
}

// watchdog ends the connections of one exchange with a server when that falls silent.
type watchdog struct {
	// exchange closes the connections when it ends. An SSH handshake heeds no context.
	exchange context.Context
	limit    time.Duration
	silent   atomic.Bool
}

// watched runs an exchange with the remote, which must use the context and the proxy that it is given.
func (o origin) watched(ctx context.Context, limit time.Duration, exchange func(context.Context, transport.ProxyOptions) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := &watchdog{exchange: ctx, limit: limit}
	var through transport.ProxyOptions
	if o.endpoint.Protocol == "ssh" {
		id := rand.Text()
		watchdogs.Store(id, w)
		defer watchdogs.Delete(id)
		through.URL = sshDialer + "://" + id
	}
	err := exchange(context.WithValue(ctx, watchdogKey{}, w), through)
	if err != nil && w.silent.Load() {
		return fmt.Errorf("%w for %s; check it, and any proxy on the way", ErrSilent, limit)
	}
	return err
}

// Dial implements proxy.Dialer.
func (w *watchdog) Dial(network, address string) (net.Conn, error) {
	return w.DialContext(w.exchange, network, address)
}

// DialContext implements proxy.ContextDialer, and heeds ALL_PROXY as go-git does.
func (w *watchdog) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return w.dial(ctx, proxy.Dial, network, address)
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func (w *watchdog) dial(ctx context.Context, dial dialFunc, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, w.limit)
	defer cancel()
	conn, err := dial(ctx, network, address)
	if err != nil {
		w.note(err)
		return nil, err
	}
	context.AfterFunc(w.exchange, func() { _ = conn.Close() })
	return watchedConn{conn, w}, nil
}

func (w *watchdog) note(err error) {
	if os.IsTimeout(err) {
		w.silent.Store(true)
	}
}

type watchedConn struct {
	net.Conn
	watchdog *watchdog
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.watchdog.limit)) // On a closed connection the read fails too.
	n, err := c.Conn.Read(p)
	c.watchdog.note(err)
	return n, err
}
