package activities

import (
	"cmp"
	"context"
	"errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/handover"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/hub/teardown"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Units are the activities of sites, policy sets and resources.
type Units struct{ *Environment }

// Enrol reads the unit's ledger on the hub, and starts one for a new unit.
func (u *Units) Enrol(ctx context.Context, claim wire.Claim) (wire.Enrolment, error) {
	return u.enrol(ctx, claim, claim.Unit.Kind == contract.KindSite && u.Hubs.Several())
}

// enrol first looks for a site on the other hubs, if ask is set.
func (u *Units) enrol(ctx context.Context, claim wire.Claim, ask bool) (wire.Enrolment, error) {
	if ask {
		if home, err := u.findHome(ctx, claim); home != nil || err != nil {
			return wire.Enrolment{Home: home}, err
		}
	}
	ledger, err := store.Enrol(ctx, u.Hub, claim.Owner, claim.Repo)
	if err != nil {
		return wire.Enrolment{}, err
	}
	// A fleet may have had several hubs.
	if !ask && !ledger.Home(u.Self.Name) {
		return u.enrol(ctx, claim, true)
	}
	if claim.Unit.Kind != contract.KindSite || ledger.IsNew() || ledger.Tombstone != nil {
		return wire.Enrolment{Ledger: &ledger.Ledger}, nil
	}
	// A workflow that was terminated or lost may have left a policy enforced.
	if err := apply.Withdraw(ctx, u.Hub, claim.Unit); err != nil {
		return wire.Enrolment{}, err
	}
	upgrade, err := u.runningUpgrade(ctx, claim.Unit.Name)
	return wire.Enrolment{Ledger: &ledger.Ledger, Upgrade: upgrade}, err
}

func (u *Units) runningUpgrade(ctx context.Context, site string) (id string, err error) {
	workflowID := contract.UpgradeWorkflowID(site)
	run, err := visibility.Latest(ctx, u.Temporal, workflowID)
	if !visibility.IsRunning(run) {
		return "", err
	}
	status, err := query[contract.UpgradeStatus](ctx, u.Environment, workflowID)
	if err != nil || status.Phase.Ended() {
		return "", err
	}
	return status.ID, nil
}

// Entomb writes the tombstone, after which nothing of the unit is applied.
func (u *Units) Entomb(ctx context.Context, request wire.TombstoneRequest) (*wire.Ledger, error) {
	defer keepAlive(ctx)()
	// A teardown goes on without it, and the workflow's word is then the last.
	if cluster, _ := u.Hub.Cache.Get(ctx, kube.ClusterRef(request.Unit.Name)); cluster != nil && request.Unit.Kind == contract.KindSite {
		request.Version = cmp.Or(cluster.Labels[kube.LabelVersion], request.Version)
	}
	if err := u.checkReinstall(ctx, request); err != nil {
		return nil, err
	}
	return contentOf(store.WriteTombstone(ctx, u.Hub, request))
}

// Revive lifts the tombstone, and starts the unit's next incarnation.
func (u *Units) Revive(ctx context.Context, claim wire.Claim) (*wire.Ledger, error) {
	defer keepAlive(ctx)()
	return contentOf(store.ClearTombstone(ctx, u.Hub, claim.Owner, claim.Repo))
}

func contentOf(ledger *store.Ledger, err error) (*wire.Ledger, error) {
	if err != nil {
		return nil, err
	}
	return &ledger.Ledger, nil
}

// Forget removes the ledger of a unit that has nothing on the hub, and reports whether it did.
func (u *Units) Forget(ctx context.Context, claim wire.Claim) (bool, error) {
	defer keepAlive(ctx)()
	u.Watcher.Drop(claim.Unit)
	forgotten, err := teardown.Forget(ctx, u.Hub, claim.Owner)
	return forgotten, sorted(err)
}

// Record adds events to the unit's history on the hub. It is brief, and does not heartbeat.
func (u *Units) Record(ctx context.Context, c wire.HistoryRequest) error {
	if c.Paused != nil {
		if err := install.SetPaused(ctx, u.Hub, c.Owner, *c.Paused); err != nil && !errors.Is(err, store.ErrFenced) {
			return err
		}
	}
	return store.RecordEvents(ctx, u.Hub, c.Unit, c.Events)
}

// ReadHistory returns a unit's history.
func (u *Units) ReadHistory(ctx context.Context, unit contract.UnitID) (contract.History, error) {
	defer keepAlive(ctx)()
	return store.History(ctx, u.Hub, unit)
}

// ReadPredecessor returns what a run of an earlier release knew. If Temporal no longer has its history,
// the unit starts from Git and its ledger, like one whose workflow was lost.
func (u *Units) ReadPredecessor(ctx context.Context, of wire.Predecessor) (wire.Inheritance, error) {
	defer keepAlive(ctx)()
	events, err := handover.Events(ctx, u.Temporal, of)
	if err != nil && !visibility.IsNotFound(err) {
		return wire.Inheritance{}, err
	}
	var recorded contract.History
	if handover.NeedsRecord(events) {
		if recorded, err = u.ReadHistory(ctx, of.Unit); err != nil {
			return wire.Inheritance{}, err
		}
	}
	return handover.Read(events, recorded.Events), nil
}
