package catalog

import (
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render"
)

var lab = files{
	kust:                 "resources: [sites, policies]\n",
	"sites/" + kust:      "generators:\n- oslo.yaml\n- bergen.yaml\nresources:\n- secrets.yaml\n",
	"sites/oslo.yaml":    site("oslo"),
	"sites/bergen.yaml":  site("bergen"),
	"sites/secrets.yaml": docs(secret("oslo", "bmc"), secret("shared", "pull")),
	"policies/" + kust:   "generators: [a.yaml, b.yaml]\nresources: [ns.yaml]\n",
	"policies/a.yaml":    template("common", "common: true", "Logging.yaml"),
	"policies/b.yaml":    template("oslo", "site: oslo", "Timing.yaml"),
	"policies/ns.yaml":   namespace("ztp"),
}

func TestPlainObjectsGoToTheSiteOfTheirNamespace(t *testing.T) {
	c := lab.sound(t)
	require.Equal(t, []string{"policyset/ztp/common", "policyset/ztp/oslo", "resources/lab", "site/bergen", "site/oslo"}, ids(c))
	require.Contains(t, rendered(t, c, "site/oslo"), "Secret oslo/bmc")
	require.Equal(t, []string{"Namespace ztp", "Secret shared/pull"}, names(rendered(t, c, "resources/lab")))
	require.Equal(t, "sites/oslo.yaml", unit(t, c, "site/oslo").Path)
	require.Empty(t, c.Warnings())

	c = lab.sound(t, "sites/", "./policies", "sites")
	require.Equal(t, []string{"Secret shared/pull"}, names(rendered(t, c, "resources/lab/sites")))
	require.Equal(t, []string{"Namespace ztp"}, names(rendered(t, c, "resources/lab/policies")))
}

func TestLayoutsThatPeopleUse(t *testing.T) {
	const hook = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  generateName: pre-\n  annotations: {argocd.argoproj.io/hook: PreSync}\n"
	for name, c := range map[string]struct {
		repo    files
		paths   []string
		want    string
		warning string
	}{
		"unlisted files are off": {repo: files{
			kust: "generators:\n- a.yaml\n# - b.yaml\n", "a.yaml": site("a"), "a-old.yaml": site("a"), "b.yaml": site("b"), "x/" + kust: "{",
		}, want: "site/a"},
		"yml, null lists and bases": {repo: files{
			"kustomization.yml": "resources:\npatches: []\nbases: [in/]\n", "in/Kustomization": "generators: [a.yaml]", "in/a.yaml": "---\n---\n" + site("a") + "---\n",
		}, want: "site/a"},
		"roots at uneven depth": {repo: files{
			"hub1/a/" + kust: "generators: [s.yaml]", "hub1/a/s.yaml": site("a"), "hub1/README.md": "", "hub1/.ci/x.yaml": "{",
			"north/x/b/s.yaml": site("b"), "hub2/a/s.yaml": site("a"),
		}, paths: []string{"hub1/*", "north/*/*"}, want: "site/a site/b"},
		"no kustomization, so no descent": {repo: files{
			"a.yml": site("a"), "archive/b.yaml": site("b"), ".gitlab-ci.yml": "stages: []", "x.json": "{}",
		}, want: "site/a", warning: "x.json: the file is skipped"},
		"an empty fleet": {repo: files{kust: "resources: []"}},
		"links": {repo: files{
			"r/" + kust: "generators: [a.yaml]\nresources: [b]", "r/a.yaml": "-> ../all/a.yaml", "r/b": "-> ../deep/b", "all/a.yaml": site("a"),
			"deep/b/" + kust: "generators: [../b.yaml]", "deep/b.yaml": site("b"),
		}, paths: []string{"r"}, want: "site/a site/b"},
		"one file reached twice": {repo: files{
			kust: "resources: [x, y]\ngenerators: [a.yaml, ./a.yaml]", "a.yaml": site("a"), "n.yaml": namespace("n"), "m.yaml": "# again\n" + namespace("n"),
			"x/" + kust: "resources: [../n.yaml, ../m.yaml]", "y/" + kust: "resources: [../x]\ngenerators: [../a.yaml]",
		}, want: "resources/lab site/a"},
		"swapped lists": {repo: files{
			kust: "resources: [a.yaml]\ngenerators: [s.yaml, b.yaml, c]", "a.yaml": site("a"), "b.yaml": instance("b"), "s.yaml": secret("a", "bmc"),
			"c/" + kust: "generators: [c.yaml]", "c/c.yaml": site("c"),
		}, want: "site/a site/b site/c", warning: `a.yaml:1: a "SiteConfig" belongs under generators`},
		"both formats, and two clusters in a file": {repo: files{
			kust: "resources: [c.yaml]\ngenerators: [ab.yaml]", "ab.yaml": site("a", "b"), "c.yaml": instance("c"),
		}, want: "site/a site/b site/c"},
		"the 4.9 era": {repo: files{
			kust: "generators: [a.yaml]\nresources: [pre-sync.yaml]", "a.yaml": docs(namespace("a"), site("a")), "pre-sync.yaml": hook,
		}, want: "site/a", warning: "is an Argo CD hook, and is not applied"},
		"a list from kubectl": {repo: files{
			"l.yaml": "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Namespace, metadata: {name: n}}\n",
		}, want: "resources/lab"},
	} {
		t.Run(name, func(t *testing.T) {
			loaded := c.repo.sound(t, c.paths...)
			require.Equal(t, c.want, strings.Join(ids(loaded), " "))
			for _, id := range ids(loaded) {
				require.NotEmpty(t, rendered(t, loaded, id))
			}
			if require.Contains(t, said(loaded.Warnings()), c.warning); c.warning == "" {
				require.Empty(t, loaded.Warnings())
			}
		})
	}
}

