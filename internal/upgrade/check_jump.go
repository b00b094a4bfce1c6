package upgrade

func checkJump(a attempt) []finding {
	var found []finding
	if a.move.jump {
		found = append(found, stop("%s is more than one minor above %s; go one minor at a time, or EUS to EUS with a via version",
			a.target, a.ClusterVersion.Status.Desired.Version))
	}
	if a.target == a.request.Via && moveBetween(a.request.Via, a.request.To).jump {
		found = append(found, stop("%s is more than one minor above the via version %s", a.request.To, a.request.Via))
	}
	return found
}
