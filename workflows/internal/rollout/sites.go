package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	defaultSiteTimeout = 4 * time.Hour
	// silence is how long past its deadline a site may say nothing before it is asked again.
	silence = 10 * time.Minute
	// ordersAtOnce keeps an activity's input within the bound on a payload.
	ordersAtOnce = 250
	pickInterval = 250 * time.Millisecond
)

func (r *roller) offset(t time.Time) int64 { return t.Sub(r.Status.Started).Milliseconds() }

func (r *roller) at(offset int64) time.Time {
	return r.Status.Started.Add(time.Duration(offset) * time.Millisecond)
}

func (r *roller) operationID(f wire.ActiveSite) string {
	return fmt.Sprintf("%s-%d", r.Roster.ID, f.Number)
}

// free returns how many sites may start now.
func (r *roller) free() int {
	rolls := r.Status.Phase == contract.RolloutCanaries || r.Status.Phase == contract.RolloutRolling
	if !rolls || r.Status.Pending == 0 || len(r.Doubted) > 0 {
		return 0
	}
	return max(0, r.Status.Concurrency-r.inTurn())
}

// pickSites fills each place as it comes free, so that one slow site never idles the rest.
func (r *roller) pickSites(ctx workflow.Context) error {
	now := r.clock()
	question := wire.Question{
		Marks: r.Board.Marks, Among: r.Roster.Sites, Free: r.free(), Concurrency: r.Status.Concurrency, Spread: r.request.Spread,
		Window: r.request.Window, Expected: contract.Duration(r.request.ExpectedDuration), Typical: r.typical(), Now: now,
		Lanes: r.lanes(), Steps: r.Board.Steps,
	}
	if !r.PastCanaries {
		question.Among = r.Roster.Canaries
	}
	r.NextPick, r.PickedAt = time.Time{}, now
	picking, again := wire.Picking{Roster: r.Roster, Serial: r.Checkpoints.Serial, Question: question}, now
	if picking.Pin = r.pin(); picking.Pin != "" {
		picking.Steps, picking.Pins = r.request.Steps(), r.hubPins()
	}
	err := call(ctx, r, "Pick the sites that may start", flow.Rollouts.PickSites, picking, func(answer wire.Answer) {
		if picking.Pin != r.pin() {
			return
		}
		r.resumeClock()
		// A command or a failure may have come while the question was out.
		if question.Lanes == nil {
			answer.Starts = answer.Starts[:min(len(answer.Starts), r.free())]
		}
		for _, start := range answer.Starts {
			switch {
			case r.Board.Marks.Result(start.Site) != contract.SitePending:
			case question.Lanes != nil && r.freeIn(r.Board.Steps.Of(start.Site)) == 0:
			case start.Skip != "":
				r.Board.Record(start.Site, start.Name, contract.OperationReport{Result: contract.SiteSkipped, Cause: start.Skip})
				r.NextPick = now
			default:
				r.launch(start)
			}
		}
		if answer.Changed {
			r.checkSoon()
			r.NextPick = flow.Earliest(r.NextPick, r.clock().Add(r.askAgainIn()))
		}
		if len(answer.Away.Hubs) > 0 && len(r.Away.Hubs) == 0 {
			r.Away, r.NextWatch = answer.Away, r.clock().Add(r.askAgainIn())
		}
		if answer.Frozen > 0 || len(answer.Away.Hubs) > 0 {
			r.stopClock()
			// The signal that a freeze has ended early may be lost.
			r.NextPick = flow.Earliest(r.NextPick, answer.Thaws, r.clock().Add(r.askAgainIn()))
		}
		answer.Starts = nil
		r.Picked, again = answer, flow.Earliest(r.NextPick, answer.NextOpening)
	})
	r.NextPick = again
	return err
}

// typical is how long a site takes, as far as is known.
func (r *roller) typical() time.Duration {
	if r.Finished == 0 {
		return contract.Duration(r.request.ExpectedDuration)
	}
	return r.Took / time.Duration(r.Finished)
}

// pickSoon gathers the places that come free within a hundredth of a site's duration, and within pickInterval.
func (r *roller) pickSoon() {
	longest := pickInterval
	if r.legacy() {
		longest = time.Minute
	}
	r.NextPick = flow.Earliest(r.NextPick, r.PickedAt.Add(min(r.typical()/100, longest)), r.clock().Add(time.Minute))
	r.woken = true
}

func (r *roller) launch(start wire.Start) {
	now, step := r.clock(), r.Board.Steps.Of(start.Site)
	// A preparation may come days before the first turn.
	if timeout := contract.Duration(r.request.Timeout); timeout > 0 && r.Expires.IsZero() && !r.request.Course().Ahead(step) {
		r.Expires = now.Add(timeout)
	}
	r.Launched++
	f := wire.ActiveSite{Site: start.Site, Name: start.Name, Number: r.Launched, Began: r.offset(now), Tell: r.offset(now), Step: step}
	f.Deadline = r.offset(flow.Earliest(now.Add(r.stepTimeout(step)), start.Closes, r.Expires))
	if !start.Closes.IsZero() {
		f.StartBy = r.offset(start.Closes.Add(-contract.Duration(r.request.ExpectedDuration)))
	}
	r.Active = append(r.Active, f)
	r.Board.Start(start.Site)
}

