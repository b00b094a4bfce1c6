package contract

import (
	"encoding/json"
	"time"
)

// KindRollout is the kind of a rollout's workflow.
const KindRollout Kind = "rollout"

// RolloutWorkflowID returns the id of the named rollout's workflow.
func RolloutWorkflowID(name string) string { return string(KindRollout) + "/" + name }

// The workflow types of rollouts.
const (
	// WorkflowRollout takes a RolloutInput, answers QueryStatus with a RolloutStatus, and returns the last one.
	WorkflowRollout = "Rollout"
	// WorkflowRolloutPlan takes a RolloutPlanRequest and returns a RolloutPlan. It changes nothing.
	WorkflowRolloutPlan = "RolloutPlan"
	// WorkflowRolloutReport takes a RolloutReportRequest and returns a RolloutReport.
	WorkflowRolloutReport = "RolloutReport"
)

// RolloutInput starts a rollout.
type RolloutInput struct {
	Request RolloutRequest `json:"request"`
	// Approval is a token from the API, which vouches for the request and for who asks.
	Approval string `json:"approval,omitempty"`
	// Late names the hubs that have yet to apply the commit of a rollout in Git. Their sites join once they have.
	Late []string `json:"late,omitempty"`
	// State is what one run hands to the next. Leave it empty.
	State json.RawMessage `json:"state,omitempty"`
}

// The commands of a rollout, beside CommandPause, CommandResume and CommandAbort. Each is both a
// signal and an update, with a RolloutCommand as its payload. The update returns the RolloutStatus,
// or fails with ErrorRefused.
const (
	// CommandApprove lets a rollout go on after its canaries.
	CommandApprove = "approve"
	// CommandRetryFailed queues the failed and the skipped sites again.
	CommandRetryFailed = "retry-failed"
	// CommandSetConcurrency needs RolloutCommand.Concurrency.
	CommandSetConcurrency = "set-concurrency"
)

