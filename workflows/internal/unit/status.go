package unit

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Waiting is a wait within a phase. Its clock runs for as long as Phase and For stay the same, whatever the reason.
type Waiting struct {
	Phase contract.Phase
	For   string
	// Timeout, if set, is when the wait counts as stalled.
	Timeout time.Duration
}

// Enter puts the unit in a phase in which it waits for nothing. params are names and values in turn.
func (u *Unit) Enter(phase contract.Phase, reason contract.Reason, params ...string) {
	u.EnterWait(Waiting{Phase: phase}, reason, params...)
}

// EnterWait is Enter for a wait.
func (u *Unit) EnterWait(wait Waiting, reason contract.Reason, params ...string) {
	s := &u.Shown
	if wait.Phase != s.Phase {
		s.Since = u.Now()
	}
	// A run of the last release did not say what it waited for.
	if wait.Phase != s.Phase || wait.For != s.Wait && s.Reason != contract.ReasonHandedOver {
		s.WaitingSince = u.Now()
	}
	s.Phase, s.Wait, s.Deadline = wait.Phase, wait.For, time.Time{}
	if s.Reason, s.Params = reason, flow.Params(params...); s.Params["detail"] != "" {
		s.Params["detail"] = contract.Clip(s.Params["detail"])
	}
	if wait.Timeout > 0 {
		s.Deadline = s.WaitingSince.Add(wait.Timeout)
	}
}

func (u *Unit) message() string { return message.Of(u.Shown.Reason, u.Shown.Params) }

// Status is what the unit says about itself.
func (u *Unit) Status() contract.Status {
	d, o, shown := &u.Desired, &u.Observed, &u.Shown
	s := contract.Status{
		Summary: contract.Summary{
			UnitID: u.ID, Repo: d.Revision.Repo, Hub: d.Revision.Hub.Name, Removed: d.Removed, MoveTo: d.MoveTo(), Paused: d.Paused,
			Phase: shown.Phase, Reason: shown.Reason, Params: flow.WithError(shown.Params, shown.Error), Since: shown.Since,
			Commit: shown.Commit, Digest: shown.Digest, Version: shown.Version, Labels: shown.Labels, Compliance: shown.Compliance,
			Stalled: !shown.Deadline.IsZero() && !u.Now().Before(shown.Deadline),
		},
		Path: d.Path, Deprovision: d.Confirmation, Incarnation: o.Incarnation,
		Changes: o.Applied.Changes, Error: shown.Error, Refusal: shown.Refusal,
	}
	toApply := o.Applies != d.Applies || d.Asked(contract.CommandAdopt)
	s.Busy = d.Asked(contract.CommandReprovision) || d.Asked(contract.CommandForce) || toApply && d.Confirmation == nil && !d.Paused
	if d.Confirmation == nil && !d.Removed {
		describeApply(&s, o, definedTwice(u.ID.Name, d))
	}
	if shown.Wait != "" || s.Phase == contract.PendingDeprovision || s.Phase == contract.PendingMove {
		s.WaitingSince = shown.WaitingSince
	}
	s.Finalizers = strings.Fields(s.Params["finalizers"])
	s.Message = message.Of(s.Reason, s.Params)
	u.kind.Describe(&s)
	return s
}

// describeApply shows what the last apply left undone.
func describeApply(s *contract.Status, o *wire.Observed, more []contract.Problem) {
	last := &o.Applied
	s.Problems = contract.Listed(slices.Concat(o.Problems, o.Look.Disputes, more))
	if s.Stale = len(s.Problems) > 0; s.Stale && s.Reason != contract.ReasonInvalidDefinition {
		s.Params = flow.With(s.Params, "problem", contract.Clip(s.Problems[0].String()))
	}
	s.Held, s.HeldBack, s.Dropped = last.Held, last.HeldBack, last.Dropped
	s.Unaccepted, s.Replaces = last.Unaccepted, last.Replaces
	s.Drift, s.Drifted, s.VersionInGit = last.Drift, last.Drifted, last.VersionInGit
	if s.TrackedBy = last.TrackedBy; len(last.Labels) > 0 {
		s.Labels = last.Labels
	}
	if s.Phase == contract.Pending {
		s.Queued = last.Queued
	}
	// A cluster that is running is not blocked by what a change to it lacks.
	if s.Phase != contract.Blocked {
		waiting := last.Waiting
		if o.Look.Unrendered != "" {
			waiting = append([]string{o.Look.Unrendered}, waiting...)
		}
		s.Held, s.HeldBack = contract.Listed(slices.Concat(s.Held, waiting)), s.HeldBack+len(waiting)
	}
}

