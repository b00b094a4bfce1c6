package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

type hubKey struct{}

// OnHub limits the calls about a policy set, or resources, to the named hub. An empty name stands for every hub that has the set.
func OnHub(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, hubKey{}, name)
}

func chosenHub(ctx context.Context) string {
	name, _ := ctx.Value(hubKey{}).(string)
	return name
}

func (c *Client) at(hub contract.Hub) *Client {
	copied := *c
	copied.hub = hub
	return &copied
}

func (c *Client) workflowID(id contract.UnitID) string {
	if slices.Contains([]contract.Kind{contract.KindPolicySet, contract.KindResources, contract.KindRepo}, id.Kind) {
		return c.hub.WorkflowID(id.String())
	}
	return id.String()
}

// hubs returns the one that a name stands for, or all if that is empty. A fleet that names none has one with no name.
func (c *Client) hubs(ctx context.Context, name string) ([]contract.FleetHub, error) {
	all, err := health.ReadHubs(ctx, c.temporal)
	switch i := slices.IndexFunc(all, func(hub contract.FleetHub) bool { return hub.Name == name }); {
	case err != nil:
		return nil, err
	case i >= 0:
		return all[i : i+1], nil
	case name != "" && len(all) == 0:
		return nil, Errorf(ErrInvalid, "there is no hub %.60q, since this fleet has one hub with no name; leave the name out", name)
	case name != "":
		var names []string
		for _, hub := range all {
			names = append(names, hub.Name)
		}
		return nil, Errorf(ErrInvalid, "there is no hub %.60q; use one of %s", name, strings.Join(names, ", "))
	case len(all) == 0:
		return []contract.FleetHub{{}}, nil
	default:
		return all, nil
	}
}

// atEach returns a client for each hub that OnHub leaves, and that keep passes.
func (c *Client) atEach(ctx context.Context, keep func(contract.FleetHub) bool) (clients []*Client, err error) {
	hubs, err := c.hubs(ctx, chosenHub(ctx))
	for _, hub := range hubs {
		if hub.Name == "" || keep(hub) {
			clients = append(clients, c.at(hub.Hub))
		}
	}
	return clients, err
}

func everyHub(contract.FleetHub) bool { return true }

// readersOf returns a client for each hub that reads a repository.
func (c *Client) readersOf(ctx context.Context, repo string) ([]*Client, error) {
	if err := checkName(repo); err != nil {
		return nil, err
	}
	readers, err := c.atEach(ctx, func(hub contract.FleetHub) bool { return slices.Contains(hub.Repos, repo) })
	if err == nil && len(readers) == 0 {
		err = Errorf(ErrNotFound, "no hub reads a repository named %.60q", repo)
	}
	return readers, err
}

// atSite returns a client for the hub that a site is on.
func (c *Client) atSite(ctx context.Context, site string) (*Client, error) {
	run, err := visibility.Latest(ctx, c.temporal, contract.Site(site).String())
	return c.at(contract.HubOfQueue(run.GetTaskQueue())), err
}

// acrossHubs returns a client for a workflow that spans the hubs.
func (c *Client) acrossHubs(ctx context.Context) (*Client, error) {
	hubs, err := c.hubs(ctx, "")
	if err != nil || hubs[0].Name == "" {
		return c.at(contract.Hub{}), err
	}
	return c.at(contract.AnyHub), nil
}

// reply is what came of a call to one hub.
type reply[T any] struct {
	at    *Client
	value T
	err   error
}

// named puts the hub's name before the error.
func (r reply[T]) named() error {
	if r.err == nil || r.at.hub.Name == "" {
		return r.err
	}
	return fmt.Errorf("on hub %s: %w", r.at.hub.Name, r.err)
}

// callEach calls the hubs side by side.
func callEach[T any](clients []*Client, call func(*Client) (T, error)) []reply[T] {
	replies := make([]reply[T], len(clients))
	var calling sync.WaitGroup
	for i, at := range clients {
		calling.Go(func() {
			value, err := call(at)
			replies[i] = reply[T]{at, value, err}
		})
	}
	calling.Wait()
	return replies
}

// found leaves out the hubs that do not have what was asked for, unless none has.
func found[T any](replies []reply[T]) []reply[T] {
	having := slices.DeleteFunc(slices.Clone(replies), func(r reply[T]) bool { return errors.Is(r.err, ErrNotFound) })
	if len(having) == 0 {
		return replies[:1]
	}
	return having
}

// values fails if any of the calls did.
func values[T any](replies []reply[T]) (all []T, err error) {
	for _, r := range replies {
		switch {
		case r.err == nil:
			all = append(all, r.value)
		case len(replies) == 1:
			return nil, r.err
		default:
			return nil, r.named()
		}
	}
	return all, nil
}
