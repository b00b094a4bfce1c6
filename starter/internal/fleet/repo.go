package fleet

import (
	"context"
	"regexp"
	"strings"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

var commitPrefix = regexp.MustCompile(`^[0-9a-f]{4,64}$`)

// Notify tells a repository's workflow to fetch now, and does not wait for it.
func (c *Client) Notify(ctx context.Context, repo string) error {
	if err := checkName(repo); err != nil {
		return err
	}
	id := contract.RepoWorkflowID(repo)
	return translate(c.temporal.SignalWorkflow(ctx, id, "", contract.SignalSync, nil), id)
}

// Sync fetches from Git now, and returns the outcome. A sync that ran and failed is not an error:
// the result's Error says why. Ending the context ends the wait, and undoes nothing.
func (c *Client) Sync(ctx context.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	request.Revision = strings.ToLower(request.Revision)
	if request.Revision != "" && !commitPrefix.MatchString(request.Revision) {
		const remedy = "give at least 4 hex digits, as 'git rev-parse HEAD' prints them"
		return contract.SyncResult{}, Errorf(ErrInvalid, "the revision %.70q is not a commit; %s", request.Revision, remedy)
	}
	if err := c.checkRepo(ctx, request.Repo); err != nil {
		return contract.SyncResult{}, err
	}
	result, err := execute[contract.SyncResult](ctx, c, "sync/"+request.Repo+"/", contract.WorkflowSync, request)
	if err != nil {
		return result, err
	}
	for _, outage := range affecting(request.Repo, c.Outages(ctx)) {
		backdate(&result, outage)
		// The sync has just tried the hub, Temporal and Git itself, and knows better than an earlier report.
		if outage.Part != contract.PartHub && outage.Part != contract.PartTemporal && (outage.Repo == "" || result.Error != "") {
			result.Outages = append(result.Outages, outage)
		}
	}
	return result, nil
}

// backdate gives the outage that the sync's own worker met the time when any worker first saw it.
func backdate(result *contract.SyncResult, reported contract.Outage) {
	for i, met := range result.Outages {
		if met.Key() == reported.Key() && reported.Since.Before(met.Since) {
			result.Outages[i].Since = reported.Since
			if result.Error == met.String() {
				result.Error = result.Outages[i].String()
			}
		}
	}
}

// Repo asks a repository's workflow for its status.
func (c *Client) Repo(ctx context.Context, repo string) (contract.RepoStatus, error) {
	status, err := queryPatiently[contract.RepoStatus](ctx, c, contract.KindRepo, repo)
	if err == nil {
		status.Outages = affecting(repo, c.Outages(ctx))
	}
	return status, err
}

// CheckReady fails unless Temporal answers, and each repository's workflow is running.
// Every call names the namespace, since an API key of Temporal Cloud opens no other.
func CheckReady(ctx context.Context, c *Client, repos []string) (err error) {
	if len(repos) == 0 {
		_, err = c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1})
	}
	for i := 0; err == nil && i < len(repos); i++ {
		err = c.checkRepo(ctx, repos[i])
	}
	return err
}

// checkRepo fails unless the repository's workflow is running. It needs no worker.
func (c *Client) checkRepo(ctx context.Context, repo string) error {
	if err := checkName(repo); err != nil {
		return err
	}
	id := contract.RepoWorkflowID(repo)
	run, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return translate(err, id)
	}
	if info := run.GetWorkflowExecutionInfo(); !visibility.IsRunning(info) {
		return Errorf(ErrNotFound, "the workflow %s has ended (%s); restart the server to start it again", id, info.GetStatus())
	}
	return nil
}
