package workflows

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// fleet is a rollout's stage, with a model of its sites. It checks every start against the
// request by its own account, and not by the rollout's.
type fleet struct {
	*stage
	request  contract.RolloutRequest
	clusters []rollout.Cluster
	roster   rollout.Roster
	// behave says how long a site takes, and how it ends. SitePending is a busy site.
	behave func(site string, attempt int) (time.Duration, contract.SiteResult)
	// told, if set, sees each new operation first, and takes the place of the checks.
	told    func(now time.Time, order wire.Order)
	missing string
	gone    bool
	blocker string
	// failing is how many more activities fail after having had their effect.
	failing int
	// checkpoint is the one on the hub.
	checkpoint wire.RolloutCheckpoint
	hubDown    bool
	// content is that of the policy now, and unplaced the sites that it is not placed on.
	content  string
	unplaced []string
	// answers take the place of the activities that they name.
	answers map[string]func(input []byte) any

	// limit is the most sites that may be under way, and retries the retry-failed commands so far.
	limit, retries int
	queue          []sighting
	operations     map[string]*visit
	underWay       map[string]*visit
	visits         map[string][]*visit
	peak           int

	// events is an upper estimate of the run's history, since the test environment keeps none.
	events, eventsOfRun, mostEvents, largestPayload int
}

type visit struct {
	id, site    string
	pin         string
	began, ends time.Time
	result      contract.SiteResult
	cancelled   bool
}

type sighting struct {
	at     time.Time
	report contract.OperationReport
}

// Each counts its own events, a workflow task, both upserts, and a timer started and cancelled.
const eventsOfActivity, eventsOfSignal = 10, 8

func newFleet(t testing.TB, sites int, request contract.RolloutRequest) *fleet {
	request.Name, request.Policies, request.Selectors = "spring", []string{"p"}, []string{"fleet"}
	f := &fleet{
		request: request, limit: request.MaxConcurrency, content: "a",
		operations: map[string]*visit{}, underWay: map[string]*visit{}, visits: map[string][]*visit{},
		behave: func(string, int) (time.Duration, contract.SiteResult) {
			return 10 * time.Minute, contract.SiteSucceeded
		},
	}
	for i := range sites {
		f.clusters = append(f.clusters, rollout.Cluster{Name: siteName(i), Managed: true, Labels: map[string]string{"fleet": "", "cell": fmt.Sprint(i / 4)}})
	}
	f.stage = &stage{t: t, id: contract.RolloutWorkflowID(request.Name), play: f.play}
	f.scheduled = func(_ string, input []byte) { f.account(eventsOfActivity, len(input)) }
	f.carrying = func(input []byte) { f.account(0, len(input)) }
	f.prepare = func() any { return contract.RolloutInput{Request: f.request} }
	return f
}

func siteName(i int) string { return fmt.Sprintf("site-%05d", i) }

func (f *fleet) roll(script func()) {
	f.run(contract.WorkflowRollout, func() {
		// The stage then cancels the rollout, which would wait for sites that no longer report.
		defer func() { f.gone = true }()
		script()
	})
}

func (f *fleet) account(events, payload int) {
	if f.eventsOfRun != f.runs {
		f.events, f.eventsOfRun = 0, f.runs
	}
	f.events += events
	f.mostEvents, f.largestPayload = max(f.mostEvents, f.events), max(f.largestPayload, payload)
}

func (f *fleet) play(ctx workflow.Context, name string, input []byte) (result any, err error) {
	if err := workflow.Sleep(ctx, 100*time.Millisecond); err != nil {
		return nil, err
	}
	if answer := f.answers[name]; answer != nil {
		return answer(input), nil
	}
	switch name {
	case "DrawUpRoster":
		order := decoded[wire.RosterOrder](input)
		if f.roster, err = rollout.Choose(order.Request, f.clusters); err != nil {
			return nil, flow.Refused(err)
		}
		result = wire.Drawn{Pin: f.pin(), RosterRef: wire.RosterRef{
			Rollout: order.Request.Name, ID: order.ID, Sites: len(f.roster.Sites), Canaries: f.roster.Canaries, Rules: wire.RolloutRules,
		}}
	case "CheckPolicies":
		if what := rollout.Changes(decoded[wire.PinCheck](input).Pin, f.pin()); what != "" {
			result = wire.PinChange{What: what, Now: f.pin()}
		}
	case "CheckpointRollout":
		if f.hubDown {
			return nil, temporal.NewApplicationError("the hub does not answer", "")
		}
		if next := decoded[wire.RolloutCheckpoint](input); next.Serial > f.checkpoint.Serial {
			f.checkpoint = next
		}
		result = f.checkpoint
	case "FindBlocker":
		result = f.blocker
	case "PickSites":
		result, err = f.pick(decoded[wire.Picking](input))
	case "TellSites":
		result = f.tell(workflow.Now(ctx), decoded[wire.Orders](input))
	}
	if f.failing > 0 {
		f.failing--
		return nil, temporal.NewApplicationError("the worker died", "")
	}
	output, _ := json.Marshal(result)
	f.account(0, len(output))
	return result, err
}

