// Package localuser keeps a loopback port from the other users of the machine, by asking the
// system who owns the far end of a connection.
package localuser

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

// ErrOtherUser refuses a connection that is not known to be our own user's.
var ErrOtherUser = errors.New("this port serves only the user who runs the ztpflow server")

var errNoSocket = errors.New("no open socket on this machine is the other end of the connection")

// Check takes the two addresses of an accepted connection. It fails with ErrOtherUser unless the
// peer is this process's user or the machine's administrator, and so also if it cannot tell.
func Check(local, peer net.Addr) error {
	ours, theirs := addrPort(local), addrPort(peer)
	if !ours.IsValid() || !theirs.Addr().IsLoopback() {
		return fmt.Errorf("%w, on loopback", ErrOtherUser)
	}
	switch admitted, err := admits(ours, theirs); {
	case err != nil:
		return fmt.Errorf("%w, and cannot tell who connects (%w)", ErrOtherUser, err)
	case !admitted:
		return ErrOtherUser
	}
	return nil
}

func addrPort(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return unmapped(tcp.AddrPort())
}

// unmapped gives an IPv4 address one form, whichever kind of socket holds it.
func unmapped(address netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
}

type verdictKey struct{}

// ConnContext is for the field of that name of an http.Server. With it a connection is looked up once.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, verdictKey{}, sync.OnceValue(func() error { return Check(conn.LocalAddr(), conn.RemoteAddr()) }))
}

// CheckRequest is Check for a request to a server that has ConnContext.
func CheckRequest(r *http.Request) error {
	if verdict, ok := r.Context().Value(verdictKey{}).(func() error); ok {
		return verdict()
	}
	return ErrOtherUser
}
