// Package embedded runs a Temporal server and its UI in this process, on a SQLite file.
// Both listen on loopback only, serve only this process's user, and never call out.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = time.Minute
)

// Options say where the server keeps its data and listens.
type Options struct {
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

// Server is a running Temporal server.
type Server struct {
	address string
	// undo holds what Stop does, in the order of starting.
	undo []func() error
	stop sync.Once
}

// Start starts the server, and returns once it answers for the namespace.
func Start(ctx context.Context, options Options) (*Server, error) {
	s := &Server{}
	if err := s.start(ctx, options); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context, options Options) error {
	store, err := openStore(options.DataDir)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, store.close)

	var ui net.Listener
	if options.UIPort != 0 {
		if ui, err = listen(options.UIPort, "Temporal's UI", "--ui-port"); err != nil {
			return err
		}
		// The UI's server closes it first, if it gets to run.
		s.undo = append(s.undo, func() error { _ = ui.Close(); return nil })
	}
	port, err := checkPort(options.Port)
	if err != nil {
		return err
	}
	s.address = address(port)

	if err := store.addNamespace(options.Namespace); err != nil {
		return err
	}
	log, mute := newLogger(options.Log)
	internal, err := newInternalTLS()
	if err != nil {
		return fmt.Errorf("cannot make a key for Temporal's internal ports: %w", err)
	}
	server, err := temporal.NewServer(append(serverOptions(store, port, log),
		temporal.WithChainedFrontendGrpcInterceptors(store.syncCommands),
		temporal.WithAuthorizer(authorizer(options.AnyLocalUser)), temporal.WithTLSConfigFactory(internal))...)
	if err != nil {
		return store.unusable(err)
	}
	if err := server.Start(); err != nil {
		return fmt.Errorf("cannot start Temporal: %w", err)
	}
	s.undo = append(s.undo, func() error { mute(); return server.Stop() })
	if err := awaitNamespace(ctx, s.address, options.Namespace); err != nil || ui == nil {
		return err
	}
	stopUI, err := serveUI(ui, s.address, options)
	if err != nil {
		return fmt.Errorf("cannot start Temporal's UI: %w", err)
	}
	s.undo = append(s.undo, stopUI)
	return nil
}

// Address is the host and port of Temporal's API.
func (s *Server) Address() string { return s.address }

// Stop stops the server and frees its data directory. Later calls do nothing.
func (s *Server) Stop() (err error) {
	s.stop.Do(func() {
		for _, undo := range slices.Backward(s.undo) {
			err = errors.Join(err, undo())
		}
	})
	return err
}

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func listen(port int, what, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address(port))
	if err != nil {
		return nil, fmt.Errorf("%s cannot listen on port %d: %w; stop what uses it, or choose another with %s",
			what, port, errors.Unwrap(err), flag)
	}
	return listener, nil
}

// checkPort returns a port for Temporal's API. Temporal ends the process if it cannot have it.
func checkPort(port int) (int, error) {
	if port == 0 {
		return freeport.MustGetFreePort(), nil
	}
	listener, err := listen(port, "Temporal", "--temporal-port")
	if err != nil {
		return 0, err
	}
	return port, listener.Close()
}

func awaitNamespace(ctx context.Context, address, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	quickly := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.5, MaxDelay: time.Second}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: quickly, MinConnectTimeout: startTimeout}))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	request := &workflowservice.DescribeNamespaceRequest{Namespace: namespace}
	_, err = workflowservice.NewWorkflowServiceClient(conn).DescribeNamespace(ctx, request, grpc.WaitForReady(true))
	if denied, ok := errors.AsType[*serviceerror.PermissionDenied](serviceerror.FromStatus(status.Convert(err))); ok {
		return fmt.Errorf("the embedded Temporal does not know its own user on this system: %s", denied.Reason)
	} else if err != nil {
		return fmt.Errorf("the embedded Temporal does not answer: %w; run with --log-level debug to see why", err)
	}
	return nil
}
