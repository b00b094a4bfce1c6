package catalog

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
	"github.com/ztpflow/ztpflow/tests/need"
)

func chartFile(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

func configMap(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n  namespace: {{ .Release.Namespace }}\ndata:\n  " + data + "\n"
}

// siteChart makes a ClusterInstance and a Secret of each entry of sites.
var siteChart = files{
	"c/Chart.yaml":  chartFile("fleet"),
	"c/values.yaml": "sites:\n- {name: a, mac: '01'}\n- {name: b, mac: '02'}\n",
	"c/templates/sites.yaml": "{{- range .Values.sites }}\n---\n" + secret("{{ .name }}", "bmc") + "---\n" +
		strings.Replace(instance("{{ .name }}"), "53:02", "53:{{ .mac }}", 1) + "{{- end }}\n",
}

// richChart uses what charts in the wild do.
var richChart = files{
	"charts/app/Chart.yaml": chartFile("app") + `appVersion: "2.0"
kubeVersion: ">=1.25.0"
dependencies:
- {name: part, version: 1.0.0, alias: first, import-values: [shared]}
- {name: part, version: 1.0.0, alias: second, condition: second.enabled}
- {name: lib, version: 1.0.0}
`,
	"charts/app/values.yaml": "global: {region: north}\nsize: 10000000\nflag: yes\nnested: {kept: 1, dropped: 2, list: [a, b]}\n" +
		"greeting: 'hello {{ .Release.Name }}'\nsecond: {enabled: false}\nfirst: {word: uno}\n",
	"charts/app/.helmignore":            "*.bak\nfiles/skipped.txt\n",
	"charts/app/templates/old.bak":      "{{ fail }}",
	"charts/app/templates/NOTES.txt":    "Thank you for installing {{ .Chart.Name }}.",
	"charts/app/templates/_helpers.tpl": `{{ define "unused" }}{{ now }}{{ lookup "v1" "Secret" "" "" }}{{ end }}`,
	"charts/app/templates/off.yaml":     "{{ if .Values.missing }}kind: {{ randAlpha 4 }}{{ end }}\n# nothing\n",
	"charts/app/templates/main.yaml": configMap(`{{ include "lib.name" . }}`, `values: {{ toJson .Values | quote }}
  size: "{{ .Values.size }} {{ int .Values.size }} {{ .Values.missing }}"
  greeting: {{ tpl .Values.greeting . }}
  about: {{ printf "%s %v %v %s" .Capabilities.KubeVersion (.Capabilities.APIVersions.Has "x.io/v1") .Release .Template.Name | quote }}
  {{- (.Files.Glob "files/*").AsConfig | nindent 2 }}
  last: |+
    kept

`) + "{{- range until 2 }}\n---\n{{- \"\" -}}\n" + strings.ReplaceAll(configMap("n{{ . }}", "k: v"), ".Release", "$.Release") + "{{ end }}",
	"charts/app/templates/hook.yaml":             "apiVersion: v1\nkind: Namespace\nmetadata: {name: early, annotations: {helm.sh/hook: pre-install}}\n",
	"charts/app/files/motd.txt":                  "\uFEFFline\r\n",
	"charts/app/files/skipped.txt":               "no",
	"charts/app/crds/widget.yaml":                crd("Widget", "Cluster"),
	"charts/app/charts/part/Chart.yaml":          chartFile("part"),
	"charts/app/charts/part/values.yaml":         "word: one\nexports: {shared: {imported: true}}\n",
	"charts/app/charts/part/templates/part.yaml": configMap("{{ .Chart.Name }}", "word: {{ .Values.word }}-{{ .Values.global.region }}"),
	"charts/app/charts/lib":                      "-> ../../lib",
	"charts/lib/Chart.yaml":                      chartFile("lib") + "type: library\n",
	"charts/lib/templates/_name.tpl":             `{{ define "lib.name" }}{{ .Release.Name }}-{{ .Chart.AppVersion | sha256sum | trunc 6 }}{{ end }}`,
	"prod.yaml":                                  "nested: {dropped: null, list: [c]}\nsecond: {enabled: true}\n",
	"late.yaml":                                  "nested: {kept: 3}\nglobal: {region: south}\n",
}

// printedBy returns the objects that a program prints in a folder.
func printedBy(t *testing.T, dir, program string, args ...string) (objects []render.Map) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), need.Program(t, program), args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+filepath.Join(dir, "none"), "HELM_NAMESPACE=default")
	out, err := cmd.Output()
	require.NoError(t, err, stderr.String())
	docs, problems := yamldoc.Parse(program, out)
	require.Empty(t, problems)
	require.NotEmpty(t, docs)
	for _, doc := range docs {
		objects = append(objects, doc.Manifest())
	}
	return objects
}

