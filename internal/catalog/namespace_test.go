package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func homeless(apiVersion, kind string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: x}\n"
}

func crd(kind, scope string) string {
	return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: " + strings.ToLower(kind) +
		"}\nspec: {group: example.com, scope: " + scope + ", names: {kind: " + kind + "}}\n"
}

func TestAnObjectThatNeedsANamespaceAndHasNoneIsAnError(t *testing.T) {
	t.Parallel()
	for want, repo := range map[string]files{
		`a.yaml:1: the Secret "x" has no namespace`:         {"a.yaml": homeless("v1", "Secret")},
		`a.yaml:1: the ExternalSecret "x" has no namespace`: {"a.yaml": homeless("external-secrets.io/v1", "ExternalSecret")},
		`a.yaml:6: the Widget "x" has no namespace`:         {"a.yaml": docs(crd("Widget", "Namespaced"), homeless("example.com/v1", "Widget"))},
		`kustomization.yaml:1: the ConfigMap "x" has no`: {
			kust: "configMapGenerator: [{name: x, literals: [a=b], options: {disableNameSuffixHash: true}}]",
		},
	} {
		assert.Contains(t, said(repo.load(t).Unreadable()), want)
	}
	files{"a.yaml": docs(imageSet("4.18.1"), crd("Gadget", "Cluster"), homeless("example.com/v1", "Gadget"), homeless("example.com/v1", "Odd"))}.sound(t)
	files{kust: "namespace: n\nresources: [a.yaml]", "a.yaml": homeless("v1", "Secret")}.sound(t)
}

func TestASiteKeepsAnObjectThatHasLostItsNamespace(t *testing.T) {
	t.Parallel()
	repo := files{"a.yaml": site("a"), "s.yaml": secret("a", "x")}
	before := repo.sound(t)
	after := before.Next(repo.with("s.yaml", homeless("v1", "Secret")).tree(t))
	require.Contains(t, said(after.Hiding(unit(t, before, "site/a"))), "has no namespace")
}

func TestAPathGivesADefaultNamespace(t *testing.T) {
	t.Parallel()
	repo := files{
		"p/a/" + kust: "generators: [a.yaml]\nresources: [more.yaml]\n" +
			"configMapGenerator: [{name: x, literals: [a=b], options: {disableNameSuffixHash: true}}]",
		"p/a/a.yaml":    site("a"),
		"p/a/more.yaml": docs(homeless("v1", "Secret"), homeless("example.com/v1", "Odd"), secret("other", "y"), imageSet("4.18.1")),
		"p/b/n.yaml":    namespace("n"),
	}
	c := repo.sound(t, "p/*", "p/a/:namespace=a")
	require.Equal(t, []string{"resources/lab/p/a", "resources/lab/p/b", "site/a"}, ids(c))
	require.Subset(t, names(rendered(t, c, "site/a")), []string{"Secret a/x", "ConfigMap a/x", "Odd a/x"})
	require.Equal(t, []string{"ClusterImageSet release", "Secret other/y"}, names(rendered(t, c, "resources/lab/p/a")))

	twice := files{"s/s.yaml": homeless("v1", "Secret")}
	c, err := Checkout{Dir: twice.write(t), Paths: []string{"s:namespace=dev", "s:namespace=prod"}}.Load("lab")
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"Secret dev/x", "Secret prod/x"}, names(rendered(t, c, "resources/lab/s")))

	for path, want := range map[string]string{"s:namespce=a": `did you mean "namespace"?`, "s:namespace=A_": "not a valid name", "s:namespace=": "not a valid name"} {
		assert.Contains(t, said(twice.load(t, path).Unreadable()), want)
	}
}

func TestAnInstanceWithNoNamespaceGoesIntoItsClusters(t *testing.T) {
	t.Parallel()
	c := files{"a.yaml": strings.Replace(instance("a"), ", namespace: a", "", 1)}.sound(t)
	objects, _ := unit(t, c, "site/a").Render(RenderOptions{KeepInstance: true})
	require.Equal(t, "ClusterInstance a/a", objects[0].Ref().String())
}

func TestDataThatTheHubWouldRefuseIsNamedAndNeverQuoted(t *testing.T) {
	t.Parallel()
	object := func(kind, namespace, data string) string {
		return "apiVersion: v1\nkind: " + kind + "\nmetadata: {name: x, namespace: " + namespace + "}\n" + data + "\n"
	}
	for _, c := range []struct{ kind, data, want string }{
		{"Secret", "data:\n  user: dXNlcg==\n  password: hunter2!", "s.yaml:6: data.password: the value is not base64"},
		{"Secret", "data: {password: hunter2}", "data.password: the value is not base64"},
		{"Secret", "data: {password: [hunter2]}", "data.password: the value is a list"},
		{"Secret", "data: hunter2", "data: the value is text"},
		{"Secret", "stringData: {password hunter2}", "s.yaml:4: stringData: the hub would refuse this key"},
		{"ConfigMap", "binaryData: {blob: hunter2}", "binaryData.blob: the value is not base64"},
	} {
		ofResources := files{"s.yaml": docs(object(c.kind, "n", c.data), namespace("n"))}.load(t)
		assert.Equal(t, []string{"Namespace n"}, names(rendered(t, ofResources, "resources/lab")))
		repo := files{"a.yaml": site("a"), "s.yaml": object(c.kind, "a", "")}
		ofSite := repo.sound(t).Next(repo.with("s.yaml", object(c.kind, "a", c.data)).tree(t))
		for _, text := range []string{said(ofResources.Unreadable()), said(unit(t, ofSite, "site/a").Problems)} {
			assert.Contains(t, text, c.want)
			assert.NotContains(t, text, "hunter2")
		}
	}
	files{"s.yaml": object("Secret", "n", "data:\n  empty:\n  digits: 1234\n  wrapped: |\n    aHVu\n    dGVy\n")}.sound(t)

	patched := func(from, to string) *Catalog {
		return files{
			kust: "resources: [s.yaml]\npatches: [{path: p.yaml}]", "s.yaml": object("Secret", "n", from), "p.yaml": object("Secret", "n", to),
		}.load(t)
	}
	require.Empty(t, patched("data: {a: CHANGE_ME}", "data: {a: YQ==}").Unreadable())
	require.Contains(t, said(patched("data: {a: YQ==}", "data: {a: CHANGE_ME}").Unreadable()), "data.a: the value is not base64")
}
