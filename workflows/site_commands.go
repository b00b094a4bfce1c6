package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// commands are those that only a site takes.
func (s site) commands() []command[contract.Command] {
	return []command[contract.Command]{
		confirmed(contract.CommandReinstall, "Tear down and install again, which wipes the machines.", s.confirmation(), s.checkReinstall,
			func(c contract.Command, via string) {
				c.Mode = contract.ModeReinstall
				s.confirm(c, via)
			}),
		confirmed(contract.CommandRemoveNode, "Drain, wipe and delete a worker that Git no longer defines.", `{"confirm":"<the node>","reason":"why"}`, s.checkRemoveNode,
			func(c contract.Command, _ string) {
				if s.Life.Site.Removal == nil {
					s.Life.Site.Removal, s.news = &nodeRemoval{Node: *s.removedNode(c.Confirm)}, true
				}
			}),
	}
}

func (s site) checkReinstall(c contract.Command) error {
	if err := cmp.Or(s.checkConfirmation(c), s.checkNotUpgrading()); err != nil {
		return err
	}
	switch name := s.Status.Name; {
	case s.reinstalling():
		return nil
	case s.Status.Deprovision != nil:
		return s.checkManaged()
	case s.Status.Removed:
		return fmt.Errorf("%s is gone from Git, so nothing could be installed; put it back first", name)
	case len(s.Status.Problems) > 0:
		return fmt.Errorf("%s could not be installed again: %s", name, s.Status.Problems[0])
	case s.Revision.Digest != s.Good.Digest:
		return fmt.Errorf("%s has not rendered its newest revision yet; `resume` it if it is paused, and send this again", name)
	case s.Status.TrackedBy != "":
		return fmt.Errorf("%s is tracked by %s; `adopt` it first", name, s.Status.TrackedBy)
	default:
		return nil
	}
}

func (s site) removedNode(name string) *wire.Node {
	if i := slices.IndexFunc(s.Life.Nodes, func(n wire.Node) bool { return n.Name == name }); i >= 0 {
		return &s.Life.Nodes[i]
	}
	return nil
}

func (s site) checkRemoveNode(c contract.Command) error {
	if err := cmp.Or(s.checkManaged(), s.checkUnpaused(), s.checkNotUpgrading()); err != nil {
		return err
	}
	node, removal := s.removedNode(c.Confirm), s.Life.Site.Removal
	switch name := s.Status.Name; {
	case removal != nil && removal.Node.Name == c.Confirm:
		return nil
	case removal != nil:
		return fmt.Errorf("%s is removing node %s; one node goes at a time", name, removal.Node.Name)
	case len(s.Life.Nodes) == 0 || s.Status.Removed:
		return fmt.Errorf("%s holds no removed node; first remove the node, and only it, from Git", name)
	case node == nil:
		return fmt.Errorf("the confirmation %q names no node that has left Git; those are: %s", c.Confirm, strings.Join(s.status().RemovedNodes, ", "))
	case !node.Worker:
		return fmt.Errorf("node %s is not a worker, and removing it could end the cluster; put it back, or `reinstall` the site", node.Name)
	case s.Status.Rollout != "":
		return fmt.Errorf("rollout %s is working on %s; wait for it, or abort it", s.Status.Rollout, name)
	default:
		return nil
	}
}
