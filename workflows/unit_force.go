package workflows

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxFinalizer is the longest name that Kubernetes takes for one.
const maxFinalizer = 317

func (u *unit) checkForce(c contract.Command) error {
	if err := u.checkConfirmation(c); err != nil {
		return err
	}
	tearingDown := u.Status.Phase == contract.Detaching || u.Status.Phase == contract.Deleting
	switch name := u.Status.Name; {
	case len(c.Finalizers) == 0 || len(c.Finalizers) > contract.MaxListed || slices.ContainsFunc(c.Finalizers, func(f string) bool { return f == "" || len(f) > maxFinalizer }):
		return fmt.Errorf(`name up to %d finalizers, as the status has them: {"confirm":%q,"finalizers":["example.com/cleanup"]}`, contract.MaxListed, name)
	case !tearingDown && u.Life.Site.Removal == nil:
		return fmt.Errorf("%s is %s; only a teardown or a node's removal can be forced", name, u.Status.Phase)
	case u.Life.Force != nil:
		return fmt.Errorf("%s has yet to carry out the last force; send this one again in a moment", name)
	case !tearingDown:
		return u.checkUnpaused()
	default:
		return nil
	}
}

// force removes the confirmed finalizers once, from what is being deleted at that moment.
func (u *unit) force(ctx workflow.Context) error {
	if u.Life.Force == nil {
		return nil
	}
	forcing := wire.Forcing{Owner: u.owner(), Finalizers: u.Life.Force}
	if removal := u.Life.Site.Removal; removal != nil {
		forcing.Node = &removal.Node
	}
	named := strings.Join(forcing.Finalizers, ", ")
	done, err := work(ctx, u, "Remove the finalizers "+named, units.Force, forcing)
	if err != nil {
		return err
	}
	u.Life.Force = nil
	if len(done) == 0 {
		u.refuse(contract.CommandForce, fmt.Errorf("nothing that is being deleted has any of the finalizers %s; take their names from the status", named))
		u.noteOutcome(contract.CommandForce, "force removed nothing")
	} else {
		u.noteOutcome(contract.CommandForce, "force removed "+strings.Join(done, "; "))
	}
	return nil
}
