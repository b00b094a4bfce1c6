package unit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// maxFinalizer is the longest name that Kubernetes takes for one.
const maxFinalizer = 317

const maxVersion = 100

// checkFields refuses a field that the command would ignore, since its sender expects something of it.
func checkFields(name string, c contract.Command) error {
	switch {
	case c.Mode != "" && name != contract.CommandDeprovision:
		return fmt.Errorf("%s takes no mode; only deprovision does", name)
	case c.Wipe != nil && (name != contract.CommandDeprovision || cmp.Or(c.Mode, contract.ModeDelete) != contract.ModeDelete):
		return errors.New("only a deprovision in mode delete takes wipe")
	case c.Reimaged && name != contract.CommandReinstall:
		return fmt.Errorf("%s takes no reimaged; only reinstall does", name)
	case c.DowngradeTo != "" && (name != contract.CommandReinstall || len(c.DowngradeTo) > maxVersion):
		return errors.New("only reinstall takes downgradeTo, which is a version such as 4.19.3")
	case c.Finalizers != nil && name != contract.CommandForce:
		return fmt.Errorf("%s takes no finalizers; only force does", name)
	case c.Replaces != nil && name != contract.CommandAccept:
		return fmt.Errorf("%s takes no replaces; only accept does", name)
	case c.To+c.StepTimeout != "" && name != contract.CommandMove:
		return fmt.Errorf("%s takes neither to nor stepTimeout; only move does", name)
	default:
		return flow.CheckTexts(c.Reason, c.By)
	}
}

// checkNotMoving refuses what would get in a move's way. A pause would not stop one.
func (u *Unit) checkNotMoving(command string) error {
	if move := u.Status().Move; move.UnderWay() && command != contract.CommandAbortMove && command != contract.CommandRetry {
		return fmt.Errorf("%s is moving to hub %s; wait for that, or run `ztpflow site abort-move %[1]s`", u.ID.Name, move.To)
	}
	return nil
}

// CheckManaged refuses a command to a unit that is being deprovisioned, or has been.
func (u *Unit) CheckManaged() error {
	switch {
	case u.Desired.Confirmation == nil || u.Desired.Asked(contract.CommandReprovision):
		return nil
	case Reinstalling(&u.Desired, &u.Observed):
		return fmt.Errorf("%s is being torn down for a reinstall; wait for that", u.ID.Name)
	default:
		return fmt.Errorf("%s is %s; only `reprovision` applies it again", u.ID.Name, u.Shown.Phase)
	}
}

// CheckUnpaused refuses a command to a paused unit.
func (u *Unit) CheckUnpaused() error {
	if u.Desired.Paused {
		return fmt.Errorf("%s is paused; `resume` it first", u.ID.Name)
	}
	return nil
}

// CheckNotUpgrading refuses a command to a site that an upgrade holds.
func (u *Unit) CheckNotUpgrading() error {
	if u.Status().Upgrade != "" {
		return fmt.Errorf("%s is being upgraded; wait for that, or run `ztpflow upgrade abort %[1]s`", u.ID.Name)
	}
	return nil
}

// checkEnrolled is for what must bind to a provisioning that the run knows, since a reset replays signals.
func (u *Unit) checkEnrolled() error {
	if u.Observed.Incarnation == "" || u.Desired.Asked(contract.CommandReprovision) {
		return fmt.Errorf("%s has not read its ledger on the hub yet; send this again in a moment", u.ID.Name)
	}
	return nil
}

// CheckConfirmation refuses a command that does not repeat the unit's name.
func (u *Unit) CheckConfirmation(c contract.Command) error {
	return cmp.Or(u.checkName(c), u.checkEnrolled())
}

func (u *Unit) checkName(c contract.Command) error {
	switch c.Confirm {
	case u.ID.Name:
		return nil
	case "":
		return fmt.Errorf(`the confirmation is missing; repeat the name: %s`, u.Example())
	default:
		return fmt.Errorf("the confirmation %q is not this unit's name, %q", c.Confirm, u.ID.Name)
	}
}

func (u *Unit) checkRetry(contract.Command) error {
	if u.Shown.Phase == contract.Deprovisioned {
		return u.CheckManaged()
	}
	return u.CheckUnpaused()
}

func (u *Unit) checkAdopt(contract.Command) error {
	if u.Desired.Removed {
		return fmt.Errorf("%s is gone from Git; put it back first", u.ID.Name)
	}
	return cmp.Or(u.checkEnrolled(), u.CheckManaged(), u.CheckUnpaused())
}

func (u *Unit) checkAccept(c contract.Command) error {
	if err := cmp.Or(u.CheckConfirmation(c), u.CheckManaged(), u.CheckUnpaused()); err != nil {
		return err
	}
	switch status := u.Status(); {
	case len(status.Unaccepted) == 0:
		return fmt.Errorf("%s holds no change that waits to be accepted", status.Name)
	case u.Desired.Revision.Digest != u.Observed.Good.Digest:
		return fmt.Errorf("%s has a newer definition than the one that it holds; send this again once its status shows that", status.Name)
	case slices.Equal(slices.Compact(slices.Sorted(slices.Values(c.Replaces))), status.Replaces):
		return nil
	case len(status.Replaces) == 0:
		return fmt.Errorf("%s would install over no other site's machine; leave replaces out", status.Name)
	default:
		return fmt.Errorf("%s would install over a machine that was left running; name its last site in replaces (--replaces %s)",
			status.Name, strings.Join(status.Replaces, " --replaces "))
	}
}

