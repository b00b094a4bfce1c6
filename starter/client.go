// Package starter holds the ways into ztpflow: a Go client, the Git webhook and the HTTP API.
package starter

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

// The kinds of error that a Client returns. Test for them with errors.Is.
var (
	// ErrNotFound means that no such unit or repository exists.
	ErrNotFound = errors.New("not found")
	// ErrRefused means that a workflow declined a command. The error's text is its reason.
	ErrRefused = errors.New("refused")
	// ErrInvalid means that a request is malformed.
	ErrInvalid = errors.New("invalid request")
	// ErrOutage means that no workflow can answer now. The error's text names the outage. A command may still take effect.
	ErrOutage = errors.New("outage")
)

// kindError has a message of its own, and matches one of the kinds of error.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }
func (e kindError) Unwrap() error { return e.kind }

func errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}

// Client reads and commands ztpflow's workflows. It is safe for concurrent use.
type Client struct {
	temporal *connection
	// keys are set only in the API's own client.
	keys auth.Keys
}

// NewClient returns a client that works in the namespace of the given Temporal client.
func NewClient(temporal client.Client) *Client {
	return &Client{temporal: &connection{temporal, health.NewReader(temporal, nil).Outages}}
}

// queryStatus asks a workflow for its status.
func queryStatus[T any](ctx context.Context, c *Client, workflowID string) (T, error) {
	status, err := visibility.Query[T](ctx, c.temporal, workflowID, contract.QueryStatus)
	return status, translate(err, workflowID)
}

// endedRun returns the run that an error is about, if that ended before it could answer.
func endedRun(err error) *workflow.WorkflowExecutionInfo {
	if ended, ok := errors.AsType[*visibility.EndedError](err); ok {
		return ended.Run
	}
	return nil
}

// listRuns returns the runs on every page of a visibility query.
func (c *Client) listRuns(ctx context.Context, query string) (runs []*workflow.WorkflowExecutionInfo, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: pageSize}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		runs, request.NextPageToken = append(runs, page.GetExecutions()...), page.GetNextPageToken()
	}
	return runs, nil
}

// translate turns Temporal's error about a workflow into one of ours, where one fits.
func translate(err error, workflowID string) error {
	var refusal *temporal.ApplicationError
	switch {
	case errors.As(err, &refusal) && refusal.Type() == contract.ErrorRefused:
		return errorf(ErrRefused, "%s", refusal.Message())
	case endedRun(err) != nil:
		return kindError{errors.Join(ErrNotFound, err), err.Error()}
	case visibility.IsNotFound(err):
		return errorf(ErrNotFound, "%s does not exist", workflowID)
	default:
		return err
	}
}
