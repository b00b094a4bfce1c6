package world

// Running reports whether this process has started a site's cluster.
func (s *Shared) Running(site string) bool {
	_, running := s.running.Load(site)
	return running
}

// SetRunning announces that a site's cluster is up.
func (s *Shared) SetRunning(site string) {
	s.running.Store(site, true)
	s.Touch(site)
}

// Wipe ends a site's cluster, with all that was on it.
func (s *Shared) Wipe(site string) {
	s.running.Delete(site)
	s.Spokes.Remove(site)
	s.RemoveKlusterlet(site)
	for _, handler := range s.wipeHandlers {
		handler(site)
	}
}

// OnWipe adds a handler for Wipe.
func (s *Shared) OnWipe(handler func(site string)) {
	s.wipeHandlers = append(s.wipeHandlers, handler)
}

// Online reports whether a site's cluster answers.
func (s *Shared) Online(site string) bool {
	return s.SpokeFault(site, FaultSpoke) != "offline"
}

// Heard reports whether a site's cluster is online and has a klusterlet, through which it reports to the hub.
func (w *World) Heard(site string) bool {
	return w.Online(site) && w.Spokes.Heard(site) && (!w.Several() || w.Admits(site))
}

// Rebooting reports whether a site's cluster is in a reboot, during which the hub takes it to be unavailable.
func (s *Shared) Rebooting(site string) bool {
	_, rebooting := s.reboots.Load(site)
	return rebooting
}

// SetRebooting begins or ends a reboot.
func (s *Shared) SetRebooting(site string, rebooting bool) {
	if rebooting == s.Rebooting(site) {
		return
	}
	if rebooting {
		s.reboots.Store(site, true)
	} else {
		s.reboots.Delete(site)
	}
	s.Touch(site)
}
