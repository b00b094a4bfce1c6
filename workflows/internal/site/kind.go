package site

import (
	"cmp"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// site is a unit.Kind. Unit and Site are the two parts of state.
type site struct {
	*unit.Unit
	*wire.Site
	state *wire.SiteState
}

func start(ctx workflow.Context, carried *wire.SiteState) (s *site, err error) {
	state := cmp.Or(carried, &wire.SiteState{})
	s = &site{Site: &state.Site, state: state}
	if s.Unit, err = unit.Start(ctx, &state.UnitState, carried != nil, s); err != nil {
		return nil, err
	}
	if err := s.openInbox(ctx); err != nil {
		return nil, err
	}
	return s, s.TakeOver(ctx, func(inherited wire.Site) { state.Site = inherited })
}

func (s *site) Next() string { return next(s.state, s.Now()) }

func (s *site) Due() time.Time {
	if s.Operation == nil {
		return soakEnd(s.Site)
	}
	return operationDue(s.Operation)
}

// Looked credits the site with nothing while another tool tracks it.
func (s *site) Looked(look wire.Look) {
	applied, install := &s.Observed.Applied, look.Install
	if applied.TrackedBy != "" {
		return
	}
	if install.Stage == wire.StageUnimported && !s.Milestones.Installed {
		// It is never marked as configured, so an apply must tell its ledger of the install.
		s.Desired.Applies++
	}
	install.Configured = install.Configured || applied.Inherited && install.Installed()
	s.See(install)
	s.Shown.Version = cmp.Or(install.Version, s.Shown.Version)
}

// Enrolled takes up an upgrade that a workflow of the site started before it was terminated or lost.
func (s *site) Enrolled(found wire.Enrolment, newIncarnation bool) {
	if newIncarnation {
		s.Milestones, s.Policies, s.Soak, s.Unfinished = wire.Milestones{}, nil, nil, ""
	}
	s.resumeMove(found.Ledger, newIncarnation)
	if s.Operation == nil && found.Upgrade != "" {
		s.Operation = &wire.Operation{Step: wire.StepAwaitUpgrade, UpgradeID: found.Upgrade}
	}
}

func (s *site) Describe(status *contract.Status) {
	status.Unavailable = status.Phase == contract.Ready && s.Observed.Look.Install.Stage == wire.StageImporting
	// A move takes no commit until it has ended.
	status.Move, status.Busy = s.Move, status.Busy && !s.Operation.Moving()
	switch status.Reason {
	case contract.ReasonInstalling, contract.ReasonWorkerJoining:
		status.Trouble = s.Observed.Look.Install.Trouble
	case contract.ReasonHalfUpgraded:
		status.Trouble = contract.TroubleHalfUpgraded
	}
	status.Stalled = status.Stalled || status.Trouble != ""
	if s.Operation.Upgrading() {
		status.Upgrade = s.Operation.UpgradeID
	}
	if rollout := s.rollout(); rollout != nil {
		status.Rollout = rollout.Rollout
	}
	if node := s.nodeToRemove(); node != nil {
		status.Removing = node.Name
	}
	if status.Deprovision != nil || status.Removed {
		return
	}
	for _, node := range s.Observed.Applied.Nodes {
		status.RemovedNodes = append(status.RemovedNodes, node.Name)
		if i := slices.Index(status.Held, node.Held); i >= 0 && node.Name == status.Removing {
			status.Held, status.HeldBack = slices.Delete(slices.Clone(status.Held), i, i+1), status.HeldBack-1
		}
	}
}

// Mark leaves out an upgrade whose workflow has yet to start, which the audit would take for a lost one.
func (s *site) Mark(bookmark *wire.Bookmark) {
	if op := s.Operation; op != nil && op.Step == wire.StepAwaitUpgrade {
		bookmark.Upgrade = op.UpgradeID
	}
}
