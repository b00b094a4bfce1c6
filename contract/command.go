package contract

import (
	"slices"
	"time"
)

// The commands of a unit. Each is both a signal and an update, with a Command as its payload.
// The update returns the unit's Status, or fails with ErrorRefused.
const (
	// CommandRetry renders and applies the current revision again.
	CommandRetry = "retry"
	// CommandPause stops the unit from changing the hub until CommandResume.
	CommandPause  = "pause"
	CommandResume = "resume"
	// CommandDeprovision needs Command.Confirm.
	CommandDeprovision = "deprovision"
	// CommandReprovision lets a deprovisioned unit be applied from Git again. It needs Command.Confirm.
	CommandReprovision = "reprovision"
	// CommandAccept lets through the changes that Status.Unaccepted names, and no later ones. It needs Command.Confirm.
	CommandAccept = "accept"
	// CommandAdopt takes over the objects of a unit that another tool tracks.
	CommandAdopt = "adopt"
	// CommandForce removes Command.Finalizers from what a teardown waits for. It needs Command.Confirm.
	CommandForce = "force"
	// CommandReinstall tears a site down and installs it again. It needs Command.Confirm.
	CommandReinstall = "reinstall"
	// CommandRemoveNode drains and deletes the node of a site that Command.Confirm names.
	CommandRemoveNode = "remove-node"
)

// SignalRefused carries a Refusal, for a unit to show in its status. A client sends it after a
// refused update, which by itself leaves no trace in the workflow.
const SignalRefused = "refused"

// Commands returns the names of the commands that a unit of the kind takes.
func (k Kind) Commands() []string {
	names := []string{
		CommandRetry, CommandPause, CommandResume, CommandDeprovision, CommandReprovision, CommandAdopt, CommandForce, CommandAccept,
	}
	if k == KindSite {
		names = append(names, CommandReinstall, CommandRemoveNode, CommandMove, CommandAbortMove)
	}
	return names
}

// Destructive reports whether a unit's command can delete, wipe or cut off something. Each such command needs Command.Confirm.
func Destructive(command string) bool {
	return slices.Contains([]string{
		CommandDeprovision, CommandForce, CommandReinstall, CommandRemoveNode, CommandReprovision, CommandAccept, CommandMove,
	}, command)
}

// Command is the payload of a command. Those that are not destructive also work without one.
type Command struct {
	// Confirm repeats the unit's name or, for CommandRemoveNode, the node's.
	Confirm string `json:"confirm,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Mode is ModeDelete unless set.
	Mode Mode `json:"mode,omitempty"`
	// Wipe has a site's deprovision in ModeDelete wipe its machines and power them off. Unset, it leaves them running, and
	// is refused if a host's annotation asks for a wipe. False also calls off a wipe that has not begun.
	Wipe *bool `json:"wipe,omitempty"`
	// Reimaged says that the disk of an image-based site has been prepared anew. Its CommandReinstall needs that.
	Reimaged bool `json:"reimaged,omitempty"`
	// DowngradeTo repeats the version of the site's image set in Git. CommandReinstall needs it if the site last ran a higher one.
	DowngradeTo string `json:"downgradeTo,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
	// Finalizers are the ones that CommandForce may remove.
	Finalizers []string `json:"finalizers,omitempty"`
	// Replaces repeats Status.Replaces, for CommandAccept.
	Replaces []string `json:"replaces,omitempty"`
	// To and StepTimeout are those of a MoveOrder, for CommandMove.
	To          string `json:"to,omitempty"`
	StepTimeout string `json:"stepTimeout,omitempty"`
	// Approval is a token from the API, which vouches for the command and for who asks.
	Approval string `json:"approval,omitempty"`
}

// Mode is how far a deprovision goes.
type Mode string

// The modes of a deprovision.
const (
	// ModeDelete detaches the unit and deletes its objects. A site's machines keep running, unless Command.Wipe is true.
	ModeDelete Mode = "delete"
	// ModeRelease stops managing the unit, and takes only its own marks off its objects.
	ModeRelease Mode = "release"
	// ModePrune deletes only the held objects that Git no longer defines, other than nodes.
	ModePrune Mode = "prune"
	// ModeReinstall marks the teardown of CommandReinstall. It is not a mode that a deprovision takes.
	ModeReinstall Mode = "reinstall"
	// ModeMove marks the tombstone on the hub that a site has left. No deprovision takes it either.
	ModeMove Mode = "move"
)

// Confirmation is the record of an accepted deprovision.
type Confirmation struct {
	Mode   Mode   `json:"mode"`
	Wipe   bool   `json:"wipe,omitempty"`
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
	// SelfDeclared is true if nothing vouches for By.
	SelfDeclared bool `json:"selfDeclared,omitempty"`
	// Via is "signal", "update" or "trailer".
	Via         string    `json:"via"`
	At          time.Time `json:"at"`
	Commit      string    `json:"commit,omitempty"`
	Incarnation string    `json:"incarnation"`
	// DowngradeTo is that of a reinstall's Command.
	DowngradeTo string `json:"downgradeTo,omitempty"`
}

// Overrides reports whether a confirmation may take the place of an earlier one, which may be nil:
// it ends a reinstall, or calls off a wipe.
func (c Confirmation) Overrides(earlier *Confirmation) bool {
	return earlier == nil || earlier.Mode == ModeReinstall && c.Mode != ModeReinstall || earlier.Wipe && c.Mode == ModeDelete && !c.Wipe
}

// PreviewRequest asks what a deprovision would do.
type PreviewRequest struct {
	Unit UnitID `json:"unit"`
	Mode Mode   `json:"mode,omitempty"`
}

// Preview is what a deprovision would do.
type Preview struct {
	// Delete are the unit's own objects, in the order in which they would go.
	Delete []ObjectRef `json:"delete"`
	// Others would go too: with a namespace that is deleted or, as a cluster's admin credentials do, with the object that owns them.
	Others []ObjectRef `json:"others"`
	// Machines are those of the hosts that would be deleted.
	Machines []MachinePreview `json:"machines,omitempty"`
	// Notes say what would be kept and why, and what could not be listed.
	Notes []string `json:"notes,omitempty"`
}

// MachinePreview is what a deprovision would do to one machine.
type MachinePreview struct {
	Host ObjectRef `json:"host"`
	// Fate is without Command.Wipe, and FateWithWipe with it.
	Fate         Fate `json:"fate"`
	FateWithWipe Fate `json:"fateWithWipe"`
	// WipeAsked is true if the host's annotation asks for a wipe, so that a confirmation must set Command.Wipe.
	WipeAsked bool `json:"wipeAsked,omitempty"`
}

// Fate is what becomes of a machine when its host is deleted.
type Fate string

// The fates of a machine.
const (
	FateUntouched  Fate = "untouched"
	FatePoweredOff Fate = "powered off"
	FateWiped      Fate = "wiped and powered off"
)
