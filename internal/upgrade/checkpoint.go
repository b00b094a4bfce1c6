package upgrade

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// Checkpoint is what the hub keeps of a site's latest upgrade. It tells a workflow that was
// restored from a backup what has happened since.
type Checkpoint struct {
	// ID starts with the second at which the site accepted the upgrade.
	ID string `json:"id"`
	// Pauses counts the times that it was paused.
	Pauses  int                   `json:"pauses,omitempty"`
	Outcome contract.UpgradePhase `json:"outcome,omitempty"`
	Message string                `json:"message,omitempty"`
}

// For returns what the checkpoint says of its site's upgrade with the given id.
func (c Checkpoint) For(id string) Checkpoint {
	stored, _, _ := strings.Cut(c.ID, "-")
	asked, _, _ := strings.Cut(id, "-")
	switch {
	case c.ID == id:
		return c
	case stored > asked:
		return Checkpoint{ID: id, Outcome: contract.UpgradeSuperseded, Message: "it had ended, and the later upgrade " + c.ID + " has run"}
	default:
		return Checkpoint{ID: id}
	}
}
