package contract

import "slices"

// UpgradeOnly limits a request to the sites whose image-based upgrade stands in one way. The empty one takes any.
type UpgradeOnly string

// The ways in which an image-based upgrade may stand.
const (
	// OnlyPrepared has a completed Prep, and nothing has failed or been taken back since.
	OnlyPrepared    UpgradeOnly = "prepared"
	OnlyUpgraded    UpgradeOnly = "upgraded"
	OnlyNotUpgraded UpgradeOnly = "not-upgraded"
	// OnlyRolledBack was rolled back on request. One that rolled back by itself has failed.
	OnlyRolledBack UpgradeOnly = "rolled-back"
	OnlyFailed     UpgradeOnly = "failed"
)

// UpgradeCheckOnly is the check of UpgradeRequest.Only. A rollout skips a site that fails it.
const UpgradeCheckOnly = "only"

// Unmet is the cause of the sites that the limit leaves out, or "" if it is no limit.
func (o UpgradeOnly) Unmet() string {
	return map[UpgradeOnly]string{
		OnlyPrepared: "were not prepared", OnlyUpgraded: "had no completed upgrade", OnlyNotUpgraded: "had a completed upgrade",
		OnlyRolledBack: "had no completed rollback", OnlyFailed: "had no failed stage",
	}[o]
}

// Finding returns the one that stops a request on a cluster with these stages, if the limit leaves that out.
func (o UpgradeOnly) Finding(stages []UpgradeStage) []UpgradeFinding {
	has := func(name string, states ...UpgradeStageState) bool {
		return slices.ContainsFunc(stages, func(s UpgradeStage) bool {
			return s.Name == name && (len(states) == 0 || slices.Contains(states, s.State))
		})
	}
	upgraded, failed := has("Upgrade", UpgradeStageCompleted), has("Prep", UpgradeStageFailed) || has("Upgrade", UpgradeStageFailed)
	met := map[UpgradeOnly]bool{
		"": true, OnlyUpgraded: upgraded, OnlyNotUpgraded: !upgraded, OnlyRolledBack: has("Rollback", UpgradeStageCompleted),
		OnlyPrepared: has("Prep", UpgradeStageCompleted) && !failed && !has("Rollback") && !has("Idle"),
		OnlyFailed:   failed && !has("Rollback"),
	}
	if met[o] {
		return nil
	}
	why := "the site is among those that " + o.Unmet() + ", which the request leaves out"
	return []UpgradeFinding{{Check: UpgradeCheckOnly, Message: why}}
}

func (f *upgradeFaults) only(r UpgradeRequest) {
	switch {
	case r.Only == "":
	case r.Only.Unmet() == "":
		f.add("only", "%.60q is not prepared, upgraded, not-upgraded, rolled-back or failed", r.Only)
	case !r.ImageBased():
		f.add("only", "is for an image-based upgrade")
	}
}