// written returns the objects of a folder, with each ClusterInstance as it is.
func written(t *testing.T, dir string, paths ...string) (objects []render.Map) {
	t.Helper()
	c, err := Checkout{Dir: dir, Paths: paths}.Load("lab")
	require.NoError(t, err)
	require.Empty(t, c.Unreadable())
	require.Empty(t, c.Warnings())
	for _, u := range c.Units() {
		own, problems := u.Render(RenderOptions{KeepInstance: true})
		require.Empty(t, problems)
		for _, o := range own {
			objects = append(objects, o.Object)
		}
	}
	return objects
}

func TestAChartAsAPathEqualsHelmTemplate(t *testing.T) {
	t.Parallel()
	dir := richChart.write(t)
	require.ElementsMatch(t, printedBy(t, dir, "helm", "template", "charts/app"), written(t, dir, "charts/app"))
	require.ElementsMatch(t, printedBy(t, dir, "helm", "template", "edge", "charts/app", "-n", "ran", "-f", "prod.yaml", "-f", "late.yaml"),
		written(t, dir, "charts/app:release=edge:namespace=ran:values=../../prod.yaml:values=../../late.yaml"))

	out, err := exec.CommandContext(t.Context(), need.Program(t, "helm"), "package", filepath.Join(dir, "charts/app/charts/part"),
		"-d", filepath.Join(dir, "packed/charts")).CombinedOutput()
	require.NoError(t, err, string(out))
	packed := files{"Chart.yaml": chartFile("packed"), "values.yaml": "global: {region: west}"}.write(t)
	require.NoError(t, os.CopyFS(packed, os.DirFS(filepath.Join(dir, "packed"))))
	require.ElementsMatch(t, printedBy(t, packed, "helm", "template", "."), written(t, packed))
}

func TestHelmChartsEqualKustomizeBuild(t *testing.T) {
	t.Parallel()
	need.Program(t, "helm")
	const inline = "valuesInline: {nested: {kept: 5, dropped: null, more: x}, greeting: hi}"
	for name, kustomization := range map[string]string{
		"plain":    "helmCharts: [{name: app}]",
		"flags":    "helmCharts: [{name: app, releaseName: r, namespace: n1, includeCRDs: true, skipHooks: true, kubeVersion: 1.30.2, apiVersions: [x.io/v1]}]",
		"files":    "helmCharts: [{name: app, valuesFile: prod.yaml, additionalValuesFiles: [late.yaml]}]",
		"override": "helmCharts: [{name: app, " + inline + ", additionalValuesFiles: [late.yaml]}]",
		"merge":    "helmCharts: [{name: app, valuesMerge: merge, " + inline + "}]",
		"replace":  "helmCharts: [{name: app, valuesFile: late.yaml, valuesMerge: replace, " + inline + "}]",
		"overlay":  "namespace: outer\nresources: [base]\ncommonAnnotations: {team: ran}",
		"sites": "namespace: elsewhere\nhelmGlobals: {chartHome: .}\nhelmCharts: [{name: c}]\n" +
			"patches: [{target: {kind: ClusterInstance, name: b}, patch: '- {op: replace, path: /spec/baseDomain, value: example.org}'}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := richChart.with(kust, kustomization, "base/"+kust, "helmGlobals: {chartHome: ../charts}\nhelmCharts: [{name: app}]")
			for file, text := range siteChart {
				repo[file] = strings.Replace(text, "common: true, release: 4.10", "common: 'true'", 1)
			}
			dir := repo.write(t)
			require.ElementsMatch(t, printedBy(t, dir, "kustomize", "build", "--enable-helm", "--load-restrictor=LoadRestrictionsNone"), written(t, dir))
		})
	}
}

func TestTheExampleChartEqualsHelmTemplate(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(need.Root(t), "examples", "chart")
	require.ElementsMatch(t, printedBy(t, dir, "helm", "template", "."), written(t, dir))
}