func (f *fleet) pin() contract.Pin {
	return contract.Pin{{Policy: "ztp/p", Content: f.content, Commit: "commit-" + f.content}}
}

func (f *fleet) pick(picking wire.Picking) (wire.Answer, error) {
	if picking.Pin != "" && picking.Pin != f.pin().Digest() {
		return wire.Answer{Changed: true}, nil
	}
	answer, err := rollout.Pick(f.roster, picking.Question)
	for i, start := range answer.Starts {
		if slices.Contains(f.unplaced, start.Name) {
			answer.Starts[i].Skip = "have no policy"
		}
	}
	return answer, err
}

func (f *fleet) tell(now time.Time, orders wire.Orders) (missing []string) {
	for _, order := range orders.Sites {
		order.OperationSteps = orders.Steps
		switch v := f.operations[order.ID]; {
		case order.Site == f.missing || f.gone:
			missing = append(missing, order.ID)
		case v == nil:
			f.begin(now, order)
		case order.Cancel && v.result == contract.SiteStalled && v.ends.After(now):
			v.cancelled = true
			f.post(now, v, v.result)
		case v.result == contract.SiteStalled && v.ends.After(now):
			f.post(now, v, v.result)
		case !v.ends.After(now):
			f.post(now, v, v.result)
		case order.Cancel:
			f.queue = slices.DeleteFunc(f.queue, func(s sighting) bool { return s.report.ID == v.id })
			v.ends, v.result = now, contract.SiteFailed
			f.post(now, v, v.result)
		}
	}
	return missing
}

func (f *fleet) begin(now time.Time, order wire.Order) {
	v := &visit{id: order.ID, site: order.Site, pin: order.Pin, began: now}
	if f.told != nil {
		f.told(now, order)
	}
	takes, result := f.behave(order.Site, len(f.visits[order.Site]))
	f.operations[order.ID] = v
	if order.Cancel || result == contract.SitePending || !order.StartBy.IsZero() && now.After(order.StartBy) {
		v.ends, v.result = now, contract.SitePending
		f.post(now, v, v.result)
		return
	}
	if f.told == nil {
		f.check(now, order)
	}
	f.underWay[order.Site], f.visits[order.Site] = v, append(f.visits[order.Site], v)
	f.peak = max(f.peak, len(f.underWay))
	switch v.ends, v.result = now.Add(takes), result; {
	case result == contract.SiteStalled:
		f.post(now.Add(takes/10), v, contract.SiteStalled)
		f.post(v.ends, v, contract.SiteSucceeded)
	case v.ends.After(order.Deadline):
		v.ends, v.result = order.Deadline, contract.SiteFailed
		fallthrough
	default:
		f.post(v.ends, v, v.result)
	}
}

func (f *fleet) check(now time.Time, order wire.Order) {
	assert.Less(f.t, len(f.underWay), f.limit, "concurrency")
	assert.Nil(f.t, f.underWay[order.Site], "%s runs twice at once", order.Site)
	earlier := slices.DeleteFunc(slices.Clone(f.visits[order.Site]), func(v *visit) bool { return v.pin != order.Pin })
	assert.LessOrEqual(f.t, len(earlier), f.retries, "%s runs again unasked", order.Site)
	assert.False(f.t, len(earlier) > 0 && earlier[len(earlier)-1].result != contract.SiteFailed, "%s runs again after a success", order.Site)

	var index int
	_, _ = fmt.Sscanf(order.Site, "site-%d", &index)
	for _, spread := range f.request.Spread {
		neighbours := 0
		for i := index / 4 * 4; i < index/4*4+4; i++ {
			if f.underWay[siteName(i)] != nil {
				neighbours++
			}
		}
		assert.Less(f.t, neighbours, spread.Max, "neighbours of %s", order.Site)
	}
	if window := f.request.Window; window != nil {
		zone, err := time.LoadLocation(f.clusters[index].TimeZone)
		assert.NoError(f.t, err)
		for _, moment := range []time.Time{now, now.Add(contract.Duration(f.request.ExpectedDuration)), order.Deadline} {
			clock := moment.In(zone).Format("15:04:05")
			assert.True(f.t, clock >= window.Start+":00" && clock <= window.End+":00", "%s is under way at %s in %s", order.Site, clock, zone)
		}
	}
}

