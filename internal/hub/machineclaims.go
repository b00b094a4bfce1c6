package hub

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func union(some, more []wire.Machine) []wire.Machine {
	for _, m := range more {
		if m != (wire.Machine{}) {
			some = appendNew(slices.Clip(some), m)
		}
	}
	return some
}

// isUnclaimed reports whether no other unit's ledger has the machine. With an acceptance that names
// that unit, it takes over a machine that was left running.
func (a *applier) isUnclaimed(ctx context.Context, object render.Object, wanted host) (bool, error) {
	records, err := a.hub.Cache.byMachine(ctx, ledgers, wanted.Machine)
	if err != nil {
		return false, err
	}
	free := true
	for _, record := range records {
		other := record.ledger
		if other.Unit == a.Unit {
			continue
		}
		if i := slices.IndexFunc(other.Machines, wanted.Is); i >= 0 && other.Tombstone == nil {
			a.refuseMachine(object, wanted, other.Machines[i], other.Unit.String(), true)
		} else if a.acceptedReplacing(other.Unit.Name, fmt.Sprintf("%s would wipe a machine that %s left running", wanted.at, other.Unit)) {
			if err := a.takeOver(ctx, wanted.Machine, other.Unit); err != nil {
				return false, err
			}
			continue
		}
		a.Needs, free = appendNew(a.Needs, wire.Need{record.Ref(), record.ResourceVersion}), false
	}
	return free, nil
}

// takeOver moves a machine to the unit's ledger. It runs the old cluster until the install wipes it, so it stays protected.
func (a *applier) takeOver(ctx context.Context, m wire.Machine, from contract.UnitID) error {
	inherit := func(c wire.Claims) wire.Claims {
		return wire.Claims{c.Machines, union(c.LeftRunning, []wire.Machine{m})}
	}
	if err := a.amendClaims(ctx, inherit); err != nil {
		return err
	}
	other, err := a.hub.amend(ctx, wire.Owner{Unit: from}, func(l *Ledger) (bool, error) {
		before := l.Claims
		l.Claims = before.Without(m)
		return !before.Equal(l.Claims), nil
	})
	if err != nil {
		return err
	}
	return a.hub.Cache.awaitLedger(ctx, other)
}

// claim writes the machines of the objects into the ledger, and only then looks at the others' again.
// Of two units that want one machine at the same moment, at least one so sees the other.
func (a *applier) claim(ctx context.Context, objects ...render.Object) (bool, error) {
	var wanted []wire.Machine
	for _, object := range objects {
		for _, h := range hostsOf(object.Unstructured) {
			wanted = append(wanted, h.Machine)
		}
	}
	if len(wanted) == 0 || a.DryRun {
		return true, nil
	}
	claimed := func(m wire.Machine) bool { return slices.Contains(a.ledger.Machines, m) }
	a.fresh = union(a.fresh, slices.DeleteFunc(slices.Clone(wanted), claimed))
	if err := a.amendClaims(ctx, func(c wire.Claims) wire.Claims { return wire.Claims{union(c.Machines, wanted), c.LeftRunning} }); err != nil {
		return false, err
	}
	if err := a.hub.Cache.awaitLedger(ctx, a.ledger); err != nil {
		return false, err
	}
	for _, object := range objects {
		if free, err := a.mayBoot(ctx, object, a.seen[object.Ref()]); !free {
			return false, err
		}
	}
	return true, nil
}

func (a *applier) amendClaims(ctx context.Context, change func(wire.Claims) wire.Claims) error {
	if change(a.ledger.Claims).Equal(a.ledger.Claims) {
		return nil
	}
	return a.amendLedger(ctx, func(l *Ledger) { l.Claims = change(l.Claims) })
}