func TestEachSiteOfAChartIsAUnitWithItsOwnDigest(t *testing.T) {
	t.Parallel()
	patched := siteChart.with(kust, "helmGlobals: {chartHome: .}\nhelmCharts: [{name: c}]\ncommonAnnotations: {team: ran}")
	for path, repo := range map[string]files{"c": siteChart, ".": patched} {
		before := repo.sound(t, path)
		require.Equal(t, []string{"site/a", "site/b"}, ids(before))
		require.Equal(t, "c/templates/sites.yaml", unit(t, before, "site/b").Path)
		require.Subset(t, names(rendered(t, before, "site/b")), []string{"Secret b/bmc", "ClusterDeployment b/b"})
		next := func(changes ...string) *Catalog { return before.Next(repo.with(changes...).tree(t)) }
		require.Equal(t, "site/b", changed(t, before, next("c/values.yaml", strings.Replace(repo["c/values.yaml"], "02", "03", 1))))
		require.Empty(t, changed(t, before, next(
			"c/values.yaml", savedByPowerShell("sites:\n- {name: b, mac: '02'}\n- {name: a, mac: '01'}\n"),
			"c/Chart.yaml", savedByPowerShell(chartFile("renamed")),
			"c/templates/sites.yaml", savedByPowerShell("# All sites.\n"+repo["c/templates/sites.yaml"]))))
		grown := next("c/values.yaml", repo["c/values.yaml"]+"- {name: c, mac: '03'}\n")
		require.Equal(t, unit(t, before, "site/a").Digest, unit(t, grown, "site/a").Digest)
		require.NotEmpty(t, rendered(t, grown, "site/c"))
	}
	byHand := files{"a.yaml": docs(secret("b", "bmc"), instance("b"))}.sound(t)
	require.Equal(t, unit(t, byHand, "site/b").Digest, unit(t, siteChart.sound(t, "c"), "site/b").Digest)
}

func TestAChartMayGiveGeneratorsAndObjectsWithNoNamespace(t *testing.T) {
	t.Parallel()
	repo := files{
		"Chart.yaml": chartFile("x"), "cr.yaml": sourceCR("n"),
		"templates/all.yaml": docs(site("{{ .Release.Name }}"), policyGenerator, homeless("v1", "Secret")),
	}
	c := repo.sound(t, ".:release=a:namespace=a")
	require.Contains(t, rendered(t, c, "site/a"), "Secret a/x")
	require.Equal(t, []string{"ztp/north"}, policiesOf(t, c, "policyset/ztp/north"))
	require.Empty(t, c.Warnings())
	require.Contains(t, said(repo.load(t).Unreadable()), `templates/all.yaml:29: the Secret "x" has no namespace`)
}

func TestWhatWouldRenderDifferentlyEachTimeIsRefusedByName(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]string{
		"now": "now.Year", "date": `date "2006" 0`, "ago": "ago 0", "randAlphaNum": "8 | randAlphaNum", "uuidv4": "uuidv4", "shuffle": `shuffle "ab"`,
		"genCA": `genCA "x" 1`, "htpasswd": `htpasswd "a" "hunter2"`, "env": `env "HOME"`, "getHostByName": `getHostByName "host.invalid"`,
		"lookup": `lookup "v1" "Secret" "a" "b"`, "randInt": `tpl (printf "{{ %s%s 0 9 }} hunter2" "rand" "Int") .`, "expandenv": "tpl .Values.text .",
	} {
		c := files{
			"Chart.yaml": chartFile("x"), "values.yaml": `text: 'hunter2 {{ expandenv "$HOME" }}'`,
			"templates/_h.tpl": "{{ define \"h\" }}\n{{ " + call + " }}{{ end }}", "templates/a.yaml": configMap("a", `k: {{ include "h" . }}`),
		}.load(t)
		assert.Contains(t, said(c.Unreadable()), `templates/_h.tpl:2: the function "`+name+`" is refused`)
		assert.NotContains(t, said(c.Unreadable()), "hunter2")
		assert.Empty(t, ids(c))
	}
	c := files{
		"Chart.yaml": chartFile("x"), "values.yaml": "{h: 8, g: 7, f: 6, e: 5, d: 4, c: 3, b: 2, a: 1}",
		"templates/a.yaml": configMap("a", `k: {{ keys .Values | join "" }}{{ values .Values | join "" }}`),
	}.sound(t)
	require.Equal(t, "abcdefgh12345678", render.TextAt(rendered(t, c, "resources/lab")["ConfigMap default/a"].Object, "data", "k"))
}

