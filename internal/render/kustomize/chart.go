package kustomize

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/helm"
)

// Chart renders a Helm chart in a child, as one build with the limits of any other. The build needs no tree.
func (b *Budget) Chart(build render.Build, release *helm.Release) ([]helm.Output, []contract.Problem) {
	r, err := b.run(build, release)
	if err == nil {
		return r.Outputs, r.Problems
	}
	// Only a limit or a lost child is an error here, and those are worded for kustomize.
	p := ProblemOf(err)
	if p.Cause = strings.Replace(p.Cause, "kustomize", "Helm", 1); p.Fix == slowFix || p.Fix == growthFix {
		p.Fix = "look for a loop or a recursion in its templates, or split the values into several releases"
	}
	return nil, []contract.Problem{p}
}

// renderChart runs in the child.
func renderChart(release *helm.Release) result {
	outputs, problems := release.Run()
	size := 0
	for _, o := range outputs {
		size += len(o.Text) + len(o.Source)
	}
	if size > maxOutput {
		return result{TooLarge: true}
	}
	return result{Outputs: outputs, Problems: problems}
}
