package upgrade

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// maxSkips is above the number of operators and subscriptions that are ever worth skipping.
const maxSkips = 2 * contract.MaxListed

func (u *upgrader) offerCommands(ctx workflow.Context) error {
	u.inbox.Versioned = true
	u.inbox.Refuse = func(name string, err error) { u.Status.Refusal = flow.RefusalOf(ctx, name, err) }
	flow.Listen(ctx, &u.inbox, wire.SignalCheckpoint, "Sent by ztpflow: what the hub knows of this upgrade.", u.catchUp)
	u.inbox.ListenForRefusals(ctx)
	return flow.Commands[contract.UpgradeCommand, contract.UpgradeStatus]{
		Inbox: &u.inbox, Status: u.status,
		Check: func(name string, c contract.UpgradeCommand) error { return cmp.Or(c.Validate(name), u.checkRunning()) },
		Accepted: func(name string, c contract.UpgradeCommand, from flow.Sender) {
			workflow.GetLogger(ctx).Info("command accepted", "command", name, "operator", c.Operator,
				"by", orderOf(ctx, c, from).By, "via", from.Via, "reason", c.Reason)
			u.Status.Refusal, u.woken = nil, true
		},
	}.Offer(ctx, append(u.commands(ctx), u.imageCommands(ctx)...)...)
}

func (u *upgrader) commands(ctx workflow.Context) []flow.Command[contract.UpgradeCommand] {
	return []flow.Command[contract.UpgradeCommand]{{
		Name: contract.CommandPause, Description: "Make no further change to the cluster. An update that has started goes on.",
		Timely: func() bool { return !u.Status.Paused },
		Record: func(contract.UpgradeCommand, flow.Sender) { u.Status.Paused, u.Pauses = true, u.Pauses+1 },
	}, {
		Name: contract.CommandResume, Description: "Go on after a pause.",
		Timely: func() bool { return u.Status.Paused },
		Record: func(contract.UpgradeCommand, flow.Sender) { u.Status.Paused = false },
	}, {
		Name: contract.CommandSkipOperator, Description: "Stop waiting for an operator.", Example: `{"operator":"storage"}`,
		Check: u.checkSkip,
		Record: func(c contract.UpgradeCommand, from flow.Sender) {
			if !slices.Contains(u.skipped(), c.Operator) {
				order := orderOf(ctx, c, from)
				if i := slices.IndexFunc(u.Status.Waits, func(w contract.UpgradeWait) bool { return w.Name == c.Operator }); i >= 0 {
					order.WaitingSince = u.Status.Waits[i].Since
				}
				u.Status.Skipped = append(u.Status.Skipped, order)
			}
		},
	}, {
		Name:        contract.CommandAbort,
		Description: "Withdraw a request that has not started, and end the upgrade. A started update cannot be undone.",
		Record:      func(c contract.UpgradeCommand, from flow.Sender) { u.Status.Abort = new(orderOf(ctx, c, from)) },
	}}
}

func orderOf(ctx workflow.Context, c contract.UpgradeCommand, from flow.Sender) contract.UpgradeOrder {
	c.By = cmp.Or(from.Marked(), "an unnamed sender of a Temporal "+from.Via)
	return contract.UpgradeOrder{UpgradeCommand: c, At: workflow.Now(ctx)}
}

func (u *upgrader) checkRunning() error {
	switch {
	case u.Status.Phase.Ended():
		return fmt.Errorf("the upgrade has ended: %s", u.Status.Phase)
	case u.Status.Abort != nil || u.Status.Phase == contract.UpgradeAborting:
		return errors.New("the upgrade is being aborted")
	default:
		return nil
	}
}

func (u *upgrader) checkSkip(request contract.UpgradeCommand) error {
	name := request.Operator
	switch {
	case len(u.Status.Skipped) >= maxSkips:
		return fmt.Errorf("no more than %d operators can be skipped; abort the upgrade instead", maxSkips)
	case slices.ContainsFunc(u.Status.Operators, func(o contract.UpgradeOperator) bool { return o.Name == name }),
		slices.ContainsFunc(u.request.Subscriptions, func(s contract.UpgradeSubscription) bool { return s.String() == name }):
		return nil
	case u.Status.State == contract.UpgradeStateUnknown:
		return errors.New("the cluster has not been read yet, so its operators are not known")
	default:
		return fmt.Errorf("%q is neither a ClusterOperator of %s nor the <namespace>/<name> of a subscription in the request",
			name, u.Status.Site)
	}
}

func (u *upgrader) skipped() []string {
	var names []string
	for _, order := range u.Status.Skipped {
		names = append(names, order.Operator)
	}
	return names
}
