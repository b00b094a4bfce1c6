package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/render"
)

var (
	oslo   = placement.Cluster{Name: "oslo", Labels: map[string]string{"common": "true", "site": "oslo"}}
	bergen = placement.Cluster{Name: "bergen", Labels: map[string]string{"common": "true", "site": "bergen"}}
)

func placedOn(c *Catalog, cluster placement.Cluster) string {
	policies, _ := c.PoliciesFor(cluster)
	var all []string
	for _, p := range policies {
		all = append(all, fmt.Sprintf("%s by %s in %s", p.Object.GetName(), p.PlacementKind, p.Unit.Name))
	}
	return strings.Join(all, ", ")
}

const policyGenerator = `apiVersion: policy.open-cluster-management.io/v1
kind: PolicyGenerator
metadata: {name: north}
policyDefaults:
  namespace: ztp
  placement:
    labelSelector: {site: oslo}
policies:
- name: north
  manifests:
  - path: cr.yaml
`

func TestGeneratedPoliciesArePlacedByLabels(t *testing.T) {
	c := lab.with("policies/a.yaml", docs(lab["policies/a.yaml"], policyGenerator), "policies/cr.yaml", sourceCR("n")).sound(t)
	require.Equal(t, "common-config by PlacementRule in ztp/common", placedOn(c, bergen))
	require.Equal(t, "common-config by PlacementRule in ztp/common, north by Placement in ztp/north, oslo-config by PlacementRule in ztp/oslo", placedOn(c, oslo))
}

func TestWrittenPoliciesArePlacedAsTheHubWould(t *testing.T) {
	object := func(api, kind, name, rest string) string {
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, namespace: ztp}\n%s\n", api, kind, name, rest)
	}
	const policy, inOslo = render.PolicyGroup + "/v1", "{matchLabels: {site: oslo}}"
	for _, c := range []struct{ kind, spec, subject, more, want string }{
		{kind: "PlacementRule", spec: "clusterSelector: " + inOslo, want: "oslo"},
		{kind: "PlacementRule", spec: "clusterSelector: {matchExpressions: [{key: common, operator: In, values: [true]}]}", want: "oslo bergen"},
		{kind: "PlacementRule", spec: "clusters: [{name: bergen}]", want: "bergen"},
		{kind: "PlacementRule", spec: "clusterReplicas: 1"},
		{kind: "Placement", want: "oslo bergen"},
		{kind: "Placement", spec: "predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {name: bergen}}}}]", want: "bergen"},
		{kind: "Placement", spec: "predicates: [{requiredClusterSelector: {celSelector: {celExpressions: [x]}}}, {requiredClusterSelector: {labelSelector: " + inOslo + "}}]", want: "oslo"},
		{kind: "Placement", spec: "predicates: [{requiredClusterSelector: {claimSelector: {matchExpressions: [{key: k, operator: Exists}]}}}]"},
		{kind: "Placement", spec: "numberOfClusters: 2"},
		{kind: "Placement", spec: "clusterSets: [south]"},
		{kind: "Placement", spec: "clusterSets: [global]", want: "oslo bergen"},
		{kind: "Placement", subject: "kind: PolicySet, name: set", want: "oslo bergen"},
		{kind: "Placement", subject: "kind: Policy, name: disabled"},
		{kind: "Placement", more: "subFilter: restricted"},
	} {
		if c.subject == "" {
			c.subject = "kind: Policy, name: p"
		}
		api := map[string]string{"Placement": "cluster.open-cluster-management.io/v1beta1", "PlacementRule": render.PlacementRuleGroup + "/v1"}[c.kind]
		loaded := files{
			"a/p.yaml": docs(object(policy, "Policy", "p", ""), object(policy, "Policy", "disabled", "spec: {disabled: true}"), object(policy, "PolicySet", "set", "spec: {policies: [p, gone]}")),
			"b/b.yaml": docs(object(api, c.kind, "where", "spec: {"+c.spec+"}"),
				object(policy, "PlacementBinding", "b", "placementRef: {kind: "+c.kind+", name: where}\nsubjects: [{"+c.subject+"}]\n"+c.more)),
		}.sound(t, "*")
		var got []string
		for _, cluster := range []placement.Cluster{oslo, bergen} {
			if placedOn(loaded, cluster) == "p by "+c.kind+" in lab/a" {
				got = append(got, cluster.Name)
			} else {
				assert.Empty(t, placedOn(loaded, cluster))
			}
		}
		assert.Equal(t, c.want, strings.Join(got, " "), "%+v", c)
	}
}

