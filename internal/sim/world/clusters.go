package world

// Running reports whether this process has started a site's cluster.
func (w *World) Running(site string) bool {
	_, running := w.running.Load(site)
	return running
}

// SetRunning announces that a site's cluster is up.
func (w *World) SetRunning(site string) {
	w.running.Store(site, true)
	w.Touch(site)
}

// Wipe ends a site's cluster, with all that was on it.
func (w *World) Wipe(site string) {
	w.running.Delete(site)
	w.Spokes.Remove(site)
	for _, handler := range w.wipeHandlers {
		handler(site)
	}
}

// OnWipe adds a handler for Wipe.
func (w *World) OnWipe(handler func(site string)) {
	w.wipeHandlers = append(w.wipeHandlers, handler)
}

// Online reports whether a site's cluster answers.
func (w *World) Online(site string) bool {
	return w.Fault(site, FaultSpoke) != "offline"
}

// Heard reports whether a site's cluster is online and has a klusterlet, through which it reports to the hub.
func (w *World) Heard(site string) bool { return w.Online(site) && w.Spokes.Heard(site) }

// Rebooting reports whether a site's cluster is in a reboot, during which the hub takes it to be unavailable.
func (w *World) Rebooting(site string) bool {
	_, rebooting := w.reboots.Load(site)
	return rebooting
}

// SetRebooting begins or ends a reboot.
func (w *World) SetRebooting(site string, rebooting bool) {
	if rebooting == w.Rebooting(site) {
		return
	}
	if rebooting {
		w.reboots.Store(site, true)
	} else {
		w.reboots.Delete(site)
	}
	w.Touch(site)
}
