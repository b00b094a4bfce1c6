package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// limit is how many sites may be in a step at once.
func (r *roller) limit(course contract.Course, step int) int {
	own := cmp.Or(course[step].MaxConcurrency, r.Status.Concurrency)
	if course.Ahead(step) {
		return min(own, contract.MaxPrepareConcurrency)
	}
	return min(own, r.Status.Concurrency)
}

// inTurn counts the sites that have one of the rollout's places. Those that are prepared ahead, or cut off, have none.
func (r *roller) inTurn() (sites int) {
	course := r.request.Course()
	for _, f := range r.Active {
		if !course.Ahead(f.Step) && !f.Cut {
			sites++
		}
	}
	return sites
}

// freeIn returns how many sites may begin a step now.
func (r *roller) freeIn(step int) int {
	course := r.request.Course()
	free := r.limit(course, step)
	for _, f := range r.Active {
		if f.Step == step && !f.Cut {
			free--
		}
	}
	if !course.Ahead(step) {
		return max(0, min(free, r.free()))
	}
	if len(r.Doubted) > 0 {
		return 0
	}
	switch r.Status.Phase {
	case contract.RolloutCanaries, contract.RolloutRolling, contract.RolloutAwaitingApproval:
	case contract.RolloutPaused:
		if !r.request.Prepare.WhilePaused || r.Status.Reason != contract.ReasonRolloutPaused || !r.Unblocked || r.Checkpoints.Restored {
			return 0
		}
	default:
		return 0
	}
	return max(0, free)
}

// mayStart reports whether any site could start now.
func (r *roller) mayStart() bool {
	return r.free() > 0 || r.Status.Pending > 0 && r.request.Course().Ahead(0) && r.freeIn(0) > 0
}

// lanes is nil for a rollout that only upgrades, enforces or both, in one step.
func (r *roller) lanes() (lanes []wire.Lane) {
	course := r.request.Course()
	for step := range len(r.request.StepNames()) {
		lanes = append(lanes, wire.Lane{
			Free: r.freeIn(step), Ahead: course.Ahead(step), AfterAll: course[step].AfterAll, Unfrozen: !r.request.At(step).Disruptive(),
		})
	}
	return lanes
}

// stepTimeout is a site's time for one step.
func (r *roller) stepTimeout(step int) time.Duration {
	course := r.request.Course()
	if own := contract.Duration(course[step].SiteTimeout); own > 0 || course.Ahead(step) {
		return cmp.Or(own, defaultSiteTimeout)
	}
	return r.siteTimeout()
}

// goesOn moves a site that has done a step, or that the step is not for, to its next one, if there is any.
func (r *roller) goesOn(f wire.ActiveSite, result contract.SiteResult) bool {
	next := r.request.Course().Next(f.Step)
	if next == 0 || result != contract.SiteSucceeded && result != contract.SiteSkipped {
		return false
	}
	r.Board.MoveTo(f.Site, next)
	return true
}

// cleanUp has a site that failed discard what that left, if the course says so. The site keeps its place meanwhile, and its result.
func (r *roller) cleanUp(f wire.ActiveSite) {
	step, now := r.request.Course().Cleanup(f.Step), r.clock()
	if step == 0 || r.Ending != "" {
		return
	}
	r.Launched++
	r.Active = append(r.Active, wire.ActiveSite{
		Site: f.Site, Name: f.Name, Number: r.Launched, Step: step, Cleaning: true,
		Began: r.offset(now), Tell: r.offset(now), Deadline: r.offset(now.Add(r.stepTimeout(step))),
	})
}

// takeCleanupReport waits for no cleanup that stalls, which could hold a place for ever.
func (r *roller) takeCleanupReport(i int, report contract.OperationReport) {
	f := r.Active[i]
	if report.Result == contract.SiteRunning {
		r.Active[i].Finishing = report.Finishing
		return
	}
	cleaned := report.Result == contract.SiteSucceeded || report.Result == contract.SiteSkipped
	if !cleaned && r.Board.Marks.Result(f.Site) == contract.SiteFailed {
		report.Result, report.Cause = contract.SiteFailed, r.Board.Cause(f.Site)+", and were not cleaned up"
		r.Board.Record(f.Site, f.Name, report)
	}
	r.Active = slices.Delete(r.Active, i, i+1)
	r.pickSoon()
}

// stepsOf returns what an active site is to do.
func (r *roller) stepsOf(f wire.ActiveSite) contract.OperationSteps {
	steps := r.request.At(f.Step)
	if f.Cleaning {
		// A site that failed for another reason may have a sound preparation.
		steps = contract.OperationSteps{Upgrade: steps.Upgrade}
		steps.Upgrade.Only = contract.OnlyFailed
	}
	return steps
}

// rewind sends the sites that are to be retried back to their first step, since a failure may have cost them their preparation.
func (r *roller) rewind() {
	for site := range r.Board.Steps {
		switch r.Board.Marks.Result(site) {
		case contract.SiteSkipped:
			r.Board.Steps[site] = 0
		case contract.SiteFailed:
			r.rewindFailed(site)
		}
	}
}

func (r *roller) rewindFailed(site int) {
	if step := r.Board.Steps.Of(site); step > 0 && !r.request.Course()[step].Action.Follows() {
		r.Board.Steps[site] = 0
	}
}

func (r *roller) stepProgress() (progress []contract.RolloutProgress) {
	course := r.request.Course()
	for step, name := range r.request.StepNames() {
		// Only a failure leads to a cleanup, and no site is counted there.
		if step > 0 && course.Next(step-1) != step {
			continue
		}
		p := contract.RolloutProgress{Name: name, Concurrency: r.limit(course, step)}
		for site := range r.Board.Marks {
			switch at, result := r.Board.Steps.Of(site), r.Board.Marks.Result(site); {
			case at > step || at == step && result == contract.SiteSucceeded:
				p.Past++
			case at < step:
			case result == contract.SitePending:
				p.Waiting++
			case result == contract.SiteRunning || result == contract.SiteStalled:
				p.UnderWay++
			}
		}
		progress = append(progress, p)
	}
	return progress
}
