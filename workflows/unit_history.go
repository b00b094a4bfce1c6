package workflows

import (
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
)

const (
	// maxUnrecorded bounds the events that wait for a hub that is down. The log has them all.
	maxUnrecorded = 40
	// recordTimeout is short, since the unit answers no query meanwhile.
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
}

// note logs an event as an audit line, and keeps it for the hub. Of a set, only commands are kept.
func (u *unit) note(event contract.Event) {
	event.At, event.Text, event.By, event.Reason = u.clock(), contract.Clip(event.Text), contract.Clip(event.By), contract.Clip(event.Reason)
	u.log.Info("audit", "event", string(event.Type), "text", event.Text, "phase", string(event.Phase), "command", event.Command,
		"repo", u.Status.Repo, "commit", event.Commit, "by", event.By, "selfDeclared", event.SelfDeclared, "via", event.Via, "reason", event.Reason)
	if u.Status.Kind == contract.KindSite || event.Type == contract.EventCommand {
		waiting := u.Chronicle.Unrecorded
		if len(waiting) >= maxUnrecorded {
			i := max(0, slices.IndexFunc(waiting, func(e contract.Event) bool { return !contract.Destructive(e.Command) }))
			waiting = slices.Delete(waiting, i, i+1)
		}
		u.Chronicle.Unrecorded = append(waiting, event)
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

// record brings the history on the hub up to date, and reports whether it tried. As a local
// activity it ends before anybody is shown the new phase, and costs one event. Its failure holds nothing up.
func (u *unit) record(ctx workflow.Context) (tried bool) {
	c := &u.Chronicle
	// Pending is only ever passed through, by a new site and by a rebuilt workflow alike.
	if phase := u.Status.Phase; phase != c.Phase && phase != contract.Pending {
		c.Phase = phase
		u.note(contract.Event{Type: contract.EventPhase, Phase: phase, Text: u.Status.Message, Commit: u.Revision.Commit})
	}
	if len(c.Unrecorded) == 0 || u.Status.Incarnation == "" || u.clock().Before(c.Retry) {
		return false
	}
	request := activities.Chronicle{Owner: u.owner(), Events: c.Unrecorded}
	if slices.ContainsFunc(c.Unrecorded, func(e contract.Event) bool {
		return e.Command == contract.CommandPause || e.Command == contract.CommandResume
	}) {
		request.Paused = new(u.Status.Paused)
	}
	c.Unrecorded = nil
	if err := workflow.ExecuteLocalActivity(asErrand(ctx, "Add to the history on the hub", recordTimeout), units.Record, request).Get(ctx, nil); err != nil {
		u.log.Warn("cannot add to the history on the hub, and will try again", "error", causeOf(err))
		c.Unrecorded = slices.Concat(request.Events, c.Unrecorded)
		c.Retry, c.Failures = u.clock().Add(doubling(recordTimeout, c.Failures, time.Hour)), c.Failures+1
	} else {
		c.Retry, c.Failures = time.Time{}, 0
	}
	return true
}
