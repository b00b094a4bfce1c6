package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
)

const (
	pod = `apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  serviceAccountName: runner
  containers: [{name: main, image: web, envFrom: [{configMapRef: {name: settings}}]}]
`
	account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: runner}\n"
	grant   = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: runner}
subjects: [{kind: ServiceAccount, name: runner}]
`
	soak = `apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata:
  name: common-config
  namespace: ztp
  annotations: {ran.openshift.io/soak-seconds: 30}
`
)

// The catalog cuts a build into pieces. The library, given the whole, is the judge.
func TestPiecewiseBuildsEqualTheLibrarys(t *testing.T) {
	base := files{
		"base/" + kust: "resources: [all.yaml]", "base/all.yaml": docs(pod, account, grant, secret("other", "s")),
		"top/a.env": "A=1\n", "top/text": "line\r\n\u0085é\n", "top/p.yaml": docs(account+"automountServiceAccountToken: false\n", secret("other", "s")+"type: Opaque\n"),
		"top/t.yaml":   "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {by: plugin}\nfieldSpecs: [{path: metadata/labels, create: true}]",
		"part/" + kust: "kind: Component\nresources: [n.yaml]\ncommonAnnotations: {part: 'on'}\ncomponents: [../inner]", "part/n.yaml": namespace("n"),
		"inner/" + kust: "kind: Component\nimages: [{name: web, newTag: '1.10'}]",
		"one/" + kust:   "resources: [../base]\nnamePrefix: one-\nconfigMapGenerator: [{name: settings, literals: [A=0, B=0]}]",
		"map/" + kust:   "configMapGenerator: [{name: settings, literals: [A=0]}]",
		"two/" + kust:   "resources: [../base]\nnameSuffix: -two",
	}
	for name, top := range map[string]string{
		"namespace":         "namespace: moved",
		"labels":            "commonLabels: {a: b}\nlabels: [{pairs: {create: d}, includeSelectors: false}]\ncommonAnnotations: {e: 'true'}",
		"patches":           "patches: [{path: p.yaml}, {target: {kind: Pod}, patch: '- {op: add, path: /spec/hostname, value: h}'}]",
		"old patches":       "patchesStrategicMerge: [p.yaml]\npatchesJson6902: [{target: {version: v1, kind: Pod, name: web}, patch: '[{\"op\": \"remove\", \"path\": \"/spec/serviceAccountName\"}]'}]",
		"merge by key":      "patches: [{patch: '{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: side, image: s}]}}'}]",
		"delete":            "patches: [{patch: '{$patch: delete, apiVersion: v1, kind: Pod, metadata: {name: web}}'}]",
		"hashed names":      "configMapGenerator: [{name: settings, envs: [a.env]}]\nsecretGenerator: [{name: key, files: [k=text]}]",
		"fixed names":       "configMapGenerator: [{name: settings, files: [text]}]\nsecretGenerator: [{name: key, envs: [a.env]}]\ngeneratorOptions: {disableNameSuffixHash: true, labels: {a: b}}",
		"fixed and moved":   "namespace: moved\nconfigMapGenerator: [{name: settings, files: [text], options: {disableNameSuffixHash: true}}]",
		"components":        "components: [../part]\ncommonAnnotations: {top: x}",
		"replacements":      "replacements: [{source: {kind: Secret, fieldPath: metadata.namespace}, targets: [{select: {kind: Pod}, fieldPaths: [spec.serviceAccountName]}]}]",
		"transformers":      "transformers: [t.yaml]",
		"two overlays":      "resources: [../one, ../two]\ncommonLabels: {a: b}",
		"a neighbour's map": "resources: [../base, ../map]",
		"merged map":        "resources: [../one]\nconfigMapGenerator: [{name: settings, behavior: merge, envs: [a.env]}]",
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.HasPrefix(top, "resources") {
				top += "\nresources: [../base]"
			}
			repo := base.with("top/"+kust, top)
			whole, err := new(kustomize.Budget).Documents(render.Build{Tree: repo.tree(t), Dir: "top"})
			require.NoError(t, err)
			c := repo.sound(t, "top:namespace=lab")
			var want, got []render.Map
			for _, doc := range whole {
				object := render.NewObject(doc.Manifest(), doc.Top().Place)
				if doc.Namespace == "" && doc.Kind != "Namespace" && doc.Kind != "ClusterRoleBinding" {
					object.SetNamespace("lab")
				}
				want = append(want, object.Object)
			}
			for _, o := range rendered(t, c, "resources/lab/top") {
				got = append(got, o.Object)
			}
			require.ElementsMatch(t, want, got)
			require.Empty(t, c.UnmatchedPatches())
		})
	}
}

func TestChangesReachGeneratedObjects(t *testing.T) {
	repo := lab.with(kust, lab[kust]+"commonLabels: {release: 4.10}",
		"policies/"+kust, lab["policies/"+kust]+"patches: [{path: soak.yaml}]", "policies/soak.yaml", soak)
	c := repo.sound(t)
	require.Equal(t, "30", rendered(t, c, "policyset/ztp/common")["Policy ztp/common-config"].GetAnnotations()["ran.openshift.io/soak-seconds"])
	require.Empty(t, c.UnmatchedPatches())
	plain := lab.sound(t)
	for _, id := range []string{"site/oslo", "policyset/ztp/oslo"} {
		want := rendered(t, plain, id)
		for _, o := range want {
			render.Ensure(o.Object, "metadata", "labels")["release"] = "4.10"
		}
		require.Equal(t, want, rendered(t, c, id))
	}

	require.Empty(t, changed(t, c, repo.with("policies/soak.yaml", "# Let it settle.\n"+soak).sound(t)))
	require.Equal(t, "policyset/ztp/common policyset/ztp/oslo", changed(t, c, repo.with("policies/soak.yaml", strings.Replace(soak, "30", "60", 1)).sound(t)))
	idle := repo.with("policies/soak.yaml", strings.Replace(soak, "common", "comon", 1)).sound(t).UnmatchedPatches()
	require.Contains(t, said(idle), "policies/kustomization.yaml:3: patches[0]: the patch matches no object")
}

func TestAReplacementCarriesAValueIntoAGeneratedObject(t *testing.T) {
	repo := func(region string) files {
		return files{
			kust: `generators: [a.yaml]
