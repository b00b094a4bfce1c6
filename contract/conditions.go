package contract

import "strconv"

// Conditions names what stands beside a unit's phase, such as "paused" and "2 held".
func (s Summary) Conditions() (words []string) {
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	add(Unverified(s.Outages), "unverified")
	add(s.Paused, "paused")
	add(s.Stalled, "stalled")
	add(s.Stale, "stale")
	add(s.Unavailable, "unavailable")
	add(s.Queued > 0, "queued")
	add(s.HeldBack > 0, strconv.Itoa(s.HeldBack)+" held")
	add(s.Drifted > 0 && s.Phase != Observed, "drifted")
	add(s.TrackedBy != "", "tracked by "+s.TrackedBy)
	return words
}
