// Package fleet reads and commands ztpflow's workflows. Package starter exports it.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// The kinds of error that a Client returns. Package starter describes them.
var (
	ErrNotFound = errors.New("not found")
	ErrRefused  = errors.New("refused")
	ErrInvalid  = errors.New("invalid request")
	ErrOutage   = errors.New("outage")
)

// kindError has a message of its own, and matches one of the kinds of error.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

// Errorf returns an error of one of the kinds.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}

// Client reads and commands ztpflow's workflows. It is safe for concurrent use.
type Client struct {
	temporal *connection
	// keys are set only in the API's own client.
	keys auth.Keys
	// hub is the one whose workflows and task queue are meant. Each exported method finds that out for itself.
	hub contract.Hub
}

// NewClient returns a client that works in the namespace of the given Temporal client.
func NewClient(temporal client.Client) *Client {
	return &Client{temporal: &connection{temporal, health.NewReader(temporal, nil).Outages}}
}

// queryStatus asks a workflow for its status.
func queryStatus[T any](ctx context.Context, c *Client, kind contract.Kind, name string) (status T, err error) {
	if err := checkName(name); err != nil {
		return status, err
	}
	id := c.workflowID(contract.UnitID{Kind: kind, Name: name})
	status, err = visibility.Query[T](ctx, c.temporal, id, contract.QueryStatus)
	return status, translate(err, id)
}

// queryPatiently asks twice if need be. The SDK gives a query 10 seconds, which a worker that is busy with a whole rollout can miss.
func queryPatiently[T any](ctx context.Context, c *Client, kind contract.Kind, name string) (T, error) {
	status, err := queryStatus[T](ctx, c, kind, name)
	if ctx.Err() == nil && isTimeout(err) {
		return queryStatus[T](ctx, c, kind, name)
	}
	return status, err
}

// endedRun returns the run that an error is about, if that ended before it could answer.
func endedRun(err error) visibility.Run {
	if ended, ok := errors.AsType[*visibility.EndedError](err); ok {
		return ended.Run
	}
	return nil
}

// statusInMemo reports false for a run that has published nothing yet.
func statusInMemo[T any](run visibility.Run, status *T) (published bool, err error) {
	published = run.GetMemo().GetFields()[contract.MemoStatus] != nil
	if published && !visibility.Memo(run.GetMemo(), contract.MemoStatus, status) {
		return false, fmt.Errorf("cannot read the memo of %s", run.GetExecution().GetWorkflowId())
	}
	return published, nil
}

// awaitStart reads the status of a workflow that is starting, until read says that it has.
func awaitStart[T any](ctx context.Context, read func() (status T, started bool, err error)) (status T, err error) {
	err = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (started bool, err error) {
		status, started, err = read()
		return started, err
	})
	return status, err
}

// translate turns Temporal's error about a workflow into one of ours, where one fits.
func translate(err error, workflowID string) error {
	var refusal *temporal.ApplicationError
	switch {
	case errors.As(err, &refusal) && refusal.Type() == contract.ErrorRefused:
		return Errorf(ErrRefused, "%s", refusal.Message())
	case endedRun(err) != nil:
		return kindError{errors.Join(ErrNotFound, err), err.Error()}
	case visibility.IsNotFound(err):
		return Errorf(ErrNotFound, "%s does not exist", workflowID)
	case refusal != nil && errors.As(err, new(*temporal.WorkflowExecutionError)):
		// Temporal wraps a step's own words in the ids of its workflow and activity, and then repeats each cause.
		return kindError{err, refusal.Message()}
	default:
		return err
	}
}
