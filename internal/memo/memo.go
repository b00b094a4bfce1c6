// Package memo is a bounded cache for values that can always be computed again.
package memo

import "sync"

// Cache keeps the values used most recently, in two generations: when the young one is
// full it becomes the old one, and what was not used in the meantime is dropped. So it
// holds at most twice its budget. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu         sync.Mutex
	budget     int
	spent      int
	young, old map[K]item[V]
}

type item[V any] struct {
	value V
	cost  int
}

// New returns a cache in which a working set that costs up to budget is never dropped.
func New[K comparable, V any](budget int) *Cache[K, V] {
	return &Cache[K, V]{budget: budget, young: map[K]item[V]{}}
}

// Get returns the value kept under key.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if it, ok := c.young[key]; ok {
		return it.value, true
	}
	it, ok := c.old[key]
	if ok {
		c.put(key, it)
	}
	return it.value, ok
}

// Do returns the value kept under key, or else builds and keeps it. build also returns the value's cost. An error is not kept.
func (c *Cache[K, V]) Do(key K, build func() (V, int, error)) (V, error) {
	if value, ok := c.Get(key); ok {
		return value, nil
	}
	value, cost, err := build()
	if err == nil {
		c.Put(key, value, cost)
	}
	return value, err
}

// Put keeps value under key. Its cost is in the unit of the budget.
func (c *Cache[K, V]) Put(key K, value V, cost int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(key, item[V]{value, max(cost, 1)})
}

func (c *Cache[K, V]) put(key K, it item[V]) {
	if c.spent+it.cost > c.budget {
		c.old, c.young, c.spent = c.young, map[K]item[V]{}, 0
	}
	c.young[key] = it
	c.spent += it.cost
}

// Grow raises the budget, if it is lower than the one given.
func (c *Cache[K, V]) Grow(budget int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.budget = max(c.budget, budget)
}
