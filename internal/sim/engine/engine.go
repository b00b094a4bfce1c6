// Package engine is the machinery under the sandbox's controllers: typed caches, work queues, and waits counted in steps.
package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// Engine runs tables and controllers. Declare them all, then call Start.
type Engine struct {
	Log *zap.Logger
	// Step is the unit of simulated time.
	Step time.Duration

	client      dynamic.Interface
	tables      []AnyTable
	controllers []*Controller
	running     sync.WaitGroup
}

// New returns an engine that works on the given API server.
func New(config *rest.Config, step time.Duration, log *zap.Logger) (*Engine, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Engine{Log: log, Step: step, client: client}, nil
}

// Tables returns every table that was declared.
func (e *Engine) Tables() []AnyTable { return e.tables }

// Start fills the tables of all the engines, since a controller may read another's, and then starts the controllers. All of them
// run until the context ends.
func Start(ctx context.Context, engines ...*Engine) error {
	for _, e := range engines {
		for _, c := range e.controllers {
			context.AfterFunc(ctx, c.queue.ShutDown)
		}
		for _, t := range e.tables {
			e.running.Go(func() { t.follow(ctx) })
		}
	}
	for _, e := range engines {
		for _, t := range e.tables {
			if err := t.awaitFilled(ctx); err != nil {
				return fmt.Errorf("list %s: %w", t.Kind().Plural, err)
			}
		}
	}
	for _, e := range engines {
		for _, c := range e.controllers {
			for range workers {
				e.running.Go(func() { c.work(ctx) })
			}
		}
	}
	return nil
}

// Wait returns once the context of Start has ended and everything has stopped.
func (e *Engine) Wait() { e.running.Wait() }