// settledClaims are the claims once the apply is over. A machine that a running cluster loses its host on is left running.
func (a *applier) settledClaims(before wire.Claims) wire.Claims {
	after, inGit := wire.Claims{LeftRunning: before.LeftRunning}, a.hostsInGit()
	for _, object := range a.Objects {
		for _, h := range hostsOf(a.seen[object.Ref()]) {
			after.Machines = union(after.Machines, []wire.Machine{h.Machine})
		}
	}
	after.Machines = union(after.Machines, a.hostless)
	for _, m := range before.Machines {
		switch {
		case slices.Contains(after.Machines, m) || slices.Contains(a.fresh, m) || !a.running():
		case slices.ContainsFunc(inGit, func(h host) bool { return h.Machine == m }):
			after.Machines = append(after.Machines, m)
		default:
			after.LeftRunning = union(after.LeftRunning, []wire.Machine{m})
		}
	}
	return after
}

// noteMachines makes sure, before a teardown deletes a site's hosts, that its ledger knows their
// machines and whether they run a cluster.
func (h *Hub) noteMachines(ctx context.Context, owner wire.Owner) error {
	site := owner.Unit.Name
	hosts, err := h.List(ctx, kindHost, site)
	if err != nil && !isMissingAPI(err) {
		return err
	}
	deployment, err := h.Get(ctx, ref(kindClusterDeployment, site, site))
	if err != nil && !isMissingAPI(err) {
		return err
	}
	_, err = h.amend(ctx, owner, func(l *Ledger) (bool, error) {
		if l.Tombstone == nil || l.Incarnation != owner.Incarnation {
			return false, ErrFenced
		}
		known, installed := len(l.Machines), l.Installed
		for _, host := range hosts {
			l.Machines = union(l.Machines, []wire.Machine{host.machine()})
		}
		l.Installed = installed || deployment != nil && deployment.Spec.Installed
		return len(l.Machines) != known || l.Installed != installed, nil
	})
	return err
}

// leaveMachines ends the claims of a unit that is torn down. A machine that was never installed is free again.
func (l *Ledger) leaveMachines() {
	if l.Installed || l.Unit.Kind != contract.KindSite {
		l.LeftRunning = union(l.LeftRunning, l.Machines)
	}
	l.Machines = nil
}

// freeMachine is for a worker that is about to be wiped. Its host protects it for as long as that takes.
func (h *Hub) freeMachine(ctx context.Context, owner wire.Owner, host *Record) error {
	return h.amendLiving(ctx, owner, func(l *Ledger) bool {
		before := l.Claims
		l.Claims = before.Without(host.machine())
		return !before.Equal(l.Claims)
	})
}

// byMachine returns the hosts, or the ledgers, that name a machine.
func (c *Cache) byMachine(ctx context.Context, within scope, m wire.Machine) (found []*Record, err error) {
	for _, key := range m.Lookups() {
		records, err := c.search(ctx, within, indexMachine, key)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			found = appendNew(found, record)
		}
	}
	return found, nil
}

func machineKeys(r *Record) (keys []string) {
	if r.ledger == nil {
		return r.machine().Keys()
	}
	for _, m := range slices.Concat(r.ledger.Machines, r.ledger.LeftRunning) {
		keys = append(keys, m.Keys()...)
	}
	return keys
}

// awaitLedger waits until the cache shows a ledger as it was read or written, and so every earlier write to any ledger.
func (c *Cache) awaitLedger(ctx context.Context, ledger *Ledger) error {
	if ledger.stored == nil {
		return nil
	}
	store, err := c.store(ctx, ledgers)
	if err != nil {
		return err
	}
	written := recordOfMetadata(kindConfigMap, ledger.stored)
	err = wait.PollUntilContextTimeout(ctx, 2*time.Millisecond, syncTimeout, true, func(context.Context) (bool, error) {
		cached := recordIn(store, written.Namespace, written.Name)
		return cached != nil && byTurn(cached, written) >= 0, nil
	})
	if err != nil {
		return fmt.Errorf("watch %s: %w", written.Ref(), err)
	}
	return nil
}
