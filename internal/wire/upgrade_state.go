package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// UpgradeState is what one run of an upgrade hands to the next.
type UpgradeState struct {
	Status contract.UpgradeStatus `json:"status"`
	// Step names the step in hand. Every step can be begun again.
	Step   string `json:"step"`
	Clocks Clocks `json:"clocks,omitempty"`
	// Direct is true if the cluster was already past the request's Via.
	Direct bool `json:"direct,omitempty"`
	// Requested and Holding are set before the change is tried: one that failed may still have been made.
	Requested string `json:"requested,omitempty"`
	Holding   bool   `json:"holding,omitempty"`
	// Begun is the last version that the cluster was seen to start, and Updates the length of its history then.
	Begun   string `json:"begun,omitempty"`
	Updates int    `json:"updates,omitempty"`
	// Kept are the changes that an abort does not take back.
	Kept []string `json:"kept,omitempty"`
	// Diagnosed are the operators of the last diagnosis.
	Diagnosed   []string  `json:"diagnosed,omitempty"`
	DiagnosedAt time.Time `json:"diagnosedAt,omitzero"`
	// Pauses counts the pauses, and PausesStored those that the hub knows of.
	Pauses       int `json:"pauses,omitempty"`
	PausesStored int `json:"pausesStored,omitempty"`
	// Restored is the end that the hub knows of, if this run is from an older backup.
	Restored *UpgradeCheckpoint `json:"restored,omitempty"`
}
