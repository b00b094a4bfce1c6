package policygenerator_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/policygenerator"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
)

func object(apiVersion, kind, name string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: " + name + "}\n"
}

func radio(name string) string {
	return object("example.com/v1", "Radio", name) + "spec: {power: 1, cells: [{name: a, band: 1}]}\n"
}

var repo = rendertest.Files{
	"hub/a": radio("a"), "hub/two": radio("b") + "---\n" + radio("c"), "hub/empty": "# nothing", "hub/kindless": "a: b",
	"hub/raw":       "object-templates-raw: '{{ range }}'",
	"hub/operator":  object("policy.open-cluster-management.io/v1beta1", "OperatorPolicy", "op, namespace: gone") + "spec: {remediationAction: enforce}",
	"hub/policy":    object("policy.open-cluster-management.io/v1", "Policy", "p"),
	"hub/guards":    object("kyverno.io/v1", "ClusterPolicy", "k") + "---\n" + object("constraints.gatekeeper.sh/v1beta1", "Owners", "g"),
	"hub/dir/2.yml": radio("second"), "hub/dir/1.yaml": radio("first"), "hub/dir/0.yaml": "", "hub/dir/notes": "x", "hub/dir/below/3.yaml": "x",
	"hub/none/.gitkeep":           "",
	"hub/kust/kustomization.yaml": "resources: [../../base]\nnamePrefix: x-",
	"base/kustomization.yaml":     "resources: [z.yaml, a.yaml]", "base/z.yaml": radio("z"), "base/a.yaml": radio("a"),
	"placements":    radio("a") + "---\n" + object("cluster.open-cluster-management.io/v1beta1", "Placement", "own, namespace: ztp"),
	"hub/elsewhere": object("cluster.open-cluster-management.io/v1beta1", "Placement", "own, namespace: other"),
	"hub/schema": `{"definitions": {"Radio": {
	"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Radio"}],
	"properties": {"spec": {"properties": {"cells": {"type": "array", "items": {"type": "object"},
		"x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "name"}}}}}}}`,
}

// caseOf returns a generator with more defaults, on line 4, and with the rest from line 5.
func caseOf(defaults, rest string) rendertest.Case {
	text := "apiVersion: policy.open-cluster-management.io/v1\nkind: PolicyGenerator\nmetadata: {name: du}\n" +
		"policyDefaults: {namespace: ztp, " + defaults + "}\n" + rest + "\n"
	return rendertest.Case{Parse: policygenerator.Parse, Text: text, Base: "hub", Repo: repo}
}

// one returns a list of the one policy p.
func one(options, manifests string) string {
	return "policies: [{name: p, " + options + " manifests: [" + manifests + "]}]"
}

// each returns the value at a path in each item of a list.
func each(list any, path ...any) []any {
	items, _ := list.([]any)
	var values []any
	for _, item := range items {
		values = append(values, rendertest.At(item, path...))
	}
	return values
}

func templates(r rendertest.Result, path ...any) []any {
	return each(r.Get("Policy/p", "spec", "policy-templates"), path...)
}

func wrapped(r rendertest.Result, path ...any) []any {
	return each(each(templates(r, "objectDefinition", "spec", "object-templates")[0], "objectDefinition"), path...)
}

