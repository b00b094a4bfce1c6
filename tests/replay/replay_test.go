// Package replay holds today's workflows to the histories that earlier builds recorded. If a
// test fails here, a running site would stop at an upgrade: see docs/contributing.md.
package replay

import (
	"log/slog"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/tests/internal/histories"
	"github.com/ztpflow/ztpflow/workflows"
)

func recorded(t *testing.T) map[string]*history.History {
	files, err := filepath.Glob("testdata/*/*" + histories.Suffix)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	all := map[string]*history.History{}
	for _, file := range files {
		all[file], err = histories.Load(file)
		require.NoError(t, err, file)
	}
	return all
}

func register(r worker.WorkflowRegistry) {
	workflows.Register(r)
	announce.Register(r)
	health.Register(r)
}

func replay(t *testing.T, h *history.History, register func(worker.WorkflowRegistry)) error {
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DisableDeadlockDetection: true})
	require.NoError(t, err)
	register(replayer)
	return replayer.ReplayWorkflowHistoryWithOptions(slog.New(slog.DiscardHandler), h, worker.ReplayWorkflowHistoryOptions{
		OriginalExecution: workflow.Execution{ID: histories.Start(h).GetWorkflowId(), RunID: histories.Start(h).GetOriginalExecutionRunId()},
	})
}

func TestEveryRecordedHistoryReplays(t *testing.T) {
	for file, h := range recorded(t) {
		assert.NoError(t, replay(t, h, register), file)
	}
}

func TestOneMoreCommandIsNoticed(t *testing.T) {
	changed := func(r worker.WorkflowRegistry) {
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context, carried *workflows.UnitState) error {
			workflow.NewTimer(ctx, time.Hour)
			return workflows.Site(ctx, carried)
		}, workflow.RegisterOptions{Name: contract.WorkflowSite})
	}
	sites := 0
	for file, h := range recorded(t) {
		if histories.Start(h).GetWorkflowType().GetName() == contract.WorkflowSite {
			assert.ErrorContains(t, replay(t, h, changed), "TMPRL1100", file)
			sites++
		}
	}
	require.NotZero(t, sites)
}

// typeList is a registry that only lists what is registered.
type typeList struct {
	worker.WorkflowRegistry
	names []string
}

func (l *typeList) RegisterWorkflowWithOptions(_ any, options workflow.RegisterOptions) {
	l.names = append(l.names, options.Name)
}

func TestEveryWorkflowIsRecordedInEveryPhase(t *testing.T) {
	traits := map[string]bool{}
	for _, h := range recorded(t) {
		maps.Copy(traits, histories.Traits(h))
	}
	want := func(trait string) { assert.True(t, traits[trait], "no history has %q; see `make record`", trait) }
	types := &typeList{}
	register(types)
	for _, name := range types.names {
		want(name + ": event WorkflowExecutionStarted")
	}
	for name, phases := range phasesOf {
		for _, phase := range phases {
			want(name + ": phase " + phase)
		}
	}
	want(contract.WorkflowSite + ": start continued")
}

var phasesOf = map[string][]string{
	contract.WorkflowSite: {
		"Pending", "Blocked", "Installing", "Configuring", "Ready", "Failed", "PendingDeprovision", "Detaching", "Deleting", "Deprovisioned",
	},
	contract.WorkflowPolicySet: {"Pending", "Blocked", "Propagating", "Ready", "PendingDeprovision", "Deleting", "Deprovisioned"},
	contract.WorkflowResources: {"Pending", "Blocked", "Ready", "PendingDeprovision", "Deleting", "Deprovisioned"},
	contract.WorkflowUpgrade: {
		"Preflight", "Requesting", "Operators", "Pools", "Gates", "Subscriptions", "Aborting", "Completed", "Refused", "Aborted", "Superseded",
	},
	contract.WorkflowRollout: {
		"Planning", "Blocked", "Canaries", "AwaitingApproval", "Rolling", "Paused", "Failed", "Aborting", "Completed", "Aborted", "TimedOut", "Refused",
	},
}
