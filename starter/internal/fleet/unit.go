package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// maxID is Temporal's limit on the length of a workflow id.
const maxID = 1000

// Get asks a unit for its status, and adds the latest progress of what it waits for. If no
// worker answers, it returns only the Summary that the unit last published, with an outage that halts.
func (c *Client) Get(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	if err := checkUnit(unit); err != nil {
		return contract.Status{}, err
	}
	if unit.Kind == contract.KindSite {
		return c.get(ctx, unit)
	}
	parts, err := c.getEach(ctx, unit)
	if err != nil {
		return contract.Status{}, err
	}
	statuses, err := values(parts)
	if err != nil {
		return contract.Status{}, err
	}
	return join.Statuses(statuses), nil
}

// getEach asks a set on each hub that has it.
func (c *Client) getEach(ctx context.Context, unit contract.UnitID) ([]reply[contract.Status], error) {
	hubs, err := c.atEach(ctx, everyHub)
	if errors.Is(err, ErrOutage) {
		// The first hub's memo may still be listed.
		hubs, err = []*Client{c}, nil
	}
	if err != nil {
		return nil, err
	}
	return found(callEach(hubs, func(at *Client) (contract.Status, error) { return at.get(ctx, unit) })), nil
}

func (c *Client) get(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	began := time.Now().UTC()
	status, err := c.ask(ctx, unit)
	silent := ctx.Err() == nil && isTimeout(err)
	if silent || errors.Is(err, ErrOutage) {
		status.Summary, err = c.lastPublished(ctx, unit, err)
	}
	if err != nil {
		return status, err
	}
	if id := c.workflowID(unit); id != unit.String() {
		status.Workflow = id
	}
	status.Outages = affecting(status.Repo, status.Hub, c.Outages(ctx))
	// A query gives up before a worker that has just died is missed.
	if silent && !slices.ContainsFunc(status.Outages, func(o contract.Outage) bool { return o.Halts }) {
		status.Outages = append(status.Outages, contract.Outage{Part: contract.PartWorker, Since: began, Halts: true,
			Message: "no worker has answered for this unit, so this is only what it last published; check that one is running"})
	}
	return status, nil
}

// isTimeout counts Canceled too, which is how gRPC reports a deadline that the server notices first.
func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) ||
		errors.As(err, new(*serviceerror.DeadlineExceeded)) || errors.As(err, new(*serviceerror.Canceled))
}

var quoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// lastPublished reads the visibility store, which answers even while Temporal cannot write. Failing that, it returns the outage.
func (c *Client) lastPublished(ctx context.Context, unit contract.UnitID, outage error) (contract.Summary, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	query := fmt.Sprintf("WorkflowId = '%s' AND ExecutionStatus != 'ContinuedAsNew'", quoting.Replace(c.workflowID(unit)))
	listed, err := c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1})
	runs, units := listed.GetExecutions(), summaries{}
	if err != nil || len(runs) == 0 || units.add(runs[0]) != nil || len(units) == 0 {
		return contract.Summary{}, outage
	}
	if units[0].UnitID != unit || !standsFor(runs[0], units[0].Phase) {
		return contract.Summary{}, outage
	}
	return units[0], nil
}

// standsFor reports whether a run's last state still describes its unit. Temporal also answers for a closed workflow.
func standsFor(run visibility.Run, phase contract.Phase) bool {
	return visibility.IsRunning(run) || phase == contract.Deprovisioned
}

func (c *Client) ask(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	status, err := queryStatus[contract.Status](ctx, c, unit.Kind, unit.Name)
	if run := endedRun(err); run != nil {
		return contract.Status{}, unitEnded(unit, run.GetStatus())
	} else if err != nil {
		return contract.Status{}, err
	}
	run, err := c.temporal.DescribeWorkflowExecution(ctx, c.workflowID(unit), "")
	if err != nil {
		return contract.Status{}, translate(err, c.workflowID(unit))
	}
	if info := run.GetWorkflowExecutionInfo(); !standsFor(info, status.Phase) {
		return contract.Status{}, unitEnded(unit, info.GetStatus())
	}
	for _, activity := range run.GetPendingActivities() {
		overlay(&status, activity)
	}
	return status, nil
}

func unitEnded(unit contract.UnitID, state enums.WorkflowExecutionStatus) error {
	const remedy = "if Git defines it, the server starts it again at its next audit or restart"
	return Errorf(ErrNotFound, "the workflow of %s has ended (%s); %s", unit, state, remedy)
}

func overlay(status *contract.Status, activity *workflow.PendingActivityInfo) {
	if activity.GetState() == enums.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED {
		return
	}
	// An activity may heartbeat something else, such as a cursor.
	var progress contract.Progress
	if converter.GetDefaultDataConverter().FromPayloads(activity.GetHeartbeatDetails(), &progress) != nil {
		return
	}
	if progress.Percent != nil {
		status.Percent = progress.Percent
	}
	status.Message = cmp.Or(progress.Message, status.Message)
	if progress.Message != "" && status.Params["detail"] != "" {
		status.Params["detail"] = progress.Message
	}
}

func checkKind(kind contract.Kind) error {
	if kind.Workflow() == "" {
		return Errorf(ErrInvalid, "%q is not a kind of unit; use site, policyset or resources", kind)
	}
	return nil
}

func checkUnit(unit contract.UnitID) error {
	return errors.Join(checkKind(unit.Kind), checkName(unit.Name))
}

// checkName refuses what Temporal could not even look up.
func checkName(name string) error {
	if name == "" || len(name) > maxID-len("policyset/") || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Errorf(ErrInvalid, "%.60q is not a name", name)
	}
	return nil
}
