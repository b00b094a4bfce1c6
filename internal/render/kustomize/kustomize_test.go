package kustomize

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/rendertest"
)

type files = rendertest.Files

const (
	pool   = "apiVersion: example.com/v1\nkind: Pool\nmetadata: {name: p, labels: {release: 4.10}}\nspec: {members: [{name: a}]}\n"
	pod    = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: a}]}\n"
	schema = `{"definitions": {"Pool": {
	"x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Pool"}],
	"properties": {"spec": {"properties": {"members": {"type": "array", "items": {"type": "object"},
		"x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "name"}}}}}}}`
)

func build(f files) ([]render.Map, error) {
	docs, err := new(Budget).Documents(render.Build{Tree: rendertest.NewTree(f), Dir: "app", Key: fmt.Sprint(f)})
	var manifests []render.Map
	for _, doc := range docs {
		manifests = append(manifests, doc.Manifest())
	}
	return manifests, err
}

func TestBuildFollowsBasesInOrder(t *testing.T) {
	f := files{
		"app/kustomization.yaml": "\uFEFFnamespace: edge\r\nresources: [../base, pod.yaml]\r\n" +
			"configMapGenerator: [{name: raw, files: [a=text], envs: [vars], options: {disableNameSuffixHash: true}}]\r\n",
		"app/pod.yaml": pod, "app/text": "{{ not: yaml\r\n", "app/vars": "\uFEFFA=1\r\n",
		"base/kustomization.yml": "resources: [pool.yaml]\ncomponents: [../part]", "base/pool.yaml": pool,
		"part/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnamePrefix: x-",
		"other/pod.yaml":          pod,
	}
	built, err := build(f)
	require.NoError(t, err)
	require.Len(t, built, 3)
	rendertest.Equal(t, `{name: x-p, namespace: edge, labels: {release: "4.10"}}`, built[0]["metadata"])
	require.Equal(t, "Pod", built[1]["kind"])
	require.Equal(t, render.Map{"a": "{{ not: yaml\r\n", "A": "1"}, built[2]["data"])
	require.Equal(t, []string{"app", "base", "part"}, Reads(rendertest.NewTree(f), "app"))
}

func TestNothingOutsideTheTreeIsReached(t *testing.T) {
	rendertest.Offline(t)
	const url = "http://example.invalid/a.yaml"
	for kustomization, want := range map[string]string{
		"resources: [" + url + "]":                             "app/kustomization.yaml:1: resources[0]: remote bases",
		"Resources: [" + url + "]":                             "remote",
		"components: [git@example.invalid:org/repo]":           "remote",
		"patches: [{path: " + url + "}]":                       "remote",
		"patchesStrategicMerge: [" + url + "]":                 "remote",
		"openapi: {path: " + url + "}":                         "remote",
		"replacements: [{path: " + url + "}]":                  "remote",
		"secretGenerator: [{name: a, files: [k=" + url + "]}]": "remote",
		"configMapGenerator: [{name: a, envs: [" + url + "]}]": "remote",
		"transformers: [fetch.yaml]":                           "app/fetch.yaml:4: path: remote",
		`transformers: ["{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: '` + url + `'}"]`: "remote",
		"transformers: [.]":           "is not a file of plugin configurations",
		"generators: [pod.yaml]":      `the plugin "Pod" is not supported`,
		"helmCharts: [{name: a}]":     "Helm is not supported",
		"resources: [../../pod.yaml]": "outside the repository",
		"resources: [/app/pod.yaml]":  "outside the repository",
		"resources: [../pod.yaml]":    "is not in or below",
		"resources: [pods.yaml]":      `"pods.yaml" does not exist`,
		"resources: [.]":              "cycle detected",
	} {
		_, err := build(files{
			"app/kustomization.yaml": kustomization, "app/pod.yaml": pod, "pod.yaml": pod,
			"app/fetch.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: " + url,
		})
		require.ErrorContains(t, err, want, kustomization)
	}
}

