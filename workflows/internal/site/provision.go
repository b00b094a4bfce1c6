package site

import (
	"strconv"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// provisioned is false again for a configured site whose ClusterDeployment has gone, and for one that is imported late.
func provisioned(s *wire.SiteState) bool {
	reached, stage := s.Site.Milestones, s.Observed.Look.Install.Stage
	return (reached.Configured || stage == wire.StageUnimported) && !blocked(s) && stage != wire.StageAbsent
}

// blocked is false for an installed site that lacks a prerequisite.
func blocked(s *wire.SiteState) bool {
	applied := &s.Observed.Applied
	return len(applied.Waiting) > 0 && (!s.Site.Milestones.Installed || applied.Withheld)
}

func (s *site) renderAndApply(ctx workflow.Context) error {
	if err := s.restartTALM(ctx); err != nil {
		return err
	}
	return s.Apply(ctx, s.Milestones)
}

func (s *site) awaitPrerequisites(ctx workflow.Context) error {
	if !blocked(s.state) {
		return nil
	}
	return s.AwaitPrerequisites(ctx)
}

// awaitSlot holds a site that has no ClusterDeployment because it is in the install queue, or cannot be rendered.
func (s *site) awaitSlot(ctx workflow.Context) error {
	if s.Observed.Look.Install.Stage != wire.StageAbsent {
		return nil
	}
	if place := s.Observed.Applied.Queued; place > 0 {
		s.EnterWait(unit.Waiting{Phase: contract.Pending, For: "slot"}, contract.ReasonQueued, "place", strconv.Itoa(place))
		return s.Park(ctx)
	}
	return s.AwaitDefinition(ctx)
}

// awaitInstall follows the install until the hub has imported the cluster.
func (s *site) awaitInstall(ctx workflow.Context) error {
	for {
		look := s.Observed.Look
		switch install := look.Install; {
		case install.Stage == wire.StageAbsent:
			wait := unit.Waiting{Phase: contract.Blocked, For: "absent", Timeout: look.Deadlines.Blocked}
			s.EnterWait(wait, contract.ReasonNoClusterDeployment, "detail", install.Message)
			return s.Park(ctx)
		case s.Milestones.Imported:
			return nil
		case install.Stage == wire.StageFailed:
			s.Enter(contract.Failed, contract.ReasonInstallFailed, "detail", install.Message)
			return s.Park(ctx)
		default:
			wait := unit.Waiting{Phase: contract.Installing, For: string(install.Stage), Timeout: look.Deadlines.Install}
			s.EnterWait(wait, contract.ReasonInstalling, "stage", string(install.Stage), "detail", install.Message,
				"awaitsTALM", s.Observed.Applied.AwaitsTALM, "unaccelerated", flow.Flag(s.Observed.Applied.Unaccelerated))
		}
		look, err := unit.Wait(ctx, s.Unit, flow.Units.AwaitInstall, wire.InstallWait{Watch: s.Observed.Watch, Known: look.Sighting})
		if err != nil {
			return err
		}
		s.Observed.Look = look
		s.Looked(look)
		if err := s.Check(ctx); err != nil {
			return err
		}
	}
}

// configure enforces the site's policies in wave order. It does so once: no edit of a policy
// enforces anything on a site that has been Ready.
func (s *site) configure(ctx workflow.Context) error {
	if !s.Desired.Paused {
		// Only an apply finds out whether the cluster is another tool's, or was running before it became a site.
		if err := s.AwaitDefinition(ctx); err != nil {
			return err
		}
		return s.walkPolicies(ctx, contract.Configuring)
	}
	s.Enter(contract.Configuring, contract.ReasonConfigurationPaused)
	if err := s.withdrawUnlessConfigured(ctx); err != nil {
		return err
	}
	talm, err := unit.Local(ctx, s.Unit, "Look for TALM", flow.Units.FindTALM, s.Owner())
	if err != nil {
		return err
	}
	if talm {
		s.Enter(contract.Configuring, contract.ReasonConfigurationPaused, "talm", "true")
	}
	return s.Park(ctx)
}

func (s *site) markConfigured(ctx workflow.Context) error {
	looks, request := s.Desired.Looks, wire.ConfiguredSite{Owner: s.Owner(), Watch: s.Observed.Watch}
	look, err := unit.Work(ctx, s.Unit, "Withdraw enforcement, and label the cluster ztp-done", flow.Units.MarkConfigured, request)
	if err == nil {
		s.noteConfiguration()
		s.Milestones.Configured, s.Policies = true, nil
		s.Saw(look, looks)
	}
	return err
}

// rest is where a site spends its years. It costs nothing until the hub or Git changes.
func (s *site) rest(ctx workflow.Context) error {
	switch look, applied := s.Observed.Look, &s.Observed.Applied; {
	case look.Install.Stage == wire.StageUnimported:
		s.Enter(contract.Ready, contract.ReasonNotImported,
			"detail", look.Install.Joining, "unaccelerated", flow.Flag(applied.Unaccelerated))
	case s.Unfinished != "" && !s.Operation.Upgrading():
		s.EnterWait(unit.Waiting{Phase: contract.Ready, For: "update"}, contract.ReasonHalfUpgraded,
			"to", s.Unfinished, "name", s.ID.Name, "detail", look.Install.Message)
	case look.Install.Stage != wire.StageAvailable:
		s.EnterWait(unit.Waiting{Phase: contract.Ready, For: "available"}, contract.ReasonUnavailable, "detail", look.Install.Message)
	case look.Install.Joining != "":
		wait := unit.Waiting{Phase: contract.Ready, For: "worker", Timeout: look.Deadlines.Install}
		s.EnterWait(wait, contract.ReasonWorkerJoining, "detail", look.Install.Joining)
	default:
		s.Enter(contract.Ready, contract.ReasonAvailable,
			"unaccelerated", flow.Flag(applied.Unaccelerated), "inherited", flow.Flag(applied.Inherited))
	}
	return s.Park(ctx)
}
