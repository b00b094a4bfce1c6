// Package wire holds every type that is stored: in a workflow's history, in a memo or on the hub.
//
// What one release has written, every later one must read. So a field may be added, and is never
// renamed, retyped or removed. The golden files under testdata hold each type to that.
package wire

// ErrorFenced is the type of the error with which a step refuses to go against the unit's ledger.
const ErrorFenced = "Fenced"

// SignalCheckpoint carries its checkpoint on the hub to a rollout or an upgrade. A workflow that
// is behind it has been restored from a backup, and catches up. Sending one again is harmless.
const SignalCheckpoint = "checkpoint"

// QueryResults returns a rollout's Results.
const QueryResults = "results"

// Format is that of the documents on the hub which have one. A release refuses a document with a higher one.
const Format = 1
