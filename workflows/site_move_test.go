package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var south = contract.Hub{Name: "south", Added: true}

// moves is the world's model of a second hub.
type moves struct {
	// home is what the next reading of the ledger says of where the site is.
	home *contract.Hub
	// heldAt is the step that waits, obstacle what the check finds, and oneHub is true if no worker serves both.
	heldAt         contract.MoveStep
	obstacle       string
	oneHub, frozen bool
	steps          []contract.MoveStep
}

func (w *world) from(hub contract.Hub, r contract.Revision) {
	r.Hub = hub
	w.send(r)
}

func (w *world) giveTo(hub string) {
	removal := w.removal()
	removal.MovedTo = hub
	w.from(contract.Hub{Name: "north"}, removal)
	w.from(contract.Hub{Name: hub, Added: true}, w.revision("v2"))
}

func (w *world) startMove() {
	require.NoError(w.t, w.update(contract.CommandMove, contract.Command{Confirm: "oslo", To: "south", By: "ops"}))
	w.after(moment)
}

func (w *world) playMove(ctx workflow.Context, name string, input []byte) (any, error) {
	switch {
	case name == "ReadRevision":
		removal := w.removal()
		removal.Hub = south
		return removal, nil
	case name == "Depart" && w.applied == "":
		return &south, nil
	case name == "Depart":
		return (*contract.Hub)(nil), nil
	case w.oneHub:
		return nil, temporal.NewApplicationError(wire.NeedsBothHubs("north", "south"), wire.ErrorOneHub)
	}
	wait := decoded[wire.MoveWait](input)
	now, step := wire.MoveProgress{Move: wait.Move}, wait.Move.Step
	if step == contract.MoveChecking && !w.ledger.Precedes(wait.Move) {
		return nil, errFenced
	}
	if w.frozen {
		return wire.MoveProgress{Move: wait.Move, Frozen: true, Waiting: "a freeze"}, nil
	}
	if step == w.heldAt && wait.Waiting == "" {
		now.Waiting = "waiting for the cluster"
		return now, nil
	}
	if err := workflow.Await(ctx, func() bool { return step != w.heldAt || wait.Stop != "" }); err != nil {
		return nil, err
	}
	switch {
	case w.obstacle != "":
		now.Move.Step, now.Move.Failure = contract.MoveRefused, w.obstacle
	case wait.Stop != "":
		now.Move.Step, now.Move.FailedAt, now.Move.Failure = contract.MoveRollBack, step, wait.Stop
	default:
		now.Move.Step = map[contract.MoveStep]contract.MoveStep{
			contract.MoveChecking: contract.MoveSwitch, contract.MoveSwitch: contract.MoveRelease, contract.MoveRelease: contract.MoveDone,
			contract.MoveRollBack: contract.MoveRolledBack,
		}[step]
	}
	if w.steps, w.ledger.Move = append(w.steps, step), new(now.Move); now.Move.Step == contract.MoveDone {
		now.Home = &south
	}
	return now, nil
}

func onHeldSite(t *testing.T, script func(*world)) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.giveTo("south")
		script(w)
	})
}

func TestASiteUnderAnotherHubIsHeldUntilGitTakesItBack(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		calls := len(w.calls)
		w.giveTo("south")
		status := w.is(contract.PendingMove, "`ztpflow site move oslo --to south --confirm oslo`")
		require.NotContains(t, status.Message, "deprovision")
		require.False(t, status.Busy)
		require.Empty(t, w.since(calls))

		w.from(south, w.unreadable())
		w.is(contract.PendingMove)
		w.from(south, w.removal())
		w.is(contract.PendingDeprovision)
		w.push("v1")
		require.Empty(t, w.is(contract.Ready).MoveTo)
	})
}

func TestASiteThatTwoRepositoriesDefineStaysWhereItIs(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		other := w.revision("v2")
		other.Repo = "other"
		w.from(south, other)
		require.Contains(t, w.is(contract.Ready).Problems[0].Cause, "repository other also under hub south")
		require.ErrorContains(t, w.update(contract.CommandMove, contract.Command{Confirm: "oslo", To: "south"}), "not waiting for a move")

		w.send(w.removal())
		require.False(t, w.is(contract.PendingMove).Stale)
		w.startMove()
		require.Equal(t, "other", w.is(contract.Ready).Repo)
	})
}

func TestASiteWithNothingOnItsHubChangesHub(t *testing.T) {
	t.Parallel()
	for _, phase := range []contract.Phase{contract.Pending, contract.Deprovisioned} {
		onSite(t, func(w *world) {
			w.bringTo(contract.Pending)
			if phase == contract.Deprovisioned {
				w.command(contract.CommandDeprovision, w.confirmation())
			}
			w.from(south, w.revision("v2"))
			if w.send(w.removal()); phase == contract.Deprovisioned {
				w.is(phase, "only `reprovision`")
				w.command(contract.CommandReprovision, w.confirmation())
			}
			require.Equal(t, "south", w.is(contract.Installing).Hub)
			require.Equal(t, []string{"v2", south.TaskQueue()}, []string{w.applied, w.queue})
		})
	}
}

