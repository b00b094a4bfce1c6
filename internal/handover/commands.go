package handover

import (
	"cmp"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func isCommand(name string) bool {
	return name == contract.CommandUpgrade || slices.Contains(contract.KindSite.Commands(), name)
}

// takeSignals follows the signals of one task.
func (r *reader) takeSignals(signals []wire.Signal) {
	for _, signal := range signals {
		switch {
		case signal.Name == contract.SignalRevision:
			r.takeRevision(signal)
		case signal.Name == contract.SignalUpgradeEnded:
			r.Site.EndUpgrade(decodeJSON[contract.UpgradeEnded](signal.Payload).ID, r.now)
		case signal.Name == contract.SignalOperation:
			r.takeOperation(decodeJSON[contract.Operation](signal.Payload))
		case isCommand(signal.Name):
			if event, accepted := r.recordOf(signal.Name, signals); accepted {
				r.accept(signal, event)
			}
		}
	}
}

// recordOf finds a signal in the history on the hub, which has each accepted command at the time of its task. If only
// some of a task's signals of one name are there, nothing says which. What the run then began still counts.
func (r *reader) recordOf(name string, task []wire.Signal) (found contract.Event, accepted bool) {
	isUpgrade, unmatched := name == contract.CommandUpgrade, 0
	for _, signal := range task {
		if signal.Name == name || isUpgrade && signal.Name == contract.SignalUpgradeEnded {
			unmatched++
		}
	}
	for _, e := range r.recorded {
		if e.At.Equal(r.now) && (e.Command == name && e.Via == wire.ViaSignal || isUpgrade && e.Type == contract.EventUpgrade) {
			found, unmatched = e, unmatched-1
		}
	}
	return found, unmatched == 0
}

func (r *reader) takeUpdate(update wire.Signal) {
	c := decodeJSON[contract.Command](update.Payload)
	event := contract.Event{
		At: r.now, Type: contract.EventCommand, Command: update.Name, Text: update.Name, Commit: r.Desired.Revision.Commit,
		By: c.By, SelfDeclared: true, Via: wire.ViaUpdate, Reason: c.Reason,
	}
	if c.Approval != "" && r.vouched != "" {
		event.By, event.SelfDeclared = r.vouched, false
	}
	r.History.Unrecorded = append(r.History.Unrecorded, event)
	r.accept(update, event)
}

// accept notes a command that the run accepted. The end of the activity that carries it out drops it again.
func (r *reader) accept(command wire.Signal, event contract.Event) {
	c, last := decodeJSON[contract.Command](command.Payload), r.Observed.Applied
	switch name := command.Name; {
	case name == contract.CommandPause || name == contract.CommandResume:
		r.Desired.Paused = name == contract.CommandPause
	case name == contract.CommandDeprovision && c.Mode == contract.ModePrune:
		r.Desired.Ask(wire.RequestPrune, wire.Request{Target: last.DroppedID})
	case name == contract.CommandDeprovision:
		r.confirm(cmp.Or(c.Mode, contract.ModeDelete), event)
	case name == contract.CommandReinstall:
		r.confirm(contract.ModeReinstall, event)
	case name == contract.CommandRemoveNode:
		if i := slices.IndexFunc(last.Nodes, func(n wire.Node) bool { return n.Name == c.Confirm }); i >= 0 {
			r.Desired.Ask(name, wire.RequestToRemove(last.Nodes[i]))
		}
	case name == contract.CommandUpgrade:
		r.acceptUpgrade(decodeJSON[contract.UpgradeRequest](command.Payload), event)
	default:
		r.Desired.Ask(name, wire.Request{Names: c.Finalizers})
	}
}

func (r *reader) confirm(mode contract.Mode, e contract.Event) {
	r.Confirm(contract.Confirmation{
		Mode: mode, By: cmp.Or(e.By, "unknown"), SelfDeclared: e.SelfDeclared, Reason: e.Reason, Via: e.Via,
		At: e.At, Commit: e.Commit, Incarnation: r.Observed.Incarnation,
	})
}

func (r *reader) takeRevision(signal wire.Signal) {
	revision := decodeJSON[contract.Revision](signal.Payload)
	if !r.Desired.IsOwn(revision) || revision.At.Before(r.Desired.Revision.At) {
		return
	}
	if r.Desired.Take(revision); revision.Trailer != nil {
		r.Desired.Trailer, r.trailer = revision.Trailer.Commit, &signal
	}
}
