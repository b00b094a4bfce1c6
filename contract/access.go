package contract

import (
	"slices"
	"time"
)

// Role is what a caller of the API may do. Each role includes those before it.
type Role string

// The roles, weakest first.
const (
	// RoleView reads, and asks for dry runs.
	RoleView Role = "view"
	// RoleOperate also syncs, upgrades, rolls out, and gives the commands that delete nothing.
	RoleOperate Role = "operate"
	// RoleReinstall also reinstalls sites, and deletes none.
	RoleReinstall Role = "reinstall"
	// RoleDeprovision also gives and approves every other command that can do harm.
	RoleDeprovision Role = "deprovision"
)

// Roles returns the roles, weakest first.
func Roles() []Role { return []Role{RoleView, RoleOperate, RoleReinstall, RoleDeprovision} }

// Includes reports whether the role may do all that the other may. It is false if either is unknown.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(Roles(), other)
	return needed >= 0 && slices.Index(Roles(), r) >= needed
}

// Caller is who sent a request to the API.
type Caller struct {
	// Name is empty if the server has no authentication.
	Name string `json:"name"`
	// Role holds for the whole fleet. It is empty for someone who is known, and has at most Grants.
	Role Role `json:"role"`
	// Grants are roles on some sites only.
	Grants []Grant `json:"grants,omitempty"`
}

// Grant is a role on the sites whose labels match a selector, which is written as for kubectl.
type Grant struct {
	Role     Role   `json:"role"`
	Selector string `json:"selector"`
}

// RoleFor returns the role that a unit's command needs.
func RoleFor(command string) Role {
	switch {
	case command == CommandReinstall:
		return RoleReinstall
	case Destructive(command):
		return RoleDeprovision
	default:
		return RoleOperate
	}
}

// SelfDeclaredMark follows the name of whoever commands an upgrade or a rollout, if nothing vouches for it.
const SelfDeclaredMark = " (self-declared)"

// Approval is the API's word that a caller asked for one destructive command on one unit.
type Approval struct {
	// Workflow and Signal say where to send Payload.
	Workflow string `json:"workflow"`
	Signal   string `json:"signal"`
	// Payload is the command, with its Approval filled in.
	Payload Command   `json:"payload"`
	Expires time.Time `json:"expires"`
}
