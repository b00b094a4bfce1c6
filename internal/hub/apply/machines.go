package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// machineGuard keeps a host from being created on, or pointed at, a machine that is in use.
type machineGuard struct {
	*applier
	// fresh are the machines that this apply has claimed, and hostless those of an installed site whose hosts are missing.
	fresh, hostless []wire.Machine
	// installHeld says why the unit gets no new host, and mayGetHosts is true once it is known that it may.
	installHeld string
	mayGetHosts bool
	elsewhere   elsewhere
}

// host is a BareMetalHost that an object is, or that the SiteConfig operator makes of it.
type host struct {
	at contract.ObjectRef
	wire.Machine
}

// hostsOf takes nil for an object that is not there.
func hostsOf(object *unstructured.Unstructured) (hosts []host) {
	if object == nil {
		return nil
	}
	switch at := (render.Object{Unstructured: object}).Ref(); at.ObjectKind {
	case kube.Host:
		return []host{{at, wire.NewMachine(kube.StringAt(object.Object, pathBMC...), kube.StringAt(object.Object, pathMAC...))}}
	case kube.ClusterInstance:
		for _, node := range kube.MapsAt(object.Object, "spec", "nodes") {
			m := wire.NewMachine(kube.StringAt(node, "bmcAddress"), kube.StringAt(node, "bootMACAddress"))
			hosts = append(hosts, host{kube.HostOfNode(at.Namespace, node), m})
		}
	}
	return hosts
}

// mayBoot reports whether the object may be written, as far as its machines go. It is the one rule
// for a new host and for one that is pointed elsewhere. live is nil for a new object.
func (g *machineGuard) mayBoot(ctx context.Context, object render.Object, live *unstructured.Unstructured) (bool, error) {
	free, had := true, hostsOf(live)
	for _, wanted := range hostsOf(object.Unstructured) {
		i := slices.IndexFunc(had, func(h host) bool { return h.at == wanted.at })
		if i >= 0 {
			wanted.Machine = wanted.Beyond(had[i].Machine)
		}
		may, err := g.isFree(ctx, object, wanted)
		if may && i < 0 {
			may, err = g.mayInstall(ctx, wanted)
		}
		if err != nil {
			return false, err
		}
		free = free && may
	}
	return free, nil
}

// isFree reports whether no other host names the machine, and no other site holds it. If one does, it records that.
func (g *machineGuard) isFree(ctx context.Context, object render.Object, wanted host) (bool, error) {
	hosts, err := g.hub.Cache.ByMachine(ctx, kube.Scope{Kind: kube.Host}, wanted.Machine)
	if kube.IgnoreMissingAPI(err) != nil {
		return false, err
	}
	for _, other := range hosts {
		// Before a site is installed, two of its hosts on one machine harm nothing.
		if other.Ref() != wanted.at && (g.running() || !g.isOwn(other)) {
			return false, g.refuseHost(ctx, object, wanted, other)
		}
	}
	for _, other := range g.hostsInGit() {
		if other.at != wanted.at && other.Is(wanted.Machine) && g.running() {
			g.refuseMachine(object, wanted, other.Machine, other.at.String(), true)
			return false, nil
		}
	}
	if free, err := g.isUnclaimed(ctx, object, wanted); !free {
		return false, err
	}
	return g.isFreeElsewhere(ctx, object, wanted)
}

func (g *machineGuard) isOwn(host *kube.Record) bool {
	return host.Owner == g.Unit || g.Unit == contract.Site(host.Namespace)
}

func (g *machineGuard) hostsInGit() (hosts []host) {
	for _, object := range g.Objects {
		hosts = append(hosts, hostsOf(object.Unstructured)...)
	}
	return hosts
}

// refuseHost records that a host on the hub has the machine. That is no fault of the commit where a
// site or a node was renamed, or took over from one that is on its way out.
func (g *machineGuard) refuseHost(ctx context.Context, object render.Object, wanted host, other *kube.Record) error {
	g.Needs = kube.AppendNew(g.Needs, other.Need())
	holder, err := store.ReadLedger(ctx, g.hub, cmp.Or(other.Owner, contract.Site(other.Namespace)))
	if err != nil {
		return err
	}
	leaving := !g.running() && (holder.Tombstone != nil || holder.Repo == g.Repo && !g.InGit(holder.Unit))
	if g.isOwn(other) {
		leaving = !slices.ContainsFunc(g.hostsInGit(), func(h host) bool { return h.at == other.Ref() })
	}
	g.refuseMachine(object, wanted, other.Machine(), other.Ref().String(), !leaving)
	return nil
}

func (g *machineGuard) refuseMachine(object render.Object, wanted host, taken wire.Machine, holder string, atFault bool) {
	problem := contract.Problem{
		File: object.File, Line: object.Line,
		Cause: fmt.Sprintf("%s would wipe the machine of %s, which has the same %s", wanted.at, holder, wanted.Shares(taken)),
		Fix:   "give it back its old name, or deprovision that site first and then accept the install over its machine",
	}
	if atFault {
		problem.Fix = "give each host a machine of its own"
		g.Problems = kube.AppendNew(g.Problems, problem)
	}
	g.Waiting = kube.AppendNew(g.Waiting, problem.String())
}

// mayInstall is asked for a host that is new to its object, and whose machine is free.
func (g *machineGuard) mayInstall(ctx context.Context, wanted host) (bool, error) {
	// A ClusterInstance may take over hosts that are there already.
	if live, err := g.currentRecord(ctx, wanted.at); live != nil || err != nil {
		return err == nil, err
	}
	if g.running() && slices.ContainsFunc(g.ledger.LeftRunning, wanted.Is) && !g.accepted(harmLeftRunning, wanted.at, g.Unit) {
		return false, nil
	}
	return g.passesInstallHold(ctx)
}

// checkMachines records what stands in the way of the objects' machines, before any object of an install is written.
func (g *machineGuard) checkMachines(ctx context.Context, objects []render.Object) error {
	for _, object := range objects {
		if len(hostsOf(object.Unstructured)) == 0 {
			continue
		}
		live, err := g.current(ctx, object.Ref())
		if err == nil {
			_, err = g.mayBoot(ctx, object, live)
		}
		if kube.IgnoreMissingAPI(err) != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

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
		} else if g.acceptedReplacing(other.Unit.Name, fmt.Sprintf(harmLeftRunning, wanted.at, other.Unit)) {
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
	if err := g.announce(ctx, wanted); err != nil {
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
			// A ClusterInstance keeps a node that has left Git, until its host is gone.
			if slices.ContainsFunc(inGit, func(defined host) bool { return defined.at == h.at }) {
				after.Machines = store.AddMachines(after.Machines, h.Machine)
			}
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
