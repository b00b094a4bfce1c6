package kustomize

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/helm"
)

func TestAChartHasTheLimitsOfAnyBuild(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		template string
		limits   Limits
	}{
		"Helm needs more than the limit of 200ms of processor time": {
			"{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}", Limits{Time: 200 * time.Millisecond, Memory: MaxMemory},
		},
		"Helm needs more than the limit of 128 MiB of memory": {
			`{{ range 1000000 }}{{ repeat 100000 "x" }}{{ end }}`, Limits{Time: MaxTime, Memory: 128 << 20},
		},
		"what Helm builds is larger than the limit of 64 MiB": {template: `{{ repeat 70000000 "x" }}`},
	} {
		release := &helm.Release{Files: []helm.File{
			{Name: helm.ChartFile, Data: []byte("{name: x, version: 1.0.0}")}, {Name: "templates/a.yaml", Data: []byte(c.template)},
		}}
		budget := &Budget{Limits: c.limits}
		outputs, problems := budget.Chart(render.Build{Key: t.Name() + want, File: "x"}, release)
		require.Empty(t, outputs)
		require.Len(t, problems, 1)
		require.Equal(t, want, problems[0].Cause)
		require.Contains(t, problems[0].Fix, "templates")
		require.True(t, budget.Provisional())
	}
}
