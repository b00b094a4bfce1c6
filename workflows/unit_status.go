package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// enter puts the unit in a phase that has no deadline.
func (u *unit) enter(phase contract.Phase, message string) { u.waitIn(phase, "", 0, message) }

// waitIn puts the unit in a phase, waiting for something. Its clock runs for as long as the
// phase and what it waits for stay the same, whatever the message.
func (u *unit) waitIn(phase contract.Phase, what string, patience time.Duration, message string) {
	if phase != u.Status.Phase {
		u.Status.Since = u.clock()
	}
	if phase != u.Status.Phase || what != u.Wait {
		u.Status.WaitingSince = u.clock()
	}
	u.Status.Phase, u.Status.Message, u.Wait, u.Deadline = phase, contract.Clip(message), what, time.Time{}
	if patience > 0 {
		u.Deadline = u.Status.WaitingSince.Add(patience)
	}
	u.Status.Stalled = patience > 0 && !u.clock().Before(u.Deadline)
}

// status is what the unit says about itself.
func (u *unit) status() contract.Status {
	s := u.Status
	s.Problems = contract.Listed(slices.Concat(s.Problems, u.Life.Look.Disputes))
	if s.Deprovision != nil || s.Removed {
		s.Unaccepted, s.Replaces = nil, nil
		s.Problems, s.Held, s.HeldBack, s.Dropped, s.Drift, s.Drifted, s.TrackedBy, s.Labels = nil, nil, 0, nil, nil, 0, "", nil
	} else if s.RemovedNodes = nodeNames(u.Life.Nodes); s.Phase != contract.Blocked {
		// A cluster that is running is not blocked by what a change to it lacks.
		s.Held, s.HeldBack = contract.Listed(append(contract.Listed(s.Held), u.Life.Waiting...)), s.HeldBack+len(u.Life.Waiting)
	}
	if s.Phase != contract.Pending {
		s.Queued = 0
	}
	s.Unavailable = s.Phase == contract.Ready && u.Life.Look.Install.Stage == wire.StageImporting
	s.Stale = len(s.Problems) > 0
	s.Busy = u.Life.Reviving || u.Life.Force != nil || (s.Busy || u.Life.Adopting) && s.Deprovision == nil && !s.Paused
	if removal := u.Life.Site.Removal; removal != nil {
		s.Removing = removal.Node.Name
		held := slices.DeleteFunc(slices.Clone(s.Held), func(text string) bool { return strings.HasPrefix(text, "node "+s.Removing+" ") })
		s.Held, s.HeldBack = held, s.HeldBack+len(held)-len(s.Held)
	}
	if u.Wait == "" && s.Phase != contract.PendingDeprovision {
		s.WaitingSince = time.Time{}
	}
	if s.Error != "" {
		s.Message += "; trying again after an error: " + s.Error
	}
	return s
}

func nodeNames(nodes []wire.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// publish shows the unit in its memo, its search attributes and its page in the Temporal UI.
func (u *unit) publish(ctx workflow.Context) error {
	if u.onErrand {
		return nil
	}
	status := u.status()
	workflow.SetCurrentDetails(ctx, describe(status))
	bookmark := wire.Bookmark{Stamp: u.Revision.Stamp(), Incarnation: status.Incarnation, Confirmed: status.Deprovision != nil}
	if u.Life.Site.Upgrade == nil {
		bookmark.Upgrade = status.Upgrade
	}
	if u.Life.Watched {
		bookmark.Watch, bookmark.Fingerprint = &u.Life.Watch, u.Life.Look.Fingerprint()
	}
	memo := map[string]any{contract.MemoStatus: status.Summary, wire.MemoBookmark: bookmark}
	text, err := json.Marshal(wire.Running{Summary: status.Summary, Bookmark: bookmark})
	if err != nil {
		return err
	}
	if string(text) != u.shown {
		u.shown = string(text)
		if err := workflow.UpsertMemo(ctx, memo); err != nil {
			return err
		}
	}
	return index(ctx, status.Summary)
}

// index sets the search attributes that have changed.
func index(ctx workflow.Context, s contract.Summary) error {
	current := workflow.GetTypedSearchAttributes(ctx)
	var updates []temporal.SearchAttributeUpdate
	for _, attribute := range [][2]string{
		{contract.AttrKind, string(s.Kind)}, {contract.AttrPhase, string(s.Phase)}, {contract.AttrRepo, s.Repo}, {contract.AttrVersion, s.Version},
	} {
		key := temporal.NewSearchAttributeKeyKeyword(attribute[0])
		if value, _ := current.GetKeyword(key); value == attribute[1] {
			continue
		}
		if attribute[1] == "" {
			updates = append(updates, key.ValueUnset())
		} else {
			updates = append(updates, key.ValueSet(attribute[1]))
		}
	}
	key := temporal.NewSearchAttributeKeyBool(contract.AttrStalled)
	if stalled, set := current.GetBool(key); !set || stalled != s.Stalled {
		updates = append(updates, key.ValueSet(s.Stalled))
	}
	if len(updates) == 0 {
		return nil
	}
	return workflow.UpsertTypedSearchAttributes(ctx, updates...)
}

const timeLayout = "2 Jan 2006 15:04:05 UTC"

// describe words a status as Markdown.
func describe(s contract.Status) string {
	when := func(t time.Time) string { return t.UTC().Format(timeLayout) }
	paragraphs := []string{fmt.Sprintf("**%s** since %s: %s.", s.Phase, when(s.Since), strings.TrimSuffix(markdown(s.Message), "."))}
	add := func(holds bool, format string, args ...string) {
		if holds {
			escaped := make([]any, len(args))
			for i, arg := range args {
				escaped[i] = markdown(arg)
			}
			paragraphs = append(paragraphs, fmt.Sprintf(format, escaped...))
		}
	}
	add(s.Stalled, "**Stalled.** It has waited for this since %s, and goes on waiting.", when(s.WaitingSince))
	add(s.Paused, "**Paused.** It changes nothing on the hub until `resume`.")
	add(s.Upgrade != "", "An upgrade holds it: see the workflow %s.", contract.UpgradeWorkflowID(s.Name))
	for _, problem := range s.Problems {
		add(true, "**Stale.** %s", problem.String())
	}
	for _, held := range s.Held {
		add(true, "**Held back.** %s", held)
	}
	for _, drift := range s.Drift {
		add(true, "**Drift.** %s", drift)
	}
	if c := s.Deprovision; c != nil {
		add(true, "%s confirmed mode %s by %s at %s. %s", c.By, string(c.Mode), c.Via, when(c.At), c.Reason)
	}
	if r := s.Refusal; r != nil {
		add(true, "**Refused** %s at %s: %s", r.Command, when(r.At), r.Reason)
	}
	add(s.Commit != "", "From %s in repository %s, at commit %.10s.", s.Path, s.Repo, s.Commit)
	return strings.Join(paragraphs, "\n\n")
}
