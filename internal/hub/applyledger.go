package hub

import (
	"context"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// declareKinds writes the kinds down before any object of them exists, so that a teardown
// finds everything without Git, even after a crash in mid-apply.
func (a *applier) declareKinds(ctx context.Context) error {
	ledger, err := a.hub.amend(ctx, a.Owner, func(l *Ledger) (bool, error) {
		if !l.Admits(a.Owner) {
			return false, ErrFenced
		}
		changed := l.stored == nil || l.Repo != a.Repo
		l.Repo = a.Repo
		for _, object := range a.Objects {
			if kind := object.Ref().ObjectKind; !slices.Contains(l.allKinds(), kind) {
				l.Kinds, changed = append(l.Kinds, kind), true
			}
		}
		return changed && !a.DryRun, nil
	})
	a.ledger = ledger
	return err
}

// remember writes down what the apply has found, unless the ledger has all that.
func (a *applier) remember(ctx context.Context) error {
	if a.Unit.Kind == contract.KindSite {
		a.noteWorkers()
	}
	update := func(l *Ledger) {
		l.Reached, l.Claims, l.Disputes = a.reached, a.settledClaims(l.Claims), a.disputes
		if a.Unit.Kind != contract.KindSite && !a.Partial {
			l.Dropped = a.DroppedID
		}
		// A site that is installed and lacks no host has nothing to accept.
		if a.installHeld != "" || a.reached.Installed {
			l.InstallHeld = a.installHeld
		}
	}
	next := *a.ledger
	if update(&next); hashOf(&next) == hashOf(a.ledger) {
		return nil
	}
	return a.amendLedger(ctx, update)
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
			a.reached.Workers = appendNew(slices.Clip(a.reached.Workers), object.GetName())
		}
	}
}

// amendLedger changes the unit's ledger, on the hub unless this is a dry run.
func (a *applier) amendLedger(ctx context.Context, change func(*Ledger)) error {
	if a.DryRun {
		change(a.ledger)
		return nil
	}
	ledger, err := a.hub.amend(ctx, a.Owner, func(l *Ledger) (bool, error) {
		if !l.Admits(a.Owner) {
			return false, ErrFenced
		}
		l.Repo = a.Repo
		change(l)
		return true, nil
	})
	if err == nil {
		a.ledger = ledger
	}
	return err
}
