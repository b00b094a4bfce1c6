package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// upgradeMaxSkips is above the number of operators and subscriptions that are ever worth skipping.
const upgradeMaxSkips = 2 * contract.MaxListed

func (u *upgrader) offerCommands(ctx workflow.Context) error {
	u.inbox.refuse = func(name string, err error) { u.Status.Refusal = refusalOf(name, err, workflow.Now(ctx)) }
	listen(ctx, &u.inbox, wire.SignalCheckpoint, "Sent by ztpflow: what the hub knows of this upgrade.", u.catchUp)
	listenForRefusals(ctx, &u.inbox)
	for _, c := range u.commands(ctx) {
		check, record := c.check, c.record
		c.example = cmp.Or(c.example, `{"reason":"why"}, or none`)
		c.check = func(request contract.UpgradeCommand) error {
			err := cmp.Or(request.Validate(c.name), u.checkRunning())
			if err == nil && check != nil {
				err = check(request)
			}
			return err
		}
		c.record = func(request contract.UpgradeCommand, via string) {
			request.By = cmp.Or(request.By, "an unnamed sender of a Temporal "+via)
			workflow.GetLogger(ctx).Info("command accepted", "command", c.name, "operator", request.Operator, "by", request.By, "via", via, "reason", request.Reason)
			u.Status.Refusal, u.news = nil, true
			record(request, via)
		}
		if err := offer(ctx, &u.inbox, c, u.status); err != nil {
			return err
		}
	}
	return nil
}

func (u *upgrader) commands(ctx workflow.Context) []command[contract.UpgradeCommand] {
	const skipExample = `{"operator":"storage"}`
	return []command[contract.UpgradeCommand]{{
		name: contract.CommandPause, description: "Make no further change to the cluster. An update that has started goes on.",
		timely: func() bool { return !u.Status.Paused },
		record: func(contract.UpgradeCommand, string) { u.Status.Paused, u.Pauses = true, u.Pauses+1 },
	}, {
		name: contract.CommandResume, description: "Go on after a pause.",
		timely: func() bool { return u.Status.Paused },
		record: func(contract.UpgradeCommand, string) { u.Status.Paused = false },
	}, {
		name: contract.CommandSkipOperator, description: "Stop waiting for an operator. Needs " + markdown(skipExample), example: skipExample,
		check: u.checkSkip,
		record: func(request contract.UpgradeCommand, _ string) {
			if !slices.Contains(u.skipped(), request.Operator) {
				u.Status.Skipped = append(u.Status.Skipped, contract.UpgradeOrder{UpgradeCommand: request, At: workflow.Now(ctx)})
			}
		},
	}, {
		name: contract.CommandAbort, description: "Withdraw a request that has not started, and end the upgrade. A started update cannot be undone.",
		record: func(request contract.UpgradeCommand, _ string) {
			u.Status.Abort = &contract.UpgradeOrder{UpgradeCommand: request, At: workflow.Now(ctx)}
		},
	}}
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
	case len(u.Status.Skipped) >= upgradeMaxSkips:
		return fmt.Errorf("no more than %d operators can be skipped; abort the upgrade instead", upgradeMaxSkips)
	case slices.ContainsFunc(u.Status.Operators, func(o contract.UpgradeOperator) bool { return o.Name == name }),
		slices.ContainsFunc(u.request.Subscriptions, func(s contract.UpgradeSubscription) bool { return s.String() == name }):
		return nil
	case u.Status.State == contract.UpgradeStateUnknown:
		return errors.New("the cluster has not been read yet, so its operators are not known")
	default:
		return fmt.Errorf("%q is neither a ClusterOperator of %s nor the <namespace>/<name> of a subscription in the request", name, u.Status.Site)
	}
}

func (u *upgrader) skipped() []string {
	var names []string
	for _, order := range u.Status.Skipped {
		names = append(names, order.Operator)
	}
	return names
}
