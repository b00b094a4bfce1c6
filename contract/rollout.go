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
	// State is what one run hands to the next. Leave it empty.
	State json.RawMessage `json:"state,omitempty"`
}

// The commands of a rollout, beside CommandPause, CommandResume and CommandAbort. Each is both a
// signal and an update, with a RolloutCommand as its payload. The update returns the RolloutStatus,
// or fails with ErrorRefused.
const (
	// CommandApprove lets a rollout go on after its canaries.
	CommandApprove = "approve"
	// CommandRetryFailed queues the failed sites again.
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
	// RolloutPaused starts no site: by command, or since a canary failed or the budget is spent.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutFailed has run every site, and some failed or stalled. It waits for retry-failed or abort.
	RolloutFailed   RolloutPhase = "Failed"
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
	Name  string       `json:"name"`
	Phase RolloutPhase `json:"phase"`
	// Message says what the rollout waits for, or how it ended.
	Message string `json:"message"`
	// Reason and Params are what Message is made from.
	Reason  Reason    `json:"reason,omitempty"`
	Params  Params    `json:"params,omitempty"`
	Started time.Time `json:"started"`
	// By is who started it, with SelfDeclaredMark if nothing vouches for that.
	By string `json:"by,omitempty"`
	// Since is when the rollout entered its phase.
	Since time.Time `json:"since"`
	// Total is the sum of the five counts after it.
	Total     int `json:"total"`
	Pending   int `json:"pending"`
	Running   int `json:"running"`
	Stalled   int `json:"stalled"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Unmanaged counts the clusters that a selector matches and that are not ztpflow's. They are left out.
	Unmanaged   int `json:"unmanaged,omitempty"`
	Concurrency int `json:"concurrency"`
	Budget      int `json:"budget"`
	// Active names, up to MaxListed, the sites that are under way.
	Active []string `json:"active,omitempty"`
	// Causes group the failed and stalled sites, largest first, up to MaxListed.
	Causes []RolloutCause `json:"causes,omitempty"`
	// EstimatedEnd is unset while no site can start without a person, and while nothing says how long one takes.
	EstimatedEnd time.Time `json:"estimatedEnd,omitzero"`
	// Refusal is the last command that was refused.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// RolloutCause reads as "<Sites> sites <Cause>: <Message>".
type RolloutCause struct {
	// Cause is such as "stalled on storage".
	Cause string `json:"cause"`
	Sites int    `json:"sites"`
	// Message is that of Example, the first site that had this cause.
	Message string `json:"message"`
	Example string `json:"example"`
}

// SiteResult is how one site stands in a rollout.
type SiteResult string

// The results. A site that is still pending when the rollout ends was never touched.
const (
	SitePending SiteResult = "pending"
	SiteRunning SiteResult = "running"
	// SiteStalled is in an upgrade that is stuck or overdue, and cannot be taken back. It may yet succeed.
	SiteStalled   SiteResult = "stalled"
	SiteSucceeded SiteResult = "succeeded"
	SiteFailed    SiteResult = "failed"
)

// RolloutReportRequest asks for one page of a rollout's results.
type RolloutReportRequest struct {
	Name   string `json:"name"`
	Offset int    `json:"offset,omitempty"`
}

// RolloutReport is one page of results.
type RolloutReport struct {
	Sites []RolloutSite `json:"sites"`
	// Next is the offset of the next page, and 0 on the last.
	Next int `json:"next,omitempty"`
}

// RolloutSite is one site's line in a report. RolloutStatus.Causes has a message for each cause.
type RolloutSite struct {
	Name   string     `json:"name"`
	Canary bool       `json:"canary,omitempty"`
	Result SiteResult `json:"result"`
	Cause  string     `json:"cause,omitempty"`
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
	// Next is the offset of the next page, and 0 on the last.
	Next int `json:"next,omitempty"`
}

// PlannedSite is one site's line in a plan.
type PlannedSite struct {
	Name     string `json:"name"`
	Canary   bool   `json:"canary,omitempty"`
	TimeZone string `json:"timeZone,omitempty"`
	// EarliestStart is the next time at which its window has room, if there is a window.
	EarliestStart time.Time `json:"earliestStart,omitzero"`
	// Findings say why the site would fail if it started now, its upgrade's preflight among them.
	Findings []string `json:"findings,omitempty"`
}
