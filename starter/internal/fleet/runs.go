package fleet

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// rolloutRun is one rollout of a name. execution is Temporal's id of its last run.
type rolloutRun struct {
	contract.RolloutStatus
	execution string
}

func (c *Client) rolloutRuns(ctx context.Context, name string) (rollouts []rolloutRun, err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	runs, err := visibility.Runs(ctx, c.temporal, contract.RolloutWorkflowID(name))
	for _, run := range runs {
		var status contract.RolloutStatus
		if visibility.Memo(run.GetMemo(), contract.MemoStatus, &status) {
			// An earlier release left no id in the memo.
			status.Run = strconv.FormatInt(status.Started.UnixMilli(), 10)
			rollouts = append(rollouts, rolloutRun{endedIfCutShort(status, run), run.GetExecution().GetRunId()})
		}
	}
	// Around a continue-as-new both runs can be listed.
	return slices.CompactFunc(rollouts, func(a, b rolloutRun) bool { return a.Run == b.Run }), err
}

// RolloutRuns returns every rollout of a name that Temporal still has, refused ones too, the newest first.
func (c *Client) RolloutRuns(ctx context.Context, name string) (list []contract.RolloutStatus, err error) {
	runs, err := c.rolloutRuns(ctx, name)
	for _, run := range runs {
		list = append(list, run.RolloutStatus)
	}
	if err == nil && len(list) == 0 {
		latest, err := c.latestRollout(ctx, name)
		return []contract.RolloutStatus{latest}, err
	}
	return list, err
}

// unlessRefused returns the last rollout before one that was refused, with the refusal. Any other stands for itself.
func (c *Client) unlessRefused(ctx context.Context, latest contract.RolloutStatus) (rolloutRun, error) {
	if latest.Phase != contract.RolloutRefused {
		return rolloutRun{RolloutStatus: latest}, nil
	}
	runs, err := c.rolloutRuns(ctx, latest.Name)
	i := slices.IndexFunc(runs, func(r rolloutRun) bool {
		return r.Phase != contract.RolloutRefused && r.Total > 0 && r.Started.Before(latest.Started)
	})
	if i < 0 {
		return rolloutRun{RolloutStatus: latest}, err
	}
	run := runs[i]
	if !run.Phase.Ended() {
		// It has ended, or the later one could not have started. The list is behind.
		id := contract.RolloutWorkflowID(latest.Name)
		run.RolloutStatus, err = visibility.QueryRun[contract.RolloutStatus](ctx, c.temporal, id, run.execution, contract.QueryStatus)
	}
	run.Refusal = &contract.Refusal{Command: "start", Reason: latest.Message, At: latest.Since}
	return run, err
}

// findRollout returns the rollout with an id, or with none the one that GetRollout does.
func (c *Client) findRollout(ctx context.Context, name, id string) (rolloutRun, error) {
	if id == "" {
		latest, err := c.askRollout(ctx, name)
		if err != nil {
			return rolloutRun{}, err
		}
		return c.unlessRefused(ctx, latest)
	}
	runs, err := c.rolloutRuns(ctx, name)
	i := slices.IndexFunc(runs, func(r rolloutRun) bool { return r.Run == id })
	switch {
	case err != nil:
		return rolloutRun{}, err
	case i < 0:
		return rolloutRun{}, Errorf(ErrNotFound, "no run %.60q of the rollout %s is on record; `ztpflow rollout runs %[2]s` lists them",
			id, name)
	case !runs[i].Phase.Ended():
		// It may continue as new between two pages.
		runs[i].execution = ""
	}
	return runs[i], nil
}

// eachUpgrade visits a site's upgrades, the newest first, until visit returns false.
func (c *Client) eachUpgrade(ctx context.Context, site string, visit func(contract.UpgradeStatus) bool) error {
	latest, err := c.latestUpgrade(ctx, site)
	if err != nil || !visit(latest) {
		return err
	}
	id, seen := contract.UpgradeWorkflowID(site), []string{latest.ID}
	runs, err := visibility.Runs(ctx, c.temporal, id)
	for _, run := range runs {
		runID := run.GetExecution().GetRunId()
		status, err := visibility.QueryRun[contract.UpgradeStatus](ctx, c.temporal, id, runID, contract.QueryStatus)
		// A run that was terminated before its first task has nothing to say.
		mute := errors.As(err, new(*serviceerror.WorkflowNotReady)) || errors.As(err, new(*serviceerror.QueryFailed))
		if mute || visibility.IsNotFound(err) || slices.Contains(seen, status.ID) {
			continue
		}
		if run.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_TERMINATED {
			status = asTerminated(status, run)
		}
		if seen = append(seen, status.ID); err != nil || !visit(status) {
			return err
		}
	}
	return err
}

// UpgradeRuns returns every upgrade of a site that Temporal still has, refused ones too, the newest first.
func (c *Client) UpgradeRuns(ctx context.Context, site string) (list []contract.UpgradeStatus, err error) {
	err = c.eachUpgrade(ctx, site, func(status contract.UpgradeStatus) bool {
		list = append(list, status)
		return true
	})
	return list, err
}

// GetUpgradeRun returns the status of a site's upgrade with that id. With none it is GetUpgrade.
func (c *Client) GetUpgradeRun(ctx context.Context, site, id string) (found contract.UpgradeStatus, err error) {
	if id == "" {
		return c.GetUpgrade(ctx, site)
	}
	err = c.eachUpgrade(ctx, site, func(status contract.UpgradeStatus) bool {
		found = status
		return found.ID != id
	})
	if err == nil && found.ID != id {
		err = Errorf(ErrNotFound, "no upgrade %.60q of %s is on record; `ztpflow upgrade runs %[2]s` lists them", id, site)
	}
	return found, err
}

// GetUpgrade returns the status of a site's latest upgrade, running or ended. One that was refused, or that
// found an earlier one's work done, does not take the place of that. Refusal then tells of it.
func (c *Client) GetUpgrade(ctx context.Context, site string) (contract.UpgradeStatus, error) {
	var later []contract.UpgradeStatus
	var found *contract.UpgradeStatus
	err := c.eachUpgrade(ctx, site, func(status contract.UpgradeStatus) bool {
		if status.Phase == contract.UpgradeRefused || status.Unchanged {
			later = append(later, status)
		} else {
			found = &status
		}
		return found == nil
	})
	// The first that completed stands, unless the real one had completed the same.
	if i := slices.IndexFunc(later, func(s contract.UpgradeStatus) bool { return s.Unchanged }); i >= 0 {
		if found == nil || found.Phase != contract.UpgradeCompleted || found.Request.To != later[i].Request.To {
			found, later = &later[i], later[:i]
		}
	}
	switch {
	case err != nil:
		return contract.UpgradeStatus{}, err
	case found == nil:
		return later[0], nil
	case len(later) > 0 && later[0].Phase == contract.UpgradeRefused:
		why := "the later upgrade " + later[0].ID + " to " + later[0].Request.To + ": " + later[0].Message
		if action := later[0].Request.Action; action != "" {
			why = "the later " + string(action) + " " + later[0].ID + ": " + later[0].Message
		}
		found.Refusal = &contract.Refusal{Command: contract.CommandUpgrade, Reason: why, At: later[0].Since}
	}
	return *found, nil
}
