package rollout

import "github.com/ztpflow/ztpflow/contract"

// Steps returns a rollout's steps for this site: an upgrade to the version in Git goes to the one that the roster has for it.
func (s Site) Steps(steps contract.OperationSteps) contract.OperationSteps {
	if !steps.Upgrade.ToGit() || s.Version == "" {
		return steps
	}
	upgrade := *steps.Upgrade
	// Whoever names a channel wants its graph to have a say.
	if upgrade.To = s.Version; upgrade.Channel == "" && !upgrade.ImageBased() {
		upgrade.Image = s.Image
	}
	if upgrade.Via == upgrade.To {
		upgrade.Via, upgrade.ViaImage = "", ""
	}
	steps.Upgrade = &upgrade
	return steps
}
