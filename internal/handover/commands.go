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

func (r *reader) acceptUpgrade(request contract.UpgradeRequest, event contract.Event) {
	if r.Site.Operation != nil || len(r.offered) > 0 {
		return
	}
	if request.By = event.By; event.SelfDeclared && event.By != "" {
		request.By += contract.SelfDeclaredMark
	}
	r.Site.Operation = &wire.Operation{}
	r.Site.AcceptUpgrade(request, r.now)
}

// takeOperation cannot tell whether the run took a new operation. If it did nothing about it, the new run decides.
func (r *reader) takeOperation(op contract.Operation) {
	if slot := r.Site.Operation; slot != nil && slot.Rollout != nil && slot.Rollout.ID == op.ID {
		slot.Rollout.Cancel = slot.Rollout.Cancel || op.Cancel
	} else if i := slices.IndexFunc(r.offered, func(o contract.Operation) bool { return o.ID == op.ID }); i >= 0 {
		r.offered[i].Cancel = r.offered[i].Cancel || op.Cancel
	} else {
		r.offered = append(r.offered, op)
	}
}

// beginOperation puts the first operation that the run did not answer into the slot, if that is empty.
func (r *reader) beginOperation() {
	if r.Site.Operation == nil && len(r.offered) > 0 {
		r.Site.Operation, r.Site.Policies = &wire.Operation{Rollout: new(r.offered[0]), Began: r.now}, nil
		r.offered = r.offered[1:]
	}
}

func (r *reader) upgradeBegan(input contract.UpgradeInput) {
	if len(r.offered) > 0 && input.Request.By == "rollout "+r.offered[0].Rollout {
		r.beginOperation()
	}
	if r.Site.Operation == nil {
		r.Site.Operation = &wire.Operation{}
	}
	op := r.Site.Operation
	op.Step, op.Upgrade, op.UpgradeID = wire.StepStartUpgrade, &input.Request, input.ID
}

func (r *reader) reported(report contract.OperationReport) {
	s := &r.Site
	s.KeepReport(report)
	s.Outbox = slices.DeleteFunc(s.Outbox, func(p wire.PendingReport) bool { return p.Report == report })
	r.offered = slices.DeleteFunc(r.offered, func(o contract.Operation) bool { return o.ID == report.ID })
	goesOn := report.Result == contract.SiteRunning || report.Result == contract.SiteStalled
	if op := s.Operation; op != nil && op.Rollout != nil && op.Rollout.ID == report.ID && !goesOn {
		s.Operation, s.Policies = nil, nil
	}
}
