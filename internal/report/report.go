// Package report puts together what is asked of a whole fleet, and writes it as CSV or as an archive. It is pure.
package report

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Versions counts the sites by their version.
func Versions(sites []contract.Summary) contract.VersionReport {
	report, counts := contract.VersionReport{Versions: []contract.VersionCount{}, Sites: sites}, map[string]int{}
	for _, site := range sites {
		counts[site.Version]++
		for _, outage := range site.Outages {
			if !slices.Contains(report.Outages, outage) && contract.Unverified([]contract.Outage{outage}) {
				report.Outages = append(report.Outages, outage)
			}
		}
	}
	for text, n := range counts {
		report.Versions = append(report.Versions, contract.VersionCount{Version: text, Sites: n})
	}
	slices.SortFunc(report.Versions, func(a, b contract.VersionCount) int {
		return cmp.Or(VersionOrder(b.Version, a.Version), cmp.Compare(a.Version, b.Version))
	})
	return report
}

// VersionOrder puts 4.9 before 4.10, and what is no version before both.
func VersionOrder(a, b string) int {
	if a == b {
		return 0
	}
	numbers := func(text string) []uint {
		if v, err := version.ParseGeneric(text); err == nil {
			return v.Components()
		}
		return nil
	}
	return slices.Compare(numbers(a), numbers(b))
}

// SiteOnHub is a cluster's policies, with the hub that told of them.
type SiteOnHub struct {
	Hub string
	wire.SitePolicies
}

type policyKey struct{ namespace, name string }

type violationKey struct {
	policyKey
	verdict contract.Verdict
	message string
}

// Compliance turns the policies of each cluster into the clusters of each policy.
func Compliance(sites []SiteOnHub) contract.ComplianceReport {
	report := contract.ComplianceReport{Sites: []contract.SiteCompliance{}, Policies: []contract.PolicyCompliance{}}
	policies, violations := map[policyKey]*contract.PolicyCompliance{}, map[violationKey][]string{}
	slices.SortFunc(sites, func(a, b SiteOnHub) int { return cmp.Or(cmp.Compare(a.Site, b.Site), cmp.Compare(a.Hub, b.Hub)) })
	for _, site := range sites {
		counts := map[contract.Verdict]int{}
		for _, state := range site.Policies {
			key := policyKey{state.Namespace, state.Name}
			if policies[key] == nil {
				policies[key] = &contract.PolicyCompliance{
					Namespace: state.Namespace, Name: state.Name, Unit: state.Unit,
					Compliant: []string{}, Violations: []contract.Violation{},
				}
			}
			if counts[state.Verdict]++; state.Verdict == contract.VerdictCompliant {
				policies[key].Compliant = append(policies[key].Compliant, site.Site)
			} else {
				group := violationKey{key, state.Verdict, state.Message}
				violations[group] = append(violations[group], site.Site)
			}
		}
		report.Sites = append(report.Sites, contract.SiteCompliance{
			Name: site.Site, Hub: site.Hub, Compliant: counts[contract.VerdictCompliant],
			NonCompliant: counts[contract.VerdictNonCompliant], Unknown: counts[contract.VerdictUnknown],
		})
	}
	for group, names := range violations {
		policy := policies[group.policyKey]
		policy.Violations = append(policy.Violations, contract.Violation{Verdict: group.verdict, Message: group.message, Sites: names})
	}
	for policy := range maps.Values(policies) {
		slices.SortFunc(policy.Violations, func(a, b contract.Violation) int {
			return cmp.Or(len(b.Sites)-len(a.Sites), cmp.Compare(a.Sites[0], b.Sites[0]))
		})
		report.Policies = append(report.Policies, *policy)
	}
	slices.SortFunc(report.Policies, func(a, b contract.PolicyCompliance) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return report
}
