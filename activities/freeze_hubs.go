package activities

import (
	"context"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

var (
	// askFreezes has a hub and the shared record learn of each other.
	askFreezes = newQuestion("freezes", answerTime, func(e *Environment, ctx context.Context, _ struct{}) (freeze.Record, error) {
		record, err := e.exchangeFreezes(ctx)
		return record.Listed(), err
	})
	askReadsFreeze = newQuestion("reads-freeze", answerTime, func(e *Environment, ctx context.Context, f contract.Freeze) (bool, error) {
		stored, err := store.ReadFreezes(ctx, e.Hub)
		return stored.Reads(f), err
	})
)

// readFreezes reads the hub's record live. A hub with a name first takes what it has missed, so that nothing gets past a freeze.
func (e *Environment) readFreezes(ctx context.Context) (*store.Freezes, error) {
	if e.Self.Name == "" {
		return store.ReadFreezes(ctx, e.Hub)
	}
	shared, err := health.ReadFreezes(ctx, e.Temporal)
	unheard := slices.DeleteFunc(e.Hubs.besides(e.Self), func(hub contract.Hub) bool { return slices.Contains(shared.Heard, hub.Name) })
	// Temporal's data may have been lost.
	if err == nil && len(unheard) > 0 && !e.spanning.gathered.Load() {
		askFreezes.AskEach(ctx, e.Hubs, unheard, struct{}{})
		e.spanning.gathered.Store(ctx.Err() == nil)
		shared, err = health.ReadFreezes(ctx, e.Temporal)
	}
	if err != nil {
		return nil, err
	}
	return e.takeFreezes(ctx, shared, nil)
}

// takeFreezes merges the shared record into the hub's. A freeze of a repository that the hub does not read stays until it is
// among those lifted, since whoever can reach Temporal can write the shared record.
func (e *Environment) takeFreezes(ctx context.Context, shared freeze.Record, lifted []contract.Freeze) (*store.Freezes, error) {
	gone := freeze.Record{Freezes: contract.Freezes{Freezes: lifted}}
	return store.AmendFreezes(ctx, e.Hub, func(record *freeze.Record) error {
		record.TakeCommands(shared)
		record.Borrow(shared, func(f contract.Freeze) bool {
			_, read := e.Repos[f.Repo]
			return !read && !gone.Reads(f)
		})
		if len(record.All().Freezes) > 0 {
			record.Hub = e.Self.Name
		}
		return nil
	})
}

func (e *Environment) exchangeFreezes(ctx context.Context) (freeze.Record, error) {
	stored, err := store.ReadFreezes(ctx, e.Hub)
	if err != nil || e.Self.Name == "" {
		return stored.Record, err
	}
	shared, err := e.shareFreezes(ctx, stored.Record)
	if err != nil {
		return stored.Record, err
	}
	stands := func(f contract.Freeze) bool { return shared.Reads(f) || !e.isLifted(ctx, f) }
	stored, err = e.takeFreezes(ctx, shared, slices.DeleteFunc(slices.Clone(stored.Borrowed), stands))
	e.calendars.Forget("")
	return stored.Record, err
}

// shareFreezes adds the commands that the hub knows of to the shared record, and returns that.
func (e *Environment) shareFreezes(ctx context.Context, own freeze.Record) (freeze.Record, error) {
	return health.AmendFreezes(ctx, e.Temporal, func(shared *freeze.Record) error {
		if shared.TakeCommands(own); e.Self.Name != "" && !slices.Contains(shared.Heard, e.Self.Name) {
			shared.Heard = append(shared.Heard, e.Self.Name)
		}
		return nil
	})
}

// isLifted asks the hubs that read a freeze's repository whether it has left Git.
func (e *Environment) isLifted(ctx context.Context, f contract.Freeze) bool {
	// A reader that hangs must not make this hub seem slow.
	ctx, cancel := context.WithTimeout(ctx, answerTime/3)
	defer cancel()
	replies := askReadsFreeze.AskEach(ctx, e.Hubs, e.Hubs.readersOf(f.Repo), f)
	return len(replies) == 0 || slices.ContainsFunc(replies, func(r Reply[bool]) bool { return r.Err == nil && !r.Answer })
}

// listFreezes brings each hub that answers up to date, and returns one list.
func (e *Environment) listFreezes(ctx context.Context) (contract.Freezes, error) {
	silent := silence{}
	replies, err := answered(askFreezes.AskEach(ctx, e.Hubs, e.Hubs.each(), struct{}{}), silent)
	var records []freeze.Record
	for _, reply := range replies {
		records = append(records, reply.Answer)
	}
	if err == nil && len(silent) > 0 {
		var shared freeze.Record
		shared, err = health.ReadFreezes(ctx, e.Temporal)
		shared.Overrides = nil
		records = append(records, shared)
	}
	all := freeze.Join(records, time.Now())
	all.Away = silent.names()
	return all, err
}