resources: [values.yaml]
replacements:
- source: {kind: ConfigMap, name: values, fieldPath: data.region}
  targets: [{select: {kind: ManagedCluster}, fieldPaths: [metadata.labels.region], options: {create: true}}]`,
			"a.yaml": site("a"),
			"values.yaml": docs(namespace("a"),
				"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values, annotations: {config.kubernetes.io/local-config: true}}\ndata: {region: "+region+"}"),
		}
	}
	c := repo("north").sound(t)
	require.Equal(t, "north", rendered(t, c, "site/a")["ManagedCluster a"].GetLabels()["region"])
	require.Equal(t, "site/a", changed(t, c, repo("south").sound(t)))
}

func overlayFor(name string) string {
	return "resources: [../base]\nnamespace: " + name + `
configMapGenerator: [{name: extras, files: [m.yaml], options: {disableNameSuffixHash: true}}]
patches:
- patch: |
    apiVersion: siteconfig.open-cluster-management.io/v1alpha1
    kind: ClusterInstance
    metadata: {name: base, namespace: base}
    spec: {clusterName: ` + name + `, extraLabels: {ManagedCluster: {next: 4.20}}}
`
}

func TestOverlaysMakeSitesOfOneBase(t *testing.T) {
	repo := files{
		kust: "resources: [a, b]", "base/" + kust: "resources: [i.yaml]", "base/i.yaml": docs(instance("base"), secret("", "bmc")),
		"a/" + kust: overlayFor("a"), "a/m.yaml": machineConfig("a"), "b/" + kust: overlayFor("b"), "b/m.yaml": machineConfig("b"),
	}
	c := repo.sound(t)
	require.Equal(t, []string{"site/a", "site/b"}, ids(c))
	objects := rendered(t, c, "site/b")
	require.Contains(t, objects, "Secret b/bmc")
	require.Equal(t, machineConfig("b"), render.TextAt(objects["ConfigMap b/extras"].Object, "data", "m.yaml"))
	require.Subset(t, objects["ManagedCluster b"].GetLabels(), map[string]string{"common": "true", "release": "4.10", "next": "4.20"})
	require.Equal(t, "site/a", changed(t, c, repo.with("a/m.yaml", machineConfig("new")).sound(t)))

	broken := repo.with("a/"+kust, overlayFor("a")+"- {target: {kind: ClusterInstance}, patch: '- {op: remove, path: /x}'}").load(t)
	require.Equal(t, "a", hidden(c, broken))
	require.NotContains(t, said(broken.Unreadable()), "mount")
	require.Equal(t, objects, rendered(t, broken, "site/b"))

	wrong := repo.with("base/i.yaml", strings.Replace(instance("base"), "00:00:5e:00:53:02", "00:00", 1)).sound(t)
	require.Contains(t, said(unit(t, wrong, "site/a").Problems), "base/i.yaml:15: spec.nodes[0].bootMACAddress")
}

func TestAFolderOfGeneratorsIsPatchedBeforeItGenerates(t *testing.T) {
	c := files{
		kust: "generators: [configs]\ncommonAnnotations: {team: ran}", "extra-manifest/m.yaml": machineConfig("from-the-top"),
		"configs/" + kust: "resources: [ab.yaml]\npatches: [{target: {kind: SiteConfig}, patch: '- {op: replace, path: /spec/baseDomain, value: example.org}'}]",
		"configs/ab.yaml": site("a", "b"),
	}.sound(t)
	require.Empty(t, c.Warnings())
	objects := rendered(t, c, "site/b")
	require.Equal(t, "example.org", render.TextAt(objects["ClusterDeployment b/b"].Object, "spec", "baseDomain"))
	require.Equal(t, "ran", objects["ManagedCluster b"].GetAnnotations()["team"])
	require.Contains(t, jsonOf(objects["ConfigMap b/b"].Object), "from-the-top")
}

func TestNothingGoesOutHalfChanged(t *testing.T) {
	repo := files{"a.yaml": site("a"), "n.yaml": namespace("n"), "bad/" + kust: "{", "outer/" + kust: "kind: Component\ncomponents: [../bad]"}
	for change, want := range map[string]string{
		"components: [gone]":             `"gone" does not exist`,
		"components: [bad]":              "not valid YAML",
		"components: [outer]":            "not valid YAML",
		"patches: [{path: gone.yaml}]":   `"gone.yaml" does not exist`,
		"patches: [{patch: 'spec: {}'}]": "does not say which object",
		"transformers: [n.yaml]":         "is not supported",
	} {
		c := repo.with(kust, "generators: [a.yaml]\nresources: [n.yaml]\n"+change).load(t)
		assert.Contains(t, said(c.Unreadable()), want)
		for _, u := range c.Units() {
			objects, problems := u.Render(RenderOptions{})
			assert.Empty(t, objects, change)
			assert.Contains(t, said(contract.Errors(problems)), want)
		}
	}
	_, problems := unit(t, repo.with(kust, "generators: [a.yaml]\nnamespace: other").sound(t), "site/a").Render(RenderOptions{})
	require.Contains(t, said(contract.Errors(problems)), `moves the site "a" out of the namespace`)
}

func TestAGeneratorsMissingFileHidesOnlyItsObject(t *testing.T) {
	repo := files{
		kust: `resources: [i.yaml]
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator: [{name: extras, namespace: a, files: [a.txt]}, {name: extras, namespace: b, files: [b.txt]}]`,
		"i.yaml": docs(instance("a"), instance("b")), "a.txt": "", "b.txt": "",
	}
	after := repo.with("a.txt", gone).load(t)
	require.Equal(t, "a", hidden(repo.sound(t), after))
	require.Contains(t, said(after.Unreadable()), `kustomization.yaml:3: configMapGenerator[0].files[0]: "a.txt" does not exist`)
}

func TestOnlyABuildThatCannotBeCutIsLimited(t *testing.T) {
	var many []string
	for i := range MaxBuiltTogether + 1 {
		many = append(many, secret("shared", fmt.Sprint("s", i)))
	}
	repo := files{"many.yaml": docs(many...)}
	objects := rendered(t, repo.with(kust, "resources: [many.yaml]\nnamespace: moved").sound(t), "resources/lab")
	require.Len(t, objects, len(many))
	require.Contains(t, objects, "Secret moved/s1000")
	require.Contains(t, said(repo.with(kust, "resources: [many.yaml]\nnamePrefix: a-").load(t).Unreadable()), "1001 objects would have to be built together")
}
