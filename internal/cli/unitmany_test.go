package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLinesForSeveralUnitsKeepTheirOrder(t *testing.T) {
	var out strings.Builder
	second := make(chan struct{})
	eachName([]string{"slow", "quick"}, &out, func(name string) (none struct{}, line string) {
		if name == "slow" {
			<-second
		} else {
			close(second)
		}
		return none, "done"
	})
	require.Equal(t, "[1/2] slow: done\n[2/2] quick: done\n", out.String())
}
