package localuser

import (
	"context"
	"net"
	"net/http"
	"sync"
)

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