func TestAWorkflowGoesToTheHubThatHasItsLedger(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.home, w.applied = &south, "v0"
		w.from(contract.Hub{Name: "north"}, w.revision("v1"))
		require.Equal(t, "south", w.is(contract.PendingMove, "--to north").Hub)
		require.Zero(t, w.count("Apply"))
	})
}

func TestAMovedSiteGoesOnOnTheOtherHubsQueue(t *testing.T) {
	t.Parallel()
	onHeldSite(t, func(w *world) {
		for says, c := range map[string]contract.Command{
			"confirmation is missing": {To: "south"}, "name the hub": {Confirm: "oslo"}, "already": {Confirm: "oslo", To: "north"},
			`not under "east"`: {Confirm: "oslo", To: "east"}, "not a time": {Confirm: "oslo", To: "south", StepTimeout: "soon"},
		} {
			require.ErrorContains(t, w.update(contract.CommandMove, c), says)
		}
		w.heldAt, w.failing["Move"] = contract.MoveRelease, 2
		w.startMove()
		require.False(t, w.is(contract.Moving, "release", "waiting for the cluster").Busy)
		require.ErrorContains(t, w.update(contract.CommandAbortMove, nil), "has seen the cluster")
		for _, name := range []string{contract.CommandDeprovision, contract.CommandPause, contract.CommandReinstall} {
			require.ErrorContains(t, w.update(name, w.confirmation()), "is moving")
		}
		enforced := w.count("Enforce")
		w.heldAt = ""
		w.wake()
		status := w.is(contract.Ready)
		require.Equal(t, []string{"south", "v2", south.TaskQueue()}, []string{status.Hub, w.applied, w.queue})
		require.Equal(t, contract.MoveDone, status.Move.Step)
		require.Equal(t, enforced, w.count("Enforce"))
		require.True(t, w.lastApply.WasConfigured)
	})
}

func TestAMoveIsRolledBackBeforeItsSwitch(t *testing.T) {
	t.Parallel()
	for cause, stop := range map[string]func(*world){
		"called off by ops": func(w *world) { w.command(contract.CommandAbortMove, contract.Command{By: "ops"}) },
		"no longer defines": func(w *world) { w.push("v1") },
	} {
		onHeldSite(t, func(w *world) {
			w.heldAt = contract.MoveSwitch
			w.startMove()
			stop(w)
			status := w.status()
			require.Equal(t, contract.MoveRolledBack, status.Move.Step)
			require.Contains(t, status.Refusal.Reason, cause)
			require.Contains(t, []contract.Phase{contract.PendingMove, contract.Ready}, status.Phase)
			require.Empty(t, w.queue)
		})
	}
}

func TestARefusedMoveLeavesTheSiteHeld(t *testing.T) {
	t.Parallel()
	for says, spoil := range map[string]func(*world){
		"lacks ClusterImageSet":   func(w *world) { w.obstacle = "hub south lacks ClusterImageSet 4.18" },
		"--hub north --hub south": func(w *world) { w.oneHub = true },
		"is not repeated": func(w *world) {
			w.ledger.Move = &contract.Move{ID: "later", At: w.env.Now().Add(time.Hour), Step: contract.MoveDone}
		},
	} {
		onHeldSite(t, func(w *world) {
			spoil(w)
			w.startMove()
			require.Contains(t, w.is(contract.PendingMove).Refusal.Reason, says)
		})
	}
}

func TestALostWorkflowTakesUpTheMoveInItsLedger(t *testing.T) {
	t.Parallel()
	onSite(t, func(w *world) {
		w.reincarnate()
		w.applied, w.install = "v1", wire.Install{Stage: wire.StageAvailable, Configured: true}
		w.ledger.Move = &contract.Move{ID: "first", From: "north", MoveOrder: contract.MoveOrder{To: "south"}, Step: contract.MoveSwitch}
		w.heldAt = contract.MoveSwitch
		w.giveTo("south")
		w.is(contract.Moving, "switch")
		w.heldAt = ""
		w.wake()
		require.Equal(t, "south", w.is(contract.Ready).Hub)
		require.Equal(t, []contract.MoveStep{contract.MoveSwitch, contract.MoveRelease}, w.steps)
	})
}

func TestARolloutsOperationMovesASite(t *testing.T) {
	t.Parallel()
	for want, arrange := range map[contract.SiteResult]func(*world){
		contract.SiteSucceeded: func(*world) {},
		contract.SitePending:   func(w *world) { w.frozen = true },
		contract.SiteFailed:    func(w *world) { w.heldAt = contract.MoveSwitch },
		contract.SiteSkipped:   func(w *world) { w.push("v1") },
	} {
		onHeldSite(t, func(w *world) {
			arrange(w)
			op := contract.Operation{ID: "1-1", Rollout: "drain", Deadline: w.env.Now().Add(time.Hour)}
			op.Move, op.OnSuccess.RemoveLabels = &contract.MoveOrder{}, []string{"draining"}
			w.signal(contract.SignalOperation, op)
			w.after(2 * time.Hour)
			require.Len(t, w.reports, 1)
			require.Equal(t, want, w.reports[0].Result, w.reports[0].Message)
			require.Equal(t, want == contract.SiteSucceeded, w.status().Hub == "south" && len(w.marks) == 1)
			require.NotEqual(t, contract.Moving, w.status().Phase)
		})
	}
}
