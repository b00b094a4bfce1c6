package install

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestASiteKeepsItsRendererOnceAnythingIsRendered(t *testing.T) {
	const ours, operator = wire.RendererZtpflow, wire.RendererOperator
	for name, c := range map[string]struct {
		facts rendererFacts
		want  wire.Renderer
	}{
		"a new site follows the hub":         {rendererFacts{}, ""},
		"or the setting on":                  {rendererFacts{setting: kube.OperatorOn}, operator},
		"or the setting off":                 {rendererFacts{setting: kube.OperatorOff}, ours},
		"an outage changes no choice":        {rendererFacts{kept: operator}, operator},
		"off frees what was never taken up":  {rendererFacts{setting: kube.OperatorOff, kept: operator}, ours},
		"off takes no site from it":          {rendererFacts{setting: kube.OperatorOff, takenUp: true}, operator},
		"on gives it none of ours":           {rendererFacts{setting: kube.OperatorOn, deployedBy: ours}, ours},
		"nor one whose objects are lost":     {rendererFacts{setting: kube.OperatorOn, kept: ours, installed: true}, ours},
		"a restore hides who wrote":          {rendererFacts{kept: operator, deployedBy: ours}, operator},
		"a lost ledger and ClusterInstance":  {rendererFacts{deployedBy: operator}, operator},
		"it has taken over what we rendered": {rendererFacts{kept: ours, deployedBy: operator, takenUp: true}, operator},
	} {
		require.Equal(t, c.want, c.facts.decide(), name)
	}
}
