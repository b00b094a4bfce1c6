package catalog

import (
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/render"
)

func imageSet(version string) string {
	return "apiVersion: hive.openshift.io/v1\nkind: ClusterImageSet\nmetadata: {name: release}\nspec: {releaseImage: 'example.com/release:" + version + "'}\n"
}

// tangled has a file for each way in which an edit can reach beyond its own unit.
var tangled = lab.with(
	kust, "resources: [sites, policies, patched, instances]\n",
	"sites/"+kust, "generators: [oslo.yaml, bergen.yaml]\nresources: [secrets.yaml, more.yaml, extra-manifest/m.yaml]\n",
	"sites/more.yaml", secret("bergen", "bmc"),
	"sites/extra-manifest/m.yaml", machineConfig("own"),
	"policies/source-crs/Timing.yaml", sourceCR("own"),
	"patched/"+kust, "resources: [secret.yaml]\ngenerators: [site.yaml]\npatches: [{path: patch.yaml}]\ncommonAnnotations: {team: ran}\n",
	"patched/secret.yaml", secret("tromso", "bmc"), "patched/site.yaml", site("tromso"), "patched/patch.yaml", secret("tromso", "bmc"),
	"instances/"+kust, "resources: [alta.yaml, release.yaml]\nconfigMapGenerator: [{name: notes, namespace: alta, files: [notes.txt], options: {disableNameSuffixHash: true}}]\n",
	"instances/alta.yaml", instance("alta"), "instances/release.yaml", imageSet("4.18.1"), "instances/notes.txt", "true",
	"README.md", "true",
)

// everything is all that a caller can learn of a catalog. Kustomize is slow, so of the units that need it only those
// in the given folder are rendered, or all if that is ".".
func everything(c *Catalog, folder string) string {
	var b strings.Builder
	fmt.Fprintln(&b, c.Unreadable(), c.Warnings(), placedOn(c, placement.Cluster{Name: "oslo", Labels: map[string]string{"common": "true", "site": "oslo"}}))
	for _, u := range c.Units() {
		fmt.Fprintln(&b, u.ID, u.Path, u.Digest, u.Problems)
		if own := path.Dir(u.Path); (own == "patched" || own == "instances") && own != folder && folder != "." {
			continue
		}
		objects, problems := u.Render(RenderOptions{})
		fmt.Fprintln(&b, problems)
		for _, o := range objects {
			fmt.Fprintln(&b, o.File, o.Line, o.Object)
		}
	}
	return b.String()
}

func TestAnEditWithinAUnitLooksAtNoOtherFile(t *testing.T) {
	before := tangled.sound(t)
	for name, want := range map[string]string{
		"sites/oslo.yaml": "site/oslo", "sites/more.yaml": "site/bergen", "sites/secrets.yaml": "resources/lab site/oslo",
		"policies/a.yaml": "policyset/ztp/common", "instances/alta.yaml": "site/alta", "patched/site.yaml": "site/tromso", "README.md": "",
	} {
		next := before.revise(tangled.with(name, strings.NewReplacer("true", "false", "hunter2", "hunter3").Replace(tangled[name])).tree(t))
		if assert.NotNil(t, next, name) {
			assert.Equal(t, want, changed(t, before, next))
		}
	}
}

