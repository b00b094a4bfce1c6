package workflows

import (
	"cmp"
	"errors"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const maxCommandText = 1000

func (u *unit) openInbox(ctx workflow.Context) error {
	u.inbox.refuse = u.refuse
	listen(ctx, &u.inbox, contract.SignalRevision, "Sent by ztpflow: what a commit says about this unit.", func(r contract.Revision) {
		u.takeRevision(u.withoutUnapprovedTrailer(ctx, r))
	})
	listen(ctx, &u.inbox, contract.SignalWake, "Look at the hub again. No payload.", func(struct{}) {
		u.wakes++
		u.Life.Current = false
	})
	listen(ctx, &u.inbox, contract.SignalAudit, "Read the ledger on the hub again. No payload.", func(struct{}) {
		u.doubt()
		u.news = true
	})
	listenForRefusals(ctx, &u.inbox)
	if err := u.offer(ctx, u.commands()); err != nil {
		return err
	}
	return workflow.SetQueryHandlerWithOptions(ctx, contract.QueryStatus, func() (contract.Status, error) { return u.status(), nil },
		workflow.QueryHandlerOptions{Description: "The phase, and what the unit waits for."})
}

// offer serves commands, with what all of them check and note.
func (u *unit) offer(ctx workflow.Context, commands []command[contract.Command]) error {
	for _, c := range commands {
		record := c.record
		c.example = cmp.Or(c.example, `{"reason":"why"}, or none`)
		c.check, c.checkUnconfirmed = withFields(c.name, c.check), withFields(c.name, c.checkUnconfirmed)
		c.record = func(request contract.Command, via string) {
			u.noteCommand(c.name, request, via, u.Revision.Commit)
			u.Status.Refusal = nil
			record(request, via)
		}
		if err := offer(ctx, &u.inbox, c, u.status); err != nil {
			return err
		}
	}
	return nil
}

func withFields(name string, check func(contract.Command) error) func(contract.Command) error {
	if check == nil {
		return nil
	}
	return func(request contract.Command) error { return cmp.Or(checkFields(name, request), check(request)) }
}

// confirmed returns a command that needs a payload like the example.
func confirmed(name, description, example string, check func(contract.Command) error, record func(contract.Command, string)) command[contract.Command] {
	return command[contract.Command]{name: name, description: description + " Needs " + markdown(example), example: example, check: check, record: record}
}

func (u *unit) confirmation() string {
	return fmt.Sprintf(`{"confirm":%q,"reason":"why"}`, u.Status.Name)
}

func (u *unit) commands() []command[contract.Command] {
	return []command[contract.Command]{
		{
			name: contract.CommandRetry, description: "Render and apply the current revision again.",
			check:  u.checkRetry,
			record: func(contract.Command, string) { u.retry() },
		},
		{
			name: contract.CommandResume, description: "Undo a pause.",
			check:  func(contract.Command) error { return nil },
			record: func(contract.Command, string) { u.setPaused(false) },
			timely: func() bool { return u.Status.Paused },
		},
		{
			name: contract.CommandPause, description: "Stop changing the hub until resume.",
			check:  func(contract.Command) error { return u.checkManaged() },
			record: func(contract.Command, string) { u.setPaused(true) },
			timely: func() bool { return !u.Status.Paused },
		},
		{
			name: contract.CommandAdopt, description: "Take the objects over from Argo CD.",
			check:  u.checkAdopt,
			record: func(contract.Command, string) { u.Life.Adopting, u.news = true, true },
		},
		confirmed(contract.CommandDeprovision, "Detach and delete.", u.confirmation(), u.checkDeprovision, u.confirm),
		confirmed(contract.CommandForce, "Remove finalizers from what a teardown waits for.",
			fmt.Sprintf(`{"confirm":%q,"finalizers":["example.com/cleanup"]}`, u.Status.Name), u.checkForce,
			func(c contract.Command, _ string) { u.Life.Force, u.news = c.Finalizers, true }),
		u.reprovisionCommand(),
		confirmed(contract.CommandAccept, "Let the held changes through that could harm a live cluster.",
			u.confirmation(), u.checkAccept, u.accept),
	}
}

func (u *unit) refuse(name string, err error) {
	u.Status.Refusal = refusalOf(name, err, u.clock())
	if errors.Is(err, errReset) {
		u.doubt()
		u.news = true
	}
}

// checkFields refuses a field that the command would ignore, since its sender expects something of it.
func checkFields(name string, c contract.Command) error {
	switch {
	case c.Mode != "" && name != contract.CommandDeprovision:
		return fmt.Errorf("%s takes no mode; only deprovision does", name)
	case c.Finalizers != nil && name != contract.CommandForce:
		return fmt.Errorf("%s takes no finalizers; only force does", name)
	case c.Replaces != nil && name != contract.CommandAccept:
		return fmt.Errorf("%s takes no replaces; only accept does", name)
	default:
		return checkTexts(c)
	}
}

func checkTexts(c contract.Command) error {
	if len(c.Reason) > maxCommandText || len(c.By) > maxCommandText {
		return fmt.Errorf("reason and by may each be %d bytes at most", maxCommandText)
	}
	return nil
}

func (u *unit) checkManaged() error {
	switch d := u.Status.Deprovision; {
	case d == nil || u.Life.Reviving:
		return nil
	case u.reinstalling():
		return fmt.Errorf("%s is being torn down for a reinstall; wait for that", u.Status.Name)
	default:
		return fmt.Errorf("%s is %s; only `reprovision` applies it again", u.Status.Name, u.Status.Phase)
	}
}

func (u *unit) checkUnpaused() error {
	if u.Status.Paused {
		return fmt.Errorf("%s is paused; `resume` it first", u.Status.Name)
	}
	return nil
}

func (u *unit) checkNotUpgrading() error {
	if u.Status.Upgrade != "" {
		return fmt.Errorf("%s is being upgraded; wait for that, or run `ztpflow upgrade abort %[1]s`", u.Status.Name)
	}
	return nil
}

// checkEnrolled is for what must bind to a provisioning that the run knows, since a reset replays signals.
func (u *unit) checkEnrolled() error {
	if u.Status.Incarnation == "" || u.Life.Reviving {
		return fmt.Errorf("%s has not read its ledger on the hub yet; send this again in a moment", u.Status.Name)
	}
	return nil
}

func (u *unit) checkConfirmation(c contract.Command) error {
	return cmp.Or(u.checkName(c), u.checkEnrolled())
}

func (u *unit) checkName(c contract.Command) error {
	switch name := u.Status.Name; {
	case c.Confirm == "":
		return fmt.Errorf(`the confirmation is missing; repeat the name: {"confirm":%q}`, name)
	case c.Confirm != name:
		return fmt.Errorf("the confirmation %q is not this unit's name, %q", c.Confirm, name)
	default:
		return nil
	}
}

func (u *unit) checkRetry(contract.Command) error {
	if u.Status.Phase == contract.Deprovisioned {
		return u.checkManaged()
	}
	return u.checkUnpaused()
}

func (u *unit) retry() {
	u.Due, u.Status.Busy, u.news, u.failure = true, true, true, failure{}
	u.Life.Current, u.Life.Site.Enforced, u.Life.Insist, u.Life.Drift = false, nil, true, drift{}
}

func (u *unit) setPaused(paused bool) {
	if paused != u.Status.Paused {
		u.Status.Paused, u.Status.Busy, u.news = paused, u.Due, true
	}
}

func (u *unit) checkDeprovision(c contract.Command) error {
	if err := u.checkConfirmation(c); err != nil {
		return err
	}
	switch mode, earlier := cmp.Or(c.Mode, contract.ModeDelete), u.Status.Deprovision; {
	case mode == contract.ModePrune:
		return u.checkPrune()
	case mode != contract.ModeDelete && mode != contract.ModeRelease:
		return fmt.Errorf("the mode %q is not delete, release or prune", mode)
	case earlier != nil && earlier.Mode != mode && !mode.Overrides(earlier.Mode):
		return fmt.Errorf("%s was deprovisioned in mode %s; `reprovision` it first", u.Status.Name, earlier.Mode)
	default:
		return u.checkNotUpgrading()
	}
}

func (u *unit) checkPrune() error {
	if u.Life.DroppedID == "" || u.Status.Removed {
		return fmt.Errorf("%s holds nothing that has dropped out of it", u.Status.Name)
	}
	return cmp.Or(u.checkManaged(), u.checkRetry(contract.Command{}))
}

func (u *unit) confirm(c contract.Command, via string) {
	switch mode := cmp.Or(c.Mode, contract.ModeDelete); {
	case mode == contract.ModePrune:
		u.Life.Prune, u.Due, u.Status.Busy, u.news = u.Life.DroppedID, true, true, true
	case u.Status.Deprovision == nil || mode.Overrides(u.Status.Deprovision.Mode):
		u.Life.Entombed, u.Life.Teardown, u.Life.Force, u.Life.Site.Removal = false, wire.TeardownStep{}, nil, nil
		u.Status.Deprovision = &contract.Confirmation{
			Mode: mode, By: cmp.Or(c.By, "unknown"), SelfDeclared: c.SelfDeclared, Reason: c.Reason, Via: via,
			At: u.clock(), Commit: u.Revision.Commit, Incarnation: u.Status.Incarnation,
		}
		u.Status.Paused, u.news = false, true
		u.enter(contract.Detaching, "writing the tombstone")
	}
}

func (u *unit) reprovisionCommand() command[contract.Command] {
	c := confirmed(contract.CommandReprovision, "Let Git provision a deprovisioned unit again, which wipes a site's machines.",
		u.confirmation(),
		func(c contract.Command) error { return cmp.Or(u.checkReprovision(c), u.checkName(c)) },
		func(contract.Command, string) { u.reprovision() })
	c.checkUnconfirmed = u.checkReprovision
	return c
}

func (u *unit) checkReprovision(contract.Command) error {
	if u.Status.Phase != contract.Deprovisioned && !u.Life.Reviving {
		return fmt.Errorf("%s is %s; only what is Deprovisioned can be reprovisioned", u.Status.Name, u.Status.Phase)
	}
	return nil
}

func (u *unit) reprovision() {
	u.Life.Reviving, u.Life.Watch, u.news = true, wire.Watch{}, true
	u.enter(contract.Pending, "lifting the tombstone")
}
