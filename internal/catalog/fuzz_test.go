package catalog

import (
	"io/fs"
	"path"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/render"
)

// memoryTree spares each input a trip to the disk.
type memoryTree struct{ fstest.MapFS }

func (m memoryTree) Resolve(name string) (string, error) {
	_, err := m.Stat(name)
	return path.Clean(name), err
}

func (m memoryTree) Hash(name string) (string, error) {
	var parts []string
	err := fs.WalkDir(m.MapFS, name, func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			parts = append(parts, string(m.MapFS[name].Data))
		}
		return err
	})
	return render.Digest(parts...), err
}

func (m memoryTree) Find(name string) (resolved, hash string, err error) {
	stat, err := m.Stat(name)
	if err == nil && !stat.IsDir() {
		hash, err = m.Hash(name)
	}
	return path.Clean(name), hash, err
}

func (f files) inMemory() memoryTree {
	tree := memoryTree{fstest.MapFS{}}
	for name, content := range f {
		tree.MapFS[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return tree
}

// exercise uses all of a catalog. Panics are recovered as problems, so it looks for those.
func exercise(t *testing.T, before *Catalog, repo files) {
	c := NewLoader(reference.inMemory()).Load("lab", repo.inMemory(), nil)
	_, problems := c.PoliciesFor(oslo)
	problems = append(append(problems, c.Unreadable()...), c.UnmatchedPatches()...)
	for _, u := range c.Units() {
		_, met := u.Render(RenderOptions{KeepInstance: true})
		problems = append(problems, met...)
	}
	for _, u := range before.Units() {
		problems = append(problems, c.Hiding(u)...)
	}
	require.NotContains(t, said(problems), render.InternalFault)
}

func FuzzKustomization(f *testing.F) {
	repo := lab.with("sites/p.yaml", soak, "sites/i.yaml", instance("i"), "c/"+kust, "kind: Component\nnamePrefix: c-")
	for _, change := range []string{
		"", "namespace: oslo\ncommonLabels: {a: 1}\nlabels: [{pairs: {b: true}}]", "components: [../c]\nbases: [i.yaml, ../policies]",
		"patches: [{path: p.yaml, target: {kind: Secret}}, p.yaml]\npatchesStrategicMerge: [p.yaml]",
		"bases: [i.yaml]\npatchesJson6902: [{target: {name: i}, patch: '- {op: replace, path: /spec/nodes/0, value: 1}'}]",
		"configMapGenerator: [{name: m, files: [k=p.yaml], options: {disableNameSuffixHash: true}}]\nsecretGenerator: [{name: s, literals: [a=b]}]",
		"replacements: [{source: {name: bmc}, targets: [{select: {name: pull}, fieldPaths: [kind]}]}]",
	} {
		f.Add(lab["sites/"+kust] + change)
	}
	before := lab.sound(f)
	f.Fuzz(func(t *testing.T, text string) { exercise(t, before, repo.with("sites/"+kust, text)) })
}

func FuzzListedFile(f *testing.F) {
	for _, text := range []string{
		site("a", "b"), instance("a"), template("t", "a: b", "Timing.yaml") + "\t", policyGenerator + "{", docs(soak, secret("oslo", "s")),
		"kind: List\nitems: [{apiVersion: v1, kind: Namespace, metadata: {name: oslo}}]",
		"apiVersion: cluster.open-cluster-management.io/v1\nkind: Placement\nmetadata: {name: p}\nspec: {predicates: [{}]}",
	} {
		f.Add(text, false)
		f.Add(text, true)
	}
	before := lab.sound(f)
	f.Fuzz(func(t *testing.T, text string, asPatch bool) {
		list := "resources: [f.yaml]\n"
		if asPatch {
			list = "resources: [sites]\npatches: [{path: f.yaml}]"
		}
		exercise(t, before, lab.with(kust, list, "f.yaml", text))
	})
}