func (f *fleet) post(at time.Time, v *visit, result contract.SiteResult) {
	report := contract.OperationReport{ID: v.id, Result: result, Cause: string(result) + " on storage", Message: "no quorum at " + v.site}
	report.Finishing = v.cancelled && result == contract.SiteStalled
	i, _ := slices.BinarySearchFunc(f.queue, at, func(s sighting, at time.Time) int { return s.at.Compare(at.Add(1)) })
	f.queue = slices.Insert(f.queue, i, sighting{at, report})
}

// send delivers signals in one workflow task, with the history as long as it would be by now.
func (f *fleet) send(name string, payloads ...any) {
	f.account(eventsOfSignal+len(payloads)-1, 0)
	events := f.events
	f.env.RegisterDelayedCallback(func() { f.env.SetCurrentHistoryLength(events) }, 0)
	for _, payload := range payloads[1:] {
		f.env.SignalWorkflowSkippingWorkflowTask(name, payload)
	}
	f.signal(name, payloads[0])
}

// pass lets time go by, while the sites report.
func (f *fleet) pass(span time.Duration) {
	const tick = 5 * time.Second
	for until := f.env.Now().Add(span); !f.ended && f.env.Now().Before(until); {
		var due []any
		for len(f.queue) > 0 && !f.queue[0].at.After(f.env.Now()) {
			report := f.queue[0].report
			if v := f.operations[report.ID]; report.Result != contract.SiteStalled && f.underWay[v.site] == v {
				delete(f.underWay, v.site)
			}
			due, f.queue = append(due, report), f.queue[1:]
		}
		pause := tick
		if len(due) > 0 {
			// The first is sent last.
			f.send(contract.SignalOperationReport, append(due[len(due)-1:], due[:len(due)-1]...)...)
		} else if pause = time.Minute; len(f.queue) > 0 {
			pause = max(tick, min(pause, f.queue[0].at.Sub(f.env.Now())))
		}
		f.after(min(pause, max(until.Sub(f.env.Now()), time.Millisecond)))
	}
}

func (f *fleet) command(name string, c contract.RolloutCommand) {
	if name == contract.CommandRetryFailed {
		f.retries++
	}
	f.limit = max(f.limit, c.Concurrency)
	f.send(name, c)
	f.after(time.Second)
	// Sites that were picked before the command have been told by now, unless telling fails.
	if c.Concurrency > 0 && f.failing == 0 && !f.ended && f.status().Running+f.status().Stalled <= max(len(f.underWay), c.Concurrency) {
		f.limit = f.status().Concurrency
	}
}

func (f *fleet) status() contract.RolloutStatus { return ask[contract.RolloutStatus](f.stage) }

func (f *fleet) is(phase contract.RolloutPhase, says ...string) contract.RolloutStatus {
	f.t.Helper()
	status := f.status()
	require.Equal(f.t, phase, status.Phase, status.Message)
	require.Equal(f.t, status.Total, status.Pending+status.Running+status.Stalled+status.Succeeded+status.Failed+status.Skipped)
	for _, text := range says {
		require.Contains(f.t, status.Message, text)
	}
	return status
}

// fail makes the first attempt on each of the given sites fail.
func (f *fleet) fail(sites ...int) {
	f.behave = func(site string, attempt int) (time.Duration, contract.SiteResult) {
		if attempt == 0 && slices.ContainsFunc(sites, func(i int) bool { return siteName(i) == site }) {
			return 5 * time.Minute, contract.SiteFailed
		}
		return 10 * time.Minute, contract.SiteSucceeded
	}
}
