package contract

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// RolloutRequest describes a change to roll across the fleet. Durations are texts such as "45m".
type RolloutRequest struct {
	Name string `json:"name"`
	// Sites and Selectors choose the sites, once, at the start. A selector is written as for
	// kubectl, and a site that matches any of them is in.
	Sites     []string `json:"sites,omitempty"`
	Selectors []string `json:"selectors,omitempty"`
	// Canaries go first, and all must succeed before any other site starts.
	Canaries []string `json:"canaries,omitempty"`
	// Approval holds the rollout after its canaries, until CommandApprove.
	Approval bool `json:"approval,omitempty"`
	// ApprovalByOther refuses that command from whoever started the rollout.
	ApprovalByOther bool `json:"approvalByOther,omitempty"`

	// Upgrade, whose To may be VersionInGit, runs first on each site, and then Policies are enforced in this order. A policy is
	// "<name>" or "<namespace>/<name>". A site on which one is not placed is skipped.
	Upgrade  *UpgradeRequest `json:"upgrade,omitempty"`
	Policies []string        `json:"policies,omitempty"`
	// Prepare is for an upgrade with a seed or a pre-cache, whose sites are prepared ahead of their turns.
	Prepare RolloutPrepare `json:"prepare,omitzero"`
	// Plan, if set, has the upgrade's actions in order. One that extends an earlier plan of this name runs only what is new.
	Plan []RolloutStep `json:"plan,omitempty"`
	// Undo names a rollout whose sites go back to the policy content that they had, which Git must have again. It takes
	// the place of Sites, Selectors and Policies. That rollout's window, spread and site timeout hold unless they are set.
	Undo string `json:"undo,omitempty"`
	// AnyTime keeps an undo from taking over a window.
	AnyTime bool `json:"anyTime,omitempty"`
	// Move takes the sites to another hub, in place of Upgrade and Policies. To start it, Confirm must repeat Name.
	Move    *MoveOrder `json:"move,omitempty"`
	Confirm string     `json:"confirm,omitempty"`

	// MaxConcurrency is how many sites may be under way at once.
	MaxConcurrency int `json:"maxConcurrency"`
	// Spread caps how many sites that share a label's value may be under way at once.
	Spread []RolloutSpread `json:"spread,omitempty"`
	// FailureBudget is how many sites may fail or stall, as "3" or "5%". One more pauses the
	// rollout, or aborts it with AbortOverBudget. It is 0 unless set.
	FailureBudget   string `json:"failureBudget,omitempty"`
	AbortOverBudget bool   `json:"abortOverBudget,omitempty"`

	// Window limits when a site may be under way, and ExpectedDuration is what must fit in it.
	Window           *RolloutWindow `json:"window,omitempty"`
	ExpectedDuration string         `json:"expectedDuration,omitempty"`
	// SiteTimeout is each site's deadline. Unless set it is a site's share of Timeout, or else 4h.
	SiteTimeout string `json:"siteTimeout,omitempty"`
	// Timeout ends the whole rollout, counted from when its first site starts.
	Timeout string `json:"timeout,omitempty"`

	// Paused starts the rollout paused. After names the rollouts that must complete first.
	Paused bool     `json:"paused,omitempty"`
	After  []string `json:"after,omitempty"`
	// OnStart changes a site's ManagedCluster before its first step, and OnSuccess after its last.
	OnStart   ClusterMarks `json:"onStart,omitzero"`
	OnSuccess ClusterMarks `json:"onSuccess,omitzero"`

	Reason string `json:"reason,omitempty"`
	// By is who asks, in their own words.
	By string `json:"by,omitempty"`
}

// RolloutSpread is a cap for each value of a ManagedCluster label. A site without the label has none.
type RolloutSpread struct {
	Label string `json:"label"`
	Max   int    `json:"max"`
}

// LabelHub has the name of a site's hub, for RolloutSpread and for the selectors of rollouts and freezes. No ManagedCluster carries it.
const LabelHub = "ztpflow.io/hub"

// RolloutWindow is a maintenance window, on each site's own wall clock.
type RolloutWindow struct {
	// Start and End are such as "01:00". An End before Start is on the next day.
	Start string `json:"start"`
	End   string `json:"end"`
	// Days are those on which it opens, such as "Mon". With none it opens every day.
	Days []string `json:"days,omitempty"`
	// TimeZone is for the sites that have no KeyTimeZone.
	TimeZone string `json:"timeZone,omitempty"`
}

// KeyTimeZone is the annotation of a ManagedCluster with its time zone, such as "Europe/Oslo".
// As a label, where no slash is allowed, it is written "Europe.Oslo".
const KeyTimeZone = "ztpflow.io/time-zone"

