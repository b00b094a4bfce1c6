package review

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/validate"
)

func printed(t *testing.T, r Report) (text, markdown string) {
	var plain, marked strings.Builder
	require.NoError(t, WriteText(&plain, r))
	require.NoError(t, WriteMarkdown(&marked, r))
	return plain.String(), marked.String()
}

func TestWhatActsComesFirstAndSitesThatChangeAlikeAreOneEntry(t *testing.T) {
	t.Parallel()
	r := newRepo(t, 3, nil).after(files{
		"policies/du.yaml": template("du", "site: s1", "enforce"), "reference/extra-manifest/journal.yaml": with(journal, "small", "large"),
	})
	text, markdown := printed(t, r)
	assert.True(t, strings.HasPrefix(text, "!! ACTS AT ONCE ON 1 LIVE SITE\n  Policy ztp/du-config is enforced on 1 live site (s1).\n"), text)
	assert.True(t, strings.HasPrefix(markdown, "## ⚠️ Acts at once on 1 live site\n"), markdown)
	assert.Contains(t, markdown, "- 2 sites (`s0`, `s2`) change alike. In `s0`:\n  ```diff\n    ConfigMap s0/s0\n")
	assert.Contains(t, markdown, "- `ztp/du-config`: added, always enforcing. Reaches 1 site (`s1`).\n")
}

func TestNoFormatShowsASecret(t *testing.T) {
	t.Parallel()
	secrets := func(value string, more ...string) files {
		entries := append(more, wrapped("Secret", "in-policy", "stringData: {password: "+value+"}"))
		return files{
			"sites/bmc.yaml":                    object("Secret", "s0", "bmc") + "stringData: {password: " + value + "}",
			"reference/extra-manifest/key.yaml": object("Secret", "etc", "key") + "data: {key: " + value + "}",
			"policies/own.yaml":                 written("group: du", "enforce", "None", strings.Join(entries, ",")),
		}
	}
	r := newRepo(t, 1, secrets("hunter22")).after(secrets("hunter33", wrapped("Secret", "added", "data: {password: hunter44}")))
	text, markdown := printed(t, r)
	whole, err := json.Marshal(r)
	require.NoError(t, err)
	for _, output := range []string{text, markdown, string(whole)} {
		assert.NotContains(t, output, "hunter")
		assert.Equal(t, 7, strings.Count(output, "(secret)"), output)
	}
}

func TestTextFromGitStaysTextInMarkdown(t *testing.T) {
	t.Parallel()
	const text = "a`` @all\n```\n# <b>\x1b"
	fields := []apply.FieldChange{{Path: text, After: "1"}}
	_, markdown := printed(t, Report{
		Held:  []Hold{{contract.Site("s"), []string{text}}},
		Sites: []Unit{{UnitID: contract.Site(text), Change: Changed, Objects: []Object{{kube.ClusterRef("s"), Changed, fields}}}},
	})
	const span = "```` a`` @all ``` # <b>\\x1b ````"
	assert.Contains(t, markdown, "  - "+span+"\n")
	assert.Contains(t, markdown, "- "+span+" changes:\n  ````diff\n    ManagedCluster s\n  +   a`` @all ``` # <b>\\x1b: 1\n  ````\n")
}

func TestMarkdownStaysShortWhateverChanges(t *testing.T) {
	t.Parallel()
	var r Report
	var sites []string
	for i := range 2000 {
		sites = append(sites, fmt.Sprint(i, strings.Repeat("-site", 50)))
	}
	for i, name := range sites {
		fields := make([]apply.FieldChange, 20)
		for j := range fields {
			fields[j] = apply.FieldChange{Path: fmt.Sprint("field", i), Before: name, After: name}
		}
		objects := []Object{{kube.ClusterRef(name), Changed, fields}}
		r.Sites = append(r.Sites, Unit{UnitID: contract.Site(name), Change: Changed, Objects: objects})
		r.Held = append(r.Held, Hold{contract.Site(name), []string{fmt.Sprint("reason", i), name}})
		r.AtOnce = append(r.AtOnce, Action{Effect: Enforces, Object: kube.ClusterRef(name), Sites: sites[i:min(i+20, len(sites))]})
		r.Policies = append(r.Policies, Policy{Name: name, Change: Changed, Objects: objects, Reaches: sites[:20], Gains: sites[:20]})
		r.Problems = append(r.Problems, validate.Mistake{Problem: contract.Problem{Cause: name}})
	}
	r.Others = r.Sites
	var markdown strings.Builder
	require.NoError(t, WriteMarkdown(&markdown, r))
	assert.Less(t, markdown.Len(), 40_000)
	assert.Equal(t, 6, strings.Count(markdown.String(), "more, which `-o json` lists"))
}
