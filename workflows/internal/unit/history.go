package unit

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	// maxUnrecorded bounds the bytes of the events that wait for the hub. Its history holds no more, and the log has them all.
	maxUnrecorded = 100 << 10
	// recordTimeout is short, since the unit does nothing else meanwhile.
	recordTimeout = 5 * time.Second
)

// Note logs an event as an audit line, and keeps it for the hub. Of a set, only commands are kept.
func (u *Unit) Note(e contract.Event) {
	e.At, e.Text, e.By, e.Reason = u.Now(), contract.Clip(e.Text), contract.Clip(e.By), contract.Clip(e.Reason)
	u.log.Info("audit", "event", string(e.Type), "text", e.Text, "phase", string(e.Phase), "command", e.Command,
		"repo", u.Desired.Revision.Repo, "commit", e.Commit, "by", e.By, "selfDeclared", e.SelfDeclared, "via", e.Via, "reason", e.Reason)
	if u.ID.Kind != contract.KindSite && e.Type != contract.EventCommand {
		return
	}
	// Each event gets a time of its own, by which the hub tells it from one that is sent again.
	if !e.At.After(u.lastEvent) {
		e.At = u.lastEvent.Add(time.Microsecond)
	}
	events := append(u.History.Unrecorded, e)
	for sizeOf(events) > maxUnrecorded {
		i := max(0, slices.IndexFunc(events, func(e contract.Event) bool { return !contract.Destructive(e.Command) }))
		events = slices.Delete(events, i, i+1)
	}
	u.lastEvent, u.History.Unrecorded = e.At, events
}

func sizeOf(events []contract.Event) (size int) {
	const otherFields = 200
	for _, e := range events {
		size += otherFields + len(e.Text) + len(e.By) + len(e.Reason)
	}
	return size
}

func (u *Unit) noteCommand(name string, c contract.Command, from flow.Sender, commit string) {
	words := []string{name}
	if name == contract.CommandRemoveNode {
		words = append(words, c.Confirm)
	}
	if c.To != "" {
		words = append(words, "to hub "+c.To)
	}
	if c.Mode != "" {
		words = append(words, "in mode "+string(c.Mode))
	}
	if c.Wipe != nil {
		words = append(words, "with wipe="+strconv.FormatBool(*c.Wipe))
	}
	if c.Reimaged {
		words = append(words, "on a re-imaged disk")
	}
	if c.DowngradeTo != "" {
		words = append(words, "with a downgrade to "+c.DowngradeTo)
	}
	if name == contract.CommandAccept {
		words = append(words, "of: "+strings.Join(u.Observed.Applied.Unaccepted, "; "))
	}
	u.Note(contract.Event{
		Type: contract.EventCommand, Command: name, Text: strings.Join(append(words, c.Finalizers...), " "), Commit: commit,
		By: from.Name, SelfDeclared: from.SelfDeclared, Via: from.Via, Reason: c.Reason,
	})
}

// NoteOutcome says what came of a command.
func (u *Unit) NoteOutcome(name, text string) {
	u.Note(contract.Event{Type: contract.EventCommand, Command: name, Text: text})
}

// record brings the history on the hub up to date, and reports whether it tried. Its failure holds nothing up.
func (u *Unit) record(ctx workflow.Context) (tried bool) {
	h := &u.History
	// Pending is only ever passed through, by a new site and by a rebuilt workflow alike.
	if phase := u.Shown.Phase; phase != h.Phase && phase != contract.Pending {
		h.Phase = phase
		u.Note(contract.Event{Type: contract.EventPhase, Phase: phase, Text: u.message(), Commit: u.Desired.Revision.Commit})
	}
	if len(h.Unrecorded) == 0 || u.Observed.Incarnation == "" || u.Now().Before(h.Retry) {
		return false
	}
	request := wire.HistoryRequest{Owner: u.Owner(), Events: h.Unrecorded}
	if slices.ContainsFunc(h.Unrecorded, func(e contract.Event) bool {
		return e.Command == contract.CommandPause || e.Command == contract.CommandResume
	}) {
		request.Paused = new(u.Desired.Paused)
	}
	h.Unrecorded = nil
	if err := send(ctx, request).Get(ctx, nil); err != nil {
		u.log.Warn("cannot add to the history on the hub, and will try again", "error", flow.CauseOf(err))
		h.Unrecorded = slices.Concat(request.Events, h.Unrecorded)
		h.Retry, h.Failures = u.Now().Add(flow.Doubled(recordTimeout, h.Failures, time.Hour)), h.Failures+1
	} else {
		h.Retry, h.Failures = time.Time{}, 0
	}
	return true
}

// send uses a local activity, which costs one event and ends before anybody is shown the new phase. Commands need
// a full one, which starts only once Temporal has stored this task: it may drop the task, and then refuse them.
func send(ctx workflow.Context, request wire.HistoryRequest) workflow.Future {
	const summary = "Add to the history on the hub"
	if !slices.ContainsFunc(request.Events, func(e contract.Event) bool { return e.Via != "" }) {
		return workflow.ExecuteLocalActivity(flow.AsLocal(ctx, summary, recordTimeout), flow.Units.Record, request)
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		// The other queue may be behind a whole fleet's applies.
		TaskQueue: flow.RunsOn(ctx).WaitTaskQueue(), ScheduleToCloseTimeout: recordTimeout,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, Summary: summary,
	}), flow.Units.Record, request)
}
