package handover

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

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
