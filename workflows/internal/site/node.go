package site

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// removeNode has the hub drain and delete a worker. The site keeps its phase meanwhile.
func (s *site) removeNode(ctx workflow.Context) error {
	node := s.nodeToRemove()
	if err := s.Force(ctx, node); err != nil {
		return err
	}
	for s.Removal.Phase != contract.Deprovisioned {
		known := s.Removal
		wait := unit.Waiting{Phase: s.Shown.Phase, For: "node " + node.Name, Timeout: known.Deadline}
		s.EnterWait(wait, contract.ReasonRemovingNode, "node", node.Name, "detail", known.Message)
		removal := wire.NodeRemoval{Owner: s.Owner(), Node: *node, Withdrawn: s.droppedNode(node.Name) == nil}
		step, err := unit.Wait(ctx, s.Unit, flow.Units.RemoveNode, wire.NodeWait{NodeRemoval: removal, Known: known.TeardownState})
		if err != nil {
			return err
		}
		s.Removal = step
	}
	s.NoteOutcome(contract.CommandRemoveNode, fmt.Sprintf("the removal of node %s has ended", node.Name))
	s.state.EndRemoval()
	return nil
}

// nodeToRemove is nil unless a removal has been confirmed.
func (s *site) nodeToRemove() *wire.Node {
	if request := s.Desired.Requests[contract.CommandRemoveNode]; request != nil {
		return new(request.Node())
	}
	return nil
}

// droppedNode is nil unless the node has a host and Git no longer defines it.
func (s *site) droppedNode(name string) *wire.Node {
	nodes := s.Observed.Applied.Nodes
	if i := slices.IndexFunc(nodes, func(n wire.Node) bool { return n.Name == name }); i >= 0 {
		return &nodes[i]
	}
	return nil
}

func (s *site) confirmRemoval(c contract.Command, _ flow.Sender) {
	if s.nodeToRemove() == nil {
		s.Removal = wire.TeardownStep{}
		s.Ask(contract.CommandRemoveNode, wire.RequestToRemove(*s.droppedNode(c.Confirm)))
	}
}

func (s *site) checkRemoveNode(c contract.Command) error {
	if err := cmp.Or(s.CheckManaged(), s.CheckUnpaused(), s.CheckNotUpgrading()); err != nil {
		return err
	}
	name, node, status := s.ID.Name, s.droppedNode(c.Confirm), s.Status()
	switch {
	case status.Removing != "" && status.Removing == c.Confirm:
		return nil
	case status.Removing != "":
		return fmt.Errorf("%s is removing node %s; one node goes at a time", name, status.Removing)
	case len(status.RemovedNodes) == 0:
		return fmt.Errorf("%s holds no removed node; first remove the node, and only it, from Git", name)
	case node == nil:
		return fmt.Errorf("the confirmation %q names no node that has left Git; those are: %s",
			c.Confirm, strings.Join(status.RemovedNodes, ", "))
	case !node.Worker:
		return fmt.Errorf("node %s is not a worker, and removing it could end the cluster; "+
			"put it back, or `reinstall` the site", node.Name)
	default:
		return s.checkNoRollout()
	}
}
