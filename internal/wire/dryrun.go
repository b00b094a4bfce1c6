package wire

import "github.com/ztpflow/ztpflow/contract"

const (
	// WorkflowDryRun takes a Trial, and returns a contract.DryRun.
	WorkflowDryRun = "DryRun"
	// QueryTrial takes a Trial, and returns a Judged.
	QueryTrial = "trial"
)

// Trial is a command that is only to be judged.
type Trial struct {
	Unit    contract.UnitID  `json:"unit"`
	Name    string           `json:"name"`
	Command contract.Command `json:"command"`
}

// Judged is what a unit's workflow says of a Trial, with what the hub would then be asked about.
type Judged struct {
	Refusal string `json:"refusal,omitempty"`
	Claim
	Revision contract.Revision `json:"revision"`
	Version  string            `json:"version,omitempty"`
}
