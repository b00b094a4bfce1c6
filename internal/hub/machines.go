package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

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
	case kindHost:
		return []host{{at, wire.NewMachine(stringAt(object.Object, pathBMC...), stringAt(object.Object, pathMAC...))}}
	case kindClusterInstance:
		for _, node := range mapsAt(object.Object, "spec", "nodes") {
			m := wire.NewMachine(stringAt(node, "bmcAddress"), stringAt(node, "bootMACAddress"))
			hosts = append(hosts, host{hostOfNode(at.Namespace, node), m})
		}
	}
	return hosts
}

func hostOfNode(namespace string, node map[string]any) contract.ObjectRef {
	name := cmp.Or(stringAt(node, "hostRef", "name"), stringAt(node, "hostName"))
	return ref(kindHost, cmp.Or(stringAt(node, "hostRef", "namespace"), namespace), name)
}

func (r *Record) machine() wire.Machine {
	return wire.NewMachine(r.Spec.BMC.Address, r.Spec.BootMACAddress)
}

// mayBoot reports whether the object may be written, as far as its machines go. It is the one rule
// for a new host and for one that is pointed elsewhere. live is nil for a new object.
func (a *applier) mayBoot(ctx context.Context, object render.Object, live *unstructured.Unstructured) (bool, error) {
	free, had := true, hostsOf(live)
	for _, wanted := range hostsOf(object.Unstructured) {
		i := slices.IndexFunc(had, func(h host) bool { return h.at == wanted.at })
		if i >= 0 {
			wanted.Machine = wanted.Beyond(had[i].Machine)
		}
		may, err := a.isFree(ctx, object, wanted)
		if may && i < 0 {
			may, err = a.mayInstall(ctx, wanted)
		}
		if err != nil {
			return false, err
		}
		free = free && may
	}
	return free, nil
}

// isFree reports whether no other host names the machine, and no other site holds it. If one does, it records that.
func (a *applier) isFree(ctx context.Context, object render.Object, wanted host) (bool, error) {
	hosts, err := a.hub.Cache.byMachine(ctx, scope{kind: kindHost}, wanted.Machine)
	if err != nil && !isMissingAPI(err) {
		return false, err
	}
	for _, other := range hosts {
		// Before a site is installed, two of its hosts on one machine harm nothing.
		if other.Ref() != wanted.at && (a.running() || !a.isOwn(other)) {
			return false, a.refuseHost(ctx, object, wanted, other)
		}
	}
	if twin, found := a.twinOf(wanted); found && a.running() {
		a.refuseMachine(object, wanted, twin.Machine, twin.at.String(), true)
		return false, nil
	}
	return a.isUnclaimed(ctx, object, wanted)
}

func (a *applier) isOwn(host *Record) bool {
	return host.owner == a.Unit || a.Unit == contract.Site(host.Namespace)
}

// twinOf finds another host of the unit in Git with the same machine.
func (a *applier) twinOf(wanted host) (host, bool) {
	hosts := a.hostsInGit()
	i := slices.IndexFunc(hosts, func(other host) bool { return other.at != wanted.at && other.Is(wanted.Machine) })
	if i < 0 {
		return host{}, false
	}
	return hosts[i], true
}

func (a *applier) hostsInGit() (hosts []host) {
	for _, object := range a.Objects {
		hosts = append(hosts, hostsOf(object.Unstructured)...)
	}
	return hosts
}

// refuseHost records that a host on the hub has the machine. That is no fault of the commit where a
// site or a node was renamed, or took over from one that is on its way out.
func (a *applier) refuseHost(ctx context.Context, object render.Object, wanted host, other *Record) error {
	a.Needs = appendNew(a.Needs, wire.Need{other.Ref(), other.ResourceVersion})
	holder, err := a.hub.Ledger(ctx, cmp.Or(other.owner, contract.Site(other.Namespace)))
	if err != nil {
		return err
	}
	leaving := !a.running() && (holder.Tombstone != nil || holder.Repo == a.Repo && !a.InGit(holder.Unit))
	if a.isOwn(other) {
		leaving = !slices.ContainsFunc(a.hostsInGit(), func(h host) bool { return h.at == other.Ref() })
	}
	a.refuseMachine(object, wanted, other.machine(), other.Ref().String(), !leaving)
	return nil
}

func (a *applier) refuseMachine(object render.Object, wanted host, taken wire.Machine, holder string, atFault bool) {
	problem := contract.Problem{
		File: object.File, Line: object.Line,
		Cause: fmt.Sprintf("%s would wipe the machine of %s, which has the same %s", wanted.at, holder, wanted.Shares(taken)),
		Fix:   "give it back its old name, or deprovision that site first and then accept the install over its machine",
	}
	if atFault {
		problem.Fix = "give each host a machine of its own"
		a.Problems = appendNew(a.Problems, problem)
	}
	a.Waiting = appendNew(a.Waiting, problem.String())
}

// mayInstall is asked for a host that is new to its object, and whose machine is free.
func (a *applier) mayInstall(ctx context.Context, wanted host) (bool, error) {
	// A ClusterInstance may take over hosts that are there already.
	if live, err := a.currentRecord(ctx, wanted.at); live != nil || err != nil {
		return err == nil, err
	}
	if a.running() && slices.ContainsFunc(a.ledger.LeftRunning, wanted.Is) &&
		!a.accepted("%s would wipe a machine that %s left running", wanted.at, a.Unit) {
		return false, nil
	}
	return a.passesInstallHold(ctx)
}
