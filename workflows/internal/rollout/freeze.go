package rollout

import "time"

// stopClock keeps the time in which a freeze holds any of the rollout's sites from counting towards its timeout.
func (r *roller) stopClock() {
	if !r.Expires.IsZero() {
		r.TimeLeft, r.Expires = max(r.Expires.Sub(r.clock()), time.Millisecond), time.Time{}
	}
}

func (r *roller) resumeClock() {
	if r.TimeLeft > 0 {
		r.Expires, r.TimeLeft = r.clock().Add(r.TimeLeft), 0
	}
}
