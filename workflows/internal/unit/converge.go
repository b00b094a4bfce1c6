package unit

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Apply renders and applies the newest revision. If that one is bad, the last good one stays in force.
// The milestones tell an object that was deleted from under a cluster from one that has yet to be created.
func (u *Unit) Apply(ctx workflow.Context, reached wire.Milestones) error {
	o, newest := &u.Observed, u.Desired.Revision
	if u.Shown.Phase == contract.Pending {
		u.Enter(contract.Pending, contract.ReasonApplying, "commit", fmt.Sprintf("%.10s", newest.Commit))
	}
	// Whatever arrives from here on calls for another apply.
	serving := u.Desired.Applies
	o.Applied.Thaws = time.Time{}
	forDrift := serving == o.Applies && !o.Look.NeedsChanged
	request := wire.ApplyRequest{Owner: u.Owner(), Revision: newest, WasInstalled: reached.Installed, WasConfigured: reached.Configured}
	usable, err := u.applyNewest(ctx, request)
	if err != nil {
		return err
	}
	// Only a good revision that is still held up, or has drifted, has anything left to do.
	if !usable && (len(o.Applied.Waiting) > 0 || o.Applied.Queued > 0 || o.Look.Drifted) {
		if err := u.applyLastGood(ctx, request); err != nil {
			return err
		}
	}
	if o.Applies = serving; forDrift {
		countDriftApply(&o.Drift, u.Now())
	}
	return nil
}

