package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// isUnclaimed reports whether no other unit's ledger has the machine. With an acceptance that names
// that unit, it takes over a machine that was left running.
func (g *machineGuard) isUnclaimed(ctx context.Context, object render.Object, wanted host) (bool, error) {
	records, err := g.hub.Cache.ByMachine(ctx, kube.Ledgers, wanted.Machine)
	if err != nil {
		return false, err
	}
	free := true
	for _, record := range records {
		other := record.Ledger
		if other.Unit == g.Unit {
			continue
		}
		if i := slices.IndexFunc(other.Machines, wanted.Is); i >= 0 && other.Tombstone == nil {
			g.refuseMachine(object, wanted, other.Machines[i], other.Unit.String(), true)
		} else if g.acceptedReplacing(other.Unit.Name, fmt.Sprintf("%s would wipe a machine that %s left running", wanted.at, other.Unit)) {
			if err := g.takeOver(ctx, wanted.Machine, other.Unit); err != nil {
				return false, err
			}
			continue
		}
		g.Needs, free = kube.AppendNew(g.Needs, record.Need()), false
	}
	return free, nil
}

// takeOver moves a machine to the unit's ledger. It runs the old cluster until the install wipes it, so it stays protected.
func (g *machineGuard) takeOver(ctx context.Context, m wire.Machine, from contract.UnitID) error {
	if err := g.amendLedger(ctx, func(l *store.Ledger) { l.LeftRunning = store.AddMachines(l.LeftRunning, m) }); err != nil {
		return err
	}
	other, err := store.Amend(ctx, g.hub, wire.Owner{Unit: from}, nil, func(l *store.Ledger) { l.Claims = l.Without(m) })
	if err != nil {
		return err
	}
	return other.AwaitCached(ctx, g.hub)
}

// claim writes the machines of the objects into the ledger, and only then looks at the others' again.
// Of two units that want one machine at the same moment, at least one so sees the other.
func (g *machineGuard) claim(ctx context.Context, objects ...render.Object) (bool, error) {
	var wanted []wire.Machine
	for _, object := range objects {
		for _, h := range hostsOf(object.Unstructured) {
			wanted = append(wanted, h.Machine)
		}
	}
	if len(wanted) == 0 || g.DryRun {
		return true, nil
	}
	claimed := func(m wire.Machine) bool { return slices.Contains(g.ledger.Machines, m) }
	g.fresh = store.AddMachines(g.fresh, slices.DeleteFunc(slices.Clone(wanted), claimed)...)
	if err := g.amendLedger(ctx, func(l *store.Ledger) { l.Machines = store.AddMachines(l.Machines, wanted...) }); err != nil {
		return false, err
	}
	if err := g.ledger.AwaitCached(ctx, g.hub); err != nil {
		return false, err
	}
	for _, object := range objects {
		if free, err := g.mayBoot(ctx, object, g.seen[object.Ref()]); !free {
			return false, err
		}
	}
	return true, nil
}

// settledClaims are the claims once the apply is over. A machine that a running cluster loses its host on is left running.
func (g *machineGuard) settledClaims(before wire.Claims) wire.Claims {
	after, inGit := wire.Claims{LeftRunning: before.LeftRunning}, g.hostsInGit()
	for _, object := range g.Objects {
		for _, h := range hostsOf(g.seen[object.Ref()]) {
			after.Machines = store.AddMachines(after.Machines, h.Machine)
		}
	}
	after.Machines = store.AddMachines(after.Machines, g.hostless...)
	for _, m := range before.Machines {
		switch {
		case slices.Contains(after.Machines, m) || slices.Contains(g.fresh, m) || !g.running():
		case slices.ContainsFunc(inGit, func(h host) bool { return h.Machine == m }):
			after.Machines = append(after.Machines, m)
		default:
			after.LeftRunning = store.AddMachines(after.LeftRunning, m)
		}
	}
	return after
}

// acceptedReplacing is accepted for an install over the machine of another site, which the acceptance must name.
func (g *machineGuard) acceptedReplacing(site, harm string) bool {
	if g.Accepted != nil && slices.Contains(g.Accepted.Replaces, site) {
		return true
	}
	g.Unaccepted, g.Replaces = kube.AppendNew(g.Unaccepted, harm), kube.AppendNew(g.Replaces, site)
	return false
}

// passesInstallHold reports whether the unit may get a new host. Once held, a unit stays so until it is accepted by name.
func (g *machineGuard) passesInstallHold(ctx context.Context) (bool, error) {
	if g.mayGetHosts {
		return true, nil
	}
	hold, err := store.ReadInstallHold(ctx, g.hub)
	if apierrors.IsForbidden(err) {
		g.Waiting, g.Refused = kube.AppendNew(g.Waiting, "cannot see whether the hub is passive or being restored: "+err.Error()), true
		return false, nil
	} else if err != nil {
		return false, err
	}
	reason := g.ledger.InstallHeld
	if g.ledger.InstallAccepted != hold.Identity() && hold.Covers(g.Synced) {
		reason = hold.Reason
	}
	switch {
	case reason == "":
	case !g.accepted("a new host wipes its machine, which may be running: %s", reason):
		g.installHeld = reason
		return false, nil
	default:
		if err := hold.Accept(ctx, g.hub, g.Accepted.At); err != nil {
			return false, err
		}
		if err := g.amendLedger(ctx, func(l *store.Ledger) { l.InstallHeld, l.InstallAccepted = "", hold.Identity() }); err != nil {
			return false, err
		}
	}
	g.mayGetHosts = true
	return true, nil
}
