package health

import (
	"context"
	"fmt"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

const bindingID = "hub"

func bindingOptions(hub contract.Hub, binding contract.HubBinding) client.StartWorkflowOptions {
	return noteOptions(hub.WorkflowID(bindingID), "Its memo names the hub that this namespace serves.", binding)
}

// ReadBinding returns the cluster that a hub must be, or nil. A binding whose workflow somebody
// has ended still counts, but it is not safe: Temporal forgets it unless Bind is called again.
func ReadBinding(ctx context.Context, temporal client.Client, hub contract.Hub) (binding *contract.HubBinding, safe bool, err error) {
	run, err := visibility.Latest(ctx, temporal, hub.WorkflowID(bindingID))
	if err != nil {
		return nil, false, fmt.Errorf("cannot ask Temporal which hub it serves: %w", err)
	}
	if !visibility.Memo(run.GetMemo(), memoNote, &binding) {
		return nil, false, nil
	}
	return binding, visibility.IsRunning(run), nil
}

// Bind binds a hub unless it is bound, and returns the binding that holds.
func Bind(ctx context.Context, temporal client.Client, hub contract.Hub, binding contract.HubBinding) (*contract.HubBinding, error) {
	if _, err := addNote(ctx, temporal, bindingOptions(hub, binding)); err != nil {
		return nil, fmt.Errorf("cannot record in Temporal which hub it serves: %w", err)
	}
	bound, _, err := ReadBinding(ctx, temporal, hub)
	if err == nil && bound == nil {
		err = fmt.Errorf("the workflow %q is not ztpflow's; give ztpflow a Temporal namespace of its own", bindingID)
	}
	return bound, err
}

// Rebind replaces the binding. The earlier ones stay as closed runs of the same workflow.
func Rebind(ctx context.Context, temporal client.Client, hub contract.Hub, binding contract.HubBinding) error {
	options := bindingOptions(hub, binding)
	options.WorkflowIDConflictPolicy = enums.WORKFLOW_ID_CONFLICT_POLICY_TERMINATE_EXISTING
	_, err := addNote(ctx, temporal, options)
	return err
}

// WrongHubError says that a kubeconfig leads to a hub that the fleet does not belong to.
type WrongHubError struct {
	Namespace string
	Found     contract.HubIdentity
	// Bound is nil if the fleet's hub was never recorded, and the one found has none of its ledgers.
	Bound *contract.HubBinding
	// Other is set if the one found is another hub of the same fleet.
	Other string
}

func (e *WrongHubError) Error() string {
	if e.Other != "" {
		return fmt.Sprintf("the kubeconfig leads to %s, which is the fleet's hub %s, so nothing is written to it; "+
			"fix the kubeconfig, or give the hub its old name back", e.Found, e.Other)
	}
	cause := "has none of the ledgers of the units in Temporal's namespace " + e.Namespace
	if e.Bound != nil {
		cause = fmt.Sprintf("is not the one that Temporal's namespace %s serves, %s", e.Namespace, e.Bound.HubIdentity)
	}
	return fmt.Sprintf("the hub %s %s, so nothing is written to it; fix the kubeconfig, or if the fleet was restored there, "+
		"run 'ztpflow hub rebind --confirm %s'", e.Found, cause, e.Found.UID)
}
