package starter

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

// upgradeStartPoll is how often StartUpgrade looks for the workflow that the site starts.
const upgradeStartPoll = 100 * time.Millisecond

var upgradeCommands = []string{contract.CommandPause, contract.CommandResume, contract.CommandAbort, contract.CommandSkipOperator}

func init() {
	const base = "/api/v1/upgrades/{site}"
	add(
		get(base, "Read the status of a site's latest upgrade.", func(c *Client, r *http.Request) (contract.UpgradeStatus, error) {
			return c.GetUpgrade(r.Context(), r.PathValue("site"))
		}),
		post(base+"/check", contract.RoleView, "Run the preflight checks. It changes nothing.",
			func(c *Client, r *http.Request, request contract.UpgradeRequest) (contract.UpgradeReport, error) {
				return c.CheckUpgrade(r.Context(), r.PathValue("site"), request)
			}),
		post(base+"/start", contract.RoleOperate, "Start an upgrade.",
			func(c *Client, r *http.Request, request contract.UpgradeRequest) (contract.UpgradeStatus, error) {
				request.By = whoAsks(r, request.By)
				return c.StartUpgrade(r.Context(), r.PathValue("site"), request)
			}),
	)
	for _, name := range upgradeCommands {
		add(post(base+"/"+name, contract.RoleOperate, "Give a running upgrade the command `"+name+"`.",
			func(c *Client, r *http.Request, command contract.UpgradeCommand) (contract.UpgradeStatus, error) {
				command.By = whoAsks(r, command.By)
				return c.CommandUpgrade(r.Context(), r.PathValue("site"), name, command)
			}))
	}
}

// GetUpgrade returns the status of a site's latest upgrade, running or ended.
func (c *Client) GetUpgrade(ctx context.Context, site string) (contract.UpgradeStatus, error) {
	if err := checkName(site); err != nil {
		return contract.UpgradeStatus{}, err
	}
	status, err := queryStatus[contract.UpgradeStatus](ctx, c, contract.UpgradeWorkflowID(site))
	if errors.Is(err, ErrNotFound) && endedRun(err) == nil {
		return status, errorf(ErrNotFound, "no upgrade of %s is on record", site)
	}
	if err != nil || status.Phase.Ended() {
		return status, err
	}
	// A workflow that was terminated had no chance to say so.
	described, err := c.temporal.DescribeWorkflowExecution(ctx, contract.UpgradeWorkflowID(site), "")
	if described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED {
		status.Phase, status.Stalled, status.Stuck, status.Waits = contract.UpgradeAborted, false, []string{}, nil
		status.Message = "terminated in Temporal: no request was withdrawn, and no pool was unpaused; once an audit has freed the site, start the upgrade again to take it up"
	}
	return status, err
}

// CheckUpgrade reads a site's cluster, and says how it stands towards a request. It changes nothing.
func (c *Client) CheckUpgrade(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeReport, error) {
	if err := checkUpgrade(site, request); err != nil {
		return contract.UpgradeReport{}, err
	}
	if _, err := c.Get(ctx, contract.Site(site)); err != nil {
		return contract.UpgradeReport{}, err
	}
	return execute[contract.UpgradeReport](ctx, c, "upgrade-check/", contract.WorkflowUpgradeCheck, contract.UpgradeCheckRequest{Site: site, Request: request})
}

// StartUpgrade asks a site for an upgrade, and returns its first status. Preflight may yet refuse it.
// An empty By becomes the user of this process.
func (c *Client) StartUpgrade(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeStatus, error) {
	request.By = cmp.Or(request.By, auth.Self())
	if err := checkUpgrade(site, request); err != nil {
		return contract.UpgradeStatus{}, err
	}
	// An upgrade that is terminated at once never tells its id, so only its run tells it from the last one.
	last, _ := c.temporal.DescribeWorkflowExecution(ctx, contract.UpgradeWorkflowID(site), "") // There may be none.
	lastRun := last.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	accepted, err := update[contract.Status](ctx, c, contract.Site(site), contract.CommandUpgrade, request)
	if err != nil {
		return contract.UpgradeStatus{}, err
	}
	// Until the site has started the workflow, its id still leads to the last upgrade, or to none.
	for {
		status, err := c.GetUpgrade(ctx, site)
		terminated := endedRun(err) != nil && endedRun(err).GetExecution().GetRunId() != lastRun
		if status.ID == accepted.Upgrade || terminated || err != nil && !errors.Is(err, ErrNotFound) {
			return status, err
		}
		select {
		case <-ctx.Done():
			return contract.UpgradeStatus{}, ctx.Err()
		case <-time.After(upgradeStartPoll):
		}
	}
}

// CommandUpgrade gives a site's running upgrade one of its commands, such as contract.CommandAbort,
// and returns its status once it has accepted. An empty By becomes the user of this process.
func (c *Client) CommandUpgrade(ctx context.Context, site, name string, command contract.UpgradeCommand) (contract.UpgradeStatus, error) {
	if err := checkName(site); err != nil {
		return contract.UpgradeStatus{}, err
	}
	if !slices.Contains(upgradeCommands, name) {
		return contract.UpgradeStatus{}, errorf(ErrInvalid, "%.60q is not a command of an upgrade; use one of %s", name, strings.Join(upgradeCommands, ", "))
	}
	command.By = cmp.Or(command.By, auth.Self())
	if err := command.Validate(name); err != nil {
		return contract.UpgradeStatus{}, errorf(ErrInvalid, "%v", err)
	}
	status, err := update[contract.UpgradeStatus](ctx, c, contract.UnitID{Kind: contract.KindUpgrade, Name: site}, name, command)
	if errors.Is(err, ErrNotFound) {
		return status, errorf(ErrNotFound, "no upgrade of %s is running", site)
	}
	return status, err
}

func checkUpgrade(site string, request contract.UpgradeRequest) error {
	if err := request.Validate(); err != nil {
		return errorf(ErrInvalid, "%v", err)
	}
	return checkName(site)
}
