package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// nodeRemoval is a confirmed removal of a worker, and where it stands.
type nodeRemoval struct {
	Node wire.Node         `json:"node"`
	Step wire.TeardownStep `json:"step,omitzero"`
}

// removeNode has the hub drain and delete a worker. The site keeps its phase meanwhile.
func (s site) removeNode(ctx workflow.Context) error {
	removal := s.Life.Site.Removal
	if removal == nil || s.Status.Paused {
		return nil
	}
	if err := s.force(ctx); err != nil {
		return err
	}
	name := removal.Node.Name
	message := cmp.Or(removal.Step.Message, "removing node "+name)
	s.waitIn(s.Status.Phase, "node "+name, removal.Step.Deadline, message)
	request := wire.NodeRemoval{Owner: s.owner(), Node: removal.Node, Withdrawn: s.removedNode(name) == nil}
	step, err := wait(ctx, s.unit, message, units.RemoveNode, wire.NodeWait{NodeRemoval: request, Known: removal.Step.TeardownState})
	if err != nil {
		return err
	}
	if removal.Step = step; step.Phase == contract.Deprovisioned {
		s.noteOutcome(contract.CommandRemoveNode, fmt.Sprintf("the removal of node %s has ended", name))
		// The next apply deletes what the host needed in order to go.
		s.Life.Site.Removal, s.Life.Force, s.Due, s.Status.Busy = nil, nil, true, true
	}
	return errAgain
}
