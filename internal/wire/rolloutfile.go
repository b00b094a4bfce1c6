package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	// WorkflowRolloutFile starts and steers the rollout that a file in Git describes.
	WorkflowRolloutFile = "RolloutFile"
	// SignalFileNews carries FileNews to a WorkflowRolloutFile, and starts it if need be.
	SignalFileNews = "news"
	// SignalSteer carries a Steer to a rollout.
	SignalSteer = "steer"
	// MemoOrigin is a rollout's Origin.
	MemoOrigin = "origin"
	// MemoFile is the FileStatus of a WorkflowRolloutFile.
	MemoFile = "file"
)

// RolloutFileID returns the id of the workflow that follows the file of the named rollout.
func RolloutFileID(name string) string { return "rolloutfile/" + name }

// Origin is what a rollout's file last said.
type Origin struct {
	// Content is a digest of what the rollout does, and to which sites.
	Content string `json:"content"`
	Steering
}

// Steering is the part of a rollout's file that may change while it runs.
type Steering struct {
	Paused          bool   `json:"paused,omitempty"`
	Concurrency     int    `json:"concurrency,omitempty"`
	Budget          string `json:"budget,omitempty"`
	AbortOverBudget bool   `json:"abortOverBudget,omitempty"`
	ApprovedBy      string `json:"approvedBy,omitempty"`
}

// OriginOf splits a request. Contents are stored, so a new field of a request must be left out of its JSON when it is not set.
func OriginOf(r contract.RolloutRequest) Origin {
	steering := Steering{Paused: r.Paused, Concurrency: r.MaxConcurrency, Budget: r.FailureBudget, AbortOverBudget: r.AbortOverBudget}
	r.Paused, r.MaxConcurrency, r.FailureBudget, r.AbortOverBudget, r.Reason, r.By = false, 0, "", false, "", ""
	r.Confirm = ""
	for _, set := range []*[]string{&r.Sites, &r.Selectors, &r.After} {
		*set = slices.Compact(slices.Sorted(slices.Values(*set)))
	}
	text, _ := json.Marshal(r) // A request always encodes.
	sum := sha256.Sum256(text)
	return Origin{hex.EncodeToString(sum[:8]), steering}
}

// StepsIn counts the first steps of a request's plan that, by themselves, are one of the contents. It never counts all.
func StepsIn(r contract.RolloutRequest, contents ...string) int {
	for len(r.Plan) > 1 {
		if r.Plan = r.Plan[:len(r.Plan)-1]; slices.Contains(contents, OriginOf(r).Content) {
			return len(r.Plan)
		}
	}
	return 0
}

// Steer tells a rollout what its file says now. It acts on what differs from its Origin, so a repeat changes nothing.
type Steer struct {
	Origin
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// FileNews is what one commit says of a rollout's file. It refers to the file, and never holds it.
type FileNews struct {
	Repo   string    `json:"repo"`
	Name   string    `json:"name"`
	Commit string    `json:"commit"`
	At     time.Time `json:"at"`
	// Origin is zero if the file has an error, or is Removed.
	Origin  Origin `json:"origin,omitzero"`
	Removed bool   `json:"removed,omitempty"`
	// Merged is true if the content is news, and was not merely there when ztpflow first looked.
	Merged bool `json:"merged,omitempty"`
	// Enabled is true if a commit has ended the pause of this content.
	Enabled bool `json:"enabled,omitempty"`
}

// Then returns what holds after further news. A later commit that only steers must not hide that an earlier one asked for a start.
func (n FileNews) Then(next FileNews) FileNews {
	if next.At.Before(n.At) {
		n, next = next, n
	}
	if n.Repo == next.Repo && n.Origin.Content == next.Origin.Content {
		next.Merged, next.Enabled = next.Merged || n.Merged, next.Enabled || n.Enabled
	}
	return next
}

// FileStage is how far the content of a rollout's file has come.
type FileStage string

// The stages.
const (
	// FileDormant is not for ztpflow to start, until a commit enables it.
	FileDormant FileStage = "Dormant"
	FileWaiting FileStage = "Waiting"
	// FileStarting is written before the rollout's workflow is started, and FileStarted after.
	FileStarting FileStage = "Starting"
	FileStarted  FileStage = "Started"
	// FileSpent is a content that the file has had before.
	FileSpent FileStage = "Spent"
)

// FileRecord is what the hub keeps of a rollout's file, also after that has left Git.
type FileRecord struct {
	Format int    `json:"format"`
	Repo   string `json:"repo"`
	Name   string `json:"name"`
	// Origin and Removed are those of the last news.
	Origin  Origin `json:"origin,omitzero"`
	Removed bool   `json:"removed,omitempty"`
	// Content is the last that was valid, and Past are earlier ones that must not run again.
	Content string    `json:"content,omitempty"`
	Past    []string  `json:"past,omitempty"`
	Stage   FileStage `json:"stage"`
	// Note says why it is dormant or spent.
	Note string `json:"note,omitempty"`
	// Commits brought or steered the content, and get its result.
	Commits []string `json:"commits,omitempty"`
	// Replaces is the id of the checkpoint that the name had before the start, and AfterRun the id of its last run in Temporal.
	Replaces string `json:"replaces,omitempty"`
	AfterRun string `json:"afterRun,omitempty"`
	// Settled is true once there is nothing more to do or to report.
	Settled bool `json:"settled,omitempty"`
	// FoundAt is the commit in which a dormant content was found. Another hub may know that it was merged there.
	FoundAt string `json:"foundAt,omitempty"`
	// Serial counts the writes, and tells which hub's copy is the latest.
	Serial int `json:"serial,omitempty"`
}

// FileStatus is what a WorkflowRolloutFile says about itself.
type FileStatus struct {
	Name   string `json:"name"`
	Commit string `json:"commit"`
	// Note says why the rollout does not do as the file says, and Invalid is true if the commit is at fault.
	Note    string `json:"note,omitempty"`
	Invalid bool   `json:"invalid,omitempty"`
	// WaitingSince is set while the rollout has yet to start.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
	// Busy is true while there is news that has not been acted on.
	Busy bool `json:"busy,omitempty"`
}

// FileState is that of a WorkflowRolloutFile: what one step hands to the next.
type FileState struct {
	News   FileNews   `json:"news"`
	Status FileStatus `json:"status"`
	// Applied is since when only the hub's placing of the policies has been waited for.
	Applied time.Time `json:"applied,omitzero"`
	// Phase is that of the rollout while it runs.
	Phase contract.RolloutPhase `json:"phase,omitempty"`
	// Shown is a digest of what the Git host was last told.
	Shown   string `json:"shown,omitempty"`
	Settled bool   `json:"settled,omitempty"`
}
