package fleet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"go.temporal.io/api/enums/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// UpgradeCommands are those that a running upgrade takes.
var UpgradeCommands = []string{contract.CommandPause, contract.CommandResume, contract.CommandAbort, contract.CommandSkipOperator}

func (c *Client) latestUpgrade(ctx context.Context, site string) (contract.UpgradeStatus, error) {
	status, err := queryPatiently[contract.UpgradeStatus](ctx, c, contract.KindUpgrade, site)
	if errors.Is(err, ErrNotFound) && endedRun(err) == nil {
		return status, Errorf(ErrNotFound, "no upgrade of %s is on record", site)
	}
	if err != nil || status.Phase.Ended() {
		return status, err
	}
	// A workflow that was terminated had no chance to say so.
	run, err := visibility.Latest(ctx, c.temporal, contract.UpgradeWorkflowID(site))
	if run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED {
		status = asTerminated(status, run)
	}
	return status, err
}

func asTerminated(status contract.UpgradeStatus, run visibility.Run) contract.UpgradeStatus {
	if !status.Phase.Ended() {
		status.Phase, status.Stalled, status.Stuck, status.Waits = contract.UpgradeAborted, false, []string{}, nil
		status.Since = run.GetCloseTime().AsTime()
		status.Message = "terminated in Temporal: no request was withdrawn, and no pool was unpaused; " +
			"once an audit has freed the site, start the upgrade again to take it up"
		status.Reason, status.Params = contract.ReasonTerminated, contract.Params{"detail": status.Message}
	}
	return status
}

// ListUpgrades returns the upgrades that are running, sorted by site. Like List, it asks no
// workflow, and can be a moment behind.
func (c *Client) ListUpgrades(ctx context.Context) ([]contract.UpgradeSummary, error) {
	list := []contract.UpgradeSummary{}
	err := visibility.List(ctx, c.temporal, visibility.RunningOfType(contract.WorkflowUpgrade), func(run visibility.Run) error {
		upgrade := contract.UpgradeSummary{
			Site:    strings.TrimPrefix(run.GetExecution().GetWorkflowId(), contract.UpgradeWorkflowID("")),
			Phase:   cmp.Or(visibility.Attribute[contract.UpgradePhase](run, contract.AttrPhase), contract.UpgradePreflight),
			Stalled: visibility.Attribute[bool](run, contract.AttrStalled),
		}
		visibility.Memo(run.GetMemo(), contract.MemoUpgrade, &upgrade.UpgradeOutline)
		list = append(list, upgrade)
		return nil
	})
	// Around a continue-as-new both runs can be listed, the newer first.
	slices.SortStableFunc(list, func(a, b contract.UpgradeSummary) int { return cmp.Compare(a.Site, b.Site) })
	return slices.CompactFunc(list, func(a, b contract.UpgradeSummary) bool { return a.Site == b.Site }), err
}

// CheckUpgrade reads a site's cluster, and says how it stands towards a request. It changes nothing.
func (c *Client) CheckUpgrade(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeReport, error) {
	if err := checkUpgrade(site, request); err != nil {
		return contract.UpgradeReport{}, err
	}
	if _, err := c.Get(ctx, contract.Site(site)); err != nil {
		return contract.UpgradeReport{}, err
	}
	check := contract.UpgradeCheckRequest{Site: site, Request: request}
	return executeAtSite[contract.UpgradeReport](ctx, c, site, "upgrade-check/", contract.WorkflowUpgradeCheck, check)
}

// StartUpgrade asks a site for an upgrade, and returns its first status. Preflight may yet refuse it.
// An empty By becomes the user of this process.
func (c *Client) StartUpgrade(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeStatus, error) {
	request.By = auth.Sender(ctx, request.By)
	if err := checkUpgrade(site, request); err != nil {
		return contract.UpgradeStatus{}, err
	}
	// An upgrade that is terminated at once never tells its id, so only its run tells it from the last one.
	last, _ := visibility.Latest(ctx, c.temporal, contract.UpgradeWorkflowID(site)) // There may be none.
	lastRun := last.GetExecution().GetRunId()
	accepted, err := update[contract.Status](ctx, c, contract.Site(site), contract.CommandUpgrade, request)
	if err != nil {
		return contract.UpgradeStatus{}, err
	}
	// Until the site has started the workflow, its id still leads to the last upgrade, or to none.
	return awaitStart(ctx, func() (contract.UpgradeStatus, bool, error) {
		status, err := c.latestUpgrade(ctx, site)
		if run := endedRun(err); errors.Is(err, ErrNotFound) && (run == nil || run.GetExecution().GetRunId() == lastRun) {
			return status, false, nil
		}
		return status, status.ID == accepted.Upgrade, err
	})
}

// CommandUpgrade gives a site's running upgrade one of its commands, such as contract.CommandAbort,
// and returns its status once it has accepted. An empty By becomes the user of this process.
func (c *Client) CommandUpgrade(ctx context.Context, site, name string, command contract.UpgradeCommand) (contract.UpgradeStatus, error) {
	if err := checkName(site); err != nil {
		return contract.UpgradeStatus{}, err
	}
	if !slices.Contains(UpgradeCommands, name) {
		return contract.UpgradeStatus{}, Errorf(ErrInvalid, "%.60q is not a command of an upgrade; use one of %s",
			name, strings.Join(UpgradeCommands, ", "))
	}
	return c.commandUpgrade(ctx, site, name, command)
}

func (c *Client) commandUpgrade(ctx context.Context, site, name string, command contract.UpgradeCommand) (contract.UpgradeStatus, error) {
	command.By = auth.Sender(ctx, command.By)
	if err := command.Validate(name); err != nil {
		return contract.UpgradeStatus{}, Errorf(ErrInvalid, "%v", err)
	}
	status, err := update[contract.UpgradeStatus](ctx, c, contract.UnitID{Kind: contract.KindUpgrade, Name: site}, name, command)
	if errors.Is(err, ErrNotFound) {
		return status, Errorf(ErrNotFound, "no upgrade of %s is running", site)
	}
	return status, err
}

func checkUpgrade(site string, request contract.UpgradeRequest) error {
	if err := request.Validate(); err != nil {
		return Errorf(ErrInvalid, "%v", err)
	}
	return checkName(site)
}
