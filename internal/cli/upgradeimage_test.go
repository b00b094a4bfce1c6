package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnImageBasedCommandThatIsIncompleteSendsNothing(t *testing.T) {
	posted := fakeServer(t, fakeScript{})
	for line, want := range map[string]string{
		"start a --to 4.20.2 --backups a/b":                      "--seed-image is missing",
		"start a --to 4.20.2 --prepare":                          "nothing to prepare",
		"start a --to 4.20.2 --seed-image s --backups b":         "seed.backups[0]",
		"start a --to 4.20.2 --seed-image s --seed-annotation a": "KEY=VALUE",
		"start a --to 4.20.2 --seed-image s --finalize-after 3d": "seed.finalizeAfter",
		"check --from-file f --to 4.20.2 --seed-image s":         "give a site",
		"rollback a": "--confirm is missing",
		"finalize a": "--confirm is missing",
	} {
		got := execute(t, append([]string{"upgrade"}, strings.Fields(line)...)...)
		require.Equal(t, exitUsage, got.status, line)
		require.Contains(t, got.stderr, want)
	}
	require.Empty(t, posted())
}
