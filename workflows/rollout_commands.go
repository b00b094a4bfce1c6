package workflows

import (
	"cmp"
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func (r *roller) openInbox(ctx workflow.Context) error {
	r.inbox.refuse = func(name string, err error) { r.Status.Refusal = refusalOf(name, err, r.clock()) }
	listen(ctx, &r.inbox, contract.SignalOperationReport, "Sent by ztpflow: how one site stands.", r.takeReport)
	listen(ctx, &r.inbox, wire.SignalCheckpoint, "Sent by ztpflow: what the hub knows of this rollout.", r.catchUp)
	listenForRefusals(ctx, &r.inbox)
	for _, c := range r.commands() {
		check, record := c.check, c.record
		c.example = cmp.Or(c.example, `{"reason":"why"}, or none`)
		c.check = func(request contract.RolloutCommand) error {
			if r.Ending != "" {
				return errors.New("the rollout is ending: " + r.Why)
			}
			if request.Concurrency != 0 && c.name != contract.CommandSetConcurrency {
				return errors.New("concurrency is only for " + contract.CommandSetConcurrency)
			}
			return cmp.Or(checkTexts(contract.Command{Reason: request.Reason, By: request.By}), check(request))
		}
		c.record = func(request contract.RolloutCommand, via string) {
			workflow.GetLogger(ctx).Info("command accepted", "command", c.name, "by", request.By, "via", via, "reason", request.Reason)
			record(request, via)
			r.Status.Refusal = nil
			r.pickSoon()
			r.review()
		}
		if err := offer(ctx, &r.inbox, c, r.status); err != nil {
			return err
		}
	}
	return cmp.Or(
		workflow.SetQueryHandler(ctx, contract.QueryStatus, func() (contract.RolloutStatus, error) { return r.status(), nil }),
		workflow.SetQueryHandler(ctx, wire.QueryResults, func() (wire.Results, error) {
			return wire.Results{Roster: r.Roster, Board: r.Board}, nil
		}),
	)
}

func (r *roller) commands() []command[contract.RolloutCommand] {
	always := func(contract.RolloutCommand) error { return nil }
	unless := func(refusal func() bool, format string) func(contract.RolloutCommand) error {
		return func(contract.RolloutCommand) error {
			if refusal() {
				return fmt.Errorf(format, r.Status.Phase)
			}
			return nil
		}
	}
	return []command[contract.RolloutCommand]{
		{
			name: contract.CommandAbort, description: "Start no more sites, and withdraw from those under way.", check: always,
			record: func(c contract.RolloutCommand, _ string) {
				r.end(contract.RolloutAborted, "aborted by "+cmp.Or(c.By, "unknown")+prefixed(": ", c.Reason))
			},
		},
		{
			name: contract.CommandResume, description: "Undo a pause, and accept the failures that caused it.", check: always,
			record: func(contract.RolloutCommand, string) { r.resume() },
			timely: func() bool { return r.Paused || r.Halted != "" },
		},
		{
			name: contract.CommandPause, description: "Start no more sites until resume.", check: always,
			record: func(contract.RolloutCommand, string) { r.Paused = true },
			timely: func() bool { return !r.Paused },
		},
		{
			name: contract.CommandApprove, description: "Go on after the canaries.",
			check:  unless(func() bool { return r.Status.Phase != contract.RolloutAwaitingApproval }, "the rollout is %s, and waits for no approval"),
			record: func(contract.RolloutCommand, string) { r.Approved = true },
		},
		{
			name: contract.CommandRetryFailed, description: "Queue the failed sites again.",
			check: unless(func() bool { return r.Status.Failed == 0 }, "the rollout is %s, and no site has failed"),
			record: func(contract.RolloutCommand, string) {
				r.Board.RetryFailed()
				r.Halted, r.Checkpoints.Restored = "", r.Checkpoints.Restored && r.Paused
			},
		},
		{
			name: contract.CommandSetConcurrency, description: `Needs {"concurrency":50}. Sites under way go on.`, example: `{"concurrency":50}`,
			check: func(c contract.RolloutCommand) error {
				if c.Concurrency < 1 || c.Concurrency > contract.MaxRolloutConcurrency {
					return fmt.Errorf("concurrency must be from 1 to %d", contract.MaxRolloutConcurrency)
				}
				return nil
			},
			record: func(c contract.RolloutCommand, _ string) { r.Status.Concurrency = c.Concurrency },
		},
	}
}

// resume accepts the failures that the status has shown, and none that came along with the command.
func (r *roller) resume() {
	if r.Halted != "" {
		r.Accepted = r.Status.Failed + r.Status.Stalled
	}
	r.Paused, r.Halted, r.Checkpoints.Restored = false, "", false
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
