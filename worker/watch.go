package worker

import (
	"context"

	"github.com/ztpflow/ztpflow/activities"
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/worker/internal/watcher"
)

// newWatcher joins a watcher to the hub's cache and to Temporal.
func newWatcher(env *activities.Environment) *watcher.Watcher {
	w := watcher.New(watcher.Fleet{
		List: func(ctx context.Context) (map[contract.UnitID]wire.Running, error) { return activities.Fleet(ctx, env) },
		Bookmark: func(ctx context.Context, unit contract.UnitID) (wire.Bookmark, error) {
			return activities.BookmarkOf(ctx, env, unit)
		},
		Wake: func(ctx context.Context, unit contract.UnitID) error {
			return env.Temporal.SignalWorkflow(ctx, unit.String(), "", contract.SignalWake, nil)
		},
		Fingerprint: func(ctx context.Context, watched wire.Watch) (string, error) {
			seen, err := watch.Observe(ctx, env.Hub, env.Hub.Cache, watched)
			return seen.Fingerprint(), err
		},
	}, env.Log)
	env.Hub.Cache.OnChange(func(change kube.Change) { w.Notice(change.Object, change.Units) })
	return w
}
