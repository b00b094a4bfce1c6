package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestAnAbsentOperatorFailsOnlyWhereASiteDependsOnIt(t *testing.T) {
	ours, mixed := map[wire.Renderer]int{wire.RendererZtpflow: 2}, map[wire.Renderer]int{wire.RendererZtpflow: 2, wire.RendererOperator: 1}
	require.Equal(t, OK, judgeOperator(kube.OperatorAuto, false, ours).Status)
	require.Equal(t, OK, judgeOperator(kube.OperatorAuto, true, mixed).Status)
	require.Equal(t, Warning, judgeOperator(kube.OperatorOn, false, mixed).Status)
	for _, setting := range []string{kube.OperatorAuto, kube.OperatorOff} {
		found := judgeOperator(setting, false, mixed)
		require.Equal(t, Failed, found.Status)
		require.Contains(t, found.Message, "it renders 1, and ztpflow 2")
	}
}
