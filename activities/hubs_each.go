package activities

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// listingTime suits a question that reads all of a hub's sites, or reaches some of them.
const listingTime = 2 * time.Minute

func (h *Hubs) each() []contract.Hub { return h.Where(func(contract.FleetHub) bool { return true }) }

func (h *Hubs) besides(self contract.Hub) []contract.Hub {
	return h.Where(func(hub contract.FleetHub) bool { return !hub.Is(self) })
}

// among returns those that have one of the names.
func (h *Hubs) among(names ...string) []contract.Hub {
	return h.Where(func(hub contract.FleetHub) bool { return slices.Contains(names, hub.Name) })
}

func (h *Hubs) readersOf(repo string) []contract.Hub {
	return h.Where(func(hub contract.FleetHub) bool { return slices.Contains(hub.Repos, repo) })
}

// first returns the hub that the fleet had when it had one. It may have been removed since.
func (h *Hubs) first() contract.Hub {
	if first := h.Where(func(hub contract.FleetHub) bool { return !hub.Added }); len(first) > 0 {
		return first[0]
	}
	return contract.Hub{}
}

// silence has the error of each hub that gave no answer, by its name.
type silence map[string]error

// take notes an error if it is a hub's silence, and else returns it.
func (s silence) take(err error) error {
	if silent, is := errors.AsType[*SilentHubError](err); is {
		s[silent.Hub] = silent
		return nil
	}
	return err
}

// without leaves out the silent hubs.
func (s silence) without(hubs []contract.Hub) []contract.Hub {
	return slices.DeleteFunc(slices.Clone(hubs), func(hub contract.Hub) bool { return s[hub.Name] != nil })
}

// answered keeps the replies that have an answer, and notes the silent hubs. Any other error is returned.
func answered[Out any](replies []Reply[Out], silent silence) (kept []Reply[Out], err error) {
	for _, reply := range replies {
		if reply.Err == nil {
			kept = append(kept, reply)
		} else if err := silent.take(reply.Err); err != nil {
			return nil, err
		}
	}
	return kept, nil
}

// askAll asks every hub that is not known to be silent, and fails unless one of them answers. silent may be nil.
func (q Question[In, Out]) askAll(ctx context.Context, hubs *Hubs, silent silence, in In) ([]Reply[Out], error) {
	if silent == nil {
		silent = silence{}
	}
	replies, err := answered(q.AskEach(ctx, hubs, silent.without(hubs.each()), in), silent)
	if err == nil && len(replies) == 0 {
		err = silent.first()
	}
	return replies, err
}

func (s silence) first() error {
	if names := s.names(); len(names) > 0 {
		return s[names[0]]
	}
	return errors.New("no hub has answered")
}

func (s silence) names() (names []string) {
	for name := range s {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// pageBytes is how much of a list goes into one question or answer.
const pageBytes = 120 << 10

// fitting counts the first items that fit into one payload, by the size of each as JSON.
func fitting[T any](items []T) int {
	size := 0
	for i, item := range items {
		text, _ := json.Marshal(item) // They are ours, and always encode.
		if size += len(text) + 1; size > pageBytes && i > 0 {
			return i
		}
	}
	return len(items)
}

// acrossHubs returns the hub on whose task queues a workflow that spans the hubs is started.
func (e *Environment) acrossHubs() contract.Hub {
	if e.Self.Name == "" {
		return contract.Hub{}
	}
	return contract.AnyHub
}
