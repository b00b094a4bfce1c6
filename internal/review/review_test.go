package review

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/hub/apply"
)

func TestCommentsMovesAndLineEndsChangeNothing(t *testing.T) {
	t.Parallel()
	policy := written("group: du", "enforce", "DeleteAll", wrapped("ConfigMap", "a", "data: {k: v}"))
	r := newRepo(t, 2, files{"sites/own.yaml": policy}).after(files{
		"sites/s0.yaml": "", "sites/moved.yaml": "\uFEFF# moved\r\n" + with(site("s0"), "\n", "\r\n"),
		"sites/own.yaml": "", "policies/own.yaml": policy,
	})
	assert.Empty(t, r.AtOnce)
	assert.Empty(t, heldText(r))
	assert.Empty(t, r.Sites)
	assert.Empty(t, r.Policies)
	assert.Equal(t, 2, r.UnchangedSites)
}

func TestSitesAreAddedRemovedAndChanged(t *testing.T) {
	t.Parallel()
	r := newRepo(t, 3, files{"policies/du.yaml": template("du", "group: du", "inform")}).after(files{
		"sites/s0.yaml": "", "sites/s1.yaml": with(site("s1"), "group: du", "group: cu"), "sites/new.yaml": site("new"),
	})
	require.Equal(t, []string{"added new", "changed s1", "removed s0"}, changes(r.Sites))
	assert.Equal(t, []apply.FieldChange{{Path: "metadata.labels.group", Before: `"du"`, After: `"cu"`}}, r.Sites[1].Objects[0].Fields)
	assert.Equal(t, []string{"ztp/du-config"}, r.Sites[1].PoliciesLost)
	require.Len(t, r.Policies, 1)
	p := r.Policies[0]
	assert.Equal(t, [][]string{{"new", "s2"}, {"new"}, {"s0", "s1"}}, [][]string{p.Reaches, p.Gains, p.Loses})
	assert.Equal(t, "site/s0: it is gone from Git, and nothing is deleted until `ztpflow site deprovision s0 --confirm s0`", heldText(r))
	assert.Empty(t, r.AtOnce)
}

func TestTheServersGuardsSayWhatIsHeld(t *testing.T) {
	t.Parallel()
	extras := object("Secret", "s0", "bmc") + object("ConfigMap", "s0", "spare")
	whole := site("s0") + node("w.s0", "worker") + extras
	reboot := "role: master\n      crAnnotations: {add: {BareMetalHost: {reboot.metal3.io: now}}}"
	for want, edited := range map[string]string{
		"spec.networking cannot change once the install has started": with(whole, "172.30", "172.31"),
		"spec.baseDomain cannot change":                              with(whole, "example.com", "example.org"),
		"spec.bootMACAddress cannot change":                          with(whole, macOf("du.s0"), macOf("other")),
		"another BMC; if that is meant, run `ztpflow site accept s0": with(whole, "bmc.du.s0", "bmc2.du.s0"),
		"would have the machine wiped":                               with(whole, "role: master", "automatedCleaningMode: metadata"),
		"would power the machine off":                                with(whole, "role: master", reboot),
		"ztpflow site remove-node s0 --confirm w.s0":                 site("s0") + extras,
		"Secret s0/bmc is no longer in Git":                          with(whole, object("Secret", "s0", "bmc"), ""),
		"would wipe the machine of BareMetalHost s0/du.s0":           with(whole, "clusterName: s0", "clusterName: renamed"),
		"": with(whole, "release-1", "release-2", "group: du", "group: cu", object("ConfigMap", "s0", "spare"), ""),
	} {
		r := newRepo(t, 1, files{"sites/s0.yaml": whole}).after(files{"sites/s0.yaml": edited})
		assert.Empty(t, r.Problems)
		assert.Contains(t, heldText(r), want)
		assert.Equal(t, want == "", len(r.Held) == 0, heldText(r))
		assert.Empty(t, r.AtOnce, want)
	}
}