func TestWhatCannotBeFollowedIsNamed(t *testing.T) {
	for want, bad := range map[string]files{
		`x/kustomization.yaml:2: resources[0]: "osol.yaml" does not exist; did you mean "oslo.yaml"?`: {"x/" + kust: "resources:\n- osol.yaml", "x/oslo.yaml": ""},
		`resorces: a kustomization has no such field; did you mean "resources"?`:                      {"x/" + kust: "resorces: []"},
		"the kustomization is empty":          {"x/" + kust: "# nothing\n"},
		"the folder also has":                 {"x/" + kust: "resources: []", "x/kustomization.yml": "resources: []"},
		"has no kustomization.yaml":           {"x/a.yaml": site("a")},
		"the value is not a list":             {"x/" + kust: "resources: a.yaml"},
		"remote bases and files":              {"x/" + kust: "resources: ['https://hunter2@example.com/r//base?ref=1']"},
		"there is no chart in":                {"x/" + kust: "helmCharts: [{name: c}]"},
		`plugin "ksops" is not supported`:     {"x/" + kust: "generators: [g.yaml]", "x/g.yaml": "apiVersion: viaduct.ai/v1\nkind: ksops\nmetadata: {name: g}"},
		"encrypted with SOPS":                 {"x/" + kust: "resources: [s.yaml]", "x/s.yaml": secret("n", "s") + "sops: {mac: x}"},
		"makes a cycle":                       {"x/" + kust: "resources: [../y]", "y/" + kust: "resources: [../x]"},
		"leads outside the repository":        {"x/" + kust: "resources: [../../a.yaml]"},
		`"l.yaml" cannot be read: leads out`:  {"x/" + kust: "resources: [l.yaml]", "x/l.yaml": "-> ../../a.yaml"},
		`did you mean "SiteConfig"?`:          {"x/" + kust: "generators: [a.yaml]", "x/a.yaml": strings.Replace(site("a"), "SiteConfig", "Siteconfig", 1)},
		"is not an API of SiteConfig":         {"x/" + kust: "generators: [a.yaml]", "x/a.yaml": strings.Replace(site("a"), "ran.openshift", "ran.opensift", 1)},
		"x/s.yaml:5: not valid YAML":          {"x/" + kust: "resources: [s.yaml]", "x/s.yaml": secret("n", "s") + "data: *hunter2"},
		`"Secret n/s" is also defined at x/s`: {"x/" + kust: "resources: [s.yaml]", "x/s.yaml": docs(secret("n", "s"), secret("n", "s")+"type: Opaque")},
		"kustomize: ":                         {"x/" + kust: "secretGenerator: [{name: s, namespace: n, literals: [a=hunter2, a=hunter2], options: {disableNameSuffixHash: true}}]"},
		"is not a Component":                  {"x/" + kust: "components: [../y]", "y/" + kust: "resources: []"},
	} {
		c := bad.with(kust, "resources: [x, n.yaml]\ngenerators: [good.yaml]", "good.yaml", site("good"), "n.yaml", namespace("n")).load(t)
		assert.Contains(t, said(c.Unreadable()), want)
		assert.NotContains(t, said(c.Unreadable()), "hunter2")
		assert.Equal(t, []string{"resources/lab", "site/good"}, ids(c), want)
		assert.Equal(t, []string{"Namespace n"}, names(rendered(t, c, "resources/lab")), want)
	}
}