// siteTimeout shares out a Timeout as TALM does among its batches.
func (r *roller) siteTimeout() time.Duration {
	rounds := func(sites int) int { return (sites + r.request.MaxConcurrency - 1) / r.request.MaxConcurrency }
	share := contract.Duration(r.request.Timeout) / time.Duration(rounds(r.Roster.Canaries)+rounds(r.Roster.Sites-r.Roster.Canaries))
	return cmp.Or(contract.Duration(r.request.SiteTimeout), share, defaultSiteTimeout)
}

// tellSites sends the operations that are new or cancelled, and repeats those of silent sites.
func (r *roller) tellSites(ctx workflow.Context) error {
	now, cancel := r.offset(r.clock()), r.Ending != ""
	first := r.Active[slices.IndexFunc(r.Active, func(f wire.ActiveSite) bool { return f.Tell <= now })]
	orders := wire.Orders{Serial: r.Checkpoints.Serial, Steps: r.stepsOf(first), Roster: r.Roster}
	told, pin := map[int]bool{}, r.pin()
	if len(orders.Steps.Policies) == 0 {
		pin = ""
	} else {
		orders.Pins = r.hubPins()
	}
	for _, f := range r.Active {
		if f.Tell > now || f.Step != first.Step || f.Cleaning != first.Cleaning || len(told) == ordersAtOnce {
			continue
		}
		order := wire.Order{Site: f.Name, Operation: contract.Operation{
			ID: r.operationID(f), Rollout: r.request.Name, Deadline: r.at(f.Deadline), Cancel: cancel, Pin: pin,
		}}
		if f.Number <= r.Repinned && pin != "" {
			order.Pin = outdatedPin
		} else if orders.Pins != nil {
			order.Pin = ""
		}
		if r.request.Window != nil && !f.Cleaning && !r.request.Course().Ahead(f.Step) {
			order.StartBy = r.at(f.StartBy)
		}
		orders.Sites, told[f.Number] = append(orders.Sites, order), true
	}
	summary := fmt.Sprintf("Tell %d sites, from %s on", len(told), orders.Sites[0].Site)
	return call(ctx, r, summary, flow.Rollouts.TellSites, orders, func(missing []string) {
		for i, f := range r.Active {
			// An abort that came meanwhile has yet to be passed on.
			if told[f.Number] && cancel == (r.Ending != "") {
				r.Active[i].Tell = max(now, f.Deadline) + silence.Milliseconds()
				if cancel {
					r.Active[i].Tell = now + silence.Milliseconds()
				}
			}
		}
		for _, id := range missing {
			r.takeReport(contract.OperationReport{
				ID: id, Result: contract.SiteFailed, Cause: "were missing", Message: "ztpflow runs no site of that name",
			})
		}
	})
}

func (r *roller) takeReport(report contract.OperationReport) {
	var number int
	if _, err := fmt.Sscanf(report.ID, r.Roster.ID+"-%d", &number); err != nil {
		return
	}
	i := slices.IndexFunc(r.Active, func(f wire.ActiveSite) bool { return f.Number == number })
	if i < 0 {
		return
	}
	f := r.Active[i]
	if r.woken = true; f.Cleaning {
		r.takeCleanupReport(i, report)
		return
	}
	report, r.Active[i].Finishing = r.besideOutages(f, r.underPin(f, report)), report.Finishing
	defer r.renewExamples()
	// A result that is known from the hub outlasts the cancellation of a restored operation.
	if !r.Board.Marks.Finished(f.Site) && !r.goesOn(f, report.Result) {
		r.Board.Record(f.Site, f.Name, report)
	}
	switch report.Result {
	case contract.SiteRunning, contract.SiteStalled:
		// No step waits for a site that has stalled in an earlier one.
		if len(r.request.Plan) > 1 {
			r.pickSoon()
		}
		return
	case contract.SiteFailed:
		r.cleanUp(f)
	case contract.SitePending:
		r.AskDeferred = cmp.Or(r.AskDeferred, r.clock().Add(r.askAgainIn()))
	case contract.SiteSucceeded:
		if !r.request.Course().Ahead(f.Step) {
			r.Finished, r.Took = r.Finished+1, r.Took+r.clock().Sub(r.at(f.Began))
		}
	}
	r.Active = slices.Delete(r.Active, i, i+1)
	r.pickSoon()
}

// renewExamples asks each site that becomes the example of a cause for its message.
func (r *roller) renewExamples() {
	if r.legacy() {
		return
	}
	for _, i := range r.Board.RenewExamples(r.Active) {
		r.Active[i].Tell = min(r.Active[i].Tell, r.offset(r.clock()))
	}
}

// awaitSites sleeps until a site reports, a command comes, or something falls due.
func (r *roller) awaitSites(ctx workflow.Context) error {
	wake := r.AskDeferred
	if r.mayStart() {
		wake = flow.Earliest(wake, r.NextPick)
	}
	if r.watchesHubs() {
		wake = flow.Earliest(wake, r.NextWatch)
	}
	for _, f := range r.Active {
		wake = flow.Earliest(wake, r.at(f.Tell))
	}
	return r.sleepUntil(ctx, wake)
}
