package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFreezeOfAnyHubIsTheFleets(t *testing.T) {
	t.Parallel()
	north, same := files{"f.yaml": winter}.sound(t), files{"g.yaml": winter}.sound(t)
	other := files{"g.yaml": strings.Replace(winter, "01-06", "01-07", 1)}.sound(t)
	require.Equal(t, north.Freezes(), Fleet{north, same}.Freezes())
	require.Len(t, Fleet{north, files{"g.yaml": strings.Replace(winter, "winter", "summer", 1)}.sound(t)}.Freezes(), 2)
	require.False(t, Fleet{north, other}.Freezes()[0].Valid())
	require.True(t, north.Freezes()[0].Valid())
}