// RolloutCommand is the payload of a rollout's commands. All but set-concurrency also work without one.
type RolloutCommand struct {
	Concurrency int    `json:"concurrency,omitempty"`
	Reason      string `json:"reason,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
}

// RolloutPhase is where a rollout is. It is the value of the search attribute ZtpPhase.
type RolloutPhase string

// The phases of a rollout. The last four are its outcomes.
const (
	RolloutPlanning RolloutPhase = "Planning"
	// RolloutBlocked waits for the rollouts that the request names in After.
	RolloutBlocked          RolloutPhase = "Blocked"
	RolloutCanaries         RolloutPhase = "Canaries"
	RolloutAwaitingApproval RolloutPhase = "AwaitingApproval"
	RolloutRolling          RolloutPhase = "Rolling"
	// RolloutPaused starts no site: by command, or since a canary failed, the budget is spent or a policy has changed.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutFailed has run every site, and some failed. It waits for retry-failed or abort.
	RolloutFailed RolloutPhase = "Failed"
	// RolloutAborting waits for its sites to withdraw, and for the upgrades that have started to end.
	RolloutAborting RolloutPhase = "Aborting"

	RolloutCompleted RolloutPhase = "Completed"
	RolloutAborted   RolloutPhase = "Aborted"
	RolloutTimedOut  RolloutPhase = "TimedOut"
	// RolloutRefused means that the request was wrong, and nothing was changed.
	RolloutRefused RolloutPhase = "Refused"
)

// Ended reports whether p is an outcome.
func (p RolloutPhase) Ended() bool {
	return p == RolloutCompleted || p == RolloutAborted || p == RolloutTimedOut || p == RolloutRefused
}

// RolloutStatus is all that a rollout says about itself.
type RolloutStatus struct {
	Name string `json:"name"`
	// Run tells this rollout from the others of its name.
	Run   string       `json:"run,omitempty"`
	Phase RolloutPhase `json:"phase"`
	// Message says what the rollout waits for, or how it ended.
	Message string `json:"message"`
	// Reason and Params are what Message is made from.
	Reason  Reason    `json:"reason,omitempty"`
	Params  Params    `json:"params,omitempty"`
	Started time.Time `json:"started"`
	// By is who started it, with SelfDeclaredMark if nothing vouches for that.
	By string `json:"by,omitempty"`
	// Purpose is the request's reason.
	Purpose string `json:"purpose,omitempty"`
	// Version is the target of its upgrade, and Policies the content that it delivers.
	Version  string `json:"version,omitempty"`
	Policies Pin    `json:"policies,omitempty"`
	// Steps is how far the sites are with each step, if the rollout does anything but a whole upgrade and policies.
	Steps []RolloutProgress `json:"steps,omitempty"`
	// Move is set if it moves its sites, once that has been confirmed and approved.
	Move *MoveOrder `json:"move,omitempty"`
	// Undoes is set if it undoes another rollout.
	Undoes *RolloutUndo `json:"undoes,omitempty"`
	// Approved is the sign-off of its canaries.
	Approved *RolloutSignOff `json:"approved,omitempty"`
	// Commands are the last MaxListed that it has accepted, the oldest first.
	Commands []Event `json:"commands,omitempty"`
	// Since is when the rollout entered its phase.
	Since time.Time `json:"since"`
	// Total is the sum of the six counts after it.
	Total     int `json:"total"`
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Stalled   int `json:"stalled"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped"`
	// Unmanaged counts the clusters that a selector matches and that are not ztpflow's. They are left out.
	Unmanaged   int `json:"unmanaged,omitempty"`
	Concurrency int `json:"concurrency"`
	Budget      int `json:"budget"`
	// Away names the hubs that its sites wait for. Total lacks the selected sites of one that has not answered since the start.
	Away []string `json:"away,omitempty"`
	// Active names, up to MaxListed, the sites that are under way.
	Active []string `json:"active,omitempty"`
	// Causes group the failed, stalled and skipped sites, largest first, up to MaxListed.
	Causes []RolloutCause `json:"causes,omitempty"`
	// EstimatedEnd is unset while no site can start without a person, and while nothing says how long one takes.
	EstimatedEnd time.Time `json:"estimatedEnd,omitzero"`
	// Refusal is the last command that was refused, or a later start that was.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// RolloutUndo names the rollout that another undoes, and a commit with the content that its sites had.
type RolloutUndo struct {
	Rollout string `json:"rollout"`
	Commit  string `json:"commit"`
}

// RolloutSignOff is the record of CommandApprove.
type RolloutSignOff struct {
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

// RolloutCause reads as "<Sites> sites <Cause>: <Message>".
type RolloutCause struct {
	// Cause is such as "stalled on storage".
	Cause string `json:"cause"`
	Sites int    `json:"sites"`
	// Message is that of Example, a site that has this cause now.
	Message string `json:"message"`
	Example string `json:"example"`
}

// SiteResult is how one site stands in a rollout.
type SiteResult string

// The results. A site that is still pending when the rollout ends has not been given its content.
const (
	SitePending SiteResult = "pending"
	SiteRunning SiteResult = "running"
	// SiteStalled is in an upgrade that is stuck or overdue, and cannot be taken back. It may yet succeed.
	SiteStalled   SiteResult = "stalled"
	SiteSucceeded SiteResult = "succeeded"
	SiteFailed    SiteResult = "failed"
	// SiteSkipped did not get all that the rollout names, such as a policy that is not placed on it.
	SiteSkipped SiteResult = "skipped"
)

// RolloutReportRequest asks for one page of a rollout's results.
type RolloutReportRequest struct {
	Name string `json:"name"`
	// Execution is the Temporal run id of an earlier rollout of that name.
	Execution string `json:"execution,omitempty"`
	Offset    int    `json:"offset,omitempty"`
}

// RolloutReport is one page of results.
type RolloutReport struct {
	Sites []RolloutSite `json:"sites"`
	// Next is the offset of the next page, and 0 on the last.
	Next int `json:"next,omitempty"`
}

// RolloutSite is one site's line in a report. RolloutStatus.Causes has a message for each cause.
type RolloutSite struct {
	Name string `json:"name"`
	// Hub is the one that it was on at the start, in a fleet that names its hubs.
	Hub    string     `json:"hub,omitempty"`
	Canary bool       `json:"canary,omitempty"`
	Result SiteResult `json:"result"`
	Cause  string     `json:"cause,omitempty"`
	// Step is the one that it has come to, if the rollout's status has Steps.
	Step string `json:"step,omitempty"`
}

// RolloutPlanRequest asks for one page of what a request would do.
type RolloutPlanRequest struct {
	Request RolloutRequest `json:"request"`
	Offset  int            `json:"offset,omitempty"`
}

// RolloutPlan is one page of a dry run, in the order in which the sites are taken.
type RolloutPlan struct {
	Total     int           `json:"total"`
	Unmanaged int           `json:"unmanaged,omitempty"`
	Sites     []PlannedSite `json:"sites"`
	// Away names the hubs that do not answer. Their selected sites are not listed, and would join the rollout when they do.
	Away []string `json:"away,omitempty"`
	// Steps names those of RolloutStatus, and any cleanup.
	Steps []string `json:"steps,omitempty"`
	// Undoes is as in RolloutStatus.
	Undoes *RolloutUndo `json:"undoes,omitempty"`
	// Next is the offset of the next page, and 0 on the last.
	Next int `json:"next,omitempty"`
}

// PlannedSite is one site's line in a plan.
type PlannedSite struct {
	Name     string `json:"name"`
	Hub      string `json:"hub,omitempty"`
	Canary   bool   `json:"canary,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
	// Version is the one that it has in Git, for an upgrade to VersionInGit.
	Version string `json:"version,omitempty"`
	// EarliestStart is the next time at which its window has room and no freeze holds it, if it has either.
	EarliestStart time.Time `json:"earliestStart,omitzero"`
	// Findings say why the site would fail or be skipped if it started now, its upgrade's preflight among them.
	Findings []string `json:"findings,omitempty"`
	Skipped  bool     `json:"skipped,omitempty"`
}
