// Package cached lets many callers share one read of something that changes.
package cached

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"
)

const (
	maxKeys     = 4096
	readTimeout = 10 * time.Second
)

// TTL keeps answers for a time, and never a failure. Its zero value is ready to use.
type TTL[V any] struct {
	once    sync.Once
	values  *cache.LRUExpireCache
	reading singleflight.Group
}

func (c *TTL[V]) store() *cache.LRUExpireCache {
	c.once.Do(func() { c.values = cache.NewLRUExpireCache(maxKeys) })
	return c.values
}

// Get calls read, unless it has a key's answer or another caller is reading that.
func (c *TTL[V]) Get(ctx context.Context, key string, life time.Duration, read func(context.Context) (V, error)) (V, error) {
	if kept, ok := c.store().Get(key); ok {
		return kept.(V), nil
	}
	value, err, _ := c.reading.Do(key, func() (any, error) {
		// Others may be waiting for this read, so it outlives its own caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readTimeout)
		defer cancel()
		value, err := read(ctx)
		if err == nil {
			c.store().Add(key, value, life-1) // The cache still serves a value at the instant of its expiry.
		}
		return value, err
	})
	return value.(V), err
}

// Forget makes the next Get of a key read again.
func (c *TTL[V]) Forget(key string) {
	c.store().Remove(key)
	c.reading.Forget(key)
}
