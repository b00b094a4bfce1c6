package contract

import (
	"encoding/json"
	"time"
)

// CommandUpgrade is a signal and an update of a site's workflow. Its payload is an UpgradeRequest.
const CommandUpgrade = "upgrade"

// The commands of an upgrade's workflow, beside CommandPause and CommandResume. Each is both a signal
// and an update, with an UpgradeCommand as its payload. The update returns the UpgradeStatus, or
// fails with ErrorRefused.
const (
	// CommandAbort withdraws a request that the cluster has not started, and ends the upgrade.
	CommandAbort = "abort"
	// CommandSkipOperator stops waiting for UpgradeCommand.Operator.
	CommandSkipOperator = "skip-operator"
	// CommandRollback and CommandFinalize do for a running image-based upgrade what the actions of
	// those names do when none is running. Both need UpgradeCommand.Confirm.
	CommandRollback = string(UpgradeActionRollback)
	CommandFinalize = string(UpgradeActionFinalize)
)

// UpgradeCommand is the payload of an upgrade's commands. Pause, resume and abort also work without one.
type UpgradeCommand struct {
	// Operator is a ClusterOperator, or "<namespace>/<name>" of one of the request's subscriptions.
	Operator string `json:"operator,omitempty"`
	// Confirm must be the site's name for a rollback or a finalize.
	Confirm string `json:"confirm,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
}

// Validate reports what is wrong with c as the payload of the named command.
func (c UpgradeCommand) Validate(command string) error {
	var f upgradeFaults
	switch {
	case command == CommandSkipOperator && c.Operator == "":
		f.add("operator", `is missing (send {"operator":"<name>"})`)
	case command != CommandSkipOperator && c.Operator != "":
		f.add("operator", "is only for %s", CommandSkipOperator)
	case len(c.Operator) > upgradeMaxText:
		f.add("operator", "is longer than %d bytes", upgradeMaxText)
	case len(c.Confirm) > upgradeMaxName:
		f.add("confirm", "is longer than %d bytes", upgradeMaxName)
	}
	f.text(c.By, c.Reason)
	return f.err()
}

// UpgradeInput starts the workflow type WorkflowUpgrade, which answers QueryStatus with an
// UpgradeStatus and returns the last one.
type UpgradeInput struct {
	// ID tells this upgrade from the site's earlier and later ones.
	ID      string         `json:"id"`
	Site    string         `json:"site"`
	Request UpgradeRequest `json:"request"`
	// Operation is set if the upgrade is a rollout's.
	Operation *OperationRef `json:"operation,omitempty"`
	// Deadline, if set, is when the cluster may no longer be asked for a version.
	Deadline time.Time `json:"deadline,omitzero"`
	// State is what one run hands to the next. Leave it empty.
	State json.RawMessage `json:"state,omitempty"`
}

// SignalUpgradeEnded tells a site's workflow that an upgrade no longer holds it.
const SignalUpgradeEnded = "upgrade-ended"

// UpgradeEnded is the payload of SignalUpgradeEnded.
type UpgradeEnded struct {
	ID string `json:"id"`
	// Version is the last version that the cluster was seen to have completed, if it was seen.
	Version string `json:"version,omitempty"`
	// Outcome is the upgrade's last UpgradePhase.
	Outcome string `json:"outcome"`
	// Unfinished is the version of an update that the cluster has begun and not completed.
	Unfinished string `json:"unfinished,omitempty"`
	// Message is how an image-based upgrade ended.
	Message string `json:"message,omitempty"`
	// FinalizeAt, if set, is when the soak ends.
	FinalizeAt time.Time `json:"finalizeAt,omitzero"`
}

// WorkflowUpgradeCheck takes an UpgradeCheckRequest and returns an UpgradeReport. It changes nothing.
const WorkflowUpgradeCheck = "UpgradeCheck"

// UpgradeCheckRequest asks how a live site stands towards a request.
type UpgradeCheckRequest struct {
	Site    string         `json:"site"`
	Request UpgradeRequest `json:"request"`
}

// UpgradePhase is where an upgrade is. It is the value of the search attribute ZtpPhase.
type UpgradePhase string

// The phases of an upgrade. Those from Completed on are its outcomes.
const (
	UpgradePreflight     UpgradePhase = "Preflight"
	UpgradeRequesting    UpgradePhase = "Requesting"
	UpgradeOperators     UpgradePhase = "Operators"
	UpgradePools         UpgradePhase = "Pools"
	UpgradeGates         UpgradePhase = "Gates"
	UpgradeSubscriptions UpgradePhase = "Subscriptions"
	UpgradeAborting      UpgradePhase = "Aborting"
	UpgradePreparing     UpgradePhase = "Preparing"
	UpgradePivoting      UpgradePhase = "Pivoting"
	UpgradePolicies      UpgradePhase = "Policies"
	UpgradeRollingBack   UpgradePhase = "RollingBack"
	UpgradeFinalizing    UpgradePhase = "Finalizing"
	UpgradeDiscarding    UpgradePhase = "Discarding"

	UpgradeCompleted UpgradePhase = "Completed"
	// UpgradeRefused means that the request or its preflight failed, and nothing was changed.
	UpgradeRefused UpgradePhase = "Refused"
	UpgradeAborted UpgradePhase = "Aborted"
	// UpgradeSuperseded means that someone else sent the cluster to another version.
	UpgradeSuperseded UpgradePhase = "Superseded"
	// UpgradePrepared means that all which can precede the window is done.
	UpgradePrepared UpgradePhase = "Prepared"
	// UpgradeFailed means that the cluster gave up a stage. The message has its cause.
	UpgradeFailed UpgradePhase = "Failed"
	// UpgradeRolledBack means that the cluster is back at its old version, whether or not that was asked for.
	UpgradeRolledBack UpgradePhase = "RolledBack"
)

// Ended reports whether p is an outcome.
func (p UpgradePhase) Ended() bool {
	return p == UpgradeCompleted || p == UpgradeRefused || p == UpgradeAborted || p == UpgradeSuperseded ||
		p == UpgradePrepared || p == UpgradeFailed || p == UpgradeRolledBack
}

// UpgradeSummary is a running upgrade's line in a list.
type UpgradeSummary struct {
	Site    string       `json:"site"`
	Phase   UpgradePhase `json:"phase"`
	Stalled bool         `json:"stalled"`
	UpgradeOutline
}

// MemoUpgrade is the memo field with an UpgradeOutline.
const MemoUpgrade = "upgrade"

// UpgradeOutline is what a list knows of an upgrade without asking it. It is empty for one that an earlier release started.
type UpgradeOutline struct {
	To     string        `json:"to,omitempty"`
	Action UpgradeAction `json:"action,omitempty"`
	// Stuck is as in UpgradeStatus, and Unfinished as in UpgradeEnded.
	Stuck      []string `json:"stuck,omitempty"`
	Unfinished string   `json:"unfinished,omitempty"`
}

// UpgradeStatus is all that an upgrade says about itself.
type UpgradeStatus struct {
	ID    string       `json:"id"`
	Site  string       `json:"site"`
	Phase UpgradePhase `json:"phase"`
	// Message says what the upgrade waits for, or how it ended.
	Message string `json:"message"`
	// Reason and Params are what Message is made from.
	Reason  Reason    `json:"reason,omitempty"`
	Params  Params    `json:"params,omitempty"`
	Started time.Time `json:"started"`
	// Since is when the upgrade entered its phase.
	Since time.Time `json:"since"`
	// Stalled is true when a wait has passed its deadline. The wait goes on.
	Stalled bool `json:"stalled"`
	// Stuck names the operators, pools, gates and subscriptions that have passed their deadlines.
	Stuck  []string `json:"stuck"`
	Paused bool     `json:"paused"`
	// UpgradeReport is the last reading of the cluster. Its Target is Request.Via until that is reached.
	UpgradeReport
	// Unreachable says why the cluster cannot be read, while it cannot.
	Unreachable string        `json:"unreachable,omitempty"`
	Waits       []UpgradeWait `json:"waits,omitempty"`
	// Finished are the waits that have ended, oldest first.
	Finished []UpgradeFinish `json:"finished,omitempty"`
	// Overridden are the findings that Request.Override let pass.
	Overridden []UpgradeFinding `json:"overridden,omitempty"`
	// Skipped are the operators that the upgrade no longer waits for.
	Skipped []UpgradeOrder `json:"skipped,omitempty"`
	Abort   *UpgradeOrder  `json:"abort,omitempty"`
	// Rollback and Finalize are set once a running upgrade has taken that command.
	Rollback *UpgradeOrder `json:"rollback,omitempty"`
	Finalize *UpgradeOrder `json:"finalize,omitempty"`
	// FinalizeAt is when the soak of a completed upgrade ends.
	FinalizeAt time.Time `json:"finalizeAt,omitzero"`
	// PausedPools are the pools that the upgrade has paused and not unpaused.
	PausedPools []string `json:"pausedPools,omitempty"`
	// Unchanged is true for one that completed without changing the cluster.
	Unchanged bool `json:"unchanged,omitempty"`
	// Refusal is the last command that was refused, or a later start that was.
	Refusal *Refusal       `json:"refusal,omitempty"`
	Request UpgradeRequest `json:"request"`
}

// UpgradeOrder is the record of an accepted command.
type UpgradeOrder struct {
	UpgradeCommand
	At time.Time `json:"at"`
	// WaitingSince is when the wait for a skipped operator began, if it had.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
}

// UpgradeSubject is the kind of thing that an upgrade waits for.
type UpgradeSubject string

// The subjects of a wait.
const (
	UpgradeOfCluster      UpgradeSubject = "cluster"
	UpgradeOfOperator     UpgradeSubject = "operator"
	UpgradeOfPool         UpgradeSubject = "pool"
	UpgradeOfGate         UpgradeSubject = "gate"
	UpgradeOfSubscription UpgradeSubject = "subscription"
	UpgradeOfStage        UpgradeSubject = "stage"
)

// UpgradeWait is one thing that an upgrade waits for.
type UpgradeWait struct {
	Kind     UpgradeSubject `json:"kind"`
	Name     string         `json:"name"`
	Message  string         `json:"message"`
	Since    time.Time      `json:"since"`
	Deadline time.Time      `json:"deadline"`
	Stalled  bool           `json:"stalled,omitempty"`
}

// UpgradeFinish is a wait that has ended.
type UpgradeFinish struct {
	Kind UpgradeSubject `json:"kind"`
	Name string         `json:"name"`
	// Target is the version that the upgrade was then working towards.
	Target string    `json:"target"`
	At     time.Time `json:"at"`
	// Seconds is how long it took, from when the update reached it.
	Seconds float64 `json:"seconds"`
}
