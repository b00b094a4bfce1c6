package apply

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

// declareKinds writes the kinds down before any object of them exists, so that a teardown
// finds everything without Git, even after a crash in mid-apply.
func (a *applier) declareKinds(ctx context.Context) (err error) {
	if a.ledger, err = store.Fence(ctx, a.hub, a.Owner); err != nil {
		return err
	}
	return a.amendLedger(ctx, func(l *store.Ledger) {
		for _, object := range a.Objects {
			if kind := object.Ref().ObjectKind; !slices.Contains(l.AllKinds(), kind) {
				l.Kinds = append(slices.Clip(l.Kinds), kind)
			}
		}
	})
}

// remember writes down what the apply has found, unless the ledger has all that.
func (a *applier) remember(ctx context.Context) error {
	if a.Unit.Kind == contract.KindSite {
		a.noteWorkers()
	}
	return a.amendLedger(ctx, func(l *store.Ledger) {
		l.Reached, l.Claims, l.Disputes = a.reached, a.machines.settledClaims(l.Claims), a.disputes
		if a.Unit.Kind != contract.KindSite && !a.Partial {
			l.Dropped = a.DroppedID + inventory.IdentityOf(a.pruner.moving)
		}
		// A site that is installed and lacks no host has nothing to accept.
		if a.machines.installHeld != "" || a.reached.Installed {
			l.InstallHeld = a.machines.installHeld
		}
	})
}

// noteWorkers adds to what the site has reached which of its workers have had a host.
func (a *applier) noteWorkers() {
	known := a.reached.Workers
	if !a.Partial {
		a.reached.Workers = nil
	}
	for _, object := range a.Objects {
		live := a.seen[object.Ref()]
		if isWorker(object) && (slices.Contains(known, object.GetName()) || live != nil && live.GetDeletionTimestamp() == nil) {
			a.reached.Workers = kube.AppendNew(slices.Clip(a.reached.Workers), object.GetName())
		}
	}
}

// amendLedger changes the unit's ledger, on the hub unless this is a dry run or the ledger has all that already.
func (a *applier) amendLedger(ctx context.Context, change func(*store.Ledger)) error {
	amend := func(l *store.Ledger) {
		l.Repo = a.Repo
		change(l)
	}
	if a.DryRun {
		amend(a.ledger)
		return nil
	}
	next, err := a.ledger.Amended(ctx, a.hub, a.Owner, amend)
	if err == nil {
		a.ledger = next
	}
	return err
}
