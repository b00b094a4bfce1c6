package contract

import "time"

// SignalSync tells a repository's workflow to look at Git now. It needs no payload. As an
// update it returns a ticket, which RepoStatus.Served reaches when that look has ended.
const SignalSync = "sync"

// RepoStatus is what a repository's workflow says about itself.
type RepoStatus struct {
	Name string `json:"name"`
	// Commit is the last commit synced. Every unit has been told about it, unless there is a Backlog.
	Commit string `json:"commit"`
	// Backlog is about how many units a large change left to be told, a few at a time. It is 0 once all have been.
	Backlog int `json:"backlog,omitempty"`
	// Head is the last commit fetched. It differs from Commit during a sync.
	Head     string    `json:"head"`
	SyncedAt time.Time `json:"syncedAt,omitzero"`
	// Error says why the last sync failed.
	Error string `json:"error,omitempty"`
	// Problems are the files that cannot be read, the trailers that did not count, and warnings
	// about what is passed over, up to MaxListed.
	Problems []Problem `json:"problems,omitempty"`
	Units    int       `json:"units"`
	Served   int64     `json:"served"`
	// Outages are those that bear on the repository now. The API adds them.
	Outages []Outage `json:"outages,omitempty"`
}

// SyncRequest asks for a sync, and for its result.
type SyncRequest struct {
	Repo string `json:"repo"`
	// Revision is a commit, or a prefix of one, that the branch must hold.
	Revision string `json:"revision,omitempty"`
	// Wait holds the result back until every unit has taken the commit or has said why not.
	Wait bool `json:"wait,omitempty"`
}

// SyncResult is the outcome of a sync. Its lists are cut to MaxListed entries.
type SyncResult struct {
	Repo   string `json:"repo"`
	Commit string `json:"commit"`
	Units  int    `json:"units"`
	// Error says why nothing was synced: Git or the hub is out of reach, or the branch lacks the revision.
	Error    string    `json:"error,omitempty"`
	Problems []Problem `json:"problems,omitempty"`
	// NotTaken are the units that did not take the commit whole. It is filled only by a wait.
	NotTaken      []NotTaken `json:"notTaken,omitempty"`
	NotTakenCount int        `json:"notTakenCount,omitempty"`
	// Outages are those that bear on the repository now.
	Outages []Outage `json:"outages,omitempty"`
}

// NotTaken is a unit's reason for not taking a commit.
type NotTaken struct {
	UnitID
	Reason string `json:"reason"`
	// Invalid is true if the commit is at fault, and false if the unit waits or is held.
	Invalid bool `json:"invalid,omitempty"`
}
