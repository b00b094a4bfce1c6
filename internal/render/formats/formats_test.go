package formats_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/render/formats"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

func TestARoleFollowsTheKindAndTheGroup(t *testing.T) {
	for _, c := range []struct {
		apiVersion, kind string
		want             formats.Role
	}{
		{"ran.openshift.io/v2", "SiteConfig", formats.Generator},
		{"ran.openshift.io/v9", "SiteConfig", formats.Generator},
		{"", "PolicyGenTemplate", formats.Generator},
		{"policy.open-cluster-management.io/v1", "PolicyGenerator", formats.Generator},
		{"siteconfig.open-cluster-management.io/v1alpha1", "ClusterInstance", formats.Instance},
		{"siteconfig.open-cluster-management.io/v1alpha1", "clusterinstance", formats.Instance},
		{"ran.openshift.io/v1alpha1", "PreCachingConfig", formats.Plain},
		{"policy.open-cluster-management.io/v1beta1", "PolicyAutomation", formats.Plain},
		{"example.com/v1", "ClusterInstance", formats.Plain},
		{"policy.open-cluster-management.io/v1", "Policy", formats.Plain},
	} {
		require.Equal(t, c.want, formats.Of(yamldoc.Document{APIVersion: c.apiVersion, Kind: c.kind}), c)
	}
}

func TestAMisspeltKindGetsTheRightOne(t *testing.T) {
	defs, problems := formats.Parse(yamldoc.Document{File: "f.yaml", Line: 1, Kind: "Siteconfig"})
	require.Empty(t, defs)
	require.Equal(t, `f.yaml:1: kind: "Siteconfig" defines no site or policy set; did you mean "SiteConfig"?`, problems[0].String())
}
