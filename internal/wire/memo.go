package wire

import "github.com/ztpflow/ztpflow/contract"

// The memo fields that workflows leave for workers.
const (
	// MemoBookmark is a unit's Bookmark.
	MemoBookmark = "bookmark"
	// MemoHead is the commit that a repository's workflow last fetched.
	MemoHead = "head"
)

// Bookmark is what the audit and the watcher need to know of a unit without asking it.
type Bookmark struct {
	// Generation is that of the run's code. Runs of the first have none.
	Generation int `json:"generation,omitempty"`
	// Stamp is that of the last revision received.
	Stamp string `json:"stamp"`
	// Incarnation is the one that the workflow holds, and Confirmed is true if it knows of a deprovision.
	Incarnation string `json:"incarnation,omitempty"`
	Confirmed   bool   `json:"confirmed,omitempty"`
	// Upgrade is the id of the upgrade that holds a site.
	Upgrade string `json:"upgrade,omitempty"`
	// Watch is set while the unit is parked, and Fingerprint is what it showed.
	Watch       *Watch `json:"watch,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// Running is a unit as Temporal's visibility store shows it, which may be a moment behind.
type Running struct {
	contract.Summary
	Bookmark
}
