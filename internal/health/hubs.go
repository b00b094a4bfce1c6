package health

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// The ids of the notes that list a fleet's hubs, and name its first.
const (
	hubsID     = "hubs"
	firstHubID = "first-hub"
)

// readNote also reads a note that somebody has ended. That is not safe: Temporal forgets it unless it is added again.
func readNote[T any](ctx context.Context, temporal client.Client, id string) (value T, safe bool, err error) {
	run, err := visibility.Latest(ctx, temporal, id)
	if err != nil {
		return value, false, fmt.Errorf("cannot ask Temporal which hubs it serves: %w", err)
	}
	visibility.Memo(run.GetMemo(), memoNote, &value)
	return value, visibility.IsRunning(run), nil
}

// ReadHubs returns the fleet's hubs, sorted by name. It returns none for a fleet that has never named its hub.
func ReadHubs(ctx context.Context, temporal client.Client) ([]contract.FleetHub, error) {
	hubs, _, err := readNote[[]contract.FleetHub](ctx, temporal, hubsID)
	return hubs, err
}

// AmendHubs changes the list, and returns it. Of two changes at once one may be lost, so each worker keeps adding its own hubs.
func AmendHubs(
	ctx context.Context, temporal client.Client, change func([]contract.FleetHub) []contract.FleetHub,
) ([]contract.FleetHub, error) {
	before, safe, err := readNote[[]contract.FleetHub](ctx, temporal, hubsID)
	if err != nil {
		return nil, err
	}
	hubs := change(slices.Clone(before))
	slices.SortFunc(hubs, func(a, b contract.FleetHub) int { return cmp.Compare(a.Name, b.Name) })
	if safe && reflect.DeepEqual(hubs, before) {
		return hubs, nil
	}
	options := noteOptions(hubsID, "Its memo lists the hubs of this fleet.", hubs)
	options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	_, err = addNote(ctx, temporal, options)
	return hubs, err
}

// FirstHub returns the name of the fleet's first hub. If it has none yet, find gives it, once for all workers.
func FirstHub(ctx context.Context, temporal client.Client, find func(context.Context) (string, error)) (string, error) {
	name, safe, err := readNote[string](ctx, temporal, firstHubID)
	if err == nil && name == "" {
		name, err = find(ctx)
	}
	if err != nil || safe {
		return name, err
	}
	if _, err := addNote(ctx, temporal, noteOptions(firstHubID, "Its memo names the hub whose ids have no prefix.", name)); err != nil {
		return "", err
	}
	name, _, err = readNote[string](ctx, temporal, firstHubID)
	return name, err
}

// OtherHubWith returns the name of another of the fleet's hubs that is bound to a UID, or "".
func OtherHubWith(ctx context.Context, temporal client.Client, self contract.Hub, uid string) (string, error) {
	hubs, err := ReadHubs(ctx, temporal)
	for _, hub := range hubs {
		if hub.Is(self) {
			continue
		}
		if bound, _, err := ReadBinding(ctx, temporal, hub.Hub); err != nil {
			return "", err
		} else if bound != nil && bound.UID == uid {
			return hub.Name, nil
		}
	}
	return "", err
}

// RemoveHub ends the workflows on a hub's task queue, and takes it off the list. Its binding stays for as long as Temporal keeps it.
func RemoveHub(ctx context.Context, temporal client.Client, hub contract.Hub, reason string) error {
	ids := []string{hub.WorkflowID(bindingID)}
	own := visibility.RunningOfType(contract.WorkflowRepo, contract.WorkflowSite, contract.WorkflowPolicySet, contract.WorkflowResources)
	err := visibility.List(ctx, temporal, own, func(run visibility.Run) error {
		if run.GetTaskQueue() == hub.TaskQueue() {
			ids = append(ids, run.GetExecution().GetWorkflowId())
		}
		return nil
	})
	for i := 0; err == nil && i < len(ids); i++ {
		if err = temporal.TerminateWorkflow(ctx, ids[i], "", reason); visibility.IsNotFound(err) {
			err = nil
		}
	}
	if err == nil {
		_, err = AmendHubs(ctx, temporal, func(hubs []contract.FleetHub) []contract.FleetHub {
			return slices.DeleteFunc(hubs, func(h contract.FleetHub) bool { return h.Name == hub.Name })
		})
	}
	return err
}
