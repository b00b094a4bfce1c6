package install

import (
	"cmp"
	"sync"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// startedInstalls spares the queue a new verdict on hundreds of installs each time that one ends. It remembers only
// that a slot is taken, and never that one is free.
type startedInstalls struct{ sites sync.Map }

// stage calls judge unless the install was under way the last time, and nothing of the site has changed since.
func (s *startedInstalls) stage(site string, judge func() wire.Stage) wire.Stage {
	// It is noted first, so that a change that comes during the verdict is not lost.
	if _, unchanged := s.sites.LoadOrStore(site, struct{}{}); unchanged {
		return wire.StageInstalling
	}
	stage := judge()
	if stage != wire.StagePreparing && stage != wire.StageInstalling {
		s.sites.Delete(site)
	}
	return stage
}

// forget takes a change on the hub, and reports whether it may have ended an install. With no name, an API has come or gone.
func (s *startedInstalls) forget(changed contract.ObjectRef) bool {
	if changed.Name == "" {
		s.sites.Clear()
		return true
	}
	_, known := s.sites.LoadAndDelete(cmp.Or(changed.Namespace, changed.Name))
	return known
}