func TestAWrongPathIsNoEmptyFleet(t *testing.T) {
	for path, want := range map[string]string{
		"site": "matches no folder", "site/*": "matches no folder", "sites/oslo.yaml": "is a file", "../x": "leads outside",
		"sites/**": "has **", "[": "not a valid glob", "docs": "neither a kustomization nor a YAML file",
	} {
		c := lab.with("docs/README.md", "").load(t, path)
		assert.Contains(t, said(c.Unreadable()), want)
		assert.Empty(t, ids(c))
	}
}

func TestAMisnamedKustomizationSwitchesNothingOn(t *testing.T) {
	for name, content := range map[string]string{"Kustomization.yaml": "resources: []", "kustomisation.yml": "resources: []", kust: "-> gone.yaml"} {
		c := files{name: content, "off.yaml": site("off")}.load(t)
		assert.Contains(t, said(c.Unreadable()), "looks like a kustomization")
		assert.Empty(t, ids(c))
	}
}

func TestDepthAndExpansionAreLimited(t *testing.T) {
	deep, diamond := files{}, files{}
	for i := range 2 * MaxDepth {
		deep[fmt.Sprint(i, "/", kust)] = fmt.Sprintf("resources: [../%d]", i+1)
	}
	require.Contains(t, said(deep.load(t, "0").Unreadable()), "nested deeper than the limit of 32")
	for i := range 28 {
		for _, side := range []string{"a", "b"} {
			diamond[fmt.Sprint(side, i, "/", kust)] = fmt.Sprintf("namePrefix: %s\nresources: [../a%d, ../b%[2]d]", side, i+1)
		}
	}
	c := diamond.with("a28/"+kust, "resources: [n.yaml]", "a28/n.yaml", namespace("n"), "b28/"+kust, "resources: []").load(t, "a0")
	require.Contains(t, said(c.Unreadable()), "expand to more than the limit")
	require.Empty(t, ids(c))
}

func TestTwoDefinitionsOfOneNameStopBoth(t *testing.T) {
	c := lab.with("sites/bergen.yaml", docs(site("bergen"), instance("oslo"))).sound(t)
	u := unit(t, c, "site/oslo")
	require.Contains(t, said(u.Problems), `the site "oslo" is also defined at sites/oslo.yaml:9`)
	require.Contains(t, said(u.Problems), `the site "oslo" is also defined at sites/bergen.yaml:21`)
	objects, _ := u.Render(RenderOptions{})
	require.Empty(t, objects)
	require.NotEmpty(t, rendered(t, c, "site/bergen"))
}