func TestABadChartIsExplainedWithoutItsValues(t *testing.T) {
	t.Parallel()
	template := func(data string) files { return files{"c/templates/a.yaml": configMap("a", data)} }
	schema := func(text string) files { return files{"c/values.schema.json": text} }
	for want, bad := range map[string]files{
		"c/templates/a.yaml:7: Helm: give a site":                               template(`k: {{ required "give a site" .Values.site }}`),
		`c/templates/a.yaml:7: Helm: function "toYml" not defined`:              template("k: {{ toYml . }}"),
		"c/templates/a.yaml:7: Helm: at <.Values.a.b>: nil pointer":             template("k: {{ .Values.a.b }}"),
		"range can't iterate over this value":                                   template("k: {{ range .Values.password }}{{ end }}"),
		"semver fails on what it is given":                                      template("k: {{ semver .Values.password }}"),
		"tpl fails on what it is given":                                         template(`k: {{ tpl (print .Values.password "{{") . }}`),
		"hub template for one of its own":                                       template("k: '{{hub .ManagedClusterName hub}}'"),
		`no template "gone"`:                                                    template(`k: {{ include "gone" . }}`),
		`c/templates/a.yaml:7: "a": in the template's output: not valid YAML`:   template("k: *{{ .Values.password }}"),
		"c/values.yaml:1: not valid YAML":                                       {"c/values.yaml": "password: *hunter2"},
		"c/values.yaml:1: the document is text":                                 {"c/values.yaml": "hunter2"},
		"c/Chart.yaml: Helm: validation: chart.metadata.version is required":    {"c/Chart.yaml": "name: c"},
		`the dependency "far" is not fetched`:                                   {"c/Chart.yaml": chartFile("c") + "dependencies: [{name: far, repository: 'https://charts.invalid'}]"},
		"needs Kubernetes >=2.0.0":                                              {"c/Chart.yaml": chartFile("c") + "kubeVersion: '>=2.0.0'"},
		"a library chart":                                                       {"c/Chart.yaml": chartFile("c") + "type: library"},
		"c/.helmignore: Helm: double-star":                                      {"c/.helmignore": "**/x"},
		"c/out: the file cannot be read: leads outside":                         {"c/out": "-> ../../x"},
		"the chart passes the limit":                                            {"c/a": "-> .", "c/b": "-> .", "c/big": strings.Repeat("x", 1<<20)},
		`c/values.yaml:2: password: the value breaks the rule "pattern"`:        schema(`{"properties": {"password": {"pattern": "^x$"}}}`),
		`the chart's schema requires "site"`:                                    schema(`{"$schema": "http://json-schema.org/draft-07/schema#", "required": ["site"]}`),
		"c/values.schema.json: a $ref or $schema that leads to the network":     schema(`{"$ref": "https://hunter2@schemas.invalid/a.json"}`),
		"c/values.schema.json: a $ref or $schema that leads to the network or ": schema(`{"$ref": "other.json"}`),
	} {
		repo := files{"c/Chart.yaml": chartFile("c"), "c/values.yaml": "# Secrets.\npassword: hunter2\n"}
		maps.Copy(repo, bad)
		problems := said(repo.load(t, "c").Unreadable())
		assert.Contains(t, problems, want)
		assert.NotContains(t, problems, "hunter2")
	}
}

func TestAChartThatCannotBeReachedIsNamed(t *testing.T) {
	t.Parallel()
	for want, kustomization := range map[string]string{
		`helmCharts[0]: there is no chart in "charts/x-1.0/x", and none is fetched`: "helmCharts: [{name: x, version: '1.0', repo: 'https://charts.invalid'}]",
		`valuesFile: "gone.yaml" does not exist`:                                    "helmGlobals: {chartHome: .}\nhelmCharts: [{name: c, valuesFile: gone.yaml}]",
		"remote bases and files":                                                    "helmGlobals: {chartHome: .}\nhelmCharts: [{name: c, valuesFile: 'https://values.invalid'}]",
		"is outside the repository":                                                 "helmGlobals: {chartHome: /}\nhelmCharts: [{name: c}]",
		`did you mean "valuesFile"?`:                                                "helmCharts: [{name: c, valueFile: a}]",
		"is a Helm chart; list it under helmCharts":                                 "resources: [c]",
	} {
		assert.Contains(t, said(siteChart.with(kust, kustomization).load(t).Unreadable()), want)
	}
	assert.Contains(t, said(siteChart.load(t, "c:values=gone.yaml").Unreadable()), `"gone.yaml" does not exist`)
	assert.Contains(t, said(lab.load(t, "sites:values=a.yaml").Unreadable()), "has options for a Helm chart")
}