func TestAKustomizationThatIsALinkIsVettedToo(t *testing.T) {
	rendertest.Offline(t)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "other"), []byte("resources: [http://example.invalid/a.yaml]"), 0o600))
	require.NoError(t, os.Symlink("other", filepath.Join(dir, "kustomization.yaml")))
	tree, err := git.Dir(dir)
	require.NoError(t, err)
	_, err = new(Budget).Documents(render.Build{Tree: tree, Dir: "."})
	require.ErrorContains(t, err, "remote bases")
}

func TestEverySpellingOfARepositoryIsRemote(t *testing.T) {
	for _, name := range []string{"github.com/org/repo", "GitHub.com:org/repo", "git::x", "ssh://host/repo", "file:///repo", "user@host:repo"} {
		require.True(t, remote.MatchString(name), name)
	}
	require.False(t, remote.MatchString("../github.com/org"))
}

func TestTheLimitsOnYAMLHoldInABuild(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	for _, kustomization := range []string{"resources: [laughs]", fmt.Sprintf("patches: [{patch: %q}]", laughs), laughs} {
		_, err := build(files{"app/kustomization.yaml": kustomization, "app/laughs": laughs})
		require.ErrorContains(t, err, "limit")
	}
}

func TestAnErrorQuotesNoSecret(t *testing.T) {
	_, err := build(files{
		"app/kustomization.yaml": "resources: [s.yaml]\npatches: [{path: p.yaml}]",
		"app/s.yaml":             "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: hunter2}",
		"app/p.yaml":             "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: [hunter2]",
	})
	require.ErrorContains(t, err, "wrong node kind")
	require.NotContains(t, err.Error(), "hunter2")
}

func patched(schema string) files {
	f := files{
		"app/kustomization.yaml": "resources: [objects]\npatches: [{path: patches}]\n",
		"app/objects":            pool + "---\n" + pod,
		"app/patches":            strings.ReplaceAll(pool+"---\n"+pod, "name: a", "name: b"),
	}
	if schema != "" {
		f["app/kustomization.yaml"] += "openapi: {path: schema}"
		f["app/schema"] = schema
	}
	return f
}

func TestASchemaHoldsForItsOwnBuildOnly(t *testing.T) {
	var group sync.WaitGroup
	for i := range 6 {
		group.Go(func() {
			built, err := build(patched([]string{"", schema}[i%2]))
			if assert.NoError(t, err) {
				assert.Len(t, rendertest.At(built[0], "spec", "members"), 1+i%2)
				assert.Len(t, rendertest.At(built[1], "spec", "containers"), 2)
			}
		})
	}
	group.Wait()
}

func TestABadSchemaSpoilsNoLaterBuild(t *testing.T) {
	_, err := build(patched(`{"definitions": 3}`))
	require.ErrorContains(t, err, "invalid schema")
	_, err = build(patched(strings.Replace(schema, `"spec": {`, `"spec": {"$ref": "#/definitions/Pool/properties/spec", `, 1)))
	require.ErrorContains(t, err, "leads back to itself")
	_, err = build(patched(""))
	require.NoError(t, err)
}

func FuzzBuild(f *testing.F) {
	f.Add("resources: [a]\nnamespace: n\npatches: [{path: b}]\nlabels: [{pairs: {a: b}}]", pool, pool)
	f.Add("resources: [a]\nsecretGenerator: [{name: s, envs: [b], literals: [a=b]}]", pod, "A=1")
	f.Add("resources: [a]\npatches: [{path: b, target: {kind: Pod}}]", pod, "[{op: add, path: /spec/a, value: 1}]")
	f.Add("resources: [a]\ntransformers: [b]", pod, "apiVersion: builtin\nkind: PrefixSuffixTransformer\nmetadata: {name: a}\nprefix: a")
	f.Fuzz(func(t *testing.T, kustomization, a, b string) {
		rendertest.Offline(t)
		built, err := build(files{"app/kustomization.yaml": kustomization, "app/a": a, "app/b": b})
		if err != nil {
			require.Empty(t, built)
			require.NotEmpty(t, ProblemOf(err).Cause)
		}
	})
}
