package contract

import (
	"cmp"
	"fmt"
	"slices"
)

// RolloutPrepare paces the preparation that a rollout with a seed or a pre-cache gives its sites ahead of their turns.
type RolloutPrepare struct {
	// MaxConcurrency is that of the rollout unless set, and SiteTimeout 4h.
	MaxConcurrency int    `json:"maxConcurrency,omitempty"`
	SiteTimeout    string `json:"siteTimeout,omitempty"`
	// WhilePaused keeps a pause from holding the preparation.
	WhilePaused bool `json:"whilePaused,omitempty"`
}

// RolloutStep is one action of a rollout's upgrade. A site takes the steps in order, and passes over one that is not for it.
type RolloutStep struct {
	Action UpgradeAction `json:"action,omitempty"`
	Only   UpgradeOnly   `json:"only,omitempty"`
	// MaxConcurrency, if set, bounds the sites in this step. SiteTimeout is the rollout's unless set.
	MaxConcurrency int    `json:"maxConcurrency,omitempty"`
	SiteTimeout    string `json:"siteTimeout,omitempty"`
	// AfterAll holds the step until no site has an earlier one to do.
	AfterAll bool `json:"afterAll,omitempty"`
}

// Name is the action, or "upgrade" for the whole one.
func (s RolloutStep) Name() string { return cmp.Or(string(s.Action), "upgrade") }

// The limits of a rollout's steps.
const (
	// MaxPrepareConcurrency is how many sites may be prepared ahead, beside MaxRolloutConcurrency others.
	MaxPrepareConcurrency = 250
	maxRolloutSteps       = 8
)

// RolloutProgress is how far the sites are with one step.
type RolloutProgress struct {
	Name        string `json:"name"`
	Concurrency int    `json:"concurrency"`
	// Past counts the sites that have done it or passed over it, and Waiting those whose next step it is.
	Past     int `json:"past"`
	UnderWay int `json:"underWay"`
	Waiting  int `json:"waiting"`
}

// Course is the steps that a request has for each site. There is at least one.
type Course []RolloutStep

// Course returns the request's Plan, or else the steps that its upgrade implies.
func (r RolloutRequest) Course() Course {
	u := r.Upgrade
	switch {
	case u == nil:
		return Course{{}}
	case len(r.Plan) > 0:
		return r.Plan
	case u.Only == "" && (u.Seed != nil || u.PreCache != nil) &&
		(u.Action == "" || u.Action == UpgradeActionPrepare && len(r.Policies) > 0):
		prepare := RolloutStep{Action: UpgradeActionPrepare, MaxConcurrency: r.Prepare.MaxConcurrency, SiteTimeout: r.Prepare.SiteTimeout}
		return Course{prepare, {}}
	default:
		return Course{{Action: u.Action, Only: u.Only}}
	}
}

// isCleanup is true of a step that only the failure of an earlier one leads to.
func (c Course) isCleanup(step int) bool { return step > 0 && c[step].Only == OnlyFailed }

// Next returns the step for a site that is past the given one, or 0 if there is none.
func (c Course) Next(step int) int {
	for next := step + 1; next < len(c); next++ {
		if !c.isCleanup(next) {
			return next
		}
	}
	return 0
}

// Cleanup returns the step for a site that has failed in the given one, or 0 if there is none.
func (c Course) Cleanup(step int) int {
	for next := step + 1; next < len(c) && !c[step].Action.Follows(); next++ {
		if c[next].Action == UpgradeActionDiscard {
			return next
		}
	}
	return 0
}

// Ahead reports whether a step prepares for a later one. It then waits for no canary, window or neighbour, and has places of its own.
func (c Course) Ahead(step int) bool {
	return c[step].Action == UpgradeActionPrepare && c.Next(step) > 0
}

// StepNames names the steps of the request's course, unless it has no plan and only a whole upgrade or policies.
func (r RolloutRequest) StepNames() (names []string) {
	course := r.Course()
	if len(r.Plan) == 0 && len(course) == 1 && course[0].Action == "" {
		return nil
	}
	for i, step := range course {
		switch {
		case r.At(i).Upgrade == nil:
			names = append(names, "policies")
		case course.isCleanup(i):
			names = append(names, step.Name()+" after a failure")
		default:
			names = append(names, step.Name())
		}
	}
	return names
}

