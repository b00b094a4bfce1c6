package rollout

import (
	"encoding/json"
	"errors"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

var errAnyAuthor = errors.New("a commit cannot show that it is not the starter's; use `ztpflow rollout approve`")

// listenToGit acts on what a commit changes in the rollout's file, so that a command holds until the same field is edited.
func (r *roller) listenToGit(ctx workflow.Context) {
	flow.Listen(ctx, &r.inbox, wire.SignalSteer, "Sent by ztpflow: what the rollout's file in Git says now.", func(s wire.Steer) {
		was := flow.Memo[wire.Origin](ctx, wire.MemoOrigin)
		if was.Content != s.Content || r.Ending != "" {
			return
		}
		if err := workflow.UpsertMemo(ctx, map[string]any{wire.MemoOrigin: s.Origin}); err != nil {
			r.inbox.Refuse(wire.SignalSteer, err)
			return
		}
		command := func(name string, c contract.RolloutCommand) {
			c.By, c.Reason = s.By, s.Reason
			payload, _ := json.Marshal(c) // A command always encodes.
			r.inbox.Deliver(name, payload)
		}
		// First, so that it is judged by the phase in which its commit found the rollout.
		if approves := s.ApprovedBy != was.ApprovedBy && s.ApprovedBy != ""; approves && r.request.ApprovalByOther {
			r.inbox.Refuse(contract.CommandApprove, errAnyAuthor)
		} else if approves {
			command(contract.CommandApprove, contract.RolloutCommand{})
		}
		if s.Concurrency != was.Concurrency {
			command(contract.CommandSetConcurrency, contract.RolloutCommand{Concurrency: s.Concurrency})
		}
		if s.Budget != was.Budget || s.AbortOverBudget != was.AbortOverBudget {
			r.setBudget(s.Budget, s.AbortOverBudget)
		}
		switch {
		case s.Paused && !was.Paused:
			command(contract.CommandPause, contract.RolloutCommand{})
		case !s.Paused && was.Paused:
			// Unlike resume this accepts no failure, since the commit may be older than the failure.
			r.Paused, r.Checkpoints.Restored = false, r.Checkpoints.Restored && r.Halted != ""
			if r.Change.What != "" && r.Halted == "" {
				r.repin()
			}
		}
		r.pickSoon()
		r.review()
	})
}

// setBudget has the failures judged anew. A canary's failure is beyond any budget.
func (r *roller) setBudget(budget string, abort bool) {
	r.request.FailureBudget, r.request.AbortOverBudget = budget, abort
	if r.PastCanaries || r.Halted != canaryFailed && r.Halted != canarySkipped {
		r.Halted = ""
	}
}
