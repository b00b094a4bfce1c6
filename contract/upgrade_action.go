package contract

// Disrupts reports whether the request takes the cluster to another version, and so waits for a freeze to end.
func (r UpgradeRequest) Disrupts() bool { return r.Action == "" || r.Action == UpgradeActionRollback }

// Title names what the request asks of a site, such as "upgrade of oslo-12 to 4.19.3" or "rollback of oslo-12".
func (r UpgradeRequest) Title(site string) string {
	switch {
	case r.Action == "":
		return "upgrade of " + site + " to " + r.To
	case r.Action != UpgradeActionPrepare:
		return string(r.Action) + " of " + site
	case r.To == "":
		return "preparation of " + site
	default:
		return "preparation of " + site + " for " + r.To
	}
}
