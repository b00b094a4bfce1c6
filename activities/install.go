package activities

import (
	"context"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// recheckInterval is how often a wait reads the hub live with no word from the cache. It
	// shows a hub that cannot be reached, which a silent watch does not.
	recheckInterval = 2 * time.Minute
	// settleTime keeps a message that changes quickly from filling a workflow's history.
	settleTime = time.Second
)

// Observe reads the hub live, and has the watcher wake the unit when that reading no longer holds.
func (u *Units) Observe(ctx context.Context, watched wire.Watch) (wire.Look, error) {
	defer keepAlive(ctx)()
	return u.observe(ctx, u.Hub, watched)
}

func (u *Units) observe(ctx context.Context, through kube.Reader, watched wire.Watch) (wire.Look, error) {
	seen, err := watch.Observe(ctx, u.Hub, through, watched)
	if err != nil {
		return wire.Look{}, err
	}
	u.Watcher.Expect(watched, seen.Fingerprint())
	return wire.Look{Sighting: seen, Deadlines: u.Deadlines}, nil
}

// AwaitInstall blocks on the cache until the install's stage or message changes. The percentage
// travels in its heartbeats.
func (u *Units) AwaitInstall(ctx context.Context, wait wire.InstallWait) (wire.Look, error) {
	progress := startHeartbeat(ctx)
	defer progress.stop()
	u.Watcher.Drop(wait.Watch.Unit)
	changed, unsubscribe := u.Hub.Cache.Subscribe(wait.Watch.Unit)
	defer unsubscribe()

	known, started := wait.Known.Fingerprint(), time.Now()
	for confirmed := started; ; {
		cached, err := watch.Observe(ctx, u.Hub, u.Hub.Cache, wait.Watch)
		if err != nil || cached.Fingerprint() != known || time.Since(confirmed) >= recheckInterval {
			if cached.Install.Stage == wait.Known.Install.Stage {
				if err := pause(ctx, nil, time.Until(started.Add(settleTime))); err != nil {
					return wire.Look{}, err
				}
			}
			// The cache may lag behind what the workflow knows, so only a live reading counts.
			live, liveErr := watch.Observe(ctx, u.Hub, u.Hub, wait.Watch)
			if liveErr != nil || live.Fingerprint() != known {
				return wire.Look{Sighting: live, Deadlines: u.Deadlines}, liveErr
			}
			if confirmed = time.Now(); err != nil {
				return wire.Look{}, err
			}
		}
		progress.report(u.installProgress(ctx, wait.Watch))
		if err := pause(ctx, changed, recheckInterval); err != nil {
			return wire.Look{}, err
		}
	}
}

func (u *Units) installProgress(ctx context.Context, watch wire.Watch) contract.Progress {
	verdict, percent, err := install.Read(ctx, u.Hub.Cache, watch.Unit.Name, watch.Shape)
	if err != nil || percent == nil {
		return contract.Progress{}
	}
	return contract.Progress{Percent: percent, Message: fmt.Sprintf("%s (%d%%)", verdict.Message, *percent)}
}
