package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// restoredNote ends the message of a rollout or an upgrade that learnt from the hub why it must stop.
const restoredNote = " (known from the hub: Temporal's data has been restored from an older backup)"

// checkpoints is a rollout's account of its checkpoint on the hub.
type checkpoints struct {
	// Serial and Stop are those of the last one that the hub is known to have.
	Serial int       `json:"serial,omitempty"`
	Stop   wire.Stop `json:"stop,omitzero"`
	// Pending is sent unchanged until the hub answers, so that an attempt whose answer was lost is
	// not taken for news.
	Pending *wire.RolloutCheckpoint `json:"pending,omitempty"`
	// Restored is true while the rollout is stopped on the hub's word.
	Restored bool `json:"restored,omitempty"`
}

func (r *roller) id() string { return fmt.Sprint(r.Status.Started.UnixMilli()) }

func (r *roller) stop() wire.Stop {
	stop := wire.Stop{Ending: r.Ending, Why: r.Why}
	if r.Ending == "" && r.Roster.Sites == 0 {
		return stop
	}
	if r.Ending == "" {
		stop.Paused, stop.Halted = r.Paused, r.Halted
	}
	stop.Idle = r.Status.Running == 0 && (stop != wire.Stop{} || r.Status.Pending == 0)
	return stop
}

// checkpointDue reports whether the hub has yet to learn how the rollout stands.
func (r *roller) checkpointDue() bool {
	c := r.Checkpoints
	if r.Ending == contract.RolloutRefused || c.Restored && r.Ending != "" && c.Stop.Ending != "" || c.Pending == nil && r.stop() == c.Stop {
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
	if !r.checkpointDue() {
		return nil
	}
	c := &r.Checkpoints
	if c.Pending == nil {
		c.Pending = &wire.RolloutCheckpoint{Rollout: r.request.Name, ID: r.id(), Serial: c.Serial + 1, At: r.clock(), Stop: r.stop()}
	}
	const summary = "Record on the hub how the rollout stands"
	sent, known := *c.Pending, wire.RolloutCheckpoint{}
	sent.Board = r.Board
	if err := call(ctx, r, summary, workflow.ExecuteActivity(asWork(ctx, summary), rollouts.CheckpointRollout, sent), &known); err != nil {
		return err
	}
	if c.Pending = nil; !known.Is(sent) {
		r.catchUp(known)
	} else if sent.Serial > c.Serial {
		c.Serial, c.Stop = sent.Serial, sent.Stop
	}
	return errAgain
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
		for _, f := range r.Flights {
			underWay[f.Site] = true
		}
	}
	if r.Paused = r.Paused || known.Paused; r.Halted == "" {
		r.Halted = known.Halted
	}
	*c = checkpoints{Serial: max(c.Serial, known.Serial), Stop: known.Stop, Restored: known.Stop != wire.Stop{}}
	r.Board.CatchUp(known.Board, underWay)
	r.pickSoon()
}

// operationRef names the site's operation while that may still change the cluster, and is nil otherwise.
func (o operations) operationRef() *contract.OperationRef {
	if o.Current == nil || o.Current.done() {
		return nil
	}
	return &contract.OperationRef{Rollout: o.Current.Rollout, ID: o.Current.ID}
}