func TestTheNearestLevelWins(t *testing.T) {
	r := caseOf(`severity: high, remediationAction: InformOnly, categories: [a, b], controls: [c], policyLabels: {a: b}, disabled: true, copyPolicyMetadata: false,
  evaluationInterval: {compliant: 1h, noncompliant: watch}, namespaceSelector: {include: [a]}, recordDiff: Log, ignorePending: true`,
		one(`controls: [], policyLabels: {}, disabled: false, severity: "", evaluationInterval: {compliant: ""}, policyAnnotations: {wave: 1},
  namespaceSelector: {exclude: [], matchExpressions: [{key: k, operator: Exists}]}, dependencies: [{name: q}, {name: r, kind: PolicySet}],`,
			"{path: guards, complianceType: mustnothave, objectSelector: {matchLabels: {}}}")).Run(t)
	require.Equal(t, contract.PolicySet("ztp", "du"), r.Definitions[0].ID)
	rendertest.Equal(t, `
name: p
namespace: ztp
annotations:
  wave: "1"
  policy.open-cluster-management.io/categories: a,b
  policy.open-cluster-management.io/controls: ""
  policy.open-cluster-management.io/standards: NIST SP 800-53
  policy.open-cluster-management.io/description: ""`, r.Get("Policy/p", "metadata"))
	rendertest.Equal(t, `
- {apiVersion: policy.open-cluster-management.io/v1, kind: Policy, name: q, namespace: ztp, compliance: Compliant}
- {apiVersion: policy.open-cluster-management.io/v1, kind: PolicySet, name: r, compliance: Compliant}`, r.Get("Policy/p", "spec", "dependencies"))
	require.Equal(t, []any{false, false}, []any{r.Get("Policy/p", "spec", "disabled"), r.Get("Policy/p", "spec", "copyPolicyMetadata")})
	spec, _ := templates(r, "objectDefinition", "spec")[0].(render.Map)
	first, _ := rendertest.At(spec, "object-templates", 0).(render.Map)
	delete(spec, "object-templates")
	delete(first, "objectDefinition")
	rendertest.Equal(t, `
severity: high
remediationAction: InformOnly
evaluationInterval: {noncompliant: watch}
namespaceSelector: {matchExpressions: [{key: k, operator: Exists, values: []}]}`, spec)
	rendertest.Equal(t, `{complianceType: mustnothave, recordDiff: Log, objectSelector: {matchLabels: {}}}`, first)
	require.Equal(t, true, templates(r, "ignorePending")[0])
}

func TestTemplatesAreNamedInOrder(t *testing.T) {
	for _, c := range []struct {
		options, manifests string
		names              []any
		action             any
	}{
		{"remediationAction: informonly,", "{path: a}, {path: raw}", []any{"p", "p2"}, "inform"},
		{"", "{path: a}, {path: two, name: x}, {path: operator}", []any{"op", "x"}, nil},
		{"consolidateManifests: false,", "{path: two, name: x}, {path: a}, {path: raw}", []any{"x", "x2", "p", "p2"}, "inform"},
		{"", "{path: guards}", []any{"p", "inform-gatekeeper-audit-g", "inform-gatekeeper-admission-g", "inform-kyverno-k"}, "inform"},
		{"informGatekeeperPolicies: false, informKyvernoPolicies: false,", "{path: guards}", []any{"g", "p"}, "inform"},
	} {
		r := caseOf("", one(c.options, c.manifests)).Run(t)
		require.Equal(t, c.names, templates(r, "objectDefinition", "metadata", "name"))
		require.Equal(t, c.action, r.Get("Policy/p", "spec", "remediationAction"))
	}
}

func TestOrderingAddsDependencies(t *testing.T) {
	r := caseOf("orderPolicies: true, orderManifests: true", "policies: [{name: o, manifests: [{path: a}]}, {name: p, manifests: [{path: operator}, {path: two}]}]").Run(t)
	require.Equal(t, []any{"o"}, each(r.Get("Policy/p", "spec", "dependencies"), "name"))
	require.Equal(t, []any{nil, "op", "p"}, templates(r, "extraDependencies", 0, "name"))
	require.Equal(t, "OperatorPolicy", templates(r, "extraDependencies", 0, "kind")[1])
	require.Nil(t, templates(r, "objectDefinition", "metadata", "namespace")[0])
}

func TestDirectoriesAreReadOrBuilt(t *testing.T) {
	c := caseOf("", one("", "{path: dir}, {path: kust/}, {path: none}"))
	r := c.Run(t)
	require.Equal(t, []any{"first", "second", "x-z", "x-a"}, wrapped(r, "metadata", "name"))
	require.Equal(t, []string{"base", "hub/dir", "hub/kust", "hub/none"}, r.Definitions[0].Reads(c.Inputs()).Repo)
}

func TestACachedBuildSeesAChangedBase(t *testing.T) {
	c := caseOf("", one("", "{path: kust}"))
	def, in := c.Run(t).Definitions[0], c.Inputs()
	before, _ := def.Render(in)
	in.Repo = rendertest.NewTree(repo.With(rendertest.Files{"base/z.yaml": radio("changed")}))
	after, problems := def.Render(in)
	require.Empty(t, problems)
	require.NotEqual(t, before, after)
}