func TestAChangeOfFormatReplacesNothingAndHoldsNothing(t *testing.T) {
	t.Parallel()
	r := newRepo(t, 1, files{"sites/own.yaml": object("Namespace", "", "s0")}).after(files{"sites/s0.yaml": instance("s0")})
	assert.Empty(t, heldText(r))
	assert.Empty(t, r.AtOnce)
	require.Equal(t, []string{"changed s0"}, changes(r.Sites))
	assert.NotRegexp(t, `[-+] InfraEnv`, r.Sites[0].lines(true))
}

func TestHandWrittenAndImportedSitesHaveTheSameGuards(t *testing.T) {
	t.Parallel()
	const cluster = `{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: own, labels: {group: du}},
  spec: {hubAcceptsClient: true}}`
	repo := newRepo(t, 0, files{"sites/own.yaml": cluster, "policies/cu.yaml": template("cu", "group: cu", "enforce")})
	r := repo.after(files{"sites/own.yaml": with(cluster, "group: du", "group: cu", "true", "false")})
	assert.Equal(t, []string{"changed own"}, changes(r.Sites))
	assert.Contains(t, heldText(r), "would cut the cluster off from the hub")
	assert.Equal(t, []string{"enforces cu-config [own] held=false"}, atOnce(r))
}

func TestTheOperatorsSitesHaveItsRules(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, 0, files{"sites/a.yaml": instance("a"), "sites/b.yaml": instance("b")})
	repo.Operator = true
	r := repo.after(files{
		"sites/a.yaml": instance("a") + "  reinstall: {generation: two}\n", "sites/b.yaml": with(instance("b"), "group: du", "group: cu"),
		"sites/c.yaml": instance("c"),
	})
	assert.Equal(t, []string{"changed a", "changed b", "added c"}, changes(r.Sites))
	require.Len(t, r.Held, 1, heldText(r))
	assert.Contains(t, heldText(r), "site/a: ClusterInstance a/a: spec.reinstall cannot change")
}

func TestTemplatesThatOnlyTheHubHasAreNoError(t *testing.T) {
	t.Parallel()
	own := with(instance("a"), "ai-cluster-templates-v1", "house", "ai-node-templates-v1", "house-node")
	repo := newRepo(t, 0, files{"sites/a.yaml": own, "policies/cu.yaml": template("cu", "group: cu", "enforce")})
	r := repo.after(files{"sites/a.yaml": with(own, "group: du", "group: cu")})
	assert.Empty(t, r.Problems)
	assert.Empty(t, heldText(r))
	assert.Equal(t, []string{"enforces cu-config [a] held=false"}, atOnce(r))
	assert.Contains(t, heldText(repo.after(files{"sites/a.yaml": with(own, "example.com", "example.org")})), "spec.baseDomain cannot change")
}

func TestAPolicyShowsItsObjectsAndItsSites(t *testing.T) {
	t.Parallel()
	one, two, three := wrapped("ConfigMap", "a", "data: {k: v}"), wrapped("ConfigMap", "b", "data: {k: v}"), wrapped("Service", "c", "status: {up: 1}")
	repo := newRepo(t, 3, files{"policies/own.yaml": written("site: s0", "inform", "None", one+","+two)})
	r := repo.after(files{"policies/own.yaml": written("group: du", "inform", "None", three+","+with(two, "k: v", "k: w", "musthave", "mustonlyhave"))})
	require.Len(t, r.Policies, 1)
	assert.Equal(t, []string{
		"+ Service c", `+   complianceType: "musthave"`, "+   status.up: 1",
		"  ConfigMap b", `-   complianceType: "musthave"`, `+   complianceType: "mustonlyhave"`, `-   data.k: "v"`, `+   data.k: "w"`,
		"- ConfigMap a",
	}, r.Policies[0].lines())
	assert.Equal(t, []string{"s0", "s1", "s2"}, r.Policies[0].Reaches)
	assert.Equal(t, []string{"s1", "s2"}, r.Policies[0].Gains)
	assert.Empty(t, r.AtOnce)
	assert.Empty(t, heldText(r))
}

