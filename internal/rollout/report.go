package rollout

import (
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// ReportOn words the status of a site's upgrade as a report to its rollout.
func ReportOn(s contract.UpgradeStatus) contract.OperationReport {
	report := contract.OperationReport{Result: contract.SiteFailed, Message: contract.Clip(s.Message)}
	blocking := slices.IndexFunc(s.Findings, contract.UpgradeFinding.Blocks)
	switch {
	case s.Succeeded():
		report.Result = contract.SiteSucceeded
	case s.Phase == contract.UpgradeRefused && blocking >= 0 && s.Findings[blocking].Check == contract.UpgradeCheckOnly:
		report.Result, report.Cause, report.Message = contract.SiteSkipped, s.Request.Only.Unmet(), ""
	case s.Phase == contract.UpgradeRefused && blocking >= 0:
		finding := s.Findings[blocking]
		report.Cause, report.Message = "failed the preflight check "+finding.Check, contract.Clip(finding.Message)
		if finding.Operator != "" {
			report.Cause += " on " + finding.Operator
		}
	case s.Phase == contract.UpgradeRolledBack:
		report.Cause = "were rolled back"
	case s.Phase == contract.UpgradeFailed && s.Request.PreCache != nil:
		report.Cause = "failed their pre-cache"
	case s.Phase == contract.UpgradeFailed:
		report.Cause = "failed in their upgrade"
		if last := len(s.Stages) - 1; last >= 0 {
			report.Cause = "failed the stage " + s.Stages[last].Name
		}
	case s.Unreachable != "" && (s.Stalled || s.Phase.Ended()):
		report.Cause = "were out of reach"
	case s.Phase == contract.UpgradeAborted && s.Request.Via != "" && s.Version == s.Request.Via:
		report.Cause = "were stopped at " + s.Version + ", before their last hop"
	case s.Phase.Ended():
		report.Cause = "had their upgrade " + strings.ToLower(string(s.Phase))
	case s.Stalled && len(s.Stuck) > 0:
		report.Cause = "stalled on " + strings.Join(contract.Listed(s.Stuck), ", ")
		// The operator's own message is the same on every site that has this cause.
		if i := slices.IndexFunc(s.Waits, func(w contract.UpgradeWait) bool { return w.Stalled }); i >= 0 {
			report.Message = contract.Clip(s.Waits[i].Message)
		}
	case s.Stalled:
		report.Cause = "stalled in the upgrade's phase " + string(s.Phase)
	default:
		report.Result = contract.SiteRunning
	}
	if report.Result == contract.SiteFailed && !s.Phase.Ended() {
		report.Result = contract.SiteStalled
	}
	return report
}
