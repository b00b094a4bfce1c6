package watcher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestScansAreFrequentOnlyWhereTheyAreCheap(t *testing.T) {
	for _, c := range []struct{ cost, active, quiet time.Duration }{
		{10 * time.Millisecond, 5 * time.Second, 15 * time.Second},
		{2 * time.Second, 40 * time.Second, 5 * time.Minute},
		{time.Minute, 5 * time.Minute, 5 * time.Minute},
	} {
		require.Equal(t, c.active, scanPause(c.cost, true), c.cost)
		require.Equal(t, c.quiet, scanPause(c.cost, false), c.cost)
	}
}
