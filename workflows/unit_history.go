package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// maxUnrecorded bounds the bytes of the events that wait for the hub. Its history holds no more, and the log has them all.
	maxUnrecorded = 100 << 10
	// recordTimeout is short, since the unit does nothing else meanwhile.
	recordTimeout = 5 * time.Second
)

// chronicle is a unit's history, on its way to the hub.
type chronicle struct {
	// Phase is the last that was noted.
	Phase      contract.Phase   `json:"phase,omitempty"`
	Unrecorded []contract.Event `json:"unrecorded,omitempty"`
	// Retry is when to try again after a failure, and Failures how many there have been in a row.
	Retry    time.Time `json:"retry,omitzero"`
	Failures int       `json:"failures,omitempty"`

	last time.Time
	// localBatches counts the batches of commands that an older run recorded within their own task.
	localBatches int
}

// add gives each event a time of its own, by which the hub tells it from one that is sent again.
func (c *chronicle) add(event contract.Event) {
	if !event.At.After(c.last) {
		event.At = c.last.Add(time.Microsecond)
	}
	c.last, c.Unrecorded = event.At, append(c.Unrecorded, event)
	for sizeOfEvents(c.Unrecorded) > maxUnrecorded {
		i := max(0, slices.IndexFunc(c.Unrecorded, func(e contract.Event) bool { return !contract.Destructive(e.Command) }))
		c.Unrecorded = slices.Delete(c.Unrecorded, i, i+1)
	}
}

func sizeOfEvents(events []contract.Event) (size int) {
	const otherFields = 200
	for _, e := range events {
		size += otherFields + len(e.Text) + len(e.By) + len(e.Reason)
	}
	return size
}

// note logs an event as an audit line, and keeps it for the hub. Of a set, only commands are kept.
func (u *unit) note(event contract.Event) {
	event.At, event.Text, event.By, event.Reason = u.clock(), contract.Clip(event.Text), contract.Clip(event.By), contract.Clip(event.Reason)
	u.log.Info("audit", "event", string(event.Type), "text", event.Text, "phase", string(event.Phase), "command", event.Command,
		"repo", u.Status.Repo, "commit", event.Commit, "by", event.By, "selfDeclared", event.SelfDeclared, "via", event.Via, "reason", event.Reason)
	if u.Status.Kind == contract.KindSite || event.Type == contract.EventCommand {
		u.HistoryRequest.add(event)
	}
}

func (u *unit) noteCommand(name string, c contract.Command, via, commit string) {
	words := []string{name}
	if name == contract.CommandRemoveNode {
		words = append(words, c.Confirm)
	}
	if c.Mode != "" {
		words = append(words, "in mode "+string(c.Mode))
	}
	if name == contract.CommandAccept {
		words = append(words, "of: "+strings.Join(u.Status.Unaccepted, "; "))
	}
	u.note(contract.Event{
		Type: contract.EventCommand, Command: name, Text: strings.Join(append(words, c.Finalizers...), " "), Commit: commit,
		By: c.By, SelfDeclared: c.SelfDeclared, Via: via, Reason: c.Reason,
	})
}

// noteOutcome says what came of a command.
func (u *unit) noteOutcome(name, text string) {
	u.note(contract.Event{Type: contract.EventCommand, Command: name, Text: text})
}

// record brings the history on the hub up to date, and reports whether it tried. Its failure holds nothing up.
func (u *unit) record(ctx workflow.Context) (tried bool) {
	c := &u.HistoryRequest
	// Pending is only ever passed through, by a new site and by a rebuilt workflow alike.
	if phase := u.Status.Phase; phase != c.Phase && phase != contract.Pending {
		c.Phase = phase
		u.note(contract.Event{Type: contract.EventPhase, Phase: phase, Text: u.Status.Message, Commit: u.Revision.Commit})
	}
	if len(c.Unrecorded) == 0 || u.Status.Incarnation == "" || u.clock().Before(c.Retry) {
		return false
	}
	request := wire.HistoryRequest{Owner: u.owner(), Events: c.Unrecorded}
	if slices.ContainsFunc(c.Unrecorded, func(e contract.Event) bool {
		return e.Command == contract.CommandPause || e.Command == contract.CommandResume
	}) {
		request.Paused = new(u.Status.Paused)
	}
	c.Unrecorded = nil
	if err := c.send(ctx, request).Get(ctx, nil); err != nil {
		u.log.Warn("cannot add to the history on the hub, and will try again", "error", causeOf(err))
		c.Unrecorded = slices.Concat(request.Events, c.Unrecorded)
		c.Retry, c.Failures = u.clock().Add(doubling(recordTimeout, c.Failures, time.Hour)), c.Failures+1
	} else {
		c.Retry, c.Failures = time.Time{}, 0
	}
	return true
}

// send uses a local activity, which costs one event and ends before anybody is shown the new phase. Commands need
// a full one, which starts only once Temporal has stored this task: it may drop the task, and then refuse them.
func (c *chronicle) send(ctx workflow.Context, request wire.HistoryRequest) workflow.Future {
	const summary = "Add to the history on the hub"
	if slices.ContainsFunc(request.Events, func(e contract.Event) bool { return e.Via != "" }) {
		if workflow.GetVersion(ctx, fmt.Sprint("stored-commands-", c.localBatches), workflow.DefaultVersion, 1) == 1 {
			return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
				// The other queue may be behind a whole fleet's applies.
				TaskQueue: contract.WaitTaskQueue, ScheduleToCloseTimeout: recordTimeout,
				RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, Summary: summary,
			}), units.Record, request)
		}
		c.localBatches++
	}
	return workflow.ExecuteLocalActivity(asErrand(ctx, summary, recordTimeout), units.Record, request)
}
