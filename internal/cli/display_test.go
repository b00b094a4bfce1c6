package cli

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLongWorkRedrawsOnATerminalAndPrintsPlainLinesInAPipe(t *testing.T) {
	shown := func(columns func() int, took time.Duration) string {
		var out strings.Builder
		synctest.Test(t, func(*testing.T) {
			defer (&display{out: &out, columns: columns}).beat("Syncing")()
			time.Sleep(took)
		})
		return out.String()
	}
	terminal := func() int { return 80 }
	require.Equal(t, "Syncing (1s)"+eraseLine+"Syncing (2s)"+eraseLine, shown(terminal, 2500*time.Millisecond))
	require.Equal(t, "Syncing (15s)\nSyncing (30s)\n", shown(nil, 40*time.Second))
	require.Empty(t, shown(terminal, time.Second/2)+shown(nil, 10*time.Second))
}
