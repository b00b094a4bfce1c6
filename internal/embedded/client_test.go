package embedded

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/starter"
)

// The Go client is tested against a real server here, so that only one test binary links it.
// The workflows are stand-ins that keep the contract.

func standInUnit(ctx workflow.Context, status contract.Status) error {
	if err := workflow.SetQueryHandler(ctx, contract.QueryStatus, func() (contract.Status, error) { return status, nil }); err != nil {
		return err
	}
	err := workflow.SetUpdateHandlerWithOptions(ctx, contract.CommandDeprovision, func(_ workflow.Context, c contract.Command) (contract.Status, error) {
		status.Deprovision = &contract.Confirmation{By: c.By, Reason: c.Reason}
		return status, nil
	}, workflow.UpdateHandlerOptions{Validator: func(c contract.Command) error {
		if c.Confirm != status.Name {
			return temporal.NewApplicationError("confirm must be 100% the name", contract.ErrorRefused)
		}
		return nil
	}})
	if err != nil {
		return err
	}
	if status.Phase != "" {
		if err := workflow.UpsertMemo(ctx, map[string]any{contract.MemoStatus: status.Summary}); err != nil {
			return err
		}
		if err := workflow.UpsertTypedSearchAttributes(ctx, temporal.NewSearchAttributeKeyKeyword(contract.AttrPhase).ValueSet(string(status.Phase))); err != nil {
			return err
		}
	}
	if status.Phase == contract.Installing {
		workflow.ExecuteActivity(workflow.WithStartToCloseTimeout(ctx, time.Hour), standInInstall)
	}
	for {
		workflow.GetSignalChannel(ctx, contract.SignalRefused).Receive(ctx, &status.Refusal)
	}
}

func standInInstall(ctx context.Context) error {
	activity.RecordHeartbeat(ctx, contract.Progress{Percent: new(42), Message: "writing the image"})
	<-activity.GetWorkerStopChannel(ctx)
	return nil
}

func standInRepo(ctx workflow.Context) error {
	status := contract.RepoStatus{Name: "main"}
	if err := workflow.SetQueryHandler(ctx, contract.QueryStatus, func() (contract.RepoStatus, error) { return status, nil }); err != nil {
		return err
	}
	for {
		workflow.GetSignalChannel(ctx, contract.SignalSync).Receive(ctx, nil)
		status.Served++
	}
}

func standInSync(ctx workflow.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	return contract.SyncResult{Repo: request.Repo, Commit: request.Revision}, workflow.Await(ctx, func() bool { return !request.Wait })
}

func standInPreview(_ workflow.Context, request contract.PreviewRequest) (contract.Preview, error) {
	return contract.Preview{Notes: []string{fmt.Sprint(request)}}, nil
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 50*time.Millisecond)
}

func startStandIns(t *testing.T, c client.Client, phases map[contract.UnitID]contract.Phase) {
	w := worker.New(c, contract.TaskQueue, worker.Options{DeadlockDetectionTimeout: time.Minute})
	for name, run := range map[string]any{
		contract.WorkflowSite: standInUnit, contract.WorkflowPolicySet: standInUnit, contract.WorkflowRepo: standInRepo,
		contract.WorkflowSync: standInSync, contract.WorkflowPreview: standInPreview,
	} {
		w.RegisterWorkflowWithOptions(run, workflow.RegisterOptions{Name: name})
	}
	w.RegisterActivity(standInInstall)
	require.NoError(t, w.Start())
	t.Cleanup(w.Stop)
	for id, phase := range phases {
		status := contract.Status{Summary: contract.Summary{UnitID: id, Phase: phase, Message: "from the workflow"}}
		_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id.String(), TaskQueue: contract.TaskQueue}, id.Kind.Workflow(), status)
		require.NoError(t, err)
	}
	_, err := c.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "repo/main", TaskQueue: contract.TaskQueue}, contract.WorkflowRepo)
	require.NoError(t, err)
}

// clientOf reports no outage. The stand-ins post no health report, which would count as one on a slow machine.
func clientOf(c client.Client) *starter.Client {
	return starter.NewClient(c).WithOutages(func(context.Context) []contract.Outage { return nil })
}

