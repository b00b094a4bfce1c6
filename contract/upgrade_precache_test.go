package contract

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPreCacheThatAPersonCanTypeIsValid(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`{"to":"4.19.3","preCache":{}}`,
		`{"to":"4.19.3","action":"prepare","preCache":{"operators":["ptp-operator:4.19"],"catalogs":["mirror.example.com:5000/index:v4.19"]}}`,
		`{"to":"4.19.3","preCache":{"jobImage":"talm/precache:1","images":["app:1"],"exclude":["^aws.*","vsphere"],"space":"40 GB"}}`,
		`{"action":"prepare","preCache":{"policies":["ztp/upgrade","operators"],"config":"ztp/small"}}`,
	} {
		require.NoError(t, validateUpgrade(t, text), text)
	}
}

func TestABadPreCacheNamesItsField(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{`"to":"","action":"prepare","preCache":{}`, "to: is missing"},
		{`"to":"","preCache":{"policies":["a"]}`, "to: is missing"},
		{`"seed":{"image":"seed:1"},"preCache":{}`, "preCache: is not for an image-based upgrade"},
		{`"preCache":{"operators":["ptp"],"catalogs":["index:1"]}`, "preCache.operators[0]"},
		{`"preCache":{"operators":["ptp:stable"]}`, "preCache.catalogs: is missing"},
		{`"preCache":{"catalogs":["index:1"]}`, "preCache.operators: is missing"},
		{`"preCache":{"images":["a:1","--help"]}`, "preCache.images[1]"},
		{`"preCache":{"exclude":["a\nb"]}`, "preCache.exclude[0]"},
		{`"preCache":{"space":"35"}`, "preCache.space"},
		{`"preCache":{"config":"small"}`, "preCache.config"},
		{`"preCache":{"images":["a:1"` + strings.Repeat(`,"registry.example.com/a:1"`, 400) + `]}`, "8 KiB"},
	} {
		require.ErrorContains(t, validateUpgrade(t, `{"to":"4.19.3",`+c[0]+`}`), c[1])
	}
}

func TestSpaceIsRoundedUpToWholeGiB(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]int{
		"": 35, "40GiB": 40, "40 Gi": 40, "40GB": 38, "1.5TiB": 1536, "500mb": 1, "0B": 0, "2147483648B": 2, "-1GiB": -1, "much": -1,
	} {
		require.Equal(t, want, UpgradePreCache{Space: text}.SpaceGiB(), text)
	}
}
