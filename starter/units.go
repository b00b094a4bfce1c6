package starter

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	pageSize = 1000
	// maxID is Temporal's limit on the length of a workflow id.
	maxID = 1000
)

// Filter narrows a list. A field left empty matches every unit.
type Filter struct {
	Kind  contract.Kind
	Phase contract.Phase
}

// query returns the filter in Temporal's language. Only our own constants enter it.
func (f Filter) query() (string, error) {
	types := []string{contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources}
	if f.Kind != "" {
		if err := checkKind(f.Kind); err != nil {
			return "", err
		}
		types = []string{f.Kind.Workflow()}
	}
	query := fmt.Sprintf("ExecutionStatus = 'Running' AND WorkflowType IN ('%s')", strings.Join(types, "', '"))
	if f.Phase == "" {
		return query, nil
	}
	if strings.EqualFold(string(f.Phase), string(contract.Pending)) {
		return fmt.Sprintf("%s AND (%s = '%s' OR %[2]s IS NULL)", query, contract.AttrPhase, contract.Pending), nil
	}
	for _, phase := range contract.Phases() {
		if strings.EqualFold(string(phase), string(f.Phase)) {
			return fmt.Sprintf("%s AND %s = '%s'", query, contract.AttrPhase, phase), nil
		}
	}
	return "", errorf(ErrInvalid, "%q is not a phase; use one of %s", f.Phase, strings.Trim(fmt.Sprint(contract.Phases()), "[]"))
}

// List returns the matching units, sorted by name. It reads Temporal's visibility store and asks
// no workflow, so it can be a moment behind Get.
func (c *Client) List(ctx context.Context, filter Filter) ([]contract.Summary, error) {
	var units []contract.Summary
	for next := ""; ; {
		page, err := c.listPage(ctx, filter, pageSize, next)
		if err != nil {
			return nil, err
		}
		if units, next = append(units, page.Units...), page.Next; next == "" {
			return c.marked(ctx, sortedOnce(units)), nil
		}
	}
}

// ListPage returns at most limit of the matching units, at a cost that does not grow with the
// fleet. from is empty, or the Next of an earlier page. Pages go from the newest workflow run to
// the oldest, and each is sorted by name.
func (c *Client) ListPage(ctx context.Context, filter Filter, limit int, from string) (contract.Page, error) {
	page, err := c.listPage(ctx, filter, limit, from)
	if err == nil {
		page.Units = c.marked(ctx, page.Units)
	}
	return page, err
}

// marked adds the outages, which no workflow knows of.
func (c *Client) marked(ctx context.Context, units []contract.Summary) []contract.Summary {
	outages := c.Outages(ctx)
	for i := range units {
		units[i].Outages = bearingOn(units[i].Repo, outages)
	}
	return units
}

func (c *Client) listPage(ctx context.Context, filter Filter, limit int, from string) (contract.Page, error) {
	query, err := filter.query()
	if err != nil {
		return contract.Page{}, err
	}
	encoded, _, _ := strings.Cut(from, ".")
	token, err := base64.RawURLEncoding.DecodeString(encoded)
	switch {
	case limit < 1 || limit > pageSize:
		return contract.Page{}, errorf(ErrInvalid, "the limit must be a number from 1 to %d", pageSize)
	case err != nil || from != pageName(token):
		return contract.Page{}, errorf(ErrInvalid, "%.60q is not a page; give the one that the last page named as next", from)
	}
	listed, err := c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: int32(limit), NextPageToken: token})
	if err != nil {
		return contract.Page{}, err
	}
	units, err := summaries(listed.GetExecutions())
	return contract.Page{Units: sortedOnce(units), Next: pageName(listed.GetNextPageToken())}, err
}

func summaries(runs []*workflow.WorkflowExecutionInfo) (units []contract.Summary, err error) {
	for _, run := range runs {
		var unit contract.Summary
		id := run.GetExecution().GetWorkflowId()
		if memo := run.GetMemo().GetFields()[contract.MemoStatus]; memo != nil {
			if err := converter.GetDefaultDataConverter().FromPayload(memo, &unit); err != nil {
				return nil, fmt.Errorf("cannot read the memo of %s: %w", id, err)
			}
		} else if unit.UnitID, err = contract.ParseUnitID(id); err == nil {
			// A unit has no memo until its first step has ended, which needs a worker and the hub.
			unit.Phase, unit.Since, unit.Message = contract.Pending, run.GetStartTime().AsTime(), "waiting to read its ledger on the hub"
		} else {
			continue
		}
		units = append(units, unit)
	}
	return units, nil
}

