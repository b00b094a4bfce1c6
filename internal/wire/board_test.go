package wire

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestEveryFailureIsCountedHoweverManyCausesThereAre(t *testing.T) {
	board := Board{Marks: make(Marks, 300)}
	for site := range board.Marks {
		board.Record(site, "", contract.OperationReport{Result: contract.SiteStalled, Cause: "first"})
		board.Record(site, "", contract.OperationReport{Result: contract.SiteFailed, Cause: fmt.Sprint(site / 2)})
	}
	require.Equal(t, Tally{Failed: 300}, board.Marks.Count())
	require.Equal(t, contract.RolloutCause{Cause: "had other causes", Sites: 300 - 2*(maxCauses-1)}, board.Largest()[0])
	require.Equal(t, "7", board.Cause(15))
	board.RetryFailed()
	require.Equal(t, Tally{Pending: 300}, board.Marks.Count())
	require.Empty(t, board.Largest())
}