func TestABrokenSetHoldsUpOnlyTheClustersThatItMayBind(t *testing.T) {
	const typo = "  - {fileName: [\n"
	set := lab["policies/b.yaml"]
	for name, c := range map[string]struct{ file, content, want string }{
		"a missing source":               {"policies/b.yaml", template("oslo", "site: oslo", "Gone.yaml"), "oslo"},
		"an error after the rules":       {"policies/b.yaml", set + typo, "oslo bergen"},
		"an error before the rules":      {"policies/b.yaml", strings.Replace(set, "spec:", "\tspec:", 1), "oslo bergen"},
		"an error in the rules":          {"policies/b.yaml", strings.Replace(set, "site: oslo}", "site: oslo", 1), "oslo bergen"},
		"a set after the broken one":     {"policies/b.yaml", docs(set+typo, template("x", "site: bergen", "Timing.yaml")), "oslo bergen"},
		"a PolicyGenerator":              {"policies/b.yaml", policyGenerator + typo, "oslo bergen"},
		"a later placement":              {"policies/b.yaml", policyGenerator + typo + "- placement: {}", "oslo bergen"},
		"a missing file of policies":     {"policies/b.yaml", gone, "oslo bergen"},
		"their kustomization":            {"policies/" + kust, "{", "oslo bergen"},
		"UTF-16 with no byte order mark": {"policies/b.yaml", savedByPowerShell(set)[2:], "oslo bergen"},
		"a Namespace":                    {"policies/ns.yaml", namespace("ztp") + typo, ""},
		"a site":                         {"sites/oslo.yaml", site("oslo") + typo, ""},
		"a missing site":                 {"sites/oslo.yaml", gone, ""},
		"the sites' kustomization":       {"sites/" + kust, "{", ""},
	} {
		loaded := lab.with(c.file, c.content).load(t)
		var held []string
		for _, cluster := range []placement.Cluster{oslo, bergen} {
			if _, unknown := loaded.PoliciesFor(cluster); len(unknown) > 0 {
				held = append(held, cluster.Name)
			}
		}
		assert.Equal(t, c.want, strings.Join(held, " "), name)
	}
}

func TestNoBrokenLineLetsABoundClusterThrough(t *testing.T) {
	blockRules := strings.Replace(template("t", "", "Timing.yaml"), "{}", "\n    common: true\n    site: oslo", 1)
	// Only the last policy, with the default placement, is for oslo.
	defaultsLast := strings.Replace(policyGenerator, "policies:\n", `policies:
- name: south
  placement:
    labelSelector:
      site: tromso
  manifests:
  - path: cr.yaml
`, 1)
	twoValues := strings.Replace(policyGenerator, " {site: oslo}", `
      matchExpressions:
      - key: site
        operator: In
        values:
        - tromso
        - oslo`, 1)
	for _, set := range []string{blockRules, defaultsLast, twoValues} {
		repo := files{kust: "generators: [set.yaml]", "cr.yaml": sourceCR("n")}
		require.NotEmpty(t, placedOn(repo.with("set.yaml", set).sound(t), oslo))
		lines := strings.Split(strings.TrimSpace(set), "\n")
		for i := range lines {
			for _, slip := range []string{lines[i] + ": oops: x", "\t" + lines[i], lines[i] + ": ["} {
				broken := strings.Join(slices.Concat(lines[:i], []string{slip}, lines[i+1:]), "\n")
				c := NewLoader(reference.inMemory()).Load("lab", repo.with("set.yaml", broken).inMemory(), nil)
				_, unknown := c.PoliciesFor(oslo)
				assert.NotEmpty(t, unknown, broken)
			}
		}
	}
}

func TestPoliciesAreIndexedOnceForEachDigest(t *testing.T) {
	loader := NewLoader(reference.tree(t))
	outlines := func(repo files) (common, own *placement.Outline) {
		c := loader.Load("lab", repo.tree(t), nil)
		common, _ = c.outline(unit(t, c, "policyset/ztp/common"))
		own, _ = c.outline(unit(t, c, "policyset/ztp/oslo"))
		return common, own
	}
	common, own := outlines(lab)
	commonAfter, ownAfter := outlines(lab.with("policies/b.yaml", template("oslo", "site: bergen", "Timing.yaml")))
	require.Same(t, common, commonAfter)
	require.NotEqual(t, own, ownAfter)
}
