package activities

import (
	"context"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// BookmarkOf reads a unit's bookmark as it is now. It needs no worker, and adds no event.
func BookmarkOf(ctx context.Context, e *Environment, unit contract.UnitID) (bookmark wire.Bookmark, err error) {
	described, err := e.Temporal.DescribeWorkflowExecution(ctx, unit.String(), "")
	if err == nil {
		visibility.Memo(described.GetWorkflowExecutionInfo().GetMemo(), wire.MemoBookmark, &bookmark)
	}
	return bookmark, err
}
