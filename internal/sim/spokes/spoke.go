package spokes

import (
	"fmt"
	"sync"
	"time"
)

// spoke gives a cluster its lock and its clock. A nil spoke ignores read and change.
type spoke struct {
	name, token string
	options     Options

	mu      sync.Mutex
	cluster *cluster
	// timer is nil while the cluster is at rest.
	timer   *time.Timer
	stopped bool
}

func (s *spoke) read(do func(*cluster)) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	do(s.cluster)
}

// change applies a change from outside, and wakes the cluster to act on it.
func (s *spoke) change(do func(*cluster)) {
	s.mutate(func(c *cluster) bool {
		do(c)
		return true
	})
}

func (s *spoke) tick() {
	s.mutate(func(c *cluster) bool {
		s.timer = nil
		return c.step()
	})
}

// mutate runs do, which reports whether the cluster needs another step.
func (s *spoke) mutate(do func(*cluster) bool) {
	changed := false
	s.read(func(c *cluster) {
		if s.stopped {
			return
		}
		before := c.seenByHub()
		if do(c) && s.timer == nil {
			s.timer = time.AfterFunc(s.options.Step, s.tick)
		}
		c.publish()
		changed = c.seenByHub() != before
	})
	if changed && s.options.OnChange != nil {
		s.options.OnChange(s.name)
	}
}

func (s *spoke) stop() {
	s.read(func(*cluster) {
		s.stopped = true
		if s.timer != nil {
			s.timer.Stop()
		}
	})
}

// Report is what a spoke tells the hub about itself.
type Report struct{ Version, ClusterID string }

func (c *cluster) report() Report {
	if c.faults.has(faultAddOn, "silent") || !c.heard() {
		return Report{}
	}
	return Report{c.completed.String(), c.version.Spec.ClusterID}
}

// seenByHub changes whenever OnChange must be called.
func (c *cluster) seenByHub() string {
	seen := fmt.Sprint(c.completed, c.report(), c.heard(), len(c.agent.events))
	for _, o := range c.olm {
		seen += fmt.Sprint(o.status())
	}
	return seen
}