func TestAWrittenNamespaceIsMergedIntoTheGeneratedOne(t *testing.T) {
	c := files{
		"a.yaml": site("a"), "b.yaml": instance("b"),
		"n.yaml": "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n  labels: {team: ran}\n  annotations: {argocd.argoproj.io/sync-wave: -1}",
	}.sound(t)
	merged := rendered(t, c, "site/a")["Namespace a"]
	require.Equal(t, map[string]string{"name": "a", "team": "ran"}, merged.GetLabels())
	require.Equal(t, "-1", merged.GetAnnotations()["argocd.argoproj.io/sync-wave"])
	require.NotContains(t, rendered(t, c, "site/b"), "Namespace b")
}

func TestAnInstanceCanBeKeptOrUseTheHubsTemplates(t *testing.T) {
	own := strings.Replace(instance("a"), "ai-cluster-templates-v1", "own", 1)
	u := unit(t, files{"a.yaml": docs(own, secret("a", "bmc"))}.sound(t), "site/a")
	require.True(t, u.IsClusterInstance())
	objects, problems := u.Render(RenderOptions{KeepInstance: true})
	require.Empty(t, contract.Errors(problems))
	require.Len(t, objects, 2)
	require.Equal(t, render.Map{"common": "true", "release": "4.10"}, render.MapAt(objects[1].Object, "spec", "extraLabels", "ManagedCluster"))

	_, problems = u.Render(RenderOptions{})
	require.Contains(t, said(contract.Errors(problems)), "own")
	objects, problems = u.Render(RenderOptions{Lookup: func(ref contract.ObjectRef) (*unstructured.Unstructured, bool) {
		return &unstructured.Unstructured{Object: render.Map{"data": render.Map{"Secret": secret("a", "from-hub")}}}, ref.Name == "own"
	}})
	require.Empty(t, contract.Errors(problems))
	require.Contains(t, fmt.Sprint(objects[1].Ref(), objects[2].Ref()), "a/from-hub")
}

// changed returns the units whose digest differs between two catalogs.
func changed(t *testing.T, before, after *Catalog) string {
	t.Helper()
	require.Equal(t, ids(before), ids(after))
	var differ []string
	for _, id := range ids(before) {
		if unit(t, before, id).Digest != unit(t, after, id).Digest {
			differ = append(differ, id)
		}
	}
	return strings.Join(differ, " ")
}

func savedByPowerShell(text string) string {
	saved := []byte{0xff, 0xfe}
	for _, u := range utf16.Encode([]rune(strings.ReplaceAll(text, "\n", "\r\n"))) {
		saved = append(saved, byte(u), byte(u>>8))
	}
	return string(saved)
}

func TestADigestChangesWithWhatTheRenderReads(t *testing.T) {
	before := lab.sound(t)
	moved := lab.with("sites/oslo.yaml", gone, "sites/north/o.yml", "# moved\n"+site("oslo"),
		"sites/secrets.yaml", docs(secret("shared", "pull"), secret("oslo", "bmc")),
		"sites/"+kust, savedByPowerShell("resources:\n- secrets.yaml\ngenerators:\n- bergen.yaml\n- north/o.yml\n"), "README.md", "")
	for want, repo := range map[string]files{
		"":                      moved,
		"site/bergen":           lab.with("sites/bergen.yaml", strings.Replace(site("bergen"), "true", "false", 1)),
		"site/oslo":             lab.with("sites/secrets.yaml", docs(secret("oslo", "bmc2"), secret("shared", "pull"))),
		"site/bergen site/oslo": lab.with("sites/extra-manifest/m.yaml", machineConfig("own")),
		"policyset/ztp/oslo":    lab.with("policies/source-crs/Timing.yaml", sourceCR("own")),
		"resources/lab":         lab.with("policies/ns.yaml", namespace("other")),
	} {
		assert.Equal(t, want, changed(t, before, repo.sound(t)))
		// What a loader remembers must make no difference, either way.
		loader := NewLoader(reference.tree(t))
		assert.Empty(t, changed(t, before, loader.Load("lab", lab.tree(t), nil)))
		assert.Empty(t, changed(t, repo.sound(t), loader.Load("lab", repo.tree(t), nil)))
		assert.Empty(t, changed(t, before, loader.Load("lab", lab.tree(t), nil)))
	}
	newer := NewLoader(reference.with("source-crs/Logging.yaml", sourceCR("newer")).tree(t))
	require.Equal(t, "policyset/ztp/common", changed(t, before, newer.Load("lab", lab.tree(t), nil)))
}