// pageName adds a checksum, since Temporal takes a damaged token for a fault of its own.
func pageName(token []byte) string {
	if len(token) == 0 {
		return ""
	}
	return fmt.Sprintf("%s.%08x", base64.RawURLEncoding.EncodeToString(token), crc32.ChecksumIEEE(token))
}

// sortedOnce keeps the first entry of each unit. Around a continue-as-new both runs can be listed, the newer first.
func sortedOnce(units []contract.Summary) []contract.Summary {
	slices.SortStableFunc(units, func(a, b contract.Summary) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return append([]contract.Summary{}, slices.CompactFunc(units, func(a, b contract.Summary) bool { return a.UnitID == b.UnitID })...)
}

// Get asks a unit for its status, and adds the latest progress of what it waits for. If no
// worker answers, it returns only the Summary that the unit last published, with an outage that halts.
func (c *Client) Get(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	if err := checkUnit(unit); err != nil {
		return contract.Status{}, err
	}
	began := time.Now().UTC()
	status, err := c.ask(ctx, unit)
	silent := ctx.Err() == nil && isTimeout(err)
	if silent || errors.Is(err, ErrOutage) {
		status.Summary, err = c.lastPublished(ctx, unit, err)
	}
	if err != nil {
		return status, err
	}
	status.Outages = bearingOn(status.Repo, c.Outages(ctx))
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
	runs, err := c.listRuns(ctx, fmt.Sprintf("WorkflowId = '%s' AND ExecutionStatus != 'ContinuedAsNew'", quoting.Replace(unit.String())))
	if err != nil || len(runs) == 0 {
		return contract.Summary{}, outage
	}
	units, err := summaries(runs[:1])
	if err != nil || len(units) == 0 || units[0].UnitID != unit ||
		runs[0].GetStatus() != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && units[0].Phase != contract.Deprovisioned {
		return contract.Summary{}, outage
	}
	return units[0], nil
}

func (c *Client) ask(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	status, err := queryStatus[contract.Status](ctx, c, unit.String())
	if run := endedRun(err); run != nil {
		return contract.Status{}, unitEnded(unit, run.GetStatus())
	} else if err != nil {
		return contract.Status{}, err
	}
	run, err := c.temporal.DescribeWorkflowExecution(ctx, unit.String(), "")
	if err != nil {
		return contract.Status{}, translate(err, unit.String())
	}
	// Temporal answers a query to a closed workflow with its last state.
	if state := run.GetWorkflowExecutionInfo().GetStatus(); state != enums.WORKFLOW_EXECUTION_STATUS_RUNNING && status.Phase != contract.Deprovisioned {
		return contract.Status{}, unitEnded(unit, state)
	}
	for _, activity := range run.GetPendingActivities() {
		overlay(&status, activity)
	}
	return status, nil
}

func unitEnded(unit contract.UnitID, state enums.WorkflowExecutionStatus) error {
	const remedy = "if Git defines it, the server starts it again at its next audit or restart"
	return errorf(ErrNotFound, "the workflow of %s has ended (%s); %s", unit, state, remedy)
}

func overlay(status *contract.Status, activity *workflow.PendingActivityInfo) {
	if activity.GetState() == enums.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED {
		return
	}
	progress, ok := readProgress(activity.GetHeartbeatDetails())
	if !ok {
		return
	}
	if progress.Percent != nil {
		status.Percent = progress.Percent
	}
	status.Message = cmp.Or(progress.Message, status.Message)
}

// readProgress fails for an activity that heartbeats something else, such as a cursor.
func readProgress(details *common.Payloads) (progress contract.Progress, ok bool) {
	err := converter.GetDefaultDataConverter().FromPayloads(details, &progress)
	return progress, err == nil
}

func checkKind(kind contract.Kind) error {
	if kind.Workflow() == "" {
		return errorf(ErrInvalid, "%q is not a kind of unit; use %s, %s or %s", kind, contract.KindSite, contract.KindPolicySet, contract.KindResources)
	}
	return nil
}

func checkUnit(unit contract.UnitID) error {
	return errors.Join(checkKind(unit.Kind), checkName(unit.Name))
}

// checkName refuses what Temporal could not even look up.
func checkName(name string) error {
	if name == "" || len(name) > maxID-len("policyset/") || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errorf(ErrInvalid, "%.60q is not a name", name)
	}
	return nil
}
