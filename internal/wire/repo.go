package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// Fetched is the state of a repository at one moment.
type Fetched struct {
	Head string `json:"head"`
	// Reference is the hash of the reference directory.
	Reference string        `json:"reference,omitempty"`
	Poll      time.Duration `json:"poll"`
}

// Dispatch asks for the units that a commit changes to be told.
type Dispatch struct {
	Repo string `json:"repo"`
	// Base is the last commit dispatched, and Witnesses are what that dispatch returned.
	Base      string    `json:"base,omitempty"`
	Witnesses []string  `json:"witnesses,omitempty"`
	Head      string    `json:"head"`
	At        time.Time `json:"at"`
	// Audit also compares the head with every workflow and every ledger.
	Audit bool `json:"audit,omitempty"`
}

// Dispatched is what came of a Dispatch. The list of units never enters history.
type Dispatched struct {
	Witnesses []string `json:"witnesses,omitempty"`
	Units     int      `json:"units"`
	// Backlog counts the units that were left to CatchUp.
	Backlog int `json:"backlog,omitempty"`
	// Unreadable are the files that cannot be read, and Refused the trailers that did not count.
	Unreadable []contract.Problem `json:"unreadable,omitempty"`
	Refused    []contract.Problem `json:"refused,omitempty"`
	Warnings   []contract.Problem `json:"warnings,omitempty"`
	// AuditAgain is true if the audit could not settle everything.
	AuditAgain bool `json:"auditAgain,omitempty"`
}

// RepoState is what one run of a repository's workflow hands to the next.
type RepoState struct {
	Status contract.RepoStatus `json:"status"`
	// Requested is the ticket of the last request for a sync.
	Requested int64   `json:"requested"`
	Fetched   Fetched `json:"fetched"`
	// Witnesses and Refused are from the dispatch of Status.Commit.
	Witnesses []string           `json:"witnesses,omitempty"`
	Refused   []contract.Problem `json:"refused,omitempty"`
	// NextAudit is zero when an audit is due now.
	NextAudit time.Time `json:"nextAudit,omitzero"`
}