func TestAPolicyThatLeavesAReadySiteStillReachesIt(t *testing.T) {
	t.Parallel()
	validator := with(template("check", "group: du", "inform"), "  sourceFiles", "  bindingExcludedRules: {ztp-done: \"\"}\n  sourceFiles")
	r := newRepo(t, 2, nil).after(files{"policies/check.yaml": validator})
	assert.Equal(t, []string{"s0", "s1"}, r.Policies[0].Reaches)
}

func TestAChartsSitesChangeOneByOne(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, 0, files{
		"chart/Chart.yaml": "{apiVersion: v2, name: fleet, version: 1.0.0}", "chart/values.yaml": "groups: {a: du, b: du}",
		"chart/templates/sites.yaml": `{{- range $name, $group := .Values.groups }}
---
{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: { name: {{ $name }}, labels: { group: {{ $group }} } } }
{{- end }}`,
	})
	repo.Paths = []string{"chart"}
	r := repo.after(files{"chart/values.yaml": "groups: {a: du, b: cu, c: du}"})
	assert.Empty(t, r.Problems)
	assert.Equal(t, []string{"changed b", "added c"}, changes(r.Sites))
	assert.Empty(t, heldText(r))
}

func TestAReferenceInTheRepositoryIsComparedToo(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, 1, files{"policies/du.yaml": template("du", "group: du", "inform")})
	r := repo.after(files{"reference/source-crs/Timing.yaml": with(subscription, "stable", "stable, source: mirror")})
	require.Len(t, r.Policies, 1)
	assert.Equal(t, []string{"  Subscription ptp/timing", `+   spec.source: "mirror"`}, r.Policies[0].lines())
}

func TestWhatActsAtOnce(t *testing.T) {
	t.Parallel()
	const own = "policies/own.yaml"
	a, b := wrapped("ConfigMap", "a", "data: {k: v}"), wrapped("ConfigMap", "b", "data: {k: v}")
	policy := func(selector, action, pruning, entries string) files {
		return files{own: written(selector, action, pruning, entries)}
	}
	relabel := func(names ...string) files {
		edited := files{}
		for _, name := range names {
			edited["sites/"+name+".yaml"] = with(site(name), "group: du", "group: cu")
		}
		return edited
	}
	reader := written("site: s0", "enforce", "None", wrapped("ConfigMap", "a", `data: {k: '{{hub fromConfigMap "" "values" "k" hub}}'}`))
	values := object("ConfigMap", "ztp", "values")
	const upgrade = "{apiVersion: ran.openshift.io/v1alpha1, kind: ClusterGroupUpgrade, " +
		"metadata: {name: up, namespace: ztp, annotations: {ztpflow.io/run-by: talm}}, spec: {enable: true}}"
	for name, c := range map[string]struct {
		before, after files
		want          string
	}{
		"an edit":         {policy("site: s1", "enforce", "None", a), policy("site: s1", "enforce", "None", b), "enforces own [s1] held=false"},
		"a new template":  {nil, files{own: template("du", "site: s1", "enforce")}, "enforces du-config [s1] held=false"},
		"too many sites":  {policy("group: du", "inform", "None", a), policy("group: du", "enforce", "None", a), "enforces own [s0 s1 s2] held=true"},
		"the hub's label": {nil, policy("vendor: OpenShift, site: s2", "enforce", "None", a), "enforces own [s2] held=false"},
		"ztp-done":        {nil, policy(`ztp-done: "", name: s2`, "enforce", "None", a), "enforces own [s2] held=false"},
		"a version":       {nil, policy(`openshiftVersion-major: "4", site: s2`, "enforce", "None", a), "mayEnforce own [s2] held=false"},
		"another version": {
			policy(`openshiftVersion: 4.18.1, site: s2`, "enforce", "None", a), policy(`openshiftVersion: 4.19.1, site: s2`, "enforce", "None", a),
			"mayEnforce own [s2] held=false",
		},
		"a label":         {policy("group: cu", "enforce", "None", a), relabel("s0"), "enforces own [s0] held=false"},
		"too many labels": {policy("group: cu, vendor: OpenShift", "enforce", "None", a), relabel("s0", "s1", "s2"), "enforces own [s0 s1 s2] held=true"},
		"a lost label":    {policy("group: du", "enforce", "DeleteAll", a), relabel("s0"), "prunes own [s0] held=true"},
		"a hub template":  {files{own: reader + values + "data: {k: v}"}, files{own: reader + values + "data: {k: w}"}, "enforces own [s0] held=false"},
		"a new worker":    {nil, files{"sites/s0.yaml": site("s0") + node("w.s0", "worker")}, "wipes w.s0 [s0] held=false"},
		"an upgrade":      {nil, files{own: upgrade}, "acts up [] held=false"},
	} {
		r := newRepo(t, 3, c.before).after(c.after)
		if assert.Equal(t, []string{c.want}, atOnce(r), name) {
			assert.Equal(t, r.AtOnce[0].Held, len(r.Held) > 0, "%s: %s", name, heldText(r))
		}
	}
}

