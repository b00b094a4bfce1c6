package catalog

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Workflows store digests. A build that computed others for the same files would apply every unit again.
func TestDigestsAreThoseOfEarlierReleases(t *testing.T) {
	digests := map[string]string{}
	for _, u := range tangled.sound(t).Units() {
		digests[u.ID.String()] = u.Digest
	}
	require.Equal(t, map[string]string{
		"policyset/ztp/common": "626200803eff21ff8d645b72a162a0f8",
		"policyset/ztp/oslo":   "b89c152e2029c78128529d895dc72efd",
		"resources/lab":        "d2711e02300e4c106548394e6516eaf3",
		"site/alta":            "f54d2db862d0670f9bfc17ceee633cc9",
		"site/bergen":          "f6db8e711c9bc4e93c1a502496f73251",
		"site/oslo":            "c52fce1e1c54883ea19df530a021b3fb",
		"site/tromso":          "fe705eb0753f6caef7a7002230c6f540",
	}, digests)
}
