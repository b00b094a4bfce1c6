// Package replay holds today's workflows to the histories that earlier builds recorded. If a
// test fails here, a running site would stop at an upgrade: see docs/contributing.md.
package replay

import (
	"bytes"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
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
	"github.com/ztpflow/ztpflow/internal/wire"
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
		if !isHandedOver(file, h) {
			assert.NoError(t, replay(t, h, register), file)
		}
	}
}

func TestOneMoreCommandIsNoticed(t *testing.T) {
	changed := func(r worker.WorkflowRegistry) {
		types := &typeList{}
		workflows.Register(types)
		site := types.functions[slices.Index(types.names, contract.WorkflowSite)].(func(workflow.Context, *wire.SiteState) error)
		r.RegisterWorkflowWithOptions(func(ctx workflow.Context, carried *wire.SiteState) error {
			workflow.NewTimer(ctx, time.Hour)
			return site(ctx, carried)
		}, workflow.RegisterOptions{Name: contract.WorkflowSite})
	}
	sites := 0
	for file, h := range recorded(t) {
		if histories.Start(h).GetWorkflowType().GetName() == contract.WorkflowSite && !isHandedOver(file, h) {
			assert.ErrorContains(t, replay(t, h, changed), "TMPRL1100", file)
			sites++
		}
	}
	require.NotZero(t, sites)
}

// typeList is a registry that only lists what is registered.
type typeList struct {
	worker.WorkflowRegistry
	names     []string
	functions []any
}

func (l *typeList) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	l.names, l.functions = append(l.names, options.Name), append(l.functions, function)
}

func TestEveryWorkflowIsRecordedInEveryPhase(t *testing.T) {
	traits := map[string]bool{}
	for file, h := range recorded(t) {
		if !isHandedOver(file, h) {
			maps.Copy(traits, histories.Traits(h))
		}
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
		"PendingMove", "Moving",
	},
	contract.WorkflowPolicySet: {"Pending", "Blocked", "Propagating", "Ready", "PendingDeprovision", "Deleting", "Deprovisioned"},
	contract.WorkflowResources: {"Pending", "Blocked", "Ready", "PendingDeprovision", "Deleting", "Deprovisioned"},
	contract.WorkflowUpgrade: {
		"Preflight", "Requesting", "Operators", "Pools", "Gates", "Subscriptions", "Aborting", "Completed", "Refused", "Aborted", "Superseded",
		"Preparing", "Pivoting", "Policies", "RollingBack", "Finalizing", "Discarding", "Prepared", "Failed", "RolledBack",
	},
	contract.WorkflowRollout: {
		"Planning", "Blocked", "Canaries", "AwaitingApproval", "Rolling", "Paused", "Failed", "Aborting", "Completed", "Aborted", "TimedOut", "Refused",
	},
}

// A later release may read a payload that this one refused, and refuse one that this one accepted. Changing
// the payloads in a history has the same effect.
func TestAReplayGoesByTheRecordedVerdictOnACommand(t *testing.T) {
	refused, accepted := 0, 0
	for file, h := range recorded(t) {
		site, isSite := strings.CutPrefix(histories.Start(h).GetWorkflowId(), "site/")
		if !isSite || isHandedOver(file, h) {
			continue
		}
		for i, e := range h.GetEvents() {
			sent := e.GetWorkflowExecutionSignaledEventAttributes()
			if sent.GetSignalName() == contract.CommandDeprovision && wasRefused(t, h.GetEvents()[i:]) {
				sent.Input = signal("", `{"confirm":"`+site+`"}`).GetWorkflowExecutionSignaledEventAttributes().GetInput()
				refused++
			}
			for _, update := range e.GetWorkflowExecutionUpdateAcceptedEventAttributes().GetAcceptedRequest().GetInput().GetArgs().GetPayloads() {
				update.Data = bytes.Replace(update.Data, []byte(`"confirm"`), []byte(`"strategy":"image","confirm"`), 1)
				accepted += bytes.Count(update.Data, []byte("strategy"))
			}
		}
		assert.NoError(t, replay(t, h, register), file)
	}
	require.NotZero(t, refused)
	require.NotZero(t, accepted)
}

// wasRefused reads the next verdict.
func wasRefused(t *testing.T, later events) bool {
	i := slices.IndexFunc(later, func(e *history.HistoryEvent) bool {
		return e.GetMarkerRecordedEventAttributes().GetMarkerName() == "SideEffect"
	})
	return decode[wire.Verdict](t, later[i].GetMarkerRecordedEventAttributes().GetDetails()["data"].GetPayloads()[0]).Refusal != ""
}
