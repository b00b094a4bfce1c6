// Package sim is the sandbox: the controllers of an ACM hub and its spokes, on a real Kubernetes API server.
package sim

import (
	"cmp"
	"context"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/sim/addons"
	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/garbage"
	"github.com/ztpflow/ztpflow/internal/sim/install"
	"github.com/ztpflow/ztpflow/internal/sim/policies"
	"github.com/ztpflow/ztpflow/internal/sim/siteconfig"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// Options configure the controllers.
type Options struct {
	// Step is the unit of simulated time.
	Step time.Duration
	Log  *zap.Logger
	// SpokesListen is the host that the spokes' APIs bind, and SpokesAdvertise the one in their kubeconfigs. The default is loopback.
	SpokesListen, SpokesAdvertise string
}

// Controllers are the running controllers.
type Controllers struct {
	world *world.World
	stop  context.CancelFunc
}

// Start runs the controllers on an API server, until the context ends or Close is called.
func Start(ctx context.Context, config *rest.Config, opts Options) (*Controllers, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.UserAgent, config.WarningHandler = -1, "ztpsim", rest.NoWarnings{}
	w, err := assemble(config, opts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	c := &Controllers{world: w, stop: stop}
	if err := w.Start(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func assemble(config *rest.Config, opts Options) (*world.World, error) {
	e, err := engine.New(config, opts.Step, opts.Log)
	if err != nil {
		return nil, err
	}
	// Whoever uses a kubeconfig too early reaches the hub itself, and is turned away.
	trust := rest.TLSClientConfig{CAData: config.CAData}
	early, err := Kubeconfig(&rest.Config{Host: config.Host, BearerToken: "not-installed-yet", TLSClientConfig: trust})
	if err != nil {
		return nil, err
	}
	w := world.New(e)
	install.Register(w, early)
	policies.Register(w)
	addons.Register(w)
	if err := siteconfig.Register(w, config); err != nil {
		return nil, err
	}
	garbage.CollectOrphans(e)
	if err := garbage.EmptyNamespaces(e, w.Namespaces, config); err != nil {
		return nil, err
	}
	listen := net.JoinHostPort(cmp.Or(opts.SpokesListen, "127.0.0.1"), "0")
	w.Spokes, err = spokes.Start(spokes.Options{
		Step: opts.Step, OnChange: w.Touch, Listen: listen, Host: opts.SpokesAdvertise, PolicyManifests: w.PolicyManifests,
	})
	return w, err
}

// Close stops the controllers and the spokes.
func (c *Controllers) Close() error {
	c.stop()
	c.world.Wait()
	return c.world.Spokes.Close()
}
