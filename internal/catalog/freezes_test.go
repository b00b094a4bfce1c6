package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const winter = `apiVersion: ztpflow.io/v1
kind: Freeze
metadata: {name: winter}
spec: {from: 2030-12-20, to: 2031-01-06T06:00:00+01:00, selectors: [region=north]}
`

func TestAFreezeIsNoObjectAndAMistakeMayHideIt(t *testing.T) {
	t.Parallel()
	repo := files{"f.yaml": winter}
	plain := repo.sound(t)
	require.Empty(t, plain.Units())
	require.Empty(t, plain.FreezeProblems())
	require.Len(t, plain.Freezes(), 1)
	require.False(t, plain.MayHide("f.yaml"))
	kustomized := repo.with("kustomization.yaml", "{resources: [f.yaml], namespace: ztp, commonAnnotations: {a: b}}").sound(t)
	require.Equal(t, plain.Freezes(), kustomized.Freezes())

	longer := strings.Replace(winter, "01-06", "01-07", 1)
	require.Equal(t, 7, plain.Next(files{"f.yaml": longer}.tree(t)).Freezes()[0].To.Day())
	require.False(t, repo.with("g.yaml", longer).load(t).Freezes()[0].Valid(), "defined twice")
	for _, text := range []string{"", winter + "]", strings.Replace(winter, "kind: Freeze\n", "", 1)} {
		require.True(t, files{"f.yaml": text}.load(t).MayHide("f.yaml"), text)
	}
}