func TestNextEqualsAWholeLoad(t *testing.T) {
	replace := func(from, to string) func(string) string {
		return func(text string) string { return strings.Replace(text, from, to, 1) }
	}
	edits := []func(string) string{
		func(text string) string { return "# moved down\n" + text },
		func(text string) string { return docs(text, text) },
		func(text string) string { return docs(text, secret("oslo", "bmc")) },
		func(text string) string { return text + "\t[" },
		func(text string) string { return text + "surprise: 1\n" },
		func(string) string { return "" },
		savedByPowerShell,
		replace("true", "false"), replace("hunter2", "hunter3"), replace("quiet", "loud"), replace("4.18.1", "4.19.0"), replace(`"2"`, `"3"`),
		replace("clusterName: oslo", "clusterName: bergen"), replace("'bergen'", "'oslo'"), replace("00:00:5e:00:53", "no"),
		replace("Logging.yaml", "Timing.yaml"), replace("    nodes:", "    extraManifestPath: .\n    nodes:"),
		replace("metadata: {", "metadata: {annotations: {config.kubernetes.io/local-config: 'true'}, "),
	}
	start := tangled.sound(t)
	var revised, reloaded int
	atFirst := everything(start, ".")
	step := func(before *Catalog, repo files, edited, what string) *Catalog {
		tree, folder := repo.tree(t), path.Dir(edited)
		if before != start {
			was := everything(before, folder)
			defer func() { require.Equal(t, was, everything(before, folder), "%s changed the earlier catalog", what) }()
		}
		if before.revise(tree) != nil {
			revised++
		} else {
			reloaded++
		}
		next, whole := before.Next(tree), NewLoader(start.loader.reference).Load("lab", tree, nil)
		require.Equal(t, everything(whole, folder), everything(next, folder), what)
		return next
	}
	names := render.SortedKeys(tangled)
	for _, name := range names {
		for i, edit := range edits {
			if text := edit(tangled[name]); text != tangled[name] {
				step(start, tangled.with(name, text), name, fmt.Sprint(name, ", edit ", i))
			}
		}
	}
	// One edit may tie files together that the next then changes.
	random, probe := rand.New(rand.NewPCG(1, 1)), NewLoader(reference.inMemory())
	for walk := range 20 {
		c, repo := start, tangled
		for steps := 0; steps < 5; {
			name := names[random.IntN(len(names))]
			text := edits[random.IntN(len(edits))](tangled[name])
			if text != repo[name] && len(probe.Load("lab", repo.with(name, text).inMemory(), nil).Unreadable()) == 0 {
				repo, steps = repo.with(name, text), steps+1
				c = step(c, repo, name, fmt.Sprint("walk ", walk, ", ", name))
			}
		}
	}
	require.Equal(t, atFirst, everything(start, "."), "an edit changed the first catalog")
	assert.Greater(t, revised, 40)
	assert.Greater(t, reloaded, 40)
}

func TestWhatAnEditMakesARenderReadIsFollowedAfterwards(t *testing.T) {
	repo := lab.with("sites/own/m.yaml", machineConfig("own"))
	c := repo.sound(t)
	repo = repo.with("sites/oslo.yaml", strings.Replace(site("oslo"), "    nodes:", "    extraManifestPath: own\n    nodes:", 1))
	c = c.Next(repo.tree(t))
	require.Equal(t, "site/oslo", changed(t, c, c.Next(repo.with("sites/own/m.yaml", machineConfig("other")).tree(t))))
}

func TestEditingOneOfTwoEqualObjectsMakesAClash(t *testing.T) {
	repo := lab.with("sites/"+kust, "generators: [oslo.yaml]\nresources: [a.yaml, b.yaml]\n", "sites/a.yaml", secret("oslo", "bmc"), "sites/b.yaml", secret("oslo", "bmc"))
	for _, name := range []string{"sites/a.yaml", "sites/b.yaml"} {
		next := repo.sound(t).Next(repo.with(name, strings.Replace(repo[name], "hunter2", "other", 1)).tree(t))
		assert.Contains(t, said(unit(t, next, "site/oslo").Problems), "is also defined at")
	}
}

func TestAnEditIsSeenThroughALink(t *testing.T) {
	repo := lab.with("sites/extra-manifest/m.yaml", "-> ../../shared/m.yaml", "shared/m.yaml", machineConfig("own"))
	c := repo.sound(t)
	require.Equal(t, "site/bergen site/oslo", changed(t, c, c.Next(repo.with("shared/m.yaml", machineConfig("other")).tree(t))))
}
