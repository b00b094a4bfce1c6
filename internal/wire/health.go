package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// WorkerReport is what one worker has found. The heartbeat of the workflow "health" lists them.
type WorkerReport struct {
	// Worker is the same after a restart on the same host and data directory.
	Worker string `json:"worker"`
	// Hub is the one that the report is about. A worker has a report for each that it serves.
	Hub     string            `json:"hub,omitempty"`
	At      time.Time         `json:"at"`
	Outages []contract.Outage `json:"outages,omitempty"`
	// Idle is true while the worker takes no work, because its hub is not known to be the right one.
	Idle bool `json:"idle,omitempty"`
	// Refused is the hub that it will not serve.
	Refused *contract.HubIdentity `json:"refused,omitempty"`
}
