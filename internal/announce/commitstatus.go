package announce

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
)

// reporter is the state of the workflow "commitstatus/<repo>", and what one run hands to the next.
type reporter struct {
	// Shown is the last status that the host took. Settled is true if it is its commit's last.
	Shown   status `json:"shown,omitzero"`
	Settled bool   `json:"settled,omitempty"`
	// Due is true while there may be something to tell.
	Due   bool          `json:"due,omitempty"`
	Retry time.Duration `json:"retry,omitempty"`
}

// commitStatus keeps the status of a branch's head true. After an outage it goes straight to the
// newest commit.
func commitStatus(ctx workflow.Context, carried *reporter) error {
	r := &reporter{}
	if carried != nil {
		r = carried
	}
	repo := strings.TrimPrefix(workflow.GetInfo(ctx).WorkflowExecution.ID, commitStatusPrefix)
	for {
		r.Due = takeLooks(ctx) || r.Due
		if historyIsLong(ctx) {
			return workflow.NewContinueAsNewError(ctx, workflowCommitStatus, r)
		}
		var again time.Time
		if r.Due {
			if r.Due = r.report(ctx, repo) != nil || r.Shown.Commit != "" && !r.Settled; r.Due {
				r.Retry = nextRetry(r.Retry)
				again = workflow.Now(ctx).Add(r.Retry)
			} else {
				r.Retry = 0
			}
		}
		if err := awaitLook(ctx, again); err != nil {
			return err
		}
	}
}

func (r *reporter) report(ctx workflow.Context, repo string) error {
	var head string
	err := workflow.ExecuteActivity(once(ctx, 2*requestTimeout), activityHead, repo).Get(ctx, &head)
	if err != nil || head == "" || head == r.Shown.Commit && r.Settled {
		return err
	}
	if head != r.Shown.Commit && r.Shown.State != statePending {
		if err := r.show(ctx, status{Repo: repo, Commit: head, State: statePending, Description: "Applying"}); err != nil {
			return err
		}
	}
	waiting := workflow.WithHeartbeatTimeout(workflow.WithTaskQueue(once(ctx, 24*time.Hour), contract.WaitTaskQueue), 30*time.Second)
	var result contract.SyncResult
	if err := workflow.ExecuteActivity(waiting, activityOutcome, repo).Get(ctx, &result); err != nil || result.Commit == "" {
		return err
	}
	verdict := statusOf(result)
	// No commit is left pending: one that was overtaken shares the fate of the one that overtook it.
	if overtaken := r.Shown; overtaken.State == statePending && overtaken.Commit != verdict.Commit {
		overtaken.State, overtaken.Superseded = verdict.State, true
		overtaken.Description = fmt.Sprintf("Superseded by %.10s", verdict.Commit)
		if err := r.show(ctx, overtaken); err != nil {
			return err
		}
	}
	if err := r.show(ctx, verdict); err != nil {
		return err
	}
	// A sync that failed is tried again, and may yet succeed.
	r.Settled = result.Error == ""
	return nil
}

func (r *reporter) show(ctx workflow.Context, s status) error {
	if s == r.Shown {
		return nil
	}
	if err := workflow.ExecuteActivity(once(ctx, 2*requestTimeout), activityPost, s).Get(ctx, nil); err != nil {
		return err
	}
	r.Shown, r.Settled = s, false
	return nil
}
