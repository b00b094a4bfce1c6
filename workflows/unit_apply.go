package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// apply renders and applies the newest revision. If that one is bad, the last good one stays in force.
func (u *unit) apply(ctx workflow.Context) error {
	if !u.Due || u.Status.Paused {
		return nil
	}
	if u.Status.Phase == contract.Pending {
		u.enter(contract.Pending, fmt.Sprintf("applying commit %.10s", u.Revision.Commit))
	}
	// Whatever arrives from here on makes another apply due.
	u.Due = false
	if err := u.applyNewestUsable(ctx, u.Revision); err != nil {
		u.Due = true
		return err
	}
	if u.Due {
		return errAgain
	}
	u.Status.Busy = false
	return nil
}

func (u *unit) applyNewestUsable(ctx workflow.Context, newest contract.Revision) error {
	problems, usable := newest.Problems, false
	if newest.Digest == "" {
		u.Life.Watch.Needs, u.Life.Current = nil, false
	} else {
		applied, err := u.applyRevision(ctx, newest, false)
		if err != nil {
			return err
		}
		for _, problem := range applied.Problems {
			if !slices.Contains(problems, problem) {
				problems = append(slices.Clip(problems), problem)
			}
		}
		if usable = applied.Changes != nil; usable {
			u.noteCommit(newest, applied)
			u.Good, u.Status.Commit, u.Status.Digest = newest, newest.Commit, newest.Digest
		}
	}
	u.Status.Problems = contract.Listed(problems)
	// Only a good revision that is still held up, or has drifted, has anything left to do.
	if usable || len(u.Life.Waiting) == 0 && u.Status.Queued == 0 && !u.Life.Look.Drifted {
		return nil
	}
	good, lacking := u.Good, u.Life.Watch.Needs
	good.Partial = true
	applied, err := u.applyRevision(ctx, good, true)
	// What the newest revision lacks on the hub must still wake the unit.
	if err == nil && len(lacking) > 0 {
		u.Life.Watch.Needs, u.Life.Current = contract.Listed(slices.Concat(lacking, u.Life.Watch.Needs)), false
	}
	if err == nil && applied.Changes == nil {
		u.Life.Waiting, u.Status.Queued, u.Life.Watch.Footprint = nil, 0, wire.Footprint{}
	}
	return err
}

// noteCommit passes over a commit that the hub had already, as it has after a workflow was lost.
func (u *unit) noteCommit(revision contract.Revision, applied wire.Applied) {
	c := applied.Changes
	if revision.Digest == u.Good.Digest || c.Created+c.Configured+c.Deleted == 0 && (u.Good.Digest == "" || applied.HeldBack == 0) {
		return
	}
	u.note(contract.Event{
		Type: contract.EventCommit, Commit: revision.Commit, By: applied.Author, Reason: applied.Subject,
		Text: fmt.Sprintf("%d created, %d configured, %d deleted, %d held back", c.Created, c.Configured, c.Deleted, applied.HeldBack),
	})
}

func (u *unit) applyRevision(ctx workflow.Context, revision contract.Revision, fallback bool) (wire.Applied, error) {
	l, wakes := &u.Life, u.wakes
	request := wire.ApplyRequest{
		Owner: u.owner(), Revision: revision, WasInstalled: l.Site.Installed, WasConfigured: l.Site.Configured, Prune: l.Prune, Insist: l.Insist,
		Fallback: fallback,
	}
	accepted := l.Accepted
	if accepted != nil && accepted.Digest == revision.Digest {
		request.Accepted = &accepted.Acceptance
	}
	again := revision.Digest == u.Good.Digest
	if again {
		request.Settled, request.Contested = l.Settled, l.Drift.contested()
	}
	applied, err := work(ctx, u, fmt.Sprintf("Render and apply commit %.10s", revision.Commit), units.Apply, request)
	if err != nil {
		return applied, err
	}
	if l.Prune == request.Prune {
		l.Prune = ""
	}
	if l.Accepted == accepted {
		l.Accepted = nil
	}
	if applied.Changes == nil {
		// What the last good revision left is still on the hub.
		applied.Watch.Policies, applied.Watch.Footprint = l.Watch.Policies, l.Watch.Footprint
		l.Watch, l.Current = applied.Watch, false
		l.Refused = l.Refused || applied.Refused // The render may succeed on a later try.
		return applied, nil
	}
	if !again {
		l.Drift = drift{}
	}
	l.Drift.count(applied.Mended, u.clock())
	l.Insist = l.Insist && !request.Insist
	l.Watch, l.Waiting, l.Refused, l.Settled, l.Nodes, l.DroppedID = applied.Watch, applied.Waiting, applied.Refused, !applied.Unsettled, applied.Nodes, applied.DroppedID
	u.show(applied)
	u.saw(applied.Look, wakes)
	return applied, nil
}

// show puts what an apply did and left undone in the status.
func (u *unit) show(applied wire.Applied) {
	s := &u.Status
	s.Queued, s.Unaccepted, s.Replaces = applied.Queued, applied.Unaccepted, applied.Replaces
	s.Changes, s.Held, s.HeldBack, s.Dropped = applied.Changes, applied.Held, applied.HeldBack, applied.Dropped
	s.Drift, s.Drifted, s.TrackedBy, s.Labels = applied.Drift, applied.Drifted, applied.TrackedBy, applied.Labels
}

// converge applies what is due, and looks at the result. It goes on only when nothing calls for another apply.
func (u *unit) converge(ctx workflow.Context) error {
	return inOrder(ctx, u.adopt, u.apply, u.look, u.reapplyIfUnblocked, u.reapplyIfDrifted, u.awaitAdoption)
}

// reapplyIfUnblocked makes another apply due once something that the last one lacked has changed.
func (u *unit) reapplyIfUnblocked(workflow.Context) error {
	if !u.Life.Look.NeedsChanged || u.Status.Paused {
		return nil
	}
	u.Due, u.Life.Current = true, false
	return errAgain
}

// awaitPrerequisites holds the unit, by name, while anything that it needs is missing.
func (u *unit) awaitPrerequisites(ctx workflow.Context) error {
	if len(u.Life.Waiting) == 0 {
		return nil
	}
	u.waitIn(contract.Blocked, "prerequisites", u.Life.Look.Deadlines.Blocked, strings.Join(u.Life.Waiting, "; "))
	return u.park(ctx)
}

// awaitDefinition holds a unit of which nothing could be applied yet.
func (u *unit) awaitDefinition(ctx workflow.Context) error {
	switch {
	case u.Good.Digest != "":
		return nil
	case len(u.Status.Problems) == 0:
		u.enter(contract.Pending, "not applied yet")
	case len(u.Life.Watch.Needs) > 0:
		u.waitIn(contract.Blocked, "definition", u.Life.Look.Deadlines.Blocked, "cannot be rendered: "+u.Status.Problems[0].String())
	default:
		u.waitIn(contract.Pending, "definition", u.Life.Look.Deadlines.Blocked, "cannot be rendered: "+u.Status.Problems[0].String())
	}
	return u.park(ctx)
}
