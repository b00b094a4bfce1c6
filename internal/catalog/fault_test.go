package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func hidden(before, after *Catalog) string {
	var all []string
	for _, u := range before.Units() {
		if len(after.Hiding(u)) > 0 {
			all = append(all, u.ID.Name)
		}
	}
	return strings.Join(all, " ")
}

func TestUnreadableIsNotAbsent(t *testing.T) {
	const typo = "\n\t{"
	list := func(generators string) string { return "resources: [secrets.yaml]\ngenerators: [" + generators + "]" }
	before := lab.sound(t)
	for name, c := range map[string]struct {
		repo files
		want string
	}{
		"unlisted":                       {lab.with("sites/"+kust, list("bergen.yaml")), ""},
		"unlisted beside a broken file":  {lab.with("sites/"+kust, list("bergen.yaml"), "sites/bergen.yaml", typo), "bergen"},
		"unlisted beside a new bad file": {lab.with("sites/"+kust, list("bergen.yaml, new.yaml"), "sites/new.yaml", site("new")+typo), ""},
		"a syntax error":                 {lab.with("sites/oslo.yaml", site("oslo")+typo), "oslo"},
		"a cluster with no name":         {lab.with("sites/oslo.yaml", strings.Replace(site("oslo"), "clusterName", "clustername", 1)), "oslo"},
		"a deleted file":                 {lab.with("sites/oslo.yaml", gone), "oslo"},
		"a slip in the entry":            {lab.with("sites/"+kust, list("bergen.yaml, osol.yaml")), "oslo"},
		"moved and broken":               {lab.with("sites/"+kust, list("bergen.yaml, o.yaml"), "sites/o.yaml", site("oslo")+typo), "oslo"},
		"a file of plain objects":        {lab.with("sites/secrets.yaml", typo), "lab oslo"},
		"an object defined twice":        {lab.with("policies/ns.yaml", docs(namespace("ztp"), namespace("ztp")+"spec: {}")), "lab"},
		"a kustomization":                {lab.with("sites/"+kust, typo), "lab bergen oslo"},
		"a deleted kustomization":        {lab.with("policies/"+kust, gone), "ztp/common ztp/oslo lab"},
		"a renamed, broken folder":       {lab.with(kust, "resources: [sites, rules]", "rules/"+kust, typo), "ztp/common ztp/oslo lab"},
		"a patch that fails":             {lab.with("policies/"+kust, lab["policies/"+kust]+"patches: [{target: {kind: Namespace}, patch: '- {op: remove, path: /x}'}]"), "lab"},
		"an emptied repository":          {files{"README.md": ""}, "ztp/common ztp/oslo lab bergen oslo"},
	} {
		assert.Equal(t, c.want, hidden(before, c.repo.load(t)), name)
	}
}

func TestAGlobHidesOnlyWhenItMatchesNothing(t *testing.T) {
	repo := files{"sites/a/s.yaml": site("a"), "sites/b/s.yaml": site("b")}
	before := repo.sound(t, "sites/*")
	require.Empty(t, hidden(before, repo.with("sites/a/s.yaml", gone).sound(t, "sites/*")))
	require.Equal(t, "a b", hidden(before, files{"README.md": ""}.load(t, "sites/*")))
}

func TestABrokenSitesSecretsDoNotPassToResources(t *testing.T) {
	c := lab.with("sites/oslo.yaml", site("oslo")+"\t{").load(t)
	require.Equal(t, []string{"Namespace ztp", "Secret shared/pull"}, names(rendered(t, c, "resources/lab")))
}

func TestASiteTypedInFullWidthLettersIsBrokenAndNotGone(t *testing.T) {
	before := files{"oslo.yaml": site("oslo")}
	oslo := before.sound(t).Units()[0]
	for usual, wide := range map[string]string{"SiteConfig": "ＳｉｔｅＣｏｎｆｉｇ", "ran.openshift.io/": "ｒａｎ.ｏｐｅｎｓｈｉｆｔ.ｉｏ/"} {
		after := before.with("oslo.yaml", strings.Replace(site("oslo"), usual, wide, 1))
		require.NotEmpty(t, after.load(t).Hiding(oslo), wide)
	}
}

func TestASiteThatMovesIntoAFileThatWasAlreadyBrokenIsNotGone(t *testing.T) {
	before := files{"a.yaml": site("a"), "b.yaml": site("b") + "\t{"}
	after := before.with("a.yaml", gone, "b.yaml", site("a", "b")+"\t{")
	require.Equal(t, "a", hidden(before.load(t), after.load(t)))
}