func (u *Unit) checkDeprovision(c contract.Command) error {
	if err := cmp.Or(u.CheckConfirmation(c), u.checkNotMoving(contract.CommandDeprovision)); err != nil {
		return err
	}
	switch mode, earlier := cmp.Or(c.Mode, contract.ModeDelete), u.Desired.Confirmation; {
	case mode == contract.ModePrune && (u.Observed.Applied.DroppedID == "" || u.Desired.Removed):
		return fmt.Errorf("%s holds nothing that has dropped out of it", u.ID.Name)
	case mode == contract.ModePrune:
		return cmp.Or(u.CheckManaged(), u.checkRetry(c))
	case mode != contract.ModeDelete && mode != contract.ModeRelease:
		return fmt.Errorf("the mode %q is not delete, release or prune", mode)
	case earlier != nil && earlier.Mode != mode && earlier.Mode != contract.ModeReinstall:
		return fmt.Errorf("%s was deprovisioned in mode %s; `reprovision` it first", u.ID.Name, earlier.Mode)
	case mode == contract.ModeRelease:
		return u.CheckNotUpgrading()
	case earlier != nil && earlier.Mode == mode:
		return u.checkRepeat(c, *earlier)
	default:
		return cmp.Or(u.CheckNotUpgrading(), u.CheckDeletable(), u.checkWipe(c))
	}
}

func wipes(c contract.Command) bool { return c.Wipe != nil && *c.Wipe }

// checkRepeat lets a second confirmation change the first in one way only: it can call off a wipe until hosts are deleted.
func (u *Unit) checkRepeat(c contract.Command, earlier contract.Confirmation) error {
	switch {
	case wipes(c) == earlier.Wipe:
		return nil
	case wipes(c):
		return fmt.Errorf("%s was deprovisioned without a wipe, and its hosts are detached or gone; wipe through the BMCs", u.ID.Name)
	case u.Shown.Phase != contract.Detaching:
		return fmt.Errorf("%s was deprovisioned with a wipe, and it is too late to call that off", u.ID.Name)
	case c.Wipe == nil:
		return fmt.Errorf("%s is being deprovisioned with a wipe; repeat --wipe, or call it off with --wipe=false", u.ID.Name)
	default:
		return nil
	}
}

// CheckDeletable refuses a teardown that Hive would stop. A unit that is gone from Git no longer looks at
// the hub, so its teardown waits instead.
func (u *Unit) CheckDeletable() error {
	if u.Observed.Look.Hazards.Protected && !u.Desired.Removed {
		return fmt.Errorf("the ClusterDeployment of %s has hive.openshift.io/protected-delete; remove that annotation", u.ID.Name)
	}
	return nil
}

func (u *Unit) checkWipe(c contract.Command) error {
	hazards := u.Observed.Look.Hazards
	asked := slices.Clone(hazards.WipeAsked)
	if removal := u.Desired.Requests[contract.CommandRemoveNode]; removal != nil {
		asked = slices.DeleteFunc(asked, func(host string) bool { return host == removal.Node().Name })
	}
	switch {
	case wipes(c) && u.ID.Kind != contract.KindSite:
		return errors.New("only a site's machines can be wiped")
	case wipes(c) && hazards.External:
		return fmt.Errorf("%s has an externally provisioned host, which metal3 cannot wipe; "+
			"deprovision it without --wipe, and erase the disk through the BMC", u.ID.Name)
	case c.Wipe == nil && len(asked) > 0:
		return fmt.Errorf("the annotation remove-agent-and-node-on-delete asks for a wipe of %s; "+
			"add --wipe to wipe every machine of %s, or --wipe=false to leave all running", strings.Join(asked, ", "), u.ID.Name)
	default:
		return nil
	}
}

func (u *Unit) checkForce(c contract.Command) error {
	if err := u.CheckConfirmation(c); err != nil {
		return err
	}
	name, phase := u.ID.Name, u.Shown.Phase
	tearingDown := phase == contract.Detaching || phase == contract.Deleting
	malformed := slices.ContainsFunc(c.Finalizers, func(f string) bool { return f == "" || len(f) > maxFinalizer })
	switch {
	case len(c.Finalizers) == 0 || len(c.Finalizers) > contract.MaxListed || malformed:
		return fmt.Errorf("name up to %d finalizers, as the status has them, in the list finalizers", contract.MaxListed)
	case !tearingDown && !u.Desired.Asked(contract.CommandRemoveNode):
		return fmt.Errorf("%s is %s; only a teardown or a node's removal can be forced", name, phase)
	case u.Desired.Asked(contract.CommandForce):
		return fmt.Errorf("%s has yet to carry out the last force; send this one again in a moment", name)
	case !tearingDown:
		return u.CheckUnpaused()
	default:
		return nil
	}
}

func (u *Unit) checkReprovision(c contract.Command) error {
	if u.Shown.Phase != contract.Deprovisioned && !u.Desired.Asked(contract.CommandReprovision) {
		return fmt.Errorf("%s is %s; only what is Deprovisioned can be reprovisioned", u.ID.Name, u.Shown.Phase)
	}
	return u.checkName(c)
}
