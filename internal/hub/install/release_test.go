package install

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

func TestAnImageSetsVersion(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, image, annotation, version string }{
		{"img4.18.1", "quay.io/ocp-release:4.19.10-x86_64", "", "4.19.10"},
		{"next", "10.0.0.1:5000/release:4.20.0-rc.2-multi", "", "4.20.0-rc.2"},
		{"nightly", "r:4.21.0-0.nightly-2030-01-02-030405", "", "4.21.0-0.nightly-2030-01-02-030405"},
		{"img4.19.3-x86-64-appsub", "10.0.0.1:5000/release@sha256:ab", "", "4.19.3"},
		{"img4.19.3", "r:4.19.4", "4.19.5", "4.19.5"},
		{"openshift-4.19", "10.0.0.1:5000/release", "", ""},
		{"img4.19.3", "r:4.19.3", "latest", ""},
	} {
		imageSet := kube.NewObject(kube.Ref(kube.ImageSet, "", c.name))
		imageSet.Object["spec"] = map[string]any{"releaseImage": c.image}
		imageSet.SetAnnotations(map[string]string{annotationVersion: c.annotation})
		release, err := ReleaseOf(c.name, imageSet)
		require.Equal(t, c.version, release.Version, c.name)
		require.Equal(t, c.version == "", err != nil, c.name)
		require.Equal(t, c.version == "4.19.3", release.Image != "", c.name)
	}
	require.True(t, IsLower("4.19.9", "4.19.10"))
	require.False(t, IsLower("", "4.19.10"))
}