func TestAProblemOfAChartsSiteHasTheTemplatesLineAndTheSitesName(t *testing.T) {
	t.Parallel()
	repo := siteChart.with("c/values.yaml", "sites:\n- {name: a, mac: '01'}\n- {name: b, mac: zz}\n")
	patched := repo.with(kust, "helmGlobals: {chartHome: .}\nhelmCharts: [{name: c}]\ncommonAnnotations: {team: ran}")
	for _, c := range []*Catalog{repo.sound(t, "c"), patched.sound(t)} {
		_, problems := unit(t, c, "site/b").Render(RenderOptions{})
		require.Contains(t, said(problems), `c/templates/sites.yaml:22: "ClusterInstance b".spec.nodes[0].bootMACAddress: `)
	}
	twice := siteChart.with("c/values.yaml", "sites: [{name: a, mac: '01'}, {name: a, mac: '02'}]").sound(t, "c")
	require.Contains(t, said(unit(t, twice, "site/a").Problems), "made twice by a chart")
}

func TestWhatAChartLeavesOutOrMisreadsIsAWarning(t *testing.T) {
	t.Parallel()
	c := files{
		"Chart.yaml": chartFile("x"), "values.yaml": "release: 4.10\nratio: 1.0\nquoted: '4.20'\n",
		"templates/test.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\n  name: probe\n  annotations:\n    helm.sh/hook: test\n",
	}.sound(t)
	require.Empty(t, ids(c))
	require.Len(t, c.Warnings(), 3)
	for _, want := range []string{"values.yaml:1: release: Helm reads the value as a number", "templates/test.yaml:6: ", "the chart gives no object"} {
		require.Contains(t, said(c.Warnings()), want)
	}
}

func TestABrokenReleaseHidesItsOwnSitesAndNoOthers(t *testing.T) {
	t.Parallel()
	repo := siteChart.with(kust, "resources: [x, z, s.yaml]", "s.yaml", secret("x", "pull"))
	for _, name := range []string{"x", "z"} {
		repo[name+"/"+kust] = "helmGlobals: {chartHome: ..}\nhelmCharts: [{name: c, valuesFile: v.yaml}]"
		repo[name+"/v.yaml"] = "sites: [{name: " + name + ", mac: '01'}]"
	}
	before := repo.sound(t)
	for _, values := range []string{"sites: [{name: x", "sites: [{name: x}, 5]", `sites: [{name: x, mac: '"'}]`} {
		c := before.Next(repo.with("x/v.yaml", values).tree(t))
		assert.NotContains(t, ids(c), "resources/lab", values)
		assert.NotEmpty(t, contract.Errors(c.Hiding(unit(t, before, "site/x"))), values)
		assert.Empty(t, c.Hiding(unit(t, before, "site/z")), values)
		assert.Equal(t, unit(t, before, "site/z").Digest, unit(t, c, "site/z").Digest)
	}
}

func BenchmarkChart(b *testing.B) {
	const sites = 10_000
	values, byHand := "sites:\n", files{}
	for i := range sites {
		name := fmt.Sprint("site-", i)
		values, byHand[name+".yaml"] = values+"- {name: "+name+", mac: '02'}\n", docs(secret(name, "bmc"), instance(name))
	}
	repo := siteChart.with("c/values.yaml", values)
	for name, load := range map[string]struct {
		tree git.Tree
		path string
	}{"files": {byHand.commit(b), "."}, "chart": {repo.commit(b), "c"}} {
		b.Run("first load of "+name, func(b *testing.B) {
			for b.Loop() {
				require.Len(b, NewLoader(nil).Load("lab", load.tree, []string{load.path}).Units(), sites)
			}
		})
	}
	b.Run("one site of the chart edited", func(b *testing.B) {
		c, edits := NewLoader(nil).Load("lab", repo.tree(b), []string{"c"}), 0
		for b.Loop() {
			edits++
			c.Next(repo.with("c/values.yaml", strings.Replace(values, "'02'", fmt.Sprintf("'%02x'", edits+2), 1)).tree(b))
		}
	})
}