func TestANewSiteIsNotLive(t *testing.T) {
	t.Parallel()
	r := newRepo(t, 1, files{"policies/du.yaml": template("du", "group: du", "enforce")}).after(files{"sites/new.yaml": site("new")})
	assert.Empty(t, r.AtOnce)
	assert.Empty(t, heldText(r))
	assert.Equal(t, []string{"new"}, r.Policies[0].Gains)
}

func TestDroppingAPolicyThatPrunesIsHeld(t *testing.T) {
	t.Parallel()
	for pruning, held := range map[string]bool{"DeleteAll": true, "None": false} {
		policy := written("group: du", "enforce", pruning, wrapped("ConfigMap", "a", "data: {k: v}"))
		r := newRepo(t, 1, files{"policies/own.yaml": policy}).after(files{"policies/own.yaml": ""})
		require.Equal(t, Removed, r.Policies[0].Change)
		assert.Equal(t, []string{"s0"}, r.Policies[0].Loses)
		assert.Equal(t, held, len(r.Held) > 0, heldText(r))
	}
}

func TestATrailerActsAtOnce(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, 3, nil)
	repo.write(files{"sites/s0.yaml": "", "sites/s1.yaml": ""})
	repo.commit("Close two\n\nDeprovision: s0\nDeprovision: s2")
	r := repo.against("HEAD~1")
	assert.Equal(t, []string{"deprovisions  [s0] held=false"}, atOnce(r))
	assert.Empty(t, r.Notes)

	repo.git("checkout", "-q", "HEAD~1")
	assert.Contains(t, repo.against("main").Notes[0], "merge base")
}

func TestWhatIsBrokenIsNotRemoved(t *testing.T) {
	t.Parallel()
	repo := newRepo(t, 3, files{"policies/du.yaml": template("du", "group: du", "inform"), "sites/bmc.yaml": object("Secret", "s2", "bmc")})
	r := repo.after(files{
		"sites/s0.yaml": site("s0") + "\t{", "sites/s1.yaml": with(site("s1"), "role: master", "role: worker"),
		"sites/bmc.yaml": "{", "policies/du.yaml": "{", "sites/new.yaml": with(site("new"), "role: master", "role: worker"),
	})
	assert.Len(t, r.Problems, 4)
	assert.Equal(t, 3, r.UnchangedSites)
	assert.False(t, r.Differs(), "%+v", r)

	repo.commit("Break")
	r = repo.after(files{"sites/s1.yaml": site("s1")})
	assert.Equal(t, []string{"changed s1"}, changes(r.Sites))
	assert.Contains(t, r.Notes[0], "The base has errors")
}