// publish shows the unit in its memo, its search attributes and its page in the Temporal UI.
func (u *Unit) publish(ctx workflow.Context) error {
	status := u.Status()
	workflow.SetCurrentDetails(ctx, Details(status, u.job))
	bookmark := wire.Bookmark{
		Generation: wire.Generation, Stamp: u.Desired.Revision.Stamp(), Heard: u.Desired.Heard(),
		Incarnation: status.Incarnation, Confirmed: status.Deprovision != nil, Machines: u.Observed.Applied.Machines,
	}
	u.kind.Mark(&bookmark)
	if u.Observed.Fingerprint != "" {
		bookmark.Watch, bookmark.Fingerprint = &u.Observed.Watch, u.Observed.Fingerprint
	}
	// The wording has no say in whether there is an event.
	compared := wire.Running{Summary: status.Summary, Bookmark: bookmark}
	compared.Message = ""
	text, err := json.Marshal(compared)
	if err != nil {
		return err
	}
	if string(text) != u.published {
		u.published = string(text)
		if err := workflow.UpsertMemo(ctx, map[string]any{contract.MemoStatus: status.Summary, wire.MemoBookmark: bookmark}); err != nil {
			return err
		}
	}
	return flow.Index(ctx, flow.Attributes{
		Kind: u.ID.Kind, Phase: string(status.Phase), Repo: status.Repo, Hub: status.Hub, Version: status.Version, Stalled: status.Stalled,
	})
}

// Details words a status for the workflow's page.
func Details(s contract.Status, job string) string {
	var page flow.Details
	page.Add(true, "**%s** since %s: %s.", s.Phase, s.Since, strings.TrimSuffix(s.Message, "."))
	page.Add(s.Trouble != "", "**It needs a person:** %s.", s.Trouble)
	page.Add(s.Stalled && s.Trouble == "", "**Stalled.** It has waited for this since %s, and goes on waiting.", s.WaitingSince)
	page.Add(s.Paused, "**Paused.** It changes nothing on the hub until `resume`.")
	page.Add(s.Upgrade != "", "An upgrade holds it: see the workflow %s.", contract.UpgradeWorkflowID(s.Name))
	for _, problem := range s.Problems {
		page.Add(true, "**Stale.** %s", problem)
	}
	for _, held := range s.Held {
		page.Add(true, "**Held back.** %s", held)
	}
	for _, drift := range s.Drift {
		page.Add(true, "**Drift.** %s", drift)
	}
	if c := s.Deprovision; c != nil {
		page.Add(true, "%s confirmed mode %s by %s at %s. %s", c.By, c.Mode, c.Via, c.At, c.Reason)
	}
	if r := s.Refusal; r != nil {
		page.Add(true, "**Refused** %s at %s: %s", r.Command, r.At, r.Reason)
	}
	page.Add(len(s.Unaccepted) > 0, "Send `accept` with %s to let that through.",
		example(contract.Command{Confirm: s.Name, Replaces: s.Replaces}))
	page.Add(len(s.Finalizers) > 0, "Send `force` with %s as a last resort.",
		example(contract.Command{Confirm: s.Name, Finalizers: s.Finalizers}))
	page.Add(s.Phase == contract.PendingMove, "Send `move` with %s to move it.", example(contract.Command{Confirm: s.Name, To: s.MoveTo}))
	for _, node := range s.RemovedNodes {
		page.Add(s.Removing == "", "Send `remove-node` with %s to wipe and delete that worker.", example(contract.Command{Confirm: node}))
	}
	page.Add(s.Commit != "", "From %s in repository %s, at commit %.10s.", s.Path, s.Repo, s.Commit)
	page.Add(job != "", "Its job is %s.", job)
	return page.String()
}
