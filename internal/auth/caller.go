// Package auth says who is asking and whom to trust: callers, their approvals of commands, and certificate authorities.
package auth

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"strconv"

	"github.com/ztpflow/ztpflow/contract"
)

type callerKey struct{}

type request struct {
	caller contract.Caller
	from   string
}

// WithCaller returns a context that says who sent a request, and from which address.
func WithCaller(ctx context.Context, caller contract.Caller, from string) context.Context {
	return context.WithValue(ctx, callerKey{}, request{caller, from})
}

// CallerOf returns who sent the request of a context. The name is empty unless they were authenticated.
func CallerOf(ctx context.Context) contract.Caller {
	r, _ := ctx.Value(callerKey{}).(request)
	return r.caller
}

// Sender returns the name to record with a command. What a caller says of themselves counts only if nothing better is known.
func Sender(ctx context.Context, declared string) string {
	if r, ok := ctx.Value(callerKey{}).(request); ok {
		return cmp.Or(r.caller.Name, declared, "an API caller at "+r.from)
	}
	return cmp.Or(declared, Self())
}

// Self names the user of this process, as "user@host".
func Self() string {
	// A container often runs under an id that has no name.
	name := "uid " + strconv.Itoa(os.Getuid())
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return name
}
