// Package apiserver runs a Kubernetes API server in process, with the kinds and the refusals of an ACM hub, and no controllers.
package apiserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	startTimeout = 3 * time.Minute
	startPoll    = 25 * time.Millisecond
)

// Options configure a Server.
type Options struct {
	// Dir holds the database and the credentials. A server that is started on it again serves the same objects.
	Dir string
	// Listen is the address to serve on. The default is a free port on loopback.
	Listen string
	// Hosts are further names and addresses that the certificate must be valid for.
	Hosts []string
	// Beside is a server whose etcd this one uses too, under the name of Dir. Close that one last.
	Beside *Server
}

// Server is a running API server.
type Server struct {
	config *rest.Config
	etcd   *embed.Etcd
	lent   bool
	stop   context.CancelFunc
	done   chan struct{}
	err    error
	closed sync.Once
}

// The Kubernetes libraries log through a global, and report much that is routine as an error.
var silenceKlog = sync.OnceFunc(func() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) })

// Start returns once the server serves every kind. The context bounds only the start: Close stops the server.
func Start(ctx context.Context, opts Options) (*Server, error) {
	silenceKlog()
	if opts.Dir == "" {
		return nil, errors.New("the API server needs a directory")
	}
	if opts.Listen == "" {
		opts.Listen = "127.0.0.1:0"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", opts.Listen)
	if err != nil {
		return nil, err
	}
	s, err := serve(opts, listener)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	if err := s.prepare(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("start the API server: %w", errors.Join(err, s.err))
	}
	return s, nil
}

func serve(opts Options, listener net.Listener) (*Server, error) {
	host, port, err := net.SplitHostPort(listener.Addr().String())
	if err != nil {
		return nil, err
	}
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, err
	}
	creds, err := loadCredentials(opts.Dir, append([]string{host, "localhost"}, opts.Hosts...))
	if err != nil {
		return nil, err
	}
	s, prefix := &Server{done: make(chan struct{})}, "/registry"
	if opts.Beside != nil {
		s.etcd, s.lent, prefix = opts.Beside.etcd, true, "/"+filepath.Base(opts.Dir)
	} else if s.etcd, err = startEtcd(filepath.Join(opts.Dir, "etcd")); err != nil {
		return nil, err
	}
	server, err := assemble(listener, database{"http://" + s.etcd.Clients[0].Addr().String(), prefix}, creds)
	if err != nil {
		s.closeEtcd()
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop, s.config = stop, &rest.Config{
		Host:            "https://" + net.JoinHostPort(host, port),
		BearerToken:     creds.Token,
		TLSClientConfig: rest.TLSClientConfig{CAData: creds.Certificate},
		QPS:             -1,
	}
	go func() {
		defer close(s.done)
		s.err = server.PrepareRun().RunWithContext(ctx)
	}()
	return s, nil
}

// prepare waits for the server, then gives it the hub's kinds.
func (s *Server) prepare(ctx context.Context) error {
	client, err := kubernetes.NewForConfig(s.config)
	if err != nil {
		return err
	}
	// The library ends the process if it is stopped while its start-up hooks run, so this wait cannot be cancelled.
	err = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), startPoll, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-s.done:
			return false, errors.New("it stopped")
		default:
			return client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
		}
	})
	if err != nil {
		return err
	}
	if err := createSystemNamespaces(ctx, client); err != nil {
		return err
	}
	return installDefinitions(ctx, s.config)
}

// Config returns an administrator's connection to the server, with no client-side throttle.
func (s *Server) Config() *rest.Config {
	return rest.CopyConfig(s.config)
}

// Close stops the server, and returns when it has stopped.
func (s *Server) Close() {
	s.closed.Do(func() {
		s.stop()
		<-s.done
		s.closeEtcd()
	})
}

func (s *Server) closeEtcd() {
	if !s.lent {
		s.etcd.Close()
	}
}
