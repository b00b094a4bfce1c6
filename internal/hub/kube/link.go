package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/contract"
)

// checkTimeout is how long a hub may take to say which it is.
const checkTimeout = 10 * time.Second

// Admit returns why a hub must not be used, or nil. It may read the hub that it is given.
type Admit func(context.Context, contract.HubIdentity, *Client) error

// Link lets requests through only to a hub that has said which it is, and was admitted. It asks
// again after a change to the kubeconfig, and after each new network connection. Once a check has
// failed, requests fail with it and watches wait, until the owner's next Check succeeds.
type Link struct {
	kubeconfig *Kubeconfig
	admit      Admit
	// checking is a lock that a context can give up on.
	checking chan struct{}

	mu   sync.Mutex
	last *check
	// watched has each path that was ever watched, and whether the hub has since forbidden that.
	watched map[string]bool
}

// check is what a connection led to, after that many dials.
type check struct {
	connection *connection
	dials      int64
	err        error
	// outdated is closed by the next check.
	outdated chan struct{}
}

// NewLink does not reach the hub.
func NewLink(kubeconfig *Kubeconfig, admit Admit) *Link {
	return &Link{
		kubeconfig: kubeconfig, admit: admit, checking: make(chan struct{}, 1),
		last: &check{outdated: make(chan struct{})}, watched: map[string]bool{},
	}
}

// Config is for clients that are to go through the link.
func (l *Link) Config() *rest.Config { return configOver(l) }

// Server is the address that the kubeconfig has now.
func (l *Link) Server() string { return l.kubeconfig.connection().address() }

// Check asks the hub which it is. It also fails while a cache is behind because its watch is forbidden.
func (l *Link) Check(ctx context.Context) error {
	result, err := l.checkUnless(ctx, func(*check) bool { return false })
	if err != nil {
		return err
	}
	if result.err != nil {
		return result.err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	var forbidden []string
	for _, watch := range slices.Sorted(maps.Keys(l.watched)) {
		if l.watched[watch] {
			forbidden = append(forbidden, path.Base(watch))
		}
	}
	if len(forbidden) > 0 {
		return fmt.Errorf("the hub %s no longer lets us watch %s; run 'ztpflow doctor' for the rights that are missing",
			result.connection.address(), strings.Join(forbidden, ", "))
	}
	return nil
}

func (l *Link) latest() *check {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

// checkUnless makes a check unless the latest will do. It fails only if the context ends.
func (l *Link) checkUnless(ctx context.Context, willDo func(*check) bool) (*check, error) {
	if last := l.latest(); willDo(last) {
		return last, nil
	}
	select {
	case l.checking <- struct{}{}:
		defer func() { <-l.checking }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if last := l.latest(); willDo(last) {
		return last, nil
	}
	c := l.kubeconfig.connection()
	next := &check{connection: c, dials: c.dials.Load(), outdated: make(chan struct{})}
	if next.err = l.identify(ctx, c); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.last.outdated)
	l.last = next
	return next, nil
}

func (l *Link) identify(ctx context.Context, c *connection) error {
	direct, err := New(ctx, configOver(c))
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	uid, err := direct.UID(asking)
	if err != nil {
		return unreachable(c.address(), err)
	}
	return l.admit(ctx, contract.HubIdentity{Server: c.address(), UID: uid}, direct)
}

// RoundTrip implements http.RoundTripper.
func (l *Link) RoundTrip(request *http.Request) (*http.Response, error) {
	watch := request.URL.Query().Get("watch") == "true"
	c, err := l.admitted(request.Context(), watch)
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // Nothing has read it.
		}
		return nil, err
	}
	if request.Method != http.MethodGet {
		return l.write(c, request)
	}
	response, err := c.RoundTrip(request)
	if err == nil && watch {
		l.noteWatch(request.URL.Path, response.StatusCode)
	}
	return response, err
}

// write asks again once the request has its network connection, which it may have had to dial.
func (l *Link) write(c *connection, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	var refusal error
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if _, refusal = l.admitted(ctx, false); refusal != nil {
			_ = got.Conn.Close() // Nothing else is sure to keep the request from going out.
		}
	}}
	response, err := c.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		return nil, cmp.Or(refusal, err)
	}
	return response, nil
}

// admitted returns a connection that leads to the right hub. A watch waits for one, since an
// informer that gets an error rests for up to a minute, and would stay behind after the outage.
func (l *Link) admitted(ctx context.Context, wait bool) (*connection, error) {
	for {
		c := l.kubeconfig.connection()
		dials := c.dials.Load()
		current := func(last *check) bool { return last.connection == c && (last.err != nil || last.dials >= dials) }
		result, err := l.checkUnless(ctx, current)
		if err != nil {
			return nil, err
		}
		if result.err == nil || !wait {
			return result.connection, result.err
		}
		select {
		case <-result.outdated:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// noteWatch passes over a kind that could never be watched, which its own unit names.
func (l *Link) noteWatch(path string, status int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, known := l.watched[path]; known || status == http.StatusOK {
		l.watched[path] = status == http.StatusForbidden
	}
}

// UID returns that of the namespace kube-system. It cannot be deleted and no backup restores its
// UID, so it names one cluster for life. A sandbox may have only the namespace default.
func (c *Client) UID(ctx context.Context) (string, error) {
	namespaces := c.metadata.Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	namespace, err := namespaces.Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		namespace, err = namespaces.Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	}
	if err != nil {
		return "", err
	}
	return string(namespace.UID), nil
}

// unreachable says why a hub did not tell its UID, and what to do.
func unreachable(server string, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the hub %s refuses our token; renew the kubeconfig or its token file, which needs no restart", server)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("the hub %s refuses our token (%w); renew it, or run 'ztpflow doctor' for the rights that it lacks", server, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the hub %s does not answer within %s; check its API server, and the way there", server, checkTimeout)
	default:
		return fmt.Errorf("the hub %s does not answer (%w); check its API server, and the way there", server, err)
	}
}
