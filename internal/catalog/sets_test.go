package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

// generatorOf is the PolicyGenerator ztp/north, with one policy for oslo.
func generatorOf(policy string) string {
	return strings.Replace(policyGenerator, "- name: north", "- name: "+policy, 1)
}

var namesakes = files{
	kust:        "resources: [a, b]",
	"a/" + kust: "generators: [g.yaml]", "a/g.yaml": generatorOf("ntp"), "a/cr.yaml": sourceCR("ntp"),
	"b/" + kust: "generators: [g.yaml]", "b/g.yaml": generatorOf("motd"), "b/cr.yaml": sourceCR("motd"),
}

func policiesOf(t *testing.T, c *Catalog, id string) (policies []string) {
	t.Helper()
	for _, name := range names(rendered(t, c, id)) {
		if policy, ok := strings.CutPrefix(name, "Policy "); ok {
			policies = append(policies, policy)
		}
	}
	return policies
}

func TestGeneratorsOfOneNameAreOneSet(t *testing.T) {
	t.Parallel()
	alone, both := namesakes.with(kust, "resources: [a]").sound(t), namesakes.sound(t)
	require.Equal(t, "policyset/ztp/north", changed(t, alone, both), "a namesake renames nothing")
	require.Equal(t, []string{"ztp/motd", "ztp/ntp"}, policiesOf(t, both, "policyset/ztp/north"))
	require.Equal(t, "motd by Placement in ztp/north, ntp by Placement in ztp/north", placedOn(both, oslo))
	require.False(t, unit(t, both, "policyset/ztp/north").Incomplete())
	require.Empty(t, changed(t, both, namesakes.with(kust, "resources: [b, a]").sound(t)))

	edited := namesakes.with("b/g.yaml", generatorOf("banner"))
	require.Equal(t, []string{"ztp/banner", "ztp/ntp"}, policiesOf(t, both.Next(edited.tree(t)), "policyset/ztp/north"))
}

func TestGeneratorsOfOneNameMayShareAPlacement(t *testing.T) {
	t.Parallel()
	shared := strings.NewReplacer("  placement:\n", "  placement:\n    name: north\n")
	c := namesakes.with("a/g.yaml", shared.Replace(generatorOf("ntp")), "b/g.yaml", shared.Replace(generatorOf("motd"))).sound(t)
	require.Equal(t, []string{
		"Placement ztp/north", "PlacementBinding ztp/binding-motd", "PlacementBinding ztp/binding-ntp", "Policy ztp/motd", "Policy ztp/ntp",
	}, names(rendered(t, c, "policyset/ztp/north")))
}

func TestOnlyTwoPoliciesOfOneNameClash(t *testing.T) {
	t.Parallel()
	for _, manifest := range []string{sourceCR("ntp"), sourceCR("other")} {
		c := namesakes.with("a/g.yaml", docs(generatorOf("ntp"), generatorOf("motd")), "b/cr.yaml", manifest).load(t)
		require.Contains(t, said(c.Unreadable()), `b/g.yaml:9: "Policy ztp/motd" is also defined at a/g.yaml:21, and neither is applied`)
		require.Equal(t, []string{"ztp/ntp"}, policiesOf(t, c, "policyset/ztp/north"))
	}
	twins := files{"a.yaml": template("common", "", "Logging.yaml"), "b.yaml": template("common", "", "Timing.yaml")}.sound(t)
	require.Contains(t, said(unit(t, twins, "policyset/ztp/common").Problems), `the policy set "ztp/common" is also defined at`)
}

func TestASetUnderSeveralOverlaysGivesItsPoliciesInEach(t *testing.T) {
	t.Parallel()
	repo := namesakes.with(kust, "resources: [dev, prod]",
		"a/"+kust, "generators: [g.yaml, t.yaml]", "a/t.yaml", template("common", "", "Logging.yaml"),
		"dev/"+kust, "namespace: dev\nresources: [../a]", "prod/"+kust, "namespace: prod\nresources: [../a]")
	for _, c := range []*Catalog{repo.sound(t), repo.sound(t, "dev", "prod")} {
		require.Equal(t, []string{"dev/ntp", "prod/ntp"}, policiesOf(t, c, "policyset/ztp/north"))
		require.Equal(t, []string{"dev/common-config", "prod/common-config"}, policiesOf(t, c, "policyset/ztp/common"))
	}
	c := repo.with("prod/"+kust, "namespace: dev\ncommonAnnotations: {stage: prod}\nresources: [../a]").load(t)
	require.Contains(t, said(c.Unreadable()), `"Policy dev/ntp" is reached through two kustomizations`)

	broken := repo.with("prod/"+kust, "namespace: [").load(t)
	for _, id := range []string{"policyset/ztp/north", "policyset/ztp/common"} {
		require.True(t, unit(t, broken, id).Incomplete())
		require.NotEmpty(t, broken.Hiding(unit(t, repo.sound(t), id)))
	}
}

func TestABrokenMemberStopsNoOtherAndIsNotTakenForRemoved(t *testing.T) {
	t.Parallel()
	before := unit(t, namesakes.sound(t), "policyset/ztp/north")
	for name, repo := range map[string]files{
		"syntax":           namesakes.with("b/g.yaml", generatorOf("motd")+"\t["),
		"unknown field":    namesakes.with("b/g.yaml", generatorOf("motd")+"surprise: 1\n"),
		"missing manifest": namesakes.with("b/cr.yaml", gone),
		"missing file":     namesakes.with("b/g.yaml", gone),
		"moved and broken": namesakes.with("b/g.yaml", gone, "b/h.yaml", generatorOf("motd")+"\t[", "b/"+kust, "generators: [h.yaml]"),
	} {
		c := repo.load(t)
		assert.Equal(t, []string{"ztp/ntp"}, policiesOf(t, c, "policyset/ztp/north"), name)
		assert.True(t, unit(t, c, "policyset/ztp/north").Incomplete(), name)
		assert.NotEmpty(t, contract.Errors(c.Hiding(before)), name)
		_, unknown := c.PoliciesFor(oslo)
		assert.NotEmpty(t, unknown, name)
	}
	_, unknown := namesakes.with("b/cr.yaml", gone).load(t).PoliciesFor(bergen)
	require.Empty(t, unknown, "it goes by its binding rules")

	unrelated := namesakes.with("b/"+kust, "generators: [g.yaml, t.yaml]", "b/t.yaml", template("other", "", "x")+"\t[").load(t)
	require.False(t, unit(t, unrelated, "policyset/ztp/north").Incomplete())
	require.Empty(t, unrelated.Hiding(before))
}
