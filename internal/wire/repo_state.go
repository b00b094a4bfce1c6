package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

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
