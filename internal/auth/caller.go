// Package auth says who is asking and whom to trust: callers, their approvals of commands, and certificate authorities.
package auth

import (
	"context"
	"os"
	"os/user"
	"strconv"

	"github.com/ztpflow/ztpflow/contract"
)

type callerKey struct{}

// WithCaller returns a context that says who sent a request.
func WithCaller(ctx context.Context, caller contract.Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns who sent the request of a context. The name is empty unless they were authenticated.
func CallerOf(ctx context.Context) contract.Caller {
	caller, _ := ctx.Value(callerKey{}).(contract.Caller)
	return caller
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
