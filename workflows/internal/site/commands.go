package site

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// openInbox takes what only a site takes.
func (s *site) openInbox(ctx workflow.Context) error {
	flow.Listen(ctx, &s.Inbox, contract.SignalUpgradeEnded, "Sent by ztpflow: an upgrade no longer holds this site.", s.takeUpgradeEnd)
	upgrades := flow.Commands[contract.UpgradeRequest, contract.Status]{Inbox: &s.Inbox, Status: s.Status}
	err := cmp.Or(upgrades.Offer(ctx, flow.Command[contract.UpgradeRequest]{
		Name: contract.CommandUpgrade, Description: "Upgrade OpenShift.", Example: `{"to":"4.19.3"}`,
		Check: s.checkUpgrade, Record: s.takeUpgrade, Forced: func(r contract.UpgradeRequest) bool { return r.Force },
	}), s.Offer(ctx, unit.Command{
		Name: contract.CommandReinstall, Description: "Tear down and install again, which wipes the machines.", Example: s.Example(),
		Check:  s.checkReinstall,
		Record: func(c contract.Command, from flow.Sender) { s.StartTeardown(contract.ModeReinstall, c, from) },
	}, unit.Command{
		Name: contract.CommandRemoveNode, Description: "Drain, wipe and delete a worker that Git no longer defines.",
		Varies: true, Check: s.checkRemoveNode, Record: s.confirmRemoval,
	}, unit.Command{
		Name: contract.CommandMove, Description: "Move to the hub whose paths define the site. Its machines keep running.",
		Varies: true, Check: s.checkMove, Record: s.takeMove,
	}, unit.Command{
		Name: contract.CommandAbortMove, Description: "Roll a move back, unless the new hub has seen the cluster.",
		Check: s.checkAbortMove, Record: s.abortMove,
	}))
	flow.Listen(ctx, &s.Inbox, contract.SignalOperation, "Sent by ztpflow: a rollout's work on this site.", s.takeOperation)
	return err
}

func (s *site) checkReinstall(c contract.Command) error {
	if err := cmp.Or(s.CheckConfirmation(c), s.CheckNotUpgrading()); err != nil {
		return err
	}
	switch name, d, o := s.ID.Name, &s.Desired, &s.Observed; {
	case unit.Reinstalling(d, o):
		return nil
	case d.Confirmation != nil:
		return s.CheckManaged()
	case d.MoveTo() != "":
		return fmt.Errorf("%s is under hub %s in Git; move it first, or put it back", name, d.MoveTo())
	case d.Removed:
		return fmt.Errorf("%s is gone from Git, so nothing could be installed; put it back first", name)
	case o.Watch.Shape == wire.ShapeImported:
		return fmt.Errorf("%s is an imported site, and Git defines no install for it", name)
	case len(o.Problems) > 0:
		return fmt.Errorf("%s could not be installed again: %s", name, o.Problems[0])
	case d.Revision.Digest != o.Good.Digest:
		return fmt.Errorf("%s has not rendered its newest revision yet; `resume` it if it is paused, and send this again", name)
	case o.Applied.TrackedBy != "":
		return fmt.Errorf("%s is tracked by %s; `adopt` it first", name, o.Applied.TrackedBy)
	case o.Applied.ImageBased && s.Milestones.Installed && !c.Reimaged:
		return fmt.Errorf("%s is image-based, and that installer only configures a disk which was prepared elsewhere; "+
			"write the installation image to the disk again, and then add --reimaged", name)
	default:
		return s.CheckDeletable()
	}
}

func (s *site) checkUpgrade(request contract.UpgradeRequest) error {
	if err := cmp.Or(s.CheckTakenOver(), request.Validate(), request.Action.CheckConfirmed(s.ID.Name, request.Confirm)); err != nil {
		return err
	}
	switch name := s.ID.Name; {
	case s.Shown.Phase != contract.Ready:
		return fmt.Errorf("%s is %s; only a Ready site can be upgraded", name, s.Shown.Phase)
	case s.Desired.Paused:
		return s.CheckUnpaused()
	case s.nodeToRemove() != nil:
		return fmt.Errorf("%s is removing node %s; wait for that", name, s.nodeToRemove().Name)
	case s.Operation != nil:
		return cmp.Or(s.checkNoRollout(), fmt.Errorf("%s is already being upgraded; see `ztpflow upgrade get %[1]s`", name))
	default:
		return nil
	}
}

func (s *site) checkNoRollout() error {
	if rollout := s.rollout(); rollout != nil {
		return fmt.Errorf("rollout %s is working on %s; wait for it, or abort it", rollout.Rollout, s.ID.Name)
	}
	return nil
}
