package engine

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers    = 4
	firstRetry = 10 * time.Millisecond
	lastRetry  = 5 * time.Second
)

// Controller calls one function for each key that is woken, and again until it succeeds.
type Controller struct {
	engine    *Engine
	manager   string
	reconcile func(context.Context, *Pass) error
	queue     workqueue.TypedRateLimitingInterface[Key]

	mu    sync.Mutex
	waits map[Key]map[string]time.Time
	rests map[Key]time.Time
}

// NewController declares a controller, which writes as the given field manager.
func (e *Engine) NewController(manager string, reconcile func(context.Context, *Pass) error) *Controller {
	c := &Controller{
		engine: e, manager: manager, reconcile: reconcile, waits: map[Key]map[string]time.Time{}, rests: map[Key]time.Time{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, lastRetry)),
	}
	e.controllers = append(e.controllers, c)
	return c
}

// Control declares a controller of a table's objects. Its own write wakes it again, so a pass makes one change and returns.
func Control[T Object](t *Table[T], manager string, reconcile func(context.Context, *Pass, T) error) *Controller {
	c := t.engine.NewController(manager, func(ctx context.Context, p *Pass) error {
		o, found := t.find(p.Key)
		if !found {
			return nil
		}
		p.subject = string(o.Metadata().UID)
		return reconcile(ctx, p, o)
	})
	t.OnChange(func(change Change[T]) { c.Wake(change.Latest.Metadata().Key()) })
	return c
}

// Keep declares an object that the hub creates whenever it is missing, and its kind is served.
func Keep[T Object](t *Table[T], manager string, o T) {
	key := o.Metadata().Key()
	c := t.engine.NewController(manager, func(ctx context.Context, _ *Pass) error {
		if t.Lookup(key) != nil {
			return nil
		}
		return t.Put(ctx, o)
	})
	t.onListed = append(t.onListed, func() { c.Wake(key) })
	t.OnChange(func(change Change[T]) {
		if change.Removed {
			c.Wake(key)
		}
	})
}

// Wake asks for a pass.
func (c *Controller) Wake(key Key) { c.queue.Add(key) }

// WakeLater asks for a pass in one step, which serves every such request until then.
func (c *Controller) WakeLater(key Key) { c.queue.AddAfter(key, c.engine.Step) }

// WakeAll asks for a pass over each of the objects.
func WakeAll[T Object](c *Controller, objects []T) {
	for _, o := range objects {
		c.Wake(o.Metadata().Key())
	}
}

func (c *Controller) work(ctx context.Context) {
	ctx = context.WithValue(ctx, managerKey{}, c.manager)
	for {
		key, stopped := c.queue.Get()
		if stopped {
			return
		}
		if err := c.pass(ctx, key); err == nil || ctx.Err() != nil {
			c.queue.Forget(key)
		} else {
			if !isRace(err) {
				log := c.engine.Log.With(zap.String("controller", c.manager), zap.Stringer("object", key))
				log.Error("a write failed, and will be tried again", zap.Error(err))
			}
			c.queue.AddRateLimited(key)
		}
		c.queue.Done(key)
	}
}

func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

func (c *Controller) pass(ctx context.Context, key Key) error {
	c.mu.Lock()
	if left := time.Until(c.rests[key]); left > 0 {
		c.mu.Unlock()
		c.queue.AddAfter(key, left)
		return nil
	}
	delete(c.rests, key)
	p := &Pass{Key: key, controller: c, before: c.waits[key], waits: map[string]time.Time{}}
	c.mu.Unlock()

	err := c.reconcile(ctx, p)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waits[key] = p.waits; len(p.waits) == 0 {
		delete(c.waits, key)
	}
	if p.rest > 0 {
		c.rests[key] = time.Now().Add(p.rest)
	}
	return err
}

// Pass is one call of a controller for one key.
type Pass struct {
	Key Key

	controller    *Controller
	subject       string
	before, waits map[string]time.Time
	rest          time.Duration
}

// RestAfterListing holds back the next pass, for longer the more items this one put in a status. A list of a thousand clusters
// that was written again for each of them would take most of the machine.
func (p *Pass) RestAfterListing(items int) {
	const batch, restPerBatch = 50, 150 * time.Millisecond
	p.rest = time.Duration(items/batch) * restPerBatch
}

// Requeue asks for another pass in so many steps.
func (p *Pass) Requeue(steps int) {
	p.controller.queue.AddAfter(p.Key, time.Duration(steps)*p.controller.engine.Step)
}

// Waited reports whether every pass in the last so many steps has waited for the same thing. If not, it asks for a pass when
// that time is up.
func (p *Pass) Waited(what string, steps int) bool {
	return p.WaitedFor(what, time.Duration(steps)*p.controller.engine.Step)
}

// WaitedFor is Waited in real time.
func (p *Pass) WaitedFor(what string, d time.Duration) bool {
	what = p.subject + what
	since, waiting := p.before[what]
	if !waiting {
		since = time.Now()
	}
	p.waits[what] = since
	left := d - time.Since(since)
	if left > 0 {
		p.controller.queue.AddAfter(p.Key, left)
	}
	return left <= 0
}
