// Package wire holds every type that is stored: in a workflow's history, in a memo or on the hub.
//
// What one release has written, every later one must read. So a field may be added, and is never
// renamed, retyped or removed. The golden files under testdata hold each type to that.
package wire

import "github.com/ztpflow/ztpflow/contract"

// ErrorFenced is the type of the error with which a step refuses to go against the unit's ledger.
const ErrorFenced = "Fenced"

// SignalCheckpoint carries its checkpoint on the hub to a rollout or an upgrade. A workflow that
// is behind it has been restored from a backup, and catches up. Sending one again is harmless.
const SignalCheckpoint = "checkpoint"

// SignalPolicies tells a rollout that some policies may have changed. It has no payload.
const SignalPolicies = "policies"

// QueryResults returns a rollout's Results.
const QueryResults = "results"

// Format is that of the documents on the hub which have one. A release refuses a document with a higher one.
const Format = 1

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
	// Inherited is true while the rest is what a run of an earlier generation left.
	Inherited bool `json:"inherited,omitempty"`
	// Stamp is that of the last revision received.
	Stamp string `json:"stamp"`
	// Incarnation is the one that the workflow holds, and Confirmed is true if it knows of a deprovision.
	Incarnation string `json:"incarnation,omitempty"`
	Confirmed   bool   `json:"confirmed,omitempty"`
	// Upgrade is the id of the upgrade that holds a site.
	Upgrade string `json:"upgrade,omitempty"`
	// Machines are those of Applied. Other hubs go by them while the unit's does not answer.
	Machines []string `json:"machines,omitempty"`
	// Heard is what a site knows of other hubs that define it.
	Heard []Heard `json:"heard,omitempty"`
	// Watch is set while the unit is parked, and Fingerprint is what it showed.
	Watch       *Watch `json:"watch,omitempty"`
	Fingerprint string `json:"fingerprint,omitempty"`
}

// AwaitsHandover reports whether no run of this generation has gone on from the bookmark yet.
func (b Bookmark) AwaitsHandover() bool { return b.Generation < Generation || b.Inherited }

// Running is a unit as Temporal's visibility store shows it, which may be a moment behind.
type Running struct {
	contract.Summary
	Bookmark
}
