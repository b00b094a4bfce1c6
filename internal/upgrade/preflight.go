package upgrade

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// maxFindings bounds what one check reports. The rest are counted.
const maxFindings = 8

// attempt is an update that has not started.
type attempt struct {
	Snapshot
	request contract.UpgradeRequest
	target  string
	move    move
}

// finding is what a check returns. It stops the upgrade unless it is a warning.
type finding = contract.UpgradeFinding

func stop(format string, args ...any) finding { return finding{Message: fmt.Sprintf(format, args...)} }
func warn(format string, args ...any) finding {
	return finding{Message: fmt.Sprintf(format, args...), Warning: true}
}

// check is one of those that a request's Override can name.
type check[Attempt any] struct {
	name string
	run  func(Attempt) []finding
}

var checks = []check[attempt]{
	{contract.UpgradeCheckUpgradeable, checkUpgradeable},
	{contract.UpgradeCheckAdminAcks, checkAdminAcks},
	{contract.UpgradeCheckJump, checkJump},
	{contract.UpgradeCheckDowngrade, checkDowngrade},
	{contract.UpgradeCheckUnderWay, checkUnderWay},
	{contract.UpgradeCheckOperators, checkOperators},
	{contract.UpgradeCheckPools, checkPools},
	{contract.UpgradeCheckOffered, checkOffered},
	{contract.UpgradeCheckRecommended, checkRecommended},
}

// Preflight runs every check, and returns all that they find. Once the update has started there is
// nothing left to prevent, and it returns none.
func Preflight(s Snapshot, request contract.UpgradeRequest, target string) []contract.UpgradeFinding {
	if s.ClusterVersion.Started(target) {
		return nil
	}
	return runChecks(checks, attempt{s, request, target, s.ClusterVersion.moveTo(target)}, request.Override)
}

func runChecks[Attempt any](checks []check[Attempt], a Attempt, override []string) (findings []finding) {
	for _, check := range checks {
		for _, f := range shorten(check.run(a)) {
			f.Check, f.Overridden = check.name, !f.Warning && slices.Contains(override, check.name)
			findings = append(findings, f)
		}
	}
	return findings
}

func shorten(found []finding) []finding {
	if len(found) <= maxFindings {
		return found
	}
	rest := found[maxFindings-1:]
	harmless := !slices.ContainsFunc(rest, func(f finding) bool { return !f.Warning })
	return append(found[:maxFindings-1], finding{Message: fmt.Sprintf("and %d more", len(rest)), Warning: harmless})
}

// Obstacles returns the findings that stop an upgrade, each as "<check>: <message>".
func Obstacles(findings []contract.UpgradeFinding) (obstacles []string) {
	for _, f := range findings {
		if f.Blocks() {
			obstacles = append(obstacles, f.Check+": "+f.Message)
		}
	}
	return obstacles
}

// Image returns the image that a request gives for one of its versions, or "".
func Image(request contract.UpgradeRequest, target string) string {
	if target == request.Via {
		return request.ViaImage
	}
	return request.Image
}

// FirstTarget returns the version that a request takes a cluster to first.
func FirstTarget(cv ClusterVersion, request contract.UpgradeRequest) string {
	if request.OnlyPreCaches() {
		return cv.latest().Version
	}
	if request.Via == "" || cv.Started(request.To) {
		return request.To
	}
	return request.Via
}
