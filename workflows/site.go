package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Site is the life of one cluster, from its first commit until after its deprovision. It starts
// with no argument and a contract.SignalRevision.
func Site(ctx workflow.Context, carried *UnitState) error {
	u, err := newUnit(ctx, carried)
	if err != nil {
		return err
	}
	s := site{u}
	if err := cmp.Or(s.offerUpgrades(ctx), s.offer(ctx, s.commands())); err != nil {
		return err
	}
	listen(ctx, &u.inbox, contract.SignalOperation, "Sent by ztpflow: a rollout's work on this site.", s.takeOperation)
	return u.live(ctx, s.provision, s.hold, s.tendOperation)
}

type site struct{ *unit }

// siteLife is what a site has reached. None of the first three is ever taken back.
type siteLife struct {
	Installed  bool `json:"installed,omitempty"`
	Imported   bool `json:"imported,omitempty"`
	Configured bool `json:"configured,omitempty"`

	Waves wire.PolicyStep `json:"waves,omitzero"`
	// Enforced is the policy that the hub enforces: zero for none, and nil if that is not known.
	Enforced *wire.PolicyRef `json:"enforced,omitempty"`
	// Upgrade is an accepted request whose workflow has yet to start.
	Upgrade *contract.UpgradeRequest `json:"upgrade,omitempty"`
	Removal *nodeRemoval             `json:"removal,omitempty"`
}

// provision takes the site from its definition in Git to a configured cluster.
func (s site) provision(ctx workflow.Context) error {
	return inOrder(ctx, s.converge, s.removeNode, s.awaitStart, s.awaitInstall, s.configure, s.operate, s.rest)
}

// hold enforces nothing on a site that is gone from Git.
func (s site) hold(ctx workflow.Context) error {
	s.enterHold()
	return inOrder(ctx, s.withdraw, s.unit.hold)
}

// install returns the last verdict on the install, and notes what the site has reached by it.
func (s site) install() wire.Install {
	install, reached := s.Life.Look.Install, &s.Life.Site
	reached.Installed = reached.Installed || install.Installed()
	reached.Imported = reached.Imported || install.Stage == wire.StageAvailable || install.Configured
	s.Status.Version = cmp.Or(install.Version, s.Status.Version)
	return install
}

// awaitStart holds a site whose install cannot begin. One that is installed needs nothing.
func (s site) awaitStart(ctx workflow.Context) error {
	install := s.install()
	if !s.Life.Site.Installed {
		if err := s.awaitPrerequisites(ctx); err != nil {
			return err
		}
	}
	if install.Stage != wire.StageAbsent {
		return nil
	}
	if s.Status.Queued > 0 {
		s.waitIn(contract.Pending, "slot", 0, fmt.Sprintf("waiting for other installs to end; it joined the queue as number %d", s.Status.Queued))
		return s.park(ctx)
	}
	if err := s.awaitDefinition(ctx); err != nil {
		return err
	}
	s.waitIn(contract.Blocked, "absent", s.Life.Look.Deadlines.Blocked, install.Message)
	return s.park(ctx)
}

func (s site) awaitInstall(ctx workflow.Context) error {
	install := s.install()
	if s.Life.Site.Imported {
		return nil
	}
	if install.Stage == wire.StageFailed {
		s.enter(contract.Failed, install.Message)
		return s.park(ctx)
	}
	s.waitIn(contract.Installing, string(install.Stage), s.Life.Look.Deadlines.Install, install.Message)
	look, err := wait(ctx, s.unit, install.Message, units.AwaitInstall,
		wire.InstallWait{Watch: s.Life.Watch, Known: s.Life.Look.Sighting})
	if err != nil {
		return err
	}
	s.Life.Look, s.Life.Current = look, true
	return errAgain
}

// rest is where a site spends its years. It costs nothing until the hub or Git changes.
func (s site) rest(ctx workflow.Context) error {
	switch install := s.install(); {
	case install.Stage != wire.StageAvailable:
		s.waitIn(contract.Ready, "available", 0, "installed and configured; "+install.Message)
	case install.Joining != "":
		s.waitIn(contract.Ready, "worker", s.Life.Look.Deadlines.Install, "installed and configured; "+install.Joining)
	default:
		s.enter(contract.Ready, "installed, configured and available")
	}
	return s.park(ctx)
}