func checkTerminatedBeforeFirstTask(t *testing.T, c client.Client) {
	fleet, ctx, site := clientOf(c), t.Context(), contract.Site("early")
	published := contract.RolloutStatus{Name: "continued", Phase: contract.RolloutRolling, Total: 7}
	for id, memo := range map[string]map[string]any{
		site.String(): nil, "repo/early": nil, "upgrade/early": nil, "rollout/early": nil,
		"rollout/continued": {contract.MemoStatus: published},
	} {
		_, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: id, TaskQueue: "nobody-polls", Memo: memo}, "Any")
		require.NoError(t, err)
		require.NoError(t, c.TerminateWorkflow(ctx, id, "", "test"))
	}
	for name, err := range map[string]error{
		"unit":     errorOf(fleet.Get(ctx, site)),
		"preview":  errorOf(fleet.Preview(ctx, site, "")),
		"policies": errorOf(fleet.Policies(ctx, site.Name)),
		"repo":     errorOf(fleet.Repo(ctx, "early")),
		"sync":     errorOf(fleet.Sync(ctx, contract.SyncRequest{Repo: "early"})),
		"upgrade":  errorOf(fleet.GetUpgrade(ctx, "early")),
		"rollout":  errorOf(fleet.GetRollout(ctx, "early")),
		"report":   errorOf(fleet.ReportRollout(ctx, "continued")),
	} {
		require.ErrorIs(t, err, starter.ErrNotFound, name)
		require.ErrorContains(t, err, "has ended (Terminated)", name)
	}
	for name, err := range map[string]error{
		"unit":          errorOf(fleet.Command(ctx, site, contract.CommandPause, contract.Command{})),
		"start upgrade": errorOf(fleet.StartUpgrade(ctx, "early", contract.UpgradeRequest{To: "4.19.3"})),
		"upgrade":       errorOf(fleet.CommandUpgrade(ctx, "early", contract.CommandAbort, contract.UpgradeCommand{})),
		"rollout":       errorOf(fleet.CommandRollout(ctx, "early", contract.CommandAbort, contract.RolloutCommand{})),
		"repo":          fleet.Notify(ctx, "early"),
	} {
		require.ErrorIs(t, err, starter.ErrNotFound, name)
	}
	rollout, err := fleet.GetRollout(ctx, "continued")
	require.NoError(t, err)
	require.Equal(t, contract.RolloutAborted, rollout.Phase)
	require.Equal(t, published.Total, rollout.Total)
	require.True(t, visibility.IsNotFound(errorOf(visibility.Query[contract.Status](ctx, c, site.String(), contract.QueryStatus))))
}

func errorOf[T any](_ T, err error) error { return err }

