package unit

import (
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

func (u *Unit) openInbox(ctx workflow.Context) error {
	in := &u.Inbox
	in.Refuse = func(name string, err error) {
		if u.Shown.Refusal = flow.RefusalOf(ctx, name, err); errors.Is(err, flow.ErrReset) {
			u.rereadLedger()
		}
	}
	flow.Listen(ctx, in, contract.SignalRevision, "Sent by ztpflow: what a commit says about this unit.",
		func(r contract.Revision) { u.takeRevision(ctx, r) })
	flow.Listen(ctx, in, contract.SignalWake, "Look at the hub again. No payload.", func(struct{}) { u.Desired.Looks++ })
	flow.Listen(ctx, in, contract.SignalAudit, "Read the ledger on the hub again. No payload.", func(struct{}) { u.rereadLedger() })
	in.ListenForRefusals(ctx)
	if err := u.Offer(ctx, u.commands()...); err != nil {
		return err
	}
	trial := workflow.QueryHandlerOptions{Description: "Asked by ztpflow: whether a command would be refused."}
	if err := workflow.SetQueryHandlerWithOptions(ctx, wire.QueryTrial, u.judgeTrial, trial); err != nil {
		return err
	}
	status := func() (contract.Status, error) {
		if u.Predecessor != "" {
			return contract.Status{Summary: flow.Memo[contract.Summary](ctx, contract.MemoStatus), Busy: true}, nil
		}
		return u.Status(), nil
	}
	options := workflow.QueryHandlerOptions{Description: "The phase, and what the unit waits for."}
	return workflow.SetQueryHandlerWithOptions(ctx, contract.QueryStatus, status, options)
}

func (u *Unit) takeRevision(ctx workflow.Context, r contract.Revision) {
	d := &u.Desired
	if !r.Hub.Is(flow.RunsOn(ctx)) {
		u.hear(r)
		return
	}
	if !d.IsOwn(r) {
		if r.Digest != "" {
			twice := fmt.Errorf("repository %s defines it too, but it belongs to repository %s", r.Repo, d.Revision.Repo)
			u.Inbox.Refuse(contract.SignalRevision, twice)
		}
		return
	}
	if r.At.Before(d.Revision.At) {
		return
	}
	// A teardown has nothing to learn from Git.
	if d.Take(r) && u.job != JobTearDown {
		u.StartOver()
	}
	if r.Trailer != nil && r.Removed && r.Trailer.Commit != d.Trailer {
		u.takeTrailer(ctx, *r.Trailer)
	}
}

// takeTrailer counts no trailer where approvals are required, since anyone can type a revision signal,
// and none in a run that has been reset.
func (u *Unit) takeTrailer(ctx workflow.Context, t contract.Trailer) {
	u.Desired.Trailer = t.Commit
	request := contract.Command{Confirm: u.ID.Name, Reason: t.Subject}
	refusal, err := flow.Once(ctx, "Judge the trailer", func() string {
		if flow.ApprovalsRequired(ctx) {
			return auth.NoTrailers
		} else if flow.WasReset(ctx) {
			return "the workflow has been reset; confirm it with `ztpflow site deprovision`"
		} else if err := u.checkDeprovision(request); err != nil {
			return err.Error()
		}
		return ""
	})
	if refusal != "" || err != nil {
		u.Inbox.Refuse(contract.CommandDeprovision, fmt.Errorf("the trailer of commit %.10s does not count: %s", t.Commit, refusal))
		return
	}
	from := flow.Sender{Name: t.Author, SelfDeclared: true, Via: wire.ViaTrailer}
	if u.StartTeardown(contract.ModeDelete, request, from) {
		u.Desired.Confirmation.Commit = t.Commit
		u.noteCommand(contract.CommandDeprovision, request, from, t.Commit)
	}
}
