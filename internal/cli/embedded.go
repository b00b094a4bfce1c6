package cli

import (
	"context"

	"go.uber.org/zap"
)

// TemporalOptions say where the embedded Temporal server keeps its data and listens.
type TemporalOptions struct {
	DataDir   string
	Namespace string
	// Port is that of Temporal's API. At 0 a free one is taken.
	Port int
	// UIPort at 0 turns the UI off.
	UIPort int
	// AnyLocalUser opens both ports to the other users of the machine.
	AnyLocalUser bool
	Log          *zap.Logger
}

// Temporal is a running embedded server.
type Temporal interface {
	// Address is the host and port of Temporal's API.
	Address() string
	Stop() error
}

// StartTemporal starts the embedded server, and returns once it answers.
type StartTemporal func(context.Context, TemporalOptions) (Temporal, error)

// embeddedKey is the context key of the StartTemporal that Main was given.
type embeddedKey struct{}