func checkClient(t *testing.T, c client.Client) {
	oslo, bergen, ended, set := contract.Site("oslo"), contract.Site("bergen"), contract.Site("ended"), contract.PolicySet("ns", "common")
	unborn := contract.Site("unborn")
	startStandIns(t, c, map[contract.UnitID]contract.Phase{
		oslo: contract.Installing, bergen: contract.Ready, ended: contract.Ready, set: contract.Ready, unborn: "",
	})
	fleet, ctx := clientOf(c), t.Context()
	lists := func(t *testing.T, filter starter.Filter, want ...contract.UnitID) {
		eventually(t, func(t *assert.CollectT) {
			units, err := fleet.List(ctx, filter)
			require.NoError(t, err)
			var ids []contract.UnitID
			for _, unit := range units {
				ids = append(ids, unit.UnitID)
			}
			require.Equal(t, want, ids)
		})
	}

	t.Run("a terminated workflow is neither listed nor shown as live", func(t *testing.T) {
		lists(t, starter.Filter{}, bergen, ended, set, oslo, unborn)
		// An answer shows that it has had a workflow task. The other case has a test of its own.
		require.NoError(t, errorOf(fleet.Get(ctx, ended)))
		require.NoError(t, c.TerminateWorkflow(ctx, ended.String(), "", "test"))
		lists(t, starter.Filter{}, bergen, set, oslo, unborn)
		_, err := fleet.Get(ctx, ended)
		require.ErrorIs(t, err, starter.ErrNotFound)
		require.ErrorContains(t, err, "has ended (Terminated)")
	})
	t.Run("lists filter by kind and phase", func(t *testing.T) {
		lists(t, starter.Filter{Kind: contract.KindSite}, bergen, oslo, unborn)
		lists(t, starter.Filter{Phase: contract.Pending}, unborn)
		lists(t, starter.Filter{Phase: "ready"}, bergen, set)
		lists(t, starter.Filter{Kind: contract.KindSite, Phase: contract.Failed})
	})
	t.Run("a status has the wait's progress", func(t *testing.T) {
		eventually(t, func(t *assert.CollectT) {
			status, err := fleet.Get(ctx, oslo)
			require.NoError(t, err)
			require.Equal(t, new(42), status.Percent)
			require.Equal(t, "writing the image", status.Message)
		})
	})
	t.Run("an unknown name is not found", func(t *testing.T) {
		_, getErr := fleet.Get(ctx, contract.Site("x' OR 1=1"))
		_, commandErr := fleet.Command(ctx, contract.Site("x"), contract.CommandPause, contract.Command{})
		_, syncErr := fleet.Sync(ctx, contract.SyncRequest{Repo: "x"})
		_, previewErr := fleet.Preview(ctx, contract.Site("x"), "")
		for _, err := range []error{getErr, previewErr, commandErr, syncErr, fleet.Notify(ctx, "x")} {
			require.ErrorIs(t, err, starter.ErrNotFound)
		}
	})
	t.Run("a refusal is returned and recorded", func(t *testing.T) {
		_, err := fleet.Command(ctx, bergen, contract.CommandDeprovision, contract.Command{Confirm: "oslo"})
		require.ErrorIs(t, err, starter.ErrRefused)
		require.EqualError(t, err, "confirm must be 100% the name")
		status, err := fleet.Get(ctx, bergen)
		require.NoError(t, err)
		require.Equal(t, &contract.Refusal{Command: "deprovision", Reason: "confirm must be 100% the name"}, status.Refusal)
		require.Nil(t, status.Deprovision)
	})
	t.Run("a command says who gave it", func(t *testing.T) {
		status, err := fleet.Command(ctx, set, contract.CommandDeprovision, contract.Command{Confirm: "ns/common"})
		require.NoError(t, err)
		require.Contains(t, status.Deprovision.By, "@")
	})
	t.Run("a preview is for the unit and the mode", func(t *testing.T) {
		preview, err := fleet.Preview(ctx, bergen, contract.ModeRelease)
		require.NoError(t, err)
		require.Equal(t, []string{"{site/bergen release}"}, preview.Notes)
	})
	t.Run("a notice reaches the repository", func(t *testing.T) {
		require.NoError(t, fleet.Notify(ctx, "main"))
		status, err := fleet.Repo(ctx, "main")
		require.NoError(t, err)
		require.EqualValues(t, 1, status.Served)
	})
	t.Run("a sync returns its result, or is cancelled with its caller", func(t *testing.T) {
		result, err := fleet.Sync(ctx, contract.SyncRequest{Repo: "main", Revision: "ABCD"})
		require.NoError(t, err)
		require.Equal(t, "abcd", result.Commit)

		caller, leave := context.WithCancel(ctx)
		done := make(chan error, 1)
		go func() {
			_, err := fleet.Sync(caller, contract.SyncRequest{Repo: "main", Wait: true})
			done <- err
		}()
		awaitOneSync(t, c, "Running")
		leave()
		require.ErrorIs(t, <-done, context.Canceled)
		awaitOneSync(t, c, "Canceled")
	})
}

func awaitOneSync(t *testing.T, c client.Client, state string) {
	count := func(t *assert.CollectT, state string) int64 {
		counted, err := c.CountWorkflow(context.Background(), &workflowservice.CountWorkflowExecutionsRequest{
			Query: "WorkflowId STARTS_WITH 'sync/main/' AND ExecutionStatus = '" + state + "'",
		})
		require.NoError(t, err)
		return counted.GetCount()
	}
	eventually(t, func(t *assert.CollectT) {
		require.EqualValues(t, 1, count(t, "Completed"))
		require.EqualValues(t, 1, count(t, state))
	})
}
