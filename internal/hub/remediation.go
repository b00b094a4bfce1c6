package hub

import (
	"maps"
	"slices"
	"strings"
)

// inNamedOrder keeps the enabled policies that a rollout names, in its order.
func inNamedOrder(policies []wavePolicy, names []string) (ordered []wavePolicy) {
	for _, name := range names {
		for _, policy := range policies {
			listed := slices.ContainsFunc(ordered, func(o wavePolicy) bool { return o.PolicyRef == policy.PolicyRef })
			if d := policy.definition(); d != nil && !d.Spec.Disabled && policy.IsNamed(name) && !listed {
				ordered = append(ordered, policy)
			}
		}
	}
	return ordered
}

// verdictsSoFar marks all of a replica's verdicts. No edit notes the verdicts of a site that is
// Ready, so a rollout distrusts them all: enforcing gives each template a new generation, and
// the cluster then reports on it anew. A policy that always enforces would get no new report.
func (p wavePolicy) verdictsSoFar() (marks []string) {
	if p.definition().enforces() {
		return nil
	}
	hashes := parseContent(p.content())
	for _, template := range slices.Sorted(maps.Keys(hashes)) {
		marks = append(marks, p.replica.mark(template, hashes[template]))
	}
	return marks
}

// content is that of the definition. A policy that is not ours has no hashes, only the names of
// the templates that its replica reports on.
func (p wavePolicy) content() string {
	if content := p.definition().content(); content != "" {
		return content
	}
	var templates []string
	for _, detail := range p.replica.Status.Details {
		templates = append(templates, detail.TemplateMeta.Name)
	}
	return strings.Join(templates, " ")
}

func (r *Record) enforces() bool { return strings.EqualFold(r.Spec.RemediationAction, "enforce") }
