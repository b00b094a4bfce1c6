package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// ErrorFrozen is the type of the error with which a step refuses to change a frozen site.
const ErrorFrozen = "Frozen"

// SignalFreezes tells a rollout that the freezes have changed. It has no payload.
const SignalFreezes = "freezes"

// FreezeOrder is a command about freezes, with its sender checked.
type FreezeOrder struct {
	contract.FreezeInput
	SelfDeclared bool `json:"selfDeclared,omitempty"`
	// At is when it was given, which tells a second attempt from a second command.
	At time.Time `json:"at"`
}

// Sender returns the name for a record that has no field for SelfDeclared.
func (o FreezeOrder) Sender() string {
	if o.SelfDeclared {
		return o.By + contract.SelfDeclaredMark
	}
	return o.By
}