func TestPatches(t *testing.T) {
	const cells = "patches: [{spec: {power: ~, cells: [{name: b}]}}]"
	r := caseOf("", one("", "{path: a, openapi: {path: schema}, "+cells+"}, {path: a, "+cells+"}, {path: a, patches: [{metadata: {name: new, annotations: {n: 1}}}]},"+
		"{path: two, patches: [{apiVersion: example.com/v1, kind: Radio, metadata: {name: c}, spec: {$patch: replace, power: 2}}]}")).Run(t)
	rendertest.Equal(t, `
- {cells: [{name: b}, {name: a, band: 1}]}
- {cells: [{name: b}]}
- {power: 1, cells: [{name: a, band: 1}]}
- {power: 1, cells: [{name: a, band: 1}]}
- {power: 2}`, wrapped(r, "spec"))
	rendertest.Equal(t, `{name: new, annotations: {"n": "1"}}`, wrapped(r, "metadata")[2])
}

const placed = `placementBindingDefaults: {name: bind}
policySets: [{name: s, policies: [d, elsewhere], placement: {placementName: given}}]
policies:
- {name: a, manifests: &m [{path: a}]}
- {name: b, manifests: *m, placement: {labelSelector: {matchLabels: {release: 4.10}}}}
- {name: c, manifests: *m}
- {name: d, manifests: *m}
- {name: e, manifests: *m, policySets: [t], generatePlacementWhenInSet: true, placement: {placementPath: ../placements}}
- {name: f, manifests: *m, generatePolicyPlacement: false}`

func TestPlacementsAreSharedAndBound(t *testing.T) {
	r := caseOf("placement: {name: all, labelSelector: {zone: 'n', du: ''}}", placed).Run(t)
	require.Equal(t, []string{
		"PolicySet/s", "PolicySet/t", "Placement/all", "Placement/all2", "Placement/own", "Placement/all3",
		"PlacementBinding/bind", "PlacementBinding/binding-b", "PlacementBinding/bind2", "PlacementBinding/bind3", "PlacementBinding/binding-e",
	}, r.Names()[6:])
	selector := func(name string) any {
		return r.Get("Placement/"+name, "spec", "predicates", 0, "requiredClusterSelector", "labelSelector")
	}
	rendertest.Equal(t, `{matchExpressions: [{key: du, operator: Exists}, {key: zone, operator: In, values: ["n"]}]}`, selector("all"))
	rendertest.Equal(t, `{matchLabels: {release: "4.10"}}`, selector("all2"))
	rendertest.Equal(t, `{matchExpressions: []}`, selector("all3"))
	require.Equal(t, []any{"a", "c"}, each(r.Get("PlacementBinding/bind", "subjects"), "name"))
	require.Equal(t, "given", r.Get("PlacementBinding/bind3", "placementRef", "name"))
	rendertest.Equal(t, `{description: "", policies: [e]}`, r.Get("PolicySet/t", "spec"))
	require.True(t, r.Definitions[0].Binding.Unknown)
}

func TestOldFieldsGiveAPlacementRule(t *testing.T) {
	r := caseOf("placement: {clusterSelectors: {du: true}}", one("", "{path: a}")).Run(t)
	rendertest.Equal(t, `{clusterSelector: {matchExpressions: [{key: du, operator: In, values: ["true"]}]}}`, r.Get("PlacementRule/placement-p", "spec"))
	require.Equal(t, "PlacementRule", r.Get("PlacementBinding/binding-p", "placementRef", "kind"))
}

func TestAGeneratorThatCannotRenderStillTellsWhomItBinds(t *testing.T) {
	binding := caseOf("placement: {labelSelector: {du: ''}}", one("", "{path: missing}")).Run(t).Definitions[0].Binding
	require.False(t, binding.Unknown)
	require.True(t, binding.Matches(map[string]string{"du": "x"}))
	require.False(t, binding.Matches(map[string]string{"cu": "x"}))
}

