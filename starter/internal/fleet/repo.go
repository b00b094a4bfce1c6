package fleet

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/join"
	"github.com/ztpflow/ztpflow/internal/visibility"
)

var commitPrefix = regexp.MustCompile(`^[0-9a-f]{4,64}$`)

// Notify tells a repository's workflow to fetch now, and does not wait for it.
func (c *Client) Notify(ctx context.Context, repo string) error {
	readers, err := c.readersOf(ctx, repo)
	if err == nil {
		_, err = values(found(callEach(readers, func(at *Client) (struct{}, error) {
			id := at.hub.RepoWorkflowID(repo)
			return struct{}{}, translate(c.temporal.SignalWorkflow(ctx, id, "", contract.SignalSync, nil), id)
		})))
	}
	return err
}

// Sync fetches from Git now, and returns the outcome. A sync that ran and failed is not an error:
// the result's Error says why. Ending the context ends the wait, and undoes nothing.
func (c *Client) Sync(ctx context.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	request.Revision = strings.ToLower(request.Revision)
	if request.Revision != "" && !commitPrefix.MatchString(request.Revision) {
		const remedy = "give at least 4 hex digits, as 'git rev-parse HEAD' prints them"
		return contract.SyncResult{}, Errorf(ErrInvalid, "the revision %.70q is not a commit; %s", request.Revision, remedy)
	}
	readers, err := c.readersOf(ctx, request.Repo)
	if err != nil {
		return contract.SyncResult{}, err
	}
	replies := callEach(readers, func(at *Client) (contract.SyncResult, error) { return at.sync(ctx, request) })
	if ctx.Err() == nil && slices.ContainsFunc(replies, func(r reply[contract.SyncResult]) bool { return r.err == nil }) {
		// One hub's failure must not hide what came of the commit on the others.
		for i, r := range replies {
			if r.err != nil {
				replies[i].value, replies[i].err = contract.SyncResult{Repo: request.Repo, Error: r.named().Error()}, nil
			}
		}
	}
	results, err := values(replies)
	return join.Syncs(results), err
}

func (c *Client) sync(ctx context.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	if err := c.checkRepo(ctx, request.Repo); err != nil {
		return contract.SyncResult{}, err
	}
	result, err := execute[contract.SyncResult](ctx, c, "sync/"+request.Repo+"/", contract.WorkflowSync, request)
	if err != nil {
		return result, err
	}
	for _, outage := range affecting(request.Repo, c.hub.Name, c.Outages(ctx)) {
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
	readers, err := c.readersOf(ctx, repo)
	if err != nil {
		return contract.RepoStatus{}, err
	}
	outages := affecting(repo, "", c.Outages(ctx))
	// The outages name a hub with no worker.
	if working := slices.DeleteFunc(slices.Clone(readers), func(at *Client) bool {
		return slices.ContainsFunc(outages, func(o contract.Outage) bool { return o.Halts && o.Hub == at.hub.Name })
	}); len(working) > 0 {
		readers = working
	}
	statuses, err := values(found(callEach(readers, func(at *Client) (contract.RepoStatus, error) {
		return queryPatiently[contract.RepoStatus](ctx, at, contract.KindRepo, repo)
	})))
	if err != nil {
		return contract.RepoStatus{}, err
	}
	status := join.Repos(statuses)
	status.Outages = outages
	return status, nil
}

// CheckReady fails unless Temporal answers, and each repository's workflow is running for some hub.
// Every call names the namespace, since an API key of Temporal Cloud opens no other.
func CheckReady(ctx context.Context, c *Client, repos []string) (err error) {
	if len(repos) == 0 {
		_, err = c.temporal.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1})
	}
	for i := 0; err == nil && i < len(repos); i++ {
		var readers []*Client
		if readers, err = c.readersOf(ctx, repos[i]); err == nil {
			_, err = values(found(callEach(readers, func(at *Client) (struct{}, error) {
				return struct{}{}, at.checkRepo(ctx, repos[i])
			})))
		}
	}
	return err
}

// checkRepo fails unless the repository's workflow is running. It needs no worker.
func (c *Client) checkRepo(ctx context.Context, repo string) error {
	id := c.hub.RepoWorkflowID(repo)
	run, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return translate(err, id)
	}
	if info := run.GetWorkflowExecutionInfo(); !visibility.IsRunning(info) {
		return Errorf(ErrNotFound, "the workflow %s has ended (%s); restart the server to start it again", id, info.GetStatus())
	}
	return nil
}
