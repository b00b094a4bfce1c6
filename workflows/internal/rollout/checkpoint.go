package rollout

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

func (r *roller) id() string { return fmt.Sprint(r.Status.Started.UnixMilli()) }

func (r *roller) stop() wire.Stop {
	stop := wire.Stop{Ending: r.Ending, Why: r.Why}
	if r.Ending == "" && r.Roster.Sites == 0 {
		return stop
	}
	if r.Ending == "" {
		stop.Paused, stop.Halted = r.Paused, r.Halted
	}
	following := r.Ending != "" && !r.legacy() && len(r.Active) > 0
	stop.Idle = r.Status.Running == 0 && !following && (stop != wire.Stop{} || r.Status.Pending == 0)
	return stop
}

// checkpointDue reports whether the hub has yet to learn how the rollout stands.
func (r *roller) checkpointDue() bool {
	c := r.Checkpoints
	endIsFromHub := c.Restored && r.Ending != "" && c.Stop.Ending != ""
	if r.Ending == contract.RolloutRefused || endIsFromHub || c.Pending == nil && r.stop() == c.Stop {
		return false
	}
	// With two ids, a run that was paused before there were checkpoints still records its end.
	change := "checkpoint-pause"
	if r.Ending != "" {
		change = "checkpoint-end"
	}
	return workflow.GetVersion(r.root, change, workflow.DefaultVersion, 1) == 1
}

// checkpoint tells the hub of a pause, a resume or an end, which a restored backup would forget.
func (r *roller) checkpoint(ctx workflow.Context) error {
	c := &r.Checkpoints
	if c.Pending == nil {
		c.Pending = &wire.RolloutCheckpoint{Rollout: r.request.Name, ID: r.id(), Serial: c.Serial + 1, At: r.clock(), Stop: r.stop()}
	}
	sent := *c.Pending
	sent.Board = r.Board
	return call(ctx, r, "Record how it stands on the hub", flow.Rollouts.CheckpointRollout, sent, func(known wire.RolloutCheckpoint) {
		if c.Pending = nil; !known.Is(sent) {
			r.catchUp(known)
		} else if sent.Serial > c.Serial {
			c.Serial, c.Stop = sent.Serial, sent.Stop
		}
	})
}

// catchUp takes what the hub knows and the rollout does not. It only ever stops the rollout.
func (r *roller) catchUp(known wire.RolloutCheckpoint) {
	c := &r.Checkpoints
	known = known.For(r.id())
	// One that a later rollout has replaced has no serial.
	ends := known.Ending != "" && (c.Stop.Ending == "" || known.Serial == 0 && !c.Restored)
	if c.Pending != nil && c.Pending.Is(known) || known.Serial <= c.Serial && !ends {
		return
	}
	underWay := map[int]bool{}
	if known.Ending != "" {
		r.end(known.Ending, known.Why)
		r.Ending, r.Why = known.Ending, known.Why
	} else {
		for _, f := range r.Active {
			underWay[f.Site] = true
		}
	}
	if r.Paused = r.Paused || known.Paused; r.Halted == "" {
		r.Halted = known.Halted
	}
	*c = wire.RolloutCheckpoints{Serial: max(c.Serial, known.Serial), Stop: known.Stop, Restored: known.Stop != wire.Stop{}}
	r.Board.CatchUp(known.Board, underWay)
	r.pickSoon()
}
