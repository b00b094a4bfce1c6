package catalog

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDefinitionsInSubfoldersThatAreNotReadAreNamed(t *testing.T) {
	t.Parallel()
	repo := files{
		"n.yaml": namespace("n"), "t.yaml": template("t", "", "Own.yaml"), "source-crs/Own.yaml": homeless("policy.open-cluster-management.io/v1", "Policy"),
		"sites/a/s.yaml": savedByPowerShell(site("a")), "sites/b/s.yml": instance("b"), "sites/loop": "-> .",
		"north/x/s.yaml": site("x"), "north/y/" + kust: "resources: [z]", "north/y/z/" + kust: "resources: []",
		"docs/mkdocs.yaml": "site_name: Fleet\n", ".old/s.yaml": site("old"),
	}
	require.Equal(t, ".: without a kustomization subfolders are not read, and there are definitions in north/x, north/y, sites/a, sites/b; "+
		"give --path . --path 'north/*' --path sites/a --path sites/b, or list what is to be read in a kustomization.yaml",
		said(repo.sound(t).Warnings()))

	all := repo.sound(t, ".", "north/*", "sites/a", "sites/b")
	require.Empty(t, all.Warnings())
	require.Equal(t, []string{"policyset/ztp/t", "resources/lab", "site/a", "site/b", "site/x"}, ids(all))
	require.Empty(t, repo.with(kust, "resources: [n.yaml]").sound(t).Warnings())
}

func TestTheSuggestedPathStartsWhereTheGivenOnesDo(t *testing.T) {
	t.Parallel()
	dir := files{".git/HEAD": "", "fleet/north east/s.yaml": site("a")}.write(t)
	c, err := Checkout{Dir: filepath.Join(dir, "fleet")}.Load("lab")
	require.NoError(t, err)
	require.Contains(t, said(c.Warnings()), "in fleet/north east; give --path 'north east', or")
}

func TestAnEditThatMakesAnUnreadFileADefinitionIsNoticed(t *testing.T) {
	t.Parallel()
	repo := files{"n.yaml": namespace("n"), "a/s.yaml": "# soon\n"}
	require.Contains(t, said(repo.sound(t).Next(repo.with("a/s.yaml", site("a")).tree(t)).Warnings()), "definitions in a;")
}
