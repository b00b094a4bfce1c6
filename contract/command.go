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
		names = append(names, CommandReinstall, CommandRemoveNode)
	}
	return names
}

// Destructive reports whether a unit's command can delete, wipe or cut off something. Each such command needs Command.Confirm.
func Destructive(command string) bool {
	return slices.Contains([]string{
		CommandDeprovision, CommandForce, CommandReinstall, CommandRemoveNode, CommandReprovision, CommandAccept,
	}, command)
}

// Command is the payload of a command. Those that are not destructive also work without one.
type Command struct {
	// Confirm repeats the unit's name or, for CommandRemoveNode, the node's.
	Confirm string `json:"confirm,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Mode is ModeDelete unless set.
	Mode Mode `json:"mode,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
	// Finalizers are the ones that CommandForce may remove.
	Finalizers []string `json:"finalizers,omitempty"`
	// Replaces repeats Status.Replaces, for CommandAccept.
	Replaces []string `json:"replaces,omitempty"`
	// Approval is a token from the API, which vouches for the command and for who asks.
	Approval string `json:"approval,omitempty"`
}

// Mode is how far a deprovision goes.
type Mode string

// The modes of a deprovision.
const (
	// ModeDelete detaches the unit and deletes its objects. A site's machines keep running.
	ModeDelete Mode = "delete"
	// ModeRelease stops managing the unit, and takes only its own marks off its objects.
	ModeRelease Mode = "release"
	// ModePrune deletes only the held objects that Git no longer defines, other than nodes.
	ModePrune Mode = "prune"
	// ModeReinstall marks the teardown of CommandReinstall. It is not a mode that a deprovision takes.
	ModeReinstall Mode = "reinstall"
)

// Overrides reports whether a teardown in this mode may take the place of one under way in another.
func (m Mode) Overrides(other Mode) bool { return other == ModeReinstall && m != ModeReinstall }

// Confirmation is the record of an accepted deprovision.
type Confirmation struct {
	Mode   Mode   `json:"mode"`
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
	// SelfDeclared is true if nothing vouches for By.
	SelfDeclared bool `json:"selfDeclared,omitempty"`
	// Via is "signal", "update" or "trailer".
	Via         string    `json:"via"`
	At          time.Time `json:"at"`
	Commit      string    `json:"commit,omitempty"`
	Incarnation string    `json:"incarnation"`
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
	// Others lie in a namespace that would be deleted, and would go with it.
	Others []ObjectRef `json:"others"`
	// Notes say what would be kept and why, and what could not be listed.
	Notes []string `json:"notes,omitempty"`
}
