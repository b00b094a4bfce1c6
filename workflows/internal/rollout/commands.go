package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

func (r *roller) openInbox(ctx workflow.Context) error {
	r.inbox.Versioned = true
	r.inbox.Refuse = func(name string, err error) { r.Status.Refusal = flow.RefusalOf(ctx, name, err) }
	flow.Listen(ctx, &r.inbox, contract.SignalOperationReport, "Sent by ztpflow: how one site stands.", r.takeReport)
	flow.Listen(ctx, &r.inbox, wire.SignalCheckpoint, "Sent by ztpflow: what the hub knows of this rollout.",
		func(known wire.RolloutCheckpoint) {
			r.catchUp(known)
			// Each audit sends this, which is how a change to a policy that is not in Git is found.
			r.checkSoon()
		})
	flow.Listen(ctx, &r.inbox, wire.SignalPolicies, "Sent by ztpflow: some policies have been applied.", func(struct{}) { r.checkSoon() })
	r.listenToGit(ctx)
	flow.Listen(ctx, &r.inbox, wire.SignalFreezes, "Sent by ztpflow: the freezes have changed.", func(struct{}) { r.pickSoon() })
	r.inbox.ListenForRefusals(ctx)
	commands := flow.Commands[contract.RolloutCommand, contract.RolloutStatus]{
		Inbox: &r.inbox, Status: r.status, Check: r.checkCommand,
		Accepted: func(name string, c contract.RolloutCommand, from flow.Sender) {
			workflow.GetLogger(ctx).Info("command accepted", "command", name, "by", from.Marked(), "via", from.Via, "reason", c.Reason)
			r.Status.Refusal = nil
			r.record(name, c, from)
			r.pickSoon()
			r.review()
		},
	}
	return cmp.Or(
		commands.Offer(ctx, r.commands()...),
		workflow.SetQueryHandler(ctx, contract.QueryStatus, func() (contract.RolloutStatus, error) { return r.status(), nil }),
		workflow.SetQueryHandler(ctx, wire.QueryResults, func() (wire.Results, error) {
			return wire.Results{Roster: r.Roster, Board: r.Board, StepNames: r.request.StepNames()}, nil
		}),
	)
}

func (r *roller) record(name string, c contract.RolloutCommand, from flow.Sender) {
	event := contract.Event{
		At: r.clock(), Type: contract.EventCommand, Command: name, Text: name,
		By: contract.Clip(from.Name), SelfDeclared: from.SelfDeclared, Via: from.Via, Reason: contract.Clip(c.Reason),
	}
	if c.Concurrency != 0 {
		event.Text += fmt.Sprint(" ", c.Concurrency)
	}
	r.Status.Commands = append(r.Status.Commands[max(0, len(r.Status.Commands)+1-contract.MaxListed):], event)
}

func (r *roller) checkCommand(name string, c contract.RolloutCommand) error {
	switch {
	case r.Ending != "":
		return errors.New("the rollout is ending: " + r.Why)
	case c.Concurrency != 0 && name != contract.CommandSetConcurrency:
		return errors.New("concurrency is only for " + contract.CommandSetConcurrency)
	case name == contract.CommandSetConcurrency && (c.Concurrency < 1 || c.Concurrency > contract.MaxRolloutConcurrency):
		return fmt.Errorf("concurrency must be from 1 to %d", contract.MaxRolloutConcurrency)
	case name == contract.CommandApprove && r.Status.Phase != contract.RolloutAwaitingApproval:
		return fmt.Errorf("the rollout is %s, and waits for no approval", r.Status.Phase)
	case name == contract.CommandRetryFailed && r.Status.Failed+r.Status.Skipped == 0:
		return fmt.Errorf("the rollout is %s, and no site has failed", r.Status.Phase)
	default:
		return flow.CheckTexts(c.Reason, c.By)
	}
}

func (r *roller) commands() []flow.Command[contract.RolloutCommand] {
	return []flow.Command[contract.RolloutCommand]{{
		Name: contract.CommandAbort, Description: "Start no more sites, and withdraw from those under way.", Record: r.abort,
	}, {
		Name: contract.CommandResume, Description: "Undo a pause, and accept the failures that caused it.", Record: r.resume,
		Timely: func() bool { return r.Paused || r.Halted != "" },
	}, {
		Name: contract.CommandPause, Description: "Start no more sites until resume.",
		Record: func(contract.RolloutCommand, flow.Sender) { r.Paused = true },
		Timely: func() bool { return !r.Paused },
	}, {
		Name: contract.CommandApprove, Description: "Go on after the canaries.", CheckSender: r.checkApprover, Record: r.approve,
	}, {
		Name: contract.CommandRetryFailed, Description: "Queue the failed and the skipped sites again.", Record: r.retryFailed,
	}, {
		Name: contract.CommandSetConcurrency, Description: "Sites under way go on.", Example: `{"concurrency":50}`,
		Record: func(c contract.RolloutCommand, _ flow.Sender) { r.Status.Concurrency = c.Concurrency },
	}}
}

// checkApprover takes a name on trust only if the starter's was: otherwise the starter could make one up.
func (r *roller) checkApprover(from flow.Sender) error {
	bare := func(name string) string {
		return strings.TrimSpace(strings.ReplaceAll(name, contract.SelfDeclaredMark, ""))
	}
	starter, approver, selfDeclared := bare(r.Status.By), bare(from.Marked()), strings.HasSuffix(r.Status.By, contract.SelfDeclaredMark)
	switch {
	case !r.request.ApprovalByOther:
		return nil
	case approver == "":
		return errors.New("the approval must come from someone other than the starter; say who you are in `by`")
	case strings.EqualFold(approver, starter):
		return fmt.Errorf("%s started the rollout, so someone else must approve it", starter)
	case from.SelfDeclared && !selfDeclared && starter != "":
		return errors.New("the approval must come from someone other than the starter, and nothing vouches for this name; " +
			"use `ztpflow rollout approve` with your own token")
	default:
		return nil
	}
}

func (r *roller) approve(c contract.RolloutCommand, from flow.Sender) {
	r.Approved, r.Status.Approved = true, &contract.RolloutSignOff{By: from.Marked(), Reason: c.Reason, At: r.clock()}
}

func (r *roller) abort(c contract.RolloutCommand, from flow.Sender) {
	why := "aborted by " + cmp.Or(from.Marked(), "unknown")
	if c.Reason != "" {
		why += ": " + c.Reason
	}
	r.end(contract.RolloutAborted, why)
}

func (r *roller) retryFailed(contract.RolloutCommand, flow.Sender) {
	r.rewind()
	r.Board.RetryFailed()
	r.renewExamples()
	r.Waived = 0
	r.Halted, r.Checkpoints.Restored = "", r.Checkpoints.Restored && r.Paused
}

// resume accepts the failures that the status has shown, and none that came along with the command.
func (r *roller) resume(contract.RolloutCommand, flow.Sender) {
	if r.Halted != "" {
		r.Accepted, r.Waived = r.Status.Failed+r.Status.Stalled, r.canaries().Skipped
		r.AcceptedCanaries = min(r.canaries().Bad(), r.Accepted)
	}
	if r.Change.What != "" {
		r.repin()
	}
	r.Paused, r.Halted, r.Checkpoints.Restored = false, "", false
}