// At returns what a site does in one step of the course. The marks go around all that is not done ahead.
func (r RolloutRequest) At(step int) (steps OperationSteps) {
	course := r.Course()
	onlyPolicies := step > 0 && len(r.Plan) == 0 && r.Upgrade.Action == UpgradeActionPrepare
	if r.Upgrade != nil && !onlyPolicies {
		upgrade := *r.Upgrade
		upgrade.Action, upgrade.Only = course[step].Action, course[step].Only
		steps.Upgrade = &upgrade
	}
	if course.Ahead(step) || course.isCleanup(step) {
		return steps
	}
	if step == 0 || course.Ahead(0) && step == course.Next(0) {
		steps.OnStart = r.OnStart
	}
	if course.Next(step) == 0 {
		steps.Policies, steps.OnSuccess, steps.Move = r.Policies, r.OnSuccess, r.Move
	}
	return steps
}

// Disruptive reports whether the steps may take a site out of service, which is what a freeze holds.
func (s OperationSteps) Disruptive() bool {
	return len(s.Policies) > 0 || s.Upgrade == nil || s.Upgrade.Action == "" || s.Upgrade.Action == UpgradeActionRollback
}

// OnlyPrepares reports whether the request does no more than prepare its sites.
func (r RolloutRequest) OnlyPrepares() bool {
	course := r.Course()
	return course[0].Action == UpgradeActionPrepare && course.Next(0) == 0
}

// upgradeProblems judges the upgrade as each step will ask for it.
func (r RolloutRequest) upgradeProblems() (problems []Problem) {
	add := func(field, cause string) {
		if p := (Problem{Field: field, Cause: Clip(cause)}); !slices.Contains(problems, p) {
			problems = append(problems, p)
		}
	}
	pace := func(field string, sites, most int, timeout string) {
		if sites < 0 || sites > most {
			add(field+".maxConcurrency", fmt.Sprintf("must be from 1 to %d", most))
		}
		if timeout != "" && Duration(timeout) <= 0 {
			add(field+".siteTimeout", fmt.Sprintf("%q is not a duration such as 45m or 2h", timeout))
		}
	}
	pace("prepare", r.Prepare.MaxConcurrency, MaxPrepareConcurrency, r.Prepare.SiteTimeout)
	switch u := r.Upgrade; {
	case r.Prepare != RolloutPrepare{} && (len(r.Plan) > 0 || !r.Course().Ahead(0)):
		add("prepare", "is for a rollout with no plan, whose upgrade has a seed or a preCache and does more than prepare")
	case len(r.Plan) > maxRolloutSteps:
		return []Problem{{Field: "plan", Cause: fmt.Sprintf("has more than %d entries", maxRolloutSteps)}}
	case len(r.Plan) > 0 && (u == nil || u.Action != "" || u.Only != "" || len(r.Policies) > 0):
		return []Problem{{Field: "plan", Cause: "needs an upgrade with no action or only of its own, and no policies"}}
	}
	if r.Upgrade == nil {
		return problems
	}
	if len(r.Plan) == 0 {
		for _, p := range r.Upgrade.faultsInRollout() {
			add(join("upgrade", p.Field), p.Cause)
		}
	}
	for i, step := range r.Plan {
		field := fmt.Sprintf("plan[%d]", i)
		pace(field, step.MaxConcurrency, MaxRolloutConcurrency, step.SiteTimeout)
		if r.Course().isCleanup(i) && step.Action != UpgradeActionDiscard {
			add(field+".only", "can be failed after another step only for a discard")
		}
		for _, p := range r.At(i).Upgrade.faultsInRollout() {
			if p.Field == "action" || p.Field == "only" {
				add(join(field, p.Field), p.Cause)
			} else {
				add(join("upgrade", p.Field), p.Cause)
			}
		}
	}
	return problems
}

func join(path, field string) string {
	if field == "" {
		return path
	}
	return path + "." + field
}
