package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// How a command arrived.
const (
	ViaSignal  = "signal"
	ViaUpdate  = "update"
	ViaTrailer = "trailer"
)

// Verdict is what a workflow made of a command.
type Verdict struct {
	Grant   Grant  `json:"grant,omitzero"`
	Refusal string `json:"refusal,omitempty"`
	// Reset is the id of the run, if a reset may have brought the command.
	Reset string `json:"reset,omitempty"`
}

// Grant is what a valid approval says beyond its terms.
type Grant struct {
	// ID tells one approval from another with the same terms.
	ID      string    `json:"id"`
	By      string    `json:"by,omitempty"`
	Expires time.Time `json:"expires"`
}

// MemoSpentApprovals lists the Grants of destructive commands that were used and have yet to expire.
const MemoSpentApprovals = "spentApprovals"

// RequestPrune is the name under which a deprovision in the mode prune waits in Desired.Requests.
const RequestPrune = string(contract.ModePrune)

// Request is an accepted command that has yet to be carried out.
type Request struct {
	// Target binds it to what its sender saw: a prune's DroppedID, an accept's digest, or a node's UID.
	Target string `json:"target,omitempty"`
	// Names are a force's finalizers, the sites that an accept replaces, or the node to remove.
	Names []string  `json:"names,omitempty"`
	At    time.Time `json:"at,omitzero"`
}
