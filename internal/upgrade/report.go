package upgrade

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// Report judges a snapshot against one version of a request: its Via, or its To.
func Report(s Snapshot, request contract.UpgradeRequest, target string) contract.UpgradeReport {
	report := contract.UpgradeReport{Version: s.ClusterVersion.completed(), Findings: Preflight(s, request, target)}
	report.UpgradeVerdict, report.Explanation = Judge(s, target)
	causes := s.causes(target)
	for _, o := range s.Operators {
		report.Operators = append(report.Operators, o.row(o.role(target, causes)))
	}
	order := []contract.UpgradeRole{
		contract.UpgradeRoleCause, contract.UpgradeRoleUnhealthy, contract.UpgradeRoleWaiting, contract.UpgradeRoleDone,
	}
	slices.SortFunc(report.Operators, func(a, b contract.UpgradeOperator) int {
		byRole := slices.Index(order, a.Role) - slices.Index(order, b.Role)
		return cmp.Or(byRole, runLevel(a.Name)-runLevel(b.Name), strings.Compare(a.Name, b.Name))
	})
	for _, p := range s.Pools {
		report.Pools = append(report.Pools, p.row())
	}
	slices.SortFunc(report.Pools, func(a, b contract.UpgradePool) int { return strings.Compare(a.Name, b.Name) })
	return report
}

// runLevel is when an update reaches an operator. Levels go one after another, so one stuck
// operator leaves every later one behind.
func runLevel(operator string) int { return cmp.Or(runLevels[operator], 50) }

var runLevels = map[string]int{
	"config-operator": 10,
	"etcd":            20, "kube-apiserver": 20,
	"kube-controller-manager": 25, "kube-scheduler": 25,
	"cloud-controller-manager": 30, "control-plane-machine-set": 30, "machine-api": 30, "baremetal": 30, "openshift-apiserver": 30,
	"network": 70, "dns": 70,
	"machine-config": 80,
}

// causes returns the operators that hold the update up. The cluster's own word counts before our
// idea of the order.
func (s Snapshot) causes(target string) []string {
	cv := s.ClusterVersion
	if !cv.Started(target) {
		return s.operators(func(o Operator) bool { return o.notUpgradeable() && cv.moveTo(target).laterMinor })
	}
	unfinished := s.operators(func(o Operator) bool { return !o.at(target) })
	if cv.latest().State == "Completed" || len(unfinished) == 0 {
		return unfinished
	}
	named := append(cv.names("Failing"), cv.names("Progressing")...)
	if causes := s.operators(func(o Operator) bool { return !o.at(target) && slices.Contains(named, o.Metadata.Name) }); len(causes) > 0 {
		return causes
	}
	earliest := runLevel(slices.MinFunc(unfinished, func(a, b string) int { return runLevel(a) - runLevel(b) }))
	return slices.DeleteFunc(unfinished, func(name string) bool { return runLevel(name) != earliest })
}

// operatorList matches the ways in which the version operator names those that it waits on.
var operatorList = regexp.MustCompile(`(?:waiting (?:up to \d+ minutes )?on|[Cc]luster operators?(?: are still updating:)?` +
	`|these operators:) ([a-z0-9-]+(?:, [a-z0-9-]+)*)`)

// names returns the operators that a condition's message names.
func (cv ClusterVersion) names(condition string) (names []string) {
	for _, match := range operatorList.FindAllStringSubmatch(cv.Status.Conditions.Get(condition).Message, -1) {
		names = append(names, strings.Split(match[1], ", ")...)
	}
	return names
}

func (o Operator) role(target string, causes []string) contract.UpgradeRole {
	switch {
	case slices.Contains(causes, o.Metadata.Name):
		return contract.UpgradeRoleCause
	case o.at(target):
		return contract.UpgradeRoleDone
	// An operator that is new in a release has no conditions until its turn comes.
	case (o.degraded() || o.unavailable()) && len(o.Status.Conditions) > 0:
		return contract.UpgradeRoleUnhealthy
	default:
		return contract.UpgradeRoleWaiting
	}
}

// trouble returns the condition that says most about what is wrong, if any does.
func (o Operator) trouble() (Condition, bool) {
	conditions := o.Status.Conditions
	switch {
	case o.unavailable():
		return conditions.Get("Available"), true
	case o.degraded():
		return conditions.Get("Degraded"), true
	case conditions.is("Progressing", isTrue):
		return conditions.Get("Progressing"), true
	case o.notUpgradeable():
		return conditions.Get("Upgradeable"), true
	default:
		return Condition{}, false
	}
}

func (o Operator) row(role contract.UpgradeRole) contract.UpgradeOperator {
	conditions := o.Status.Conditions
	row := contract.UpgradeOperator{
		Name: o.Metadata.Name, Role: role, Version: o.version(),
		Available: conditions.Get("Available").Status, Progressing: conditions.Get("Progressing").Status,
		Degraded: conditions.Get("Degraded").Status, Upgradeable: conditions.Get("Upgradeable").Status,
	}
	telling, troubled := o.trouble()
	if !troubled {
		if telling = conditions.Get("Progressing"); telling.Message == "" {
			telling = conditions.Get("Available")
		}
	}
	if troubled || role == contract.UpgradeRoleCause {
		row.Message = telling.describe()
	}
	row.Since = telling.since()
	return row
}

// since also reads the spellings of YAML tools. Any other is shown as unknown: no rule depends on it.
func (c Condition) since() time.Time {
	text := strings.Replace(c.LastTransitionTime, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if since, err := time.Parse(layout, text); err == nil {
			return since.UTC()
		}
	}
	return time.Time{}
}

func (p Pool) row() contract.UpgradePool {
	row := contract.UpgradePool{
		Name: p.Metadata.Name, Machines: p.Status.MachineCount, Updated: p.Status.UpdatedMachineCount,
		Pending: p.pending(), Paused: p.Spec.Paused, Degraded: p.degraded(),
	}
	if row.Degraded {
		// Degraded itself often has no message, and sums up these two.
		telling := p.Status.Conditions.Get("Degraded")
		for _, kind := range []string{"NodeDegraded", "RenderDegraded"} {
			if c := p.Status.Conditions.Get(kind); c.Status == isTrue && telling.Message == "" {
				telling = c
			}
		}
		row.Message = telling.describe()
	}
	return row
}
