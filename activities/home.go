package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/hub/move"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var askWhereabouts = newQuestion("Whereabouts", answerTime,
	func(e *Environment, ctx context.Context, site contract.UnitID) (found wire.Whereabouts, err error) {
		ledger, err := store.ReadLedger(ctx, e.Hub, site)
		if err != nil || !ledger.Stored() {
			return found, err
		}
		if found.Ledger = &ledger.Ledger; ledger.MovedAway() {
			found.History, err = store.History(ctx, e.Hub, site)
		}
		return found, err
	})

func (h *Hubs) named(name string) (contract.Hub, error) {
	if found := h.Where(func(hub contract.FleetHub) bool { return hub.Name == name }); len(found) > 0 {
		return found[0], nil
	}
	return contract.Hub{}, fmt.Errorf("the fleet has no hub %.60q", name)
}

// findHome returns the other hub that has a site, or nil. A site that has come to this hub gets its ledger and its history.
func (u *Units) findHome(ctx context.Context, claim wire.Claim) (*contract.Hub, error) {
	own, err := store.ReadLedger(ctx, u.Hub, claim.Unit)
	if err != nil || own.Stored() && own.Home(u.Self.Name) {
		return nil, err
	}
	ledgers, histories := map[string]*wire.Ledger{u.Self.Name: nil}, map[*wire.Ledger]contract.History{}
	if own.Stored() {
		ledgers[u.Self.Name] = &own.Ledger
	}
	silent := map[contract.Hub]error{}
	others := u.Hubs.Where(func(hub contract.FleetHub) bool { return !hub.Is(u.Self) })
	for _, reply := range askWhereabouts.AskEach(ctx, u.Hubs, others, claim.Unit) {
		if errors.As(reply.Err, new(*SilentHubError)) {
			silent[reply.Hub] = reply.Err
		} else if reply.Err != nil {
			return nil, reply.Err
		}
		ledgers[reply.Hub.Name], histories[reply.Answer.Ledger] = reply.Answer.Ledger, reply.Answer.History
	}
	switch name, heir := move.Home(u.Self.Name, ledgers); {
	case name != u.Self.Name:
		home, err := u.Hubs.named(name)
		// That hub has sent the site here, and would do so again.
		if claim.From != nil && claim.From.Is(home) {
			err = cmp.Or(err, silent[home])
		}
		return &home, err
	case heir == nil:
		return nil, u.checkNotFrom(ctx, claim, silent)
	default:
		received := *heir
		received.Move = new(*heir.Move)
		received.Move.Step = contract.MoveDone
		// The old hub has given up its claims, which the copy has had from the start.
		if own.Stored() && own.Move.ID == heir.Move.ID && !own.MovedAway() {
			received.Claims = own.Claims
		}
		if err := store.MergeHistory(ctx, u.Hub, claim.Unit, histories[heir]); err != nil {
			return nil, err
		}
		return nil, store.Receive(ctx, u.Hub, received, claim.Repo)
	}
}

// checkNotFrom fails if the site has run on a hub that is silent. Any other site is new, and need not wait for that hub.
func (u *Units) checkNotFrom(ctx context.Context, claim wire.Claim, silent map[contract.Hub]error) (silence error) {
	if len(silent) == 0 {
		return nil
	}
	note := func(ran contract.Hub) {
		for hub, err := range silent {
			if hub.Is(ran) {
				silence = fmt.Errorf("the site may be on another hub, and %w", err)
			}
		}
	}
	if claim.From != nil {
		note(*claim.From)
	}
	err := visibility.List(ctx, u.Temporal, fmt.Sprintf("WorkflowId = %q", claim.Unit), func(run visibility.Run) error {
		note(contract.HubOfQueue(run.GetTaskQueue()))
		return nil
	})
	return cmp.Or(silence, err)
}

// Depart gives a site that has nothing on this hub to another, and returns that one if it has.
func (u *Units) Depart(ctx context.Context, d wire.Departure) (*contract.Hub, error) {
	defer keepAlive(ctx)()
	u.Watcher.Drop(d.Unit)
	to, err := u.Hubs.named(d.To)
	if err != nil {
		return nil, err
	}
	now := time.Now().UTC()
	left, err := move.Leave(ctx, u.Hub, d.Owner, contract.Move{
		ID: now.Format(time.RFC3339Nano), From: u.Self.Name, MoveOrder: contract.MoveOrder{To: to.Name},
		At: now, Since: now, Step: contract.MoveDone, By: "ztpflow", Reason: "it had nothing on the hub",
	})
	if !left {
		return nil, sorted(err)
	}
	return &to, nil
}

// ReadRevision returns what the hub's repositories say of a site that has come from another, and that none of them has told yet.
func (u *Units) ReadRevision(ctx context.Context, site contract.UnitID) (revision contract.Revision, err error) {
	defer keepAlive(ctx)()
	ledger, err := store.ReadLedger(ctx, u.Hub, site)
	if err != nil {
		return revision, err
	}
	for _, name := range slices.Sorted(maps.Keys(u.Repos)) {
		head, err := u.pinnedHead(ctx, name, true)
		if err != nil {
			return revision, err
		}
		plan, err := u.Repos[name].Plan(ctx, head, nil)
		if err != nil {
			return revision, err
		}
		said := dispatch.RevisionOf(plan, site)
		if said.Digest != "" || revision.Digest == "" && (revision.Repo == "" || name == ledger.Repo) {
			revision = said
		}
	}
	revision.Hub = u.Self
	return revision, nil
}
