package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// OtherHub is what is known of some machines on another of the fleet's hubs.
type OtherHub struct {
	Name    string
	Holders []wire.MachineHolder
	// Silence says why the hub gave no answer. Holders are then the last that were known, and Unknown is true if nothing is.
	Silence string
	Unknown bool
}

// elsewhere is what one apply has learnt from the other hubs, so that it asks once before its claim and once after.
type elsewhere struct {
	hubs      []OtherHub
	asked     bool
	announced []wire.Machine
}

// announce follows a claim. Answers from before it no longer count.
func (g *machineGuard) announce(ctx context.Context, claimed []wire.Machine) error {
	announced := store.AddMachines(g.elsewhere.announced, claimed...)
	if g.AskOtherHubs == nil || len(announced) == len(g.elsewhere.announced) {
		return nil
	}
	if err := g.ledger.Announce(ctx, g.hub); err != nil {
		return err
	}
	g.elsewhere = elsewhere{announced: announced}
	return nil
}

func (g *machineGuard) otherHubs(ctx context.Context) (_ []OtherHub, err error) {
	if !g.elsewhere.asked {
		var hashes []string
		for _, h := range g.hostsInGit() {
			hashes = append(hashes, wire.Hashes(h.Lookups()...)...)
		}
		slices.Sort(hashes)
		g.elsewhere.hubs, err = g.AskOtherHubs(ctx, slices.Compact(hashes))
		g.elsewhere.asked = err == nil
	}
	return g.elsewhere.hubs, err
}

// isFreeElsewhere reports whether no other hub has the machine. If one has, it records that.
func (g *machineGuard) isFreeElsewhere(ctx context.Context, object render.Object, wanted host) (bool, error) {
	if g.AskOtherHubs == nil || wanted.Machine == (wire.Machine{}) {
		return true, nil
	}
	hubs, err := g.otherHubs(ctx)
	if err != nil {
		return false, err
	}
	hashes := wire.Hashes(wanted.Lookups()...)
	var left []leftover
	for _, hub := range hubs {
		if hub.Unknown {
			cause := fmt.Sprintf("%s may be a machine of hub %s, whose sites Temporal no longer knows", wanted.at, hub.Name)
			g.waitForOtherHub(object, cause, "it goes on once that hub answers; "+hub.Silence)
			return false, nil
		}
		for _, holder := range hub.Holders {
			switch {
			case !slices.Contains(hashes, holder.Hash):
			case holder.LeftRunning:
				left = append(left, leftover{hub.Name, holder})
			default:
				g.refuseElsewhere(object, wanted, hub, holder)
				return false, nil
			}
		}
	}
	return g.mayReplace(ctx, wanted, left)
}

func (g *machineGuard) refuseElsewhere(object render.Object, wanted host, hub OtherHub, holder wire.MachineHolder) {
	name, shared := holder.Unit.String(), "BMC"
	if holder.Unit == (contract.UnitID{}) {
		name = holder.Host.String()
	}
	if holder.Hash == wire.Hashes(wanted.MAC)[0] {
		shared = "MAC address"
	}
	cause := fmt.Sprintf("%s would wipe the machine of %s on hub %s, which has the same %s", wanted.at, name, hub.Name, shared)
	if hub.Silence != "" {
		cause += ", as far as is known while that hub does not answer"
	}
	g.waitForOtherHub(object, cause, "give it a machine of its own, or move or deprovision the other")
}

// waitForOtherHub has the unit try again by itself, since nothing on this hub shows that the other has let go.
func (g *machineGuard) waitForOtherHub(object render.Object, cause, fix string) {
	problem := contract.Problem{File: object.File, Line: object.Line, Cause: cause, Fix: fix}
	g.Waiting, g.Refused = kube.AppendNew(g.Waiting, problem.String()), true
}

// leftover is a machine that a unit of another hub has left running.
type leftover struct {
	hub string
	wire.MachineHolder
}

// mayReplace needs an acceptance that names each unit. That is kept in this unit's ledger, since no hub writes another's.
func (g *machineGuard) mayReplace(ctx context.Context, wanted host, left []leftover) (bool, error) {
	free := true
	for _, l := range left {
		id := kube.ShortHash(l.hub, l.Unit.String(), l.Incarnation, l.Hash)
		if slices.Contains(g.ledger.Replaced, id) {
			continue
		}
		if !g.acceptedReplacing(l.Unit.Name, fmt.Sprintf(harmLeftRunning, wanted.at, l.Unit.String()+" on hub "+l.hub)) {
			free, g.Refused = false, true
			continue
		}
		err := g.amendLedger(ctx, func(ledger *store.Ledger) {
			ledger.Replaced = kube.AppendNew(slices.Clip(ledger.Replaced), id)
			ledger.LeftRunning = store.AddMachines(ledger.LeftRunning, wanted.Machine)
		})
		if err != nil {
			return false, err
		}
	}
	return free, nil
}
