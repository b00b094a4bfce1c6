package visibility

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/internal/wire"
)

// HandoverTime is how long somebody who asks for a unit waits for its handover.
const HandoverTime = 15 * time.Second

// BookmarkOf reports false for a run that is not a unit's, or has published nothing yet.
func BookmarkOf(run Run) (bookmark wire.Bookmark, has bool) {
	has = Memo(run.GetMemo(), wire.MemoBookmark, &bookmark)
	return bookmark, has
}

// AwaitsHandover reports whether a run is a unit's of an earlier release, or has yet to go on from one.
func AwaitsHandover(run Run) bool {
	bookmark, has := BookmarkOf(run)
	return has && IsRunning(run) && bookmark.AwaitsHandover()
}

// AwaitHandover waits, for a while, until that is over. The caller's next request finds out whether it is.
func AwaitHandover(ctx context.Context, temporal client.Client, workflowID string, longest time.Duration) {
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, longest, false, func(ctx context.Context) (bool, error) {
		run, err := Latest(ctx, temporal, workflowID)
		return !AwaitsHandover(run), err
	})
}
