package activities

import (
	"context"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	firstTeardownPoll = 100 * time.Millisecond
	lastTeardownPoll  = 5 * time.Second
)

// Detach is Delete under the name that a history shows while the unit's bindings and its ManagedCluster go.
func (u *Units) Detach(ctx context.Context, wait wire.TeardownWait) (wire.TeardownStep, error) {
	return u.Delete(ctx, wait)
}

// Delete deletes the unit's objects in order, and waits for each step before the next.
func (u *Units) Delete(ctx context.Context, wait wire.TeardownWait) (wire.TeardownStep, error) {
	going := teardown.New(u.Hub, wait.Owner)
	return u.tearDown(ctx, wait.Unit, wait.Known, func(ctx context.Context) (_ wire.TeardownState, err error) {
		if going.Spared, err = u.sparedBy(ctx, wait.Unit); err != nil {
			return wire.TeardownState{}, err
		}
		return going.Advance(ctx)
	})
}

// RemoveNode drains and deletes a worker. Its phase is Deleting, and then Deprovisioned.
func (u *Units) RemoveNode(ctx context.Context, wait wire.NodeWait) (wire.TeardownStep, error) {
	wait.Known.Phase = contract.Deleting
	return u.tearDown(ctx, wait.Unit, wait.Known, func(ctx context.Context) (wire.TeardownState, error) {
		waiting, err := teardown.RemoveNode(ctx, u.Hub, wait.NodeRemoval)
		if waiting == "" {
			return wire.TeardownState{Phase: contract.Deprovisioned}, err
		}
		return wire.TeardownState{Phase: contract.Deleting, Message: fmt.Sprintf("removing node %s: %s", wait.Node.Name, waiting)}, err
	})
}

// Force removes finalizers, and says which from where.
func (u *Units) Force(ctx context.Context, forcing wire.Forcing) ([]string, error) {
	defer keepAlive(ctx)()
	done, err := teardown.Force(ctx, u.Hub, forcing)
	return clipped(done), sorted(err)
}

// tearDown returns on a new phase, or on a new message that has come to stay. It polls live,
// since only NotFound proves that an object is gone, and it may be of any kind.
func (u *Units) tearDown(
	ctx context.Context, unit contract.UnitID, known wire.TeardownState, advance func(context.Context) (wire.TeardownState, error),
) (wire.TeardownStep, error) {
	progress := startHeartbeat(ctx)
	defer progress.stop()
	u.Watcher.Drop(unit)
	var last wire.TeardownState
	for since := time.Now(); ; {
		state, err := advance(ctx)
		if err != nil {
			return wire.TeardownStep{}, sorted(err)
		}
		if state.Message = contract.Clip(state.Message); state != last {
			last, since = state, time.Now()
		}
		if state.Phase != known.Phase || state != known && time.Since(since) >= settleTime {
			return wire.TeardownStep{TeardownState: state, Deadline: u.Deadlines.Teardown}, nil
		}
		progress.report(contract.Progress{Message: state.Message})
		if err := pause(ctx, nil, min(firstTeardownPoll+time.Since(since)/4, lastTeardownPoll)); err != nil {
			return wire.TeardownStep{}, err
		}
	}
}

// Preview says what a deprovision would do.
func (u *Units) Preview(ctx context.Context, request contract.PreviewRequest) (contract.Preview, error) {
	defer keepAlive(ctx)()
	if request.Mode != contract.ModePrune {
		spared, err := u.sparedBy(ctx, request.Unit)
		if err != nil {
			return contract.Preview{}, err
		}
		return teardown.Preview(ctx, u.Hub, request.Unit, request.Mode, spared)
	}
	status, err := query[contract.Status](ctx, u.Environment, u.Self.UnitWorkflowID(request.Unit))
	return contract.Preview{Delete: append([]contract.ObjectRef{}, status.Dropped...), Others: []contract.ObjectRef{}}, err
}
