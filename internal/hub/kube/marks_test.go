package kube

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ztpflow/ztpflow/contract"
)

func TestEveryUnitHasALabelOfItsOwnThatIsAlsoAName(t *testing.T) {
	seen := map[string]contract.UnitID{}
	for _, id := range []contract.UnitID{
		contract.Site("oslo-12"), contract.Site(strings.Repeat("a", 63)), contract.Site(strings.Repeat("a", 62) + "b"), contract.Site("Bad_Name-"),
		contract.PolicySet("a", "b.c"), contract.PolicySet("a.b", "c"), contract.Resources("a", "b/c"), contract.Resources("a", "b.c"),
		contract.Resources("a", "../é x"), contract.Resources("a", "-b"),
	} {
		label := UnitLabel(id)
		require.Empty(t, append(validation.IsValidLabelValue(label), validation.IsDNS1123Subdomain(label)...), label)
		require.NotContains(t, seen, label)
		seen[label] = id
	}
	require.Contains(t, seen, "site.oslo-12")
}
