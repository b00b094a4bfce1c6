package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// cleanupTimeout bounds a call that is made for a caller who may have gone.
const cleanupTimeout = 2 * time.Second

// Command gives a unit one of the contract's commands, such as contract.CommandPause, and returns
// its status once it has accepted. An empty By becomes the user of this process.
func (c *Client) Command(ctx context.Context, unit contract.UnitID, name string, command contract.Command) (contract.Status, error) {
	var status contract.Status
	if err := checkUnit(unit); err != nil {
		return status, err
	}
	if !slices.Contains(unit.Kind.Commands(), name) {
		return status, Errorf(ErrInvalid, "%.60q is not a command; use one of %s", name, strings.Join(unit.Kind.Commands(), ", "))
	}
	if err := checkReason(ctx, unit, name, command); err != nil {
		return status, err
	}
	command.By = auth.Sender(ctx, command.By)
	targets, err := c.targets(ctx, unit, name)
	if err != nil {
		return status, err
	}
	replies := callEach(targets, func(at *Client) (contract.Status, error) {
		status, err := update[contract.Status](ctx, at, unit, name, command)
		if err == nil {
			status.Outages = affecting(status.Repo, status.Hub, c.Outages(ctx))
		}
		return status, err
	})
	statuses, err := values(replies)
	if err == nil {
		return join.Statuses(statuses), nil
	}
	if slices.ContainsFunc(replies, func(r reply[contract.Status]) bool { return r.err == nil }) {
		err = fmt.Errorf("%w; other hubs have taken it, so send it again for this one alone", err)
	}
	return status, err
}

// checkReason has a caller who is known say why a machine is to be wiped, or installed over.
func checkReason(ctx context.Context, unit contract.UnitID, name string, command contract.Command) error {
	wipes := slices.Contains([]string{contract.CommandReinstall, contract.CommandRemoveNode, contract.CommandReprovision}, name) ||
		command.Wipe != nil && *command.Wipe || len(command.Replaces) > 0
	if wipes && unit.Kind == contract.KindSite && auth.CallerOf(ctx).Name != "" && strings.TrimSpace(command.Reason) == "" {
		return Errorf(ErrInvalid, "this %s can wipe a machine, so it needs a reason; give one with --reason, or in `reason`", name)
	}
	return nil
}

// bearsOn says, of the commands that suit only some states, whether a set on one hub is in such a state.
var bearsOn = map[string]func(contract.Status) bool{
	contract.CommandAccept:      func(s contract.Status) bool { return len(s.Unaccepted) > 0 },
	contract.CommandAdopt:       func(s contract.Status) bool { return s.TrackedBy != "" },
	contract.CommandReprovision: func(s contract.Status) bool { return s.Phase == contract.Deprovisioned },
	contract.CommandForce:       func(s contract.Status) bool { return s.Phase == contract.Detaching || s.Phase == contract.Deleting },
	contract.CommandRetry:       isLive, contract.CommandPause: isLive, contract.CommandResume: isLive,
}

func isLive(s contract.Status) bool { return s.Deprovision == nil }

// targets returns a client for each hub on which a unit is to get a command.
func (c *Client) targets(ctx context.Context, unit contract.UnitID, command string) ([]*Client, error) {
	if unit.Kind == contract.KindSite {
		return []*Client{c}, nil
	}
	if hubs, err := c.atEach(ctx, everyHub); err != nil || len(hubs) == 1 {
		return hubs, err
	}
	parts, err := c.getEach(ctx, unit)
	if err == nil {
		_, err = values(parts)
	}
	if err != nil {
		return nil, err
	}
	var all, suited []*Client
	var inGit []string
	for _, part := range parts {
		if all = append(all, part.at); bearsOn[command] != nil && bearsOn[command](part.value) {
			suited = append(suited, part.at)
		}
		if !part.value.Removed {
			inGit = append(inGit, part.at.hub.Name)
		}
	}
	switch {
	case command == contract.CommandDeprovision && len(inGit) > 0 && len(inGit) < len(parts):
		return nil, Errorf(ErrRefused, "it is gone from Git for some hubs, but not for %s; name the hub with --hub",
			strings.Join(inGit, ", "))
	case len(suited) > 0:
		return suited, nil
	default:
		return all, nil
	}
}

// update gives a workflow a command, and vouches for it if the API knows who asks.
func update[Reply, Payload any](ctx context.Context, c *Client, to contract.UnitID, name string, payload Payload) (Reply, error) {
	var reply Reply
	sent, err := vouched(ctx, c, to, name, payload)
	if err != nil {
		return reply, err
	}
	reply, err = unlessHalted(ctx, c.temporal, c.workflowID(to), func(ctx context.Context) (reply Reply, err error) {
		if isUnit := to.Kind.Workflow() != ""; isUnit {
			hurryHandover(ctx, c.temporal.Client, c.workflowID(to))
		}
		handle, err := c.temporal.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
			WorkflowID: c.workflowID(to), UpdateName: name, Args: []any{sent}, WaitForStage: client.WorkflowUpdateStageCompleted,
		})
		if err == nil {
			err = handle.Get(ctx, &reply)
		}
		return reply, err
	})
	if errors.Is(err, ErrOutage) {
		return reply, fmt.Errorf("%s got no answer, and may still take effect: %w", name, err)
	}
	if err = translate(err, c.workflowID(to)); errors.Is(err, ErrRefused) {
		return reply, c.recordRefusal(ctx, to, name, err)
	}
	return reply, err
}

// hurryHandover has a unit that waits for its turn in a handover go first. The update reports whatever fails here.
func hurryHandover(ctx context.Context, temporal client.Client, id string) {
	if run, _ := visibility.Latest(ctx, temporal, id); !visibility.AwaitsHandover(run) {
		return
	}
	// A query brings the run to a worker. One that answers for the old run is of that release, and takes the update too.
	_, _ = visibility.Query[contract.Status](ctx, temporal, id, contract.QueryStatus)
	run, _ := visibility.Latest(ctx, temporal, id)
	if bookmark, _ := visibility.BookmarkOf(run); bookmark.Inherited {
		visibility.AwaitHandover(ctx, temporal, id, visibility.HandoverTime)
	}
}

// recordRefusal makes a refusal show in the unit's status: a rejected update leaves no trace.
func (c *Client) recordRefusal(ctx context.Context, unit contract.UnitID, command string, refusal error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	record := contract.Refusal{Command: command, Reason: refusal.Error()}
	if err := c.temporal.SignalWorkflow(ctx, c.workflowID(unit), "", contract.SignalRefused, record); err != nil {
		return fmt.Errorf("%w (the unit's status does not record this: %s)", refusal, err.Error())
	}
	return refusal
}
