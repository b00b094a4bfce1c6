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
	shared *world.Shared
	stop   context.CancelFunc
}

// Start runs the controllers on an API server, until the context ends or Close is called.
func Start(ctx context.Context, config *rest.Config, opts Options) (*Controllers, error) {
	return StartHubs(ctx, []*rest.Config{config}, opts)
}

// StartHubs is Start for several API servers, which become hubs over the same machines and spokes.
func StartHubs(ctx context.Context, configs []*rest.Config, opts Options) (*Controllers, error) {
	shared, err := assemble(configs, opts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	c := &Controllers{shared: shared, stop: stop}
	var engines []*engine.Engine
	for _, w := range shared.Hubs {
		engines = append(engines, w.Engine)
	}
	if err := engine.Start(ctx, engines...); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func assemble(configs []*rest.Config, opts Options) (*world.Shared, error) {
	shared := &world.Shared{}
	for _, config := range configs {
		config = rest.CopyConfig(config)
		config.QPS, config.UserAgent, config.WarningHandler = -1, "ztpsim", rest.NoWarnings{}
		if err := rest.LoadTLSFiles(config); err != nil {
			return nil, err
		}
		e, err := engine.New(config, opts.Step, opts.Log)
		if err != nil {
			return nil, err
		}
		shared.AddHub(e, config)
	}
	install.Register(shared)
	policies.Register(shared)
	addons.Register(shared)
	for _, w := range shared.Hubs {
		if err := siteconfig.Register(w, w.Config); err != nil {
			return nil, err
		}
		garbage.CollectOrphans(w.Engine)
		if err := garbage.EmptyNamespaces(w.Engine, w.Namespaces, w.Config); err != nil {
			return nil, err
		}
	}
	var err error
	shared.Spokes, err = spokes.Start(spokes.Options{
		Step: opts.Step, OnChange: shared.Touch, PolicyManifests: shared.CountPolicyManifests,
		Listen: net.JoinHostPort(cmp.Or(opts.SpokesListen, "127.0.0.1"), "0"), Host: opts.SpokesAdvertise,
	})
	return shared, err
}

// Close stops the controllers and the spokes.
func (c *Controllers) Close() error {
	c.stop()
	for _, w := range c.shared.Hubs {
		w.Wait()
	}
	return c.shared.Spokes.Close()
}
