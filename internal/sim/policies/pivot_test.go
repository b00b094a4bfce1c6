package policies

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPivotCarriesOnlyLabelledObjectsOfPoliciesThatInform(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		label, wave, remediation, compliance string
		want                                 bool
	}{
		{"4.20", "10", "inform", "musthave", true},
		{"4.20.2", "10", "", "musthave", true},
		{"4.20.2-rc.1", "10", "inform", "musthave", true},
		{"4.2", "10", "inform", "musthave", false},
		{"", "10", "inform", "musthave", false},
		{"4.20", "", "inform", "musthave", false},
		{"4.20", "10", "Enforce", "musthave", false},
		{"4.20", "10", "inform", "mustnothave", false},
	} {
		replica, d := &policy{Spec: policySpec{Remediation: c.remediation}}, demand{Type: c.compliance}
		replica.Annotations, d.Object.Metadata.Labels = map[string]string{deployWave: c.wave}, map[string]string{targetVersionLabel: c.label}
		require.Equal(t, c.want, carried(replica, d, "4.20.2-rc.1"), c)
	}
}
