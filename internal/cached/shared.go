package cached

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

// ErrSlow is the error of a reading for which no answer has come yet.
var ErrSlow = errors.New("no answer yet")

// Policy says how often a Shared reads, and how long its callers wait.
type Policy struct {
	// Fresh is the least time for which an answer serves. Retry, if set, is the time for which a failure does.
	Fresh, Retry time.Duration
	// Rest times the length of a read passes before the next, up to Timeout, so that a slow read is made less often.
	Rest int
	// Timeout bounds a read.
	Timeout time.Duration
	// Wait is how long a caller waits for a newer answer when there is an older one.
	Wait time.Duration
	// Keep, if set, is how long an answer is kept once nobody asks for it.
	Keep time.Duration
	// Absent, if set, is the error that says that there is no such thing, and so drops the last answer.
	Absent error
}

// Reading is the last good answer, and the error if a later read has failed.
type Reading[V any] struct {
	Value V
	// At is when Value was read, and zero if it never was.
	At  time.Time
	Err error
	// Absent is true if Err is the policy's.
	Absent bool
}

// Known reports whether there is a value.
func (r Reading[V]) Known() bool { return !r.At.IsZero() }

// Shared serves the last answer while it reads the next, so that the load does not grow with its callers.
// Nothing is read while nobody asks.
type Shared[K comparable, V any] struct {
	policy Policy
	read   func(context.Context, K) (V, error)

	mu      sync.Mutex
	entries map[K]*entry[V]
	swept   time.Time
}

type entry[V any] struct {
	Reading[V]
	// version is what the caller knew of the thing when it was last read.
	version        string
	asked, expires time.Time
	// done is closed when the read that is under way ends. It is nil if there is none.
	done chan struct{}
}

// Share returns a Shared with one answer for each key.
func Share[K comparable, V any](policy Policy, read func(context.Context, K) (V, error)) *Shared[K, V] {
	return &Shared[K, V]{policy: policy, read: read, entries: map[K]*entry[V]{}}
}

// ShareOne returns the Get of a Shared with one answer.
func ShareOne[V any](policy Policy, read func(context.Context) (V, error)) func(context.Context) Reading[V] {
	shared := Share(policy, func(ctx context.Context, _ struct{}) (V, error) { return read(ctx) })
	return func(ctx context.Context) Reading[V] { return shared.Get(ctx, struct{}{}) }
}

// Get begins a read if one is due, and waits for it as long as the policy and the context allow.
func (s *Shared[K, V]) Get(ctx context.Context, key K) Reading[V] { return s.GetAt(ctx, key, "") }

// GetAt also reads again when the version differs from the last, which says that the answer has changed.
func (s *Shared[K, V]) GetAt(ctx context.Context, key K, version string) Reading[V] {
	return s.await(ctx, key, version, true)
}

// GetFresh never returns an answer that has expired. It is for what someone is about to act on.
func (s *Shared[K, V]) GetFresh(ctx context.Context, key K) Reading[V] {
	return s.await(ctx, key, "", false)
}

// Expire makes the next call read again, unless a read is under way.
func (s *Shared[K, V]) Expire(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entry(key).expires = time.Time{}
}

func (s *Shared[K, V]) await(ctx context.Context, key K, version string, staleWillDo bool) Reading[V] {
	s.mu.Lock()
	e := s.entry(key)
	if e.done == nil && (!time.Now().Before(e.expires) || version != e.version) {
		e.done, e.version = make(chan struct{}), version
		// The read serves others too, so it outlives the caller who began it.
		go s.refresh(context.WithoutCancel(ctx), key, e)
	}
	done, answered := e.done, e.Known() || e.Err != nil
	s.mu.Unlock()

	if done != nil {
		var enough <-chan time.Time
		if answered && staleWillDo {
			enough = time.After(s.policy.Wait)
		}
		select {
		case <-done:
		case <-enough:
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !e.Known() && e.Err == nil || !staleWillDo && e.done != nil {
		return Reading[V]{Err: ErrSlow}
	}
	return e.Reading
}

func (s *Shared[K, V]) entry(key K) *entry[V] {
	now := time.Now()
	if s.policy.Keep > 0 && now.Sub(s.swept) > s.policy.Fresh {
		s.swept = now
		maps.DeleteFunc(s.entries, func(_ K, e *entry[V]) bool { return e.done == nil && now.Sub(e.asked) > s.policy.Keep })
	}
	if s.entries[key] == nil {
		s.entries[key] = &entry[V]{}
	}
	s.entries[key].asked = now
	return s.entries[key]
}

func (s *Shared[K, V]) refresh(ctx context.Context, key K, e *entry[V]) {
	ctx, cancel := context.WithTimeout(ctx, s.policy.Timeout)
	defer cancel()
	began := time.Now()
	value, err := s.read(ctx, key)

	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	life := max(s.policy.Fresh, min(time.Duration(s.policy.Rest)*now.Sub(began), s.policy.Timeout))
	switch {
	case err == nil:
		e.Reading = Reading[V]{Value: value, At: now}
	case errors.Is(err, s.policy.Absent):
		e.Reading, life = Reading[V]{Err: err, Absent: true}, cmp.Or(s.policy.Retry, life)
	default:
		e.Err, e.Absent, life = err, false, cmp.Or(s.policy.Retry, life)
	}
	close(e.done)
	e.done, e.expires = nil, now.Add(life)
}