func TestACommitParsesOnlyWhatItChanged(t *testing.T) {
	repo := lab.with(kust, "resources: [sites, policies]\ncommonAnnotations: {team: ran}")
	loader := NewLoader(reference.tree(t))
	loader.Load("lab", repo.tree(t), nil)
	before := loader.parsed.Load()
	loader.Load("lab", repo.with("sites/oslo.yaml", site("oslo", "tromso")).tree(t), nil)
	require.EqualValues(t, 1, loader.parsed.Load()-before)
}

func TestCallersMayChangeWhatTheyRenderAtOnce(t *testing.T) {
	loader, tree := NewLoader(reference.tree(t)), lab.tree(t)
	want := rendered(t, loader.Load("lab", tree, nil), "site/oslo")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			c := loader.Load("lab", tree, nil)
			c.PoliciesFor(placement.Cluster{Name: "oslo"})
			for _, u := range c.Units() {
				objects, _ := u.Render(RenderOptions{})
				for _, o := range objects {
					o.SetName("changed")
				}
			}
		})
	}
	callers.Wait()
	require.Equal(t, want, rendered(t, loader.Load("lab", tree, nil), "site/oslo"))
}

// faultyTree panics on one path.
type faultyTree struct {
	git.Tree
	path string
}

func (f faultyTree) Stat(name string) (fs.FileInfo, error) {
	if name == f.path {
		panic("no luck")
	}
	return f.Tree.Stat(name)
}

func TestAPanicIsReportedAndStopsOnlyWhatItHit(t *testing.T) {
	load := func(path string) *Catalog {
		return NewLoader(reference.tree(t)).Load("lab", faultyTree{lab.tree(t), path}, nil)
	}
	t.Run("in the walk", func(t *testing.T) {
		require.Contains(t, said(load(".").Hiding(unit(t, lab.sound(t), "site/oslo"))), "no luck")
	})
	t.Run("in a renderer", func(t *testing.T) {
		c := load("policies/source-crs/Timing.yaml")
		require.Contains(t, said(unit(t, c, "policyset/ztp/oslo").Problems), "no luck")
		objects, problems := unit(t, c, "policyset/ztp/oslo").Render(RenderOptions{})
		require.Empty(t, objects)
		require.Contains(t, said(problems), "policies/b.yaml: "+render.InternalFault+"no luck")
		require.NotEmpty(t, rendered(t, c, "policyset/ztp/common"))
	})
	t.Run("in a parser", func(t *testing.T) {
		_, err := parseAt(newLoad(lab.sound(t)), "sites/oslo.yaml", func(string, []byte) *patchText { panic("no luck") })
		require.ErrorContains(t, err, "no luck")
	})
}

func TestTheLoadsOfManyHubsKeepTheirParsesSideBySide(t *testing.T) {
	const hubs = 8
	repo, padding := files{}, "# "+strings.Repeat("x", minCacheSize/8)+"\n"
	for hub := range hubs {
		repo[fmt.Sprint("hub-", hub, "/site.yaml")] = site(fmt.Sprint("site-", hub)) + padding
	}
	tree, loader := repo.inMemory(), NewLoader(reference.inMemory())
	parsedInARound := func() int64 {
		before := loader.parsed.Load()
		for hub := range hubs {
			require.Len(t, loader.Load("lab", tree, []string{fmt.Sprint("hub-", hub)}).Units(), 1)
		}
		return loader.parsed.Load() - before
	}
	require.EqualValues(t, hubs, parsedInARound())
	require.Zero(t, parsedInARound())
}