func TestABadGeneratorIsRefused(t *testing.T) {
	const two = "policies: [{name: p, manifests: [{path: a}], placement: &p {name: x}}, {name: q, manifests: [{path: a}], placement: *p}]"
	a := func(options string) string { return one(options, "{path: a}") }
	for _, c := range []struct{ defaults, rest, want string }{
		{"severty: low", a(""), `:4: policyDefaults.severty: unknown field; did you mean "severity"?`},
		{"", "", "the generator has no policy"},
		{"", one("", ""), "the policy has no manifest"},
		{"", one("", "{path: none}"), "hold no object"},
		{"", one("", "{path: empty}"), `"empty" holds no object`},
		{"", one("", "{path: kindless}"), "lacks apiVersion or kind"},
		{"", one("", "{path: policy}"), "holds a Policy"},
		{"", one("", "{path: rew}"), `:5: policies[0].manifests[0].path: "hub/rew" does not exist; did you mean "raw"?`},
		{"", one("", "{path: .}"), "is not below"},
		{"", one("", "{path: ../base}"), "is not below"},
		{"", one("", "{path: a, openapi: {path: ../placements}}"), "is not below"},
		{"", one("", "{path: a, openapi: {path: dir/0.yaml}}"), `"dir/0.yaml" is empty`},
		{"", one("", "{path: a, ignorePending: true}"), "the manifest's ignorePending differs"},
		{"", one("", "{path: two, patches: [{spec: {}}]}"), "the patch does not name one"},
		{"", one("", "{path: a, patches: [{kind: Other}]}"), `cannot patch "a"`},
		{"", one("", "{path: a, patches: [{spec: [1]}]}"), "wrong node kind"},
		{"", one("", "{path: raw, patches: [{}]}"), "cannot be patched"},
		{"evaluationInterval: {noncompliant: 1d}", a(""), "is not an interval"},
		{"orderPolicies: true", a("dependencies: [{name: a}],"), "cannot be set with orderPolicies"},
		{"extraDependencies: [{name: a}]", a("orderManifests: true,"), "cannot be set with orderManifests"},
		{"orderManifests: true", a("consolidateManifests: true,"), "cannot be true with orderManifests"},
		{"dependencies: [{kind: Policy}]", a(""), "dependencies[0].name: the field is required"},
		{"", a("policySets: [s],"), "placementBindingDefaults.name: the placement"},
		{"", a("policySets: [S],"), "cannot be an object's name"},
		{"", a("placement: {placementName: a, labelSelector: {a: b}},"), "already chooses its clusters"},
		{"", a("placement: {labelSelector: {matchLabels: {}, zone: a}},"), "zone: unknown field"},
		{"", a("placement: {placementPath: ../../x},"), "outside the repository"},
		{"", a("placement: {placementPath: a},"), "holds no Placement"},
		{"", a("placement: {placementPath: elsewhere},"), "not in the generator's namespace"},
		{"", two, `"Placement ztp/x" is generated twice`},
		{"", strings.Replace(two, "name: q", "name: p", 1), `the name "p" is also on line 5`},
		{"", strings.Replace(two, "name: q", "name: "+strings.Repeat("q", 60), 1), "has 64 characters"},
		{"placement: {clusterSelector: {a: b}}", placed, "use one kind in a generator"},
		{"description: " + strings.Repeat("x", 1<<20), one("", strings.Repeat("{path: a},", 40)), "limit of 32 MiB"},
	} {
		require.Contains(t, caseOf(c.defaults, c.rest).Run(t).Errors(), c.want)
	}
}

func TestALinkCannotLeadOutOfTheBase(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "hub"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "outside"), []byte(radio("a")), 0o600))
	require.NoError(t, os.Symlink("../outside", filepath.Join(dir, "hub", "a")))
	tree, err := git.Dir(dir)
	require.NoError(t, err)
	_, problems := caseOf("", one("", "{path: a}")).Run(t).Definitions[0].Render(render.Inputs{Repo: tree, Base: "hub"})
	require.Len(t, problems, 1)
	require.Contains(t, problems[0].Cause, "is not below")
}

func FuzzPolicyGenerator(f *testing.F) {
	f.Add(caseOf("placement: {name: all, labelSelector: {a: b}}", placed).Text, radio("a"))
	f.Add(caseOf("orderManifests: true", one("", "{path: a, patches: [{spec: {cells: [{$patch: replace}]}}]}, {path: guards, gatekeeperEnforcementAction: warn}, {path: raw}")).Text, radio("a"))
	f.Fuzz(func(t *testing.T, text, manifest string) {
		rendertest.Offline(t)
		c := caseOf("", "")
		c.Text, c.Repo = text, repo.With(rendertest.Files{"hub/a": manifest})
		for _, o := range c.Run(t).Objects {
			require.NotEmpty(t, o.GetName())
		}
	})
}
