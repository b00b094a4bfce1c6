package activities

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// LastHead returns a function for gitrepo.Trust.LastHead. It reads the memo of the repository's
// workflow, which outlives a worker and its mirror, and is the same for all workers.
func LastHead(temporal client.Client, repo string) func(context.Context) (string, error) {
	return func(ctx context.Context) (head string, err error) {
		run, err := visibility.Latest(ctx, temporal, contract.RepoWorkflowID(repo))
		if err != nil {
			return "", fmt.Errorf("ask for the last head of repository %s: %w", repo, err)
		}
		visibility.Memo(run.GetMemo(), wire.MemoHead, &head)
		return head, nil
	}
}