// ClusterMarks are changes to a ManagedCluster's labels and annotations.
type ClusterMarks struct {
	AddLabels         map[string]string `json:"addLabels,omitempty"`
	RemoveLabels      []string          `json:"removeLabels,omitempty"`
	AddAnnotations    map[string]string `json:"addAnnotations,omitempty"`
	RemoveAnnotations []string          `json:"removeAnnotations,omitempty"`
}

// Empty reports whether the marks change nothing.
func (m ClusterMarks) Empty() bool {
	return len(m.AddLabels)+len(m.RemoveLabels)+len(m.AddAnnotations)+len(m.RemoveAnnotations) == 0
}

// The limits of a rollout. They keep every payload under 256 KB.
const (
	MaxRolloutSites       = 20000
	MaxRolloutConcurrency = 1000
	// MaxRolloutNameBytes bounds Sites and Canaries together. Larger rollouts use Selectors.
	MaxRolloutNameBytes = 150 << 10
	// maxRolloutRest bounds the texts of all the other lists and maps together.
	maxRolloutRest = 16 << 10
)

var (
	rolloutName = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$`)
	weekdays    = []string{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}
)

// Problems returns everything that is wrong with the request, each with its Field. Selectors, label
// names and time zones are checked when the sites are chosen.
func (r RolloutRequest) Problems() (problems []Problem) {
	check := func(ok bool, field, format string, args ...any) {
		if !ok {
			problems = append(problems, Problem{Field: field, Cause: Clip(fmt.Sprintf(format, args...))})
		}
	}
	const nameRule = "%q is not a name of lower-case letters, digits, '-' and '.'"
	check(rolloutName.MatchString(r.Name), "name", nameRule, r.Name)
	for _, list := range []struct {
		field string
		names []string
	}{{"sites", r.Sites}, {"canaries", r.Canaries}, {"after", r.After}} {
		for i, name := range list.names {
			check(rolloutName.MatchString(name), fmt.Sprintf("%s[%d]", list.field, i), nameRule, name)
		}
	}
	for i, policy := range r.Policies {
		parts := strings.Split(policy, "/")
		check(len(parts) <= 2 && rolloutName.MatchString(parts[0]) && rolloutName.MatchString(parts[len(parts)-1]),
			fmt.Sprintf("policies[%d]", i), "%q is not <name> or <namespace>/<name>", policy)
	}
	undoes := r.Undo != ""
	if undoes {
		check(rolloutName.MatchString(r.Undo), "undo", nameRule, r.Undo)
		check(r.Undo != r.Name, "undo", "a rollout cannot undo itself; give this one another name")
		check(len(r.Sites)+len(r.Selectors)+len(r.Policies) == 0 && r.Upgrade == nil, "undo",
			"takes its sites and policies from %s; leave out sites, selectors, policies and upgrade", r.Undo)
	}
	check(!r.AnyTime || undoes && r.Window == nil, "anyTime", "is only for an undo with no window")
	check(undoes || len(r.Sites)+len(r.Selectors)+len(r.Canaries) > 0, "sites", "no site is chosen; give sites or selectors")
	check(textSize(r.Sites, r.Canaries) <= MaxRolloutNameBytes, "sites",
		"the names take over %d KiB; choose the sites with selectors", MaxRolloutNameBytes>>10)
	check(r.restSize() <= maxRolloutRest, "", "the selectors, policies, labels and texts take over %d KiB together", maxRolloutRest>>10)
	changes := undoes || r.Upgrade != nil || len(r.Policies) > 0
	check(changes || r.Move != nil, "policies", "there is nothing to do; give an upgrade, policies or both")
	if check(r.Confirm == "" || r.Move != nil, "confirm", "is only for a rollout that moves sites"); r.Move != nil {
		_, err := r.Move.Timeout()
		check(err == nil, "move.stepTimeout", "%q is not a duration such as 45m or 2h", r.Move.StepTimeout)
		check(rolloutName.MatchString(r.Move.To), "move.to", "must name the hub that the sites go to")
		check(!changes, "move", "goes with no upgrade, policies or undo; give those a rollout of their own, with `after`")
	}
	problems = append(problems, r.upgradeProblems()...)
	check(!r.Approval || len(r.Canaries) > 0, "approval", "comes after the canaries, and there are none")
	check(!r.ApprovalByOther || r.Approval, "approvalByOther", "needs approval: true")
	check(!slices.Contains(r.After, r.Name), "after", "a rollout cannot wait for itself")
	check(r.MaxConcurrency >= 1 && r.MaxConcurrency <= MaxRolloutConcurrency, "maxConcurrency",
		"must be from 1 to %d", MaxRolloutConcurrency)
	for i, spread := range r.Spread {
		check(spread.Label != "" && spread.Max >= 1, fmt.Sprintf("spread[%d]", i), "needs a label, and a max of 1 or more")
	}
	check(r.Budget(1) >= 0, "failureBudget", "%q is not a count such as 3, or a share such as 5%%", r.FailureBudget)
	for _, d := range [][2]string{{"expectedDuration", r.ExpectedDuration}, {"siteTimeout", r.SiteTimeout}, {"timeout", r.Timeout}} {
		check(d[1] == "" || Duration(d[1]) > 0, d[0], "%q is not a duration such as 45m or 2h", d[1])
	}
	if w := r.Window; w != nil {
		start, end := ClockTime(w.Start), ClockTime(w.End)
		check(start >= 0, "window.start", "%q is not a time of day such as 01:30", w.Start)
		check(end >= 0, "window.end", "%q is not a time of day such as 05:00", w.End)
		for i, day := range w.Days {
			check(slices.Contains(weekdays, day), fmt.Sprintf("window.days[%d]", i),
				"%q is not one of %s", day, strings.Join(weekdays, ", "))
		}
		check(r.ExpectedDuration != "", "expectedDuration", "is needed with a window, since a site starts only if that much of it is left")
		check(start < 0 || end < 0 || Duration(r.ExpectedDuration) < w.Length(), "expectedDuration",
			"does not fit in the window, which lasts %s", w.Length())
	}
	return problems
}

// Steps returns what the request does on each site.
func (r RolloutRequest) Steps() OperationSteps {
	return OperationSteps{Upgrade: r.Upgrade, Policies: r.Policies, OnStart: r.OnStart, OnSuccess: r.OnSuccess, Move: r.Move}
}

// Unconfirmed says why the request may not start as it is, or "".
func (r RolloutRequest) Unconfirmed() string {
	if r.Move == nil || r.Confirm == r.Name {
		return ""
	}
	return "it moves sites to another hub, so `confirm` must repeat its name, " + r.Name
}

func (r RolloutRequest) restSize() int {
	size := textSize(r.Selectors, r.Policies, r.After, []string{r.Reason, r.By})
	for _, spread := range r.Spread {
		size += textSize([]string{spread.Label, "max"})
	}
	if r.Window != nil {
		size += textSize(r.Window.Days, []string{r.Window.TimeZone})
	}
	for _, marks := range []ClusterMarks{r.OnStart, r.OnSuccess} {
		size += textSize(marks.RemoveLabels, marks.RemoveAnnotations)
		for _, added := range []map[string]string{marks.AddLabels, marks.AddAnnotations} {
			for key, value := range added { //workflowcheck:ignore a sum has no order
				size += textSize([]string{key, value})
			}
		}
	}
	return size
}

// textSize is what the texts take as JSON.
func textSize(lists ...[]string) (size int) {
	for _, text := range slices.Concat(lists...) {
		size += len(text) + len(`"",`)
	}
	return size
}

// Budget returns how many of that many sites may fail, rounded down, or -1 if it is malformed.
func (r RolloutRequest) Budget(sites int) int {
	if number, isShare := strings.CutSuffix(r.FailureBudget, "%"); isShare {
		if share, err := strconv.ParseFloat(number, 64); err == nil && share >= 0 && share <= 100 {
			return int(share*float64(sites)/100 + 1e-9)
		}
	} else if count, err := strconv.Atoi(number); number == "" || err == nil && count >= 0 {
		return count
	}
	return -1
}

// Duration returns the value of a request's duration, or 0 if it is empty or malformed.
func Duration(text string) time.Duration {
	d, _ := time.ParseDuration(text)
	return d
}

// ClockTime returns a time of day as the time since midnight, or -1 if it is malformed.
func ClockTime(text string) time.Duration {
	t, err := time.Parse("15:04", text)
	if err != nil {
		return -1
	}
	return time.Duration(t.Hour())*time.Hour + time.Duration(t.Minute())*time.Minute
}

// Length is how long the window lasts on a day on which the clocks do not change. A window that
// ends when it starts lasts a day.
func (w RolloutWindow) Length() time.Duration {
	length := ClockTime(w.End) - ClockTime(w.Start)
	if length <= 0 {
		length += 24 * time.Hour
	}
	return length
}

// OpensOn reports whether the window opens on that day of the week.
func (w RolloutWindow) OpensOn(day time.Weekday) bool {
	return len(w.Days) == 0 || slices.Contains(w.Days, weekdays[day])
}