func (u *Unit) applyNewest(ctx workflow.Context, request wire.ApplyRequest) (usable bool, err error) {
	o, newest := &u.Observed, request.Revision
	var applied wire.Applied
	if newest.Digest == "" {
		o.Watch.Needs = nil
		u.Desired.Looks++
	} else if applied, err = u.applyRevision(ctx, request); err != nil {
		return false, err
	}
	problems := slices.Clone(newest.Problems)
	for _, problem := range applied.Problems {
		if !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	if o.Problems = contract.Listed(problems); applied.Changes == nil {
		return false, nil
	}
	u.noteCommit(newest, applied)
	o.Good, u.Shown.Commit, u.Shown.Digest = newest, newest.Commit, newest.Digest
	return true, nil
}

func (u *Unit) applyLastGood(ctx workflow.Context, request wire.ApplyRequest) error {
	o := &u.Observed
	lacking := o.Watch.Needs
	request.Revision, request.Fallback = o.Good, true
	request.Revision.Partial = true
	applied, err := u.applyRevision(ctx, request)
	if err != nil {
		return err
	}
	// What the newest revision lacks on the hub must still wake the unit.
	if len(lacking) > 0 {
		o.Watch.Needs = contract.Listed(slices.Concat(lacking, o.Watch.Needs))
		u.Desired.Looks++
	}
	if applied.Changes == nil {
		o.Applied.Waiting, o.Applied.Queued, o.Watch.Footprint = nil, 0, wire.Footprint{}
	}
	return nil
}

// applyRevision returns no Changes for a revision that cannot be rendered.
func (u *Unit) applyRevision(ctx workflow.Context, request wire.ApplyRequest) (wire.Applied, error) {
	d, o, looks := &u.Desired, &u.Observed, u.Desired.Looks
	prune, accept, retry := d.Requests[wire.RequestPrune], d.Requests[contract.CommandAccept], d.Requests[contract.CommandRetry]
	request.Insist = retry != nil
	if prune != nil {
		request.Prune = prune.Target
	}
	if accept != nil && accept.Target == request.Revision.Digest {
		request.Accepted = &wire.Acceptance{Replaces: accept.Names, At: accept.At}
	}
	again := request.Revision.Digest == o.Good.Digest
	if again {
		request.Settled, request.Contested = !o.Applied.Unsettled, contested(o.Drift)
	}
	applied, err := Work(ctx, u, fmt.Sprintf("Render and apply commit %.10s", request.Revision.Commit), flow.Units.Apply, request)
	if err != nil {
		return applied, err
	}
	if len(applied.LabelsInGit) > 0 {
		u.Shown.Labels = applied.LabelsInGit
	}
	d.Served(wire.RequestPrune, prune)
	d.Served(contract.CommandAccept, accept)
	if o.Take(applied); applied.Changes == nil {
		d.Looks++
		return applied, nil
	}
	d.Served(contract.CommandRetry, retry)
	if !again {
		o.Drift = wire.DriftCount{}
	}
	countReverts(&o.Drift, applied.Reverted, u.Now())
	u.Saw(applied.Look, looks)
	return applied, nil
}

// noteCommit passes over a commit that the hub had already, as it has after a workflow was lost.
func (u *Unit) noteCommit(revision contract.Revision, applied wire.Applied) {
	c, last := applied.Changes, u.Observed.Good.Digest
	if revision.Digest == last || c.Created+c.Configured+c.Deleted == 0 && (last == "" || applied.HeldBack == 0) {
		return
	}
	u.Note(contract.Event{
		Type: contract.EventCommit, Commit: revision.Commit, By: applied.Author, Reason: applied.Subject,
		Text: fmt.Sprintf("%d created, %d configured, %d deleted, %d held back", c.Created, c.Configured, c.Deleted, applied.HeldBack),
	})
}

// Look reads the hub live.
func (u *Unit) Look(ctx workflow.Context) error {
	u.Observed.Watch.Unit = u.ID
	looks := u.Desired.Looks
	look, err := Work(ctx, u, "Look at the hub", flow.Units.Observe, u.Observed.Watch)
	if err == nil {
		u.Saw(look, looks)
	}
	return err
}

// Saw takes a look that the watcher knows of. looks is the count from before it was asked for, so that
// a wake-up during it is not lost.
func (u *Unit) Saw(look wire.Look, looks int) {
	u.Observed.Look, u.Observed.Looks, u.Observed.Fingerprint = look, looks, look.Fingerprint()
	if len(look.Labels) > 0 {
		u.Shown.Labels = look.Labels
	}
	u.kind.Looked(look)
}

// AwaitPrerequisites holds the unit, by name, while anything that it needs is missing.
func (u *Unit) AwaitPrerequisites(ctx workflow.Context) error {
	missing := u.Observed.Applied.Waiting
	if len(missing) == 0 {
		return nil
	}
	wait := Waiting{Phase: contract.Blocked, For: "prerequisites", Timeout: u.Observed.Look.Deadlines.Blocked}
	reason := contract.ReasonMissingPrerequisites
	if u.Observed.Applied.Frozen {
		wait.For, wait.Timeout, reason = "freeze", 0, contract.ReasonFrozen
	}
	u.EnterWait(wait, reason, "detail", strings.Join(missing, "; "))
	return u.Park(ctx)
}

// AwaitDefinition holds a unit of which nothing could be applied yet.
func (u *Unit) AwaitDefinition(ctx workflow.Context) error {
	o := &u.Observed
	if o.Good.Digest != "" {
		return nil
	}
	if len(o.Problems) == 0 {
		u.Enter(contract.Pending, contract.ReasonNotApplied)
		return u.Park(ctx)
	}
	wait := Waiting{Phase: contract.Pending, For: "definition", Timeout: o.Look.Deadlines.Blocked}
	if len(o.Watch.Needs) > 0 {
		wait.Phase = contract.Blocked
	}
	u.EnterWait(wait, contract.ReasonInvalidDefinition, "detail", o.Problems[0].String())
	return u.Park(ctx)
}

// Adopt takes the unit's objects over from another tool. If managing them would change anything,
// the unit comes out paused: an adoption by itself changes nothing.
func (u *Unit) Adopt(ctx workflow.Context) (err error) {
	d := &u.Desired
	adopted := wire.Adopted{Refusal: "its definition in Git cannot be read"}
	if d.Revision.Digest != "" && len(d.Revision.Problems) == 0 {
		request := wire.ApplyRequest{Owner: u.Owner(), Revision: d.Revision}
		if adopted, err = Work(ctx, u, "Adopt the objects", flow.Units.Adopt, request); err != nil {
			return err
		}
	}
	if delete(d.Requests, contract.CommandAdopt); adopted.Refusal != "" {
		u.Inbox.Refuse(contract.CommandAdopt, errors.New(adopted.Refusal))
		u.NoteOutcome(contract.CommandAdopt, "adopt was refused: "+adopted.Refusal)
		return nil
	}
	u.TakeAdoption(adopted)
	outcome := fmt.Sprintf("adopted %d objects", adopted.Objects)
	if len(adopted.Pending) > 0 {
		outcome += ", and paused, since " + strings.Join(adopted.Pending, "; ")
	}
	u.NoteOutcome(contract.CommandAdopt, outcome)
	return nil
}

// AwaitAdoption holds a unit that another tool tracks, however far its cluster has come. It never
// stalls, since a fleet may be adopted over weeks.
func (u *Unit) AwaitAdoption(ctx workflow.Context) error {
	detail := strings.Join(u.Observed.Applied.Waiting, "; ")
	u.EnterWait(Waiting{Phase: contract.Blocked, For: "adoption"}, contract.ReasonAwaitingAdoption, "detail", detail)
	return u.Park(ctx)
}
