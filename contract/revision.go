package contract

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// The signals that ztpflow sends to its own workflows.
const (
	// SignalRevision carries a Revision from a repository to a unit, and starts the unit if need be.
	SignalRevision = "revision"
	// SignalWake tells a unit to look at the hub again. It needs no payload.
	SignalWake = "wake"
	// SignalAudit tells a repository to compare Git with every workflow and with the hub. It tells
	// a unit to read its ledger again.
	SignalAudit = "audit"
)

// Revision is what one commit says about one unit. It refers to the definition and never holds it.
type Revision struct {
	// Repo is a configured name, and never a URL.
	Repo   string `json:"repo"`
	Commit string `json:"commit"`
	// Hub is the one whose paths were read.
	Hub Hub `json:"hub,omitzero"`
	// At is when the commit was synced. A unit ignores a revision older than the one it has.
	At time.Time `json:"at"`
	// Path and Digest are empty if the commit has no readable definition of the unit.
	Path   string `json:"path,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Removed is true only if the unit is certainly absent, and not merely unreadable.
	Removed bool `json:"removed,omitempty"`
	// MovedTo names the hub whose paths define a removed site in the same commit.
	MovedTo string `json:"movedTo,omitempty"`
	// Problems are the unreadable files through which the unit was last defined.
	Problems []Problem `json:"problems,omitempty"`
	// Partial is true if an unreadable file may hold more of the unit.
	Partial bool `json:"partial,omitempty"`
	// Trailer is set if the commit that removed a site confirmed its deprovision.
	Trailer *Trailer `json:"trailer,omitempty"`
}

// Trailer is a "Deprovision: <site>" line at the end of a commit's message.
type Trailer struct {
	Commit  string `json:"commit"`
	Author  string `json:"author"`
	Subject string `json:"subject"`
}

// SaysTheSame reports whether two revisions have the same Stamp, and is much faster than making those.
func (r Revision) SaysTheSame(other Revision) bool {
	return r.Repo == other.Repo && r.Path == other.Path && r.Digest == other.Digest && r.Removed == other.Removed &&
		r.MovedTo == other.MovedTo && r.Partial == other.Partial && slices.Equal(r.Problems, other.Problems)
}

// Stamp is equal for revisions that say the same about the unit, whatever their commit.
func (r Revision) Stamp() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t %t %q%s", r.Repo, r.Path, r.Digest, r.Removed, r.Partial, r.Problems, r.MovedTo))
	return hex.EncodeToString(sum[:8])
}
