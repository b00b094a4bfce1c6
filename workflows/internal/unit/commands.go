package unit

import (
	"cmp"
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// Command is a command of a unit.
type Command = flow.Command[contract.Command]

func (u *Unit) commands() []Command {
	return []Command{{
		Name: contract.CommandRetry, Description: "Render and apply the current revision again.",
		Check: u.checkRetry, Record: u.retry,
	}, {
		Name: contract.CommandResume, Description: "Undo a pause.",
		Record: func(contract.Command, flow.Sender) { u.setPaused(false) },
		Timely: func() bool { return u.Desired.Paused },
	}, {
		Name: contract.CommandPause, Description: "Stop changing the hub until resume.",
		Check:  func(contract.Command) error { return u.CheckManaged() },
		Record: func(contract.Command, flow.Sender) { u.setPaused(true) },
		Timely: func() bool { return !u.Desired.Paused },
	}, {
		Name: contract.CommandAdopt, Description: "Take the objects over from Argo CD.",
		Check:  u.checkAdopt,
		Record: func(contract.Command, flow.Sender) { u.Ask(contract.CommandAdopt, wire.Request{}) },
	}, {
		Name: contract.CommandDeprovision, Description: "Detach and delete.", Example: u.Example(),
		Check: u.checkDeprovision, Record: u.deprovision,
	}, {
		Name: contract.CommandForce, Description: "Remove finalizers from what a teardown waits for.", Varies: true,
		Check: u.checkForce,
		Record: func(c contract.Command, _ flow.Sender) {
			u.Ask(contract.CommandForce, wire.Request{Names: c.Finalizers})
		},
	}, {
		Name:        contract.CommandReprovision,
		Description: "Let Git provision a deprovisioned unit again, which wipes a site's machines.", Example: u.Example(),
		Check:  u.checkReprovision,
		Record: func(contract.Command, flow.Sender) { u.reprovision() },
	}, {
		Name: contract.CommandAccept, Description: "Let the held changes through that could harm a live cluster.", Varies: true,
		Check: u.checkAccept, Record: u.accept,
	}}
}

// Offer serves commands, with what all of a unit's check and note.
func (u *Unit) Offer(ctx workflow.Context, commands ...Command) error {
	return flow.Commands[contract.Command, contract.Status]{
		Inbox: &u.Inbox, Status: u.Status,
		Check: func(name string, c contract.Command) error {
			return cmp.Or(u.CheckTakenOver(), checkFields(name, c), u.checkNotMoving(name))
		},
		Terms: func(name string, c contract.Command) auth.Terms {
			return auth.TermsForDestructive(u.Status(), name, c) //workflowcheck:ignore it sorts the keys
		},
		Accepted: func(name string, c contract.Command, from flow.Sender) {
			// Repeating a deprovision that has ended is allowed, for scripts, and is no second one.
			if name != contract.CommandDeprovision || u.Shown.Phase != contract.Deprovisioned {
				u.noteCommand(name, c, from, u.Desired.Revision.Commit)
			}
			u.Shown.Refusal = nil
		},
	}.Offer(ctx, commands...)
}

// Example is a payload that confirms a command.
func (u *Unit) Example() string { return example(contract.Command{Confirm: u.ID.Name}) }

func example(c contract.Command) string {
	c.Reason = "why"
	text, _ := json.Marshal(c) // Every command can be encoded.
	return string(text)
}

// Ask notes a command, for a job to carry out.
func (u *Unit) Ask(command string, request wire.Request) {
	u.Desired.Ask(command, request)
	u.StartOver()
}

func (u *Unit) retry(contract.Command, flow.Sender) {
	u.Ask(contract.CommandRetry, wire.Request{})
	u.Desired.Applies++
	u.Desired.Looks++
	u.Observed.Drift, u.backoff = wire.DriftCount{}, flow.Backoff{}
}

func (u *Unit) setPaused(paused bool) {
	if paused != u.Desired.Paused {
		u.Desired.Paused = paused
		u.StartOver()
	}
}

// accept holds for the content that the unit had rendered when it arrived, and for one apply.
func (u *Unit) accept(contract.Command, flow.Sender) {
	u.Ask(contract.CommandAccept, wire.Request{Target: u.Observed.Good.Digest, Names: u.Observed.Applied.Replaces, At: u.Now()})
	u.Desired.Applies++
}

func (u *Unit) deprovision(c contract.Command, from flow.Sender) {
	if c.Mode != contract.ModePrune {
		u.StartTeardown(cmp.Or(c.Mode, contract.ModeDelete), c, from)
		return
	}
	u.Ask(wire.RequestPrune, wire.Request{Target: u.Observed.Applied.DroppedID})
	u.Desired.Applies++
}

// StartTeardown records a confirmation. It reports false if an earlier one stands.
func (u *Unit) StartTeardown(mode contract.Mode, c contract.Command, from flow.Sender) bool {
	if !u.Confirm(contract.Confirmation{
		Mode: mode, Wipe: wipes(c), By: cmp.Or(from.Name, "unknown"), SelfDeclared: from.SelfDeclared, Reason: c.Reason, Via: from.Via,
		At: u.Now(), Commit: u.Desired.Revision.Commit, Incarnation: u.Observed.Incarnation, DowngradeTo: c.DowngradeTo,
	}) {
		return false
	}
	u.StartOver()
	u.Enter(contract.Detaching, contract.ReasonWritingTombstone)
	return true
}
