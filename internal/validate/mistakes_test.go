package validate

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/tests/need"
)

// loadFiles names the files 0.yaml, 1.yaml and so on.
func loadFiles(t *testing.T, withReference bool, files ...string) *catalog.Catalog {
	checkout := catalog.Checkout{Dir: t.TempDir()}
	if withReference {
		checkout.Reference = filepath.Join(need.Root(t), "examples", "reference")
	}
	for i, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(checkout.Dir, fmt.Sprint(i, ".yaml")), []byte(text), 0o600))
	}
	c, err := checkout.Load("lab")
	require.NoError(t, err)
	return c
}

// eightSites are sound but for some edits. In those, # stands for the site's number.
func eightSites(edits ...string) (files []string) {
	for i := range 8 {
		text := strings.NewReplacer(edits...).Replace(site("s#", "redfish://bmc#/Systems/1", "0#"))
		files = append(files, strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return files
}

func TestOneMistakeGivesOneMessage(t *testing.T) {
	t.Parallel()
	sound := eightSites()
	_, cluster, _ := strings.Cut(sound[0], "  clusters:\n")
	secret := func(namespace, name, kind string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, type: %s}", name, namespace, kind)
	}
	twoPolicies := strings.Replace(template("p", "site: none"), "}]", "}, {fileName: MirrorCatalog.yaml, policyName: other}]", 1)
	for want, files := range map[string][]string{
		`same MAC address (1.yaml:14), and 8 sites share it: "s0", "s1", `: eightSites("53:0#", "53:00"),
		"same BMC (1.yaml:12), and 8 sites share it":                       eightSites("bmc#", "bmc"),
		"is not a MAC address":                                             {strings.ReplaceAll(sound[0], "53:00", "53")},
		`did you mean "clusterLabels"? (also at 1.yaml:9, 2.yaml:9, `:      eightSites("clusterLabels", "clusterLables"),
		`0.yaml:10: spec.clusters[0].node: unknown field, so spec.clusters[0].nodes: the cluster has no master node; did you mean "nodes"?`: {
			strings.Replace(sound[0], "nodes:", "node:", 1),
		},
		`the site "s0" is also defined at`:                               {sound[0], sound[0], sound[0]},
		`"s0" is also defined`:                                           {sound[0] + cluster},
		`"Secret n/s" is also defined at`:                                {secret("n", "s", "a"), secret("n", "s", "b"), secret("n", "s", "c")},
		`the name "N" for a Namespace`:                                   {secret("N", "a", "a"), secret("N", "b", "a")},
		`spek: unknown field, so spec.baseDomain: the field is required`: {strings.Replace(houseInstance, "spec:", "spek:", 1)},
		`ignored; did you mean "baseDomain"?`:                            {strings.Replace(sound[0], "baseDomain", "baseDomian", 1)},
		`"S_0" cannot be a namespace's name`:                             {strings.Replace(sound[0], "clusterName: s0", "clusterName: S_0", 1)},
		`the name "P_1-config" for a Policy`:                             {strings.Replace(twoPolicies, "name: p", "name: P_1", 1)},
		`"boss" is not allowed`:                                          {strings.Replace(houseInstance, "bmcAddress", "role: boss\n    bmcAddress", 1)},
		"binds no site":                                                  {sound[0], twoPolicies},
		`"ConfigMap ztp-site/one" comes`:                                 eightSites("/v1", "/v2", "    nodes:", "    siteConfigMap: {name: one}\n    nodes:"),
	} {
		mistakes := Mistakes(Problems(loadFiles(t, true, files...)))
		if assert.Len(t, mistakes, 1, want) {
			assert.Contains(t, mistakes[0].String(), want)
		}
	}
	mistakes := Mistakes(Problems(loadFiles(t, false, append(sound, twoPolicies)...)))
	require.Len(t, mistakes, 1)
	assert.Contains(t, mistakes[0].String(), "--reference")
	assert.Len(t, mistakes[0].Also, 9)
}

func TestDifferentMistakesStayApart(t *testing.T) {
	t.Parallel()
	assert.Len(t, Mistakes(Problems(loadFiles(t, true, eightSites("53:0#", "53:00", "bmc#", "bmc")...))), 2)
	assert.Len(t, Mistakes(Problems(loadFiles(t, true, eightSites("53:0#", "5#")...))), 8)
	assert.Len(t, Mistakes(Problems(loadFiles(t, true, "{", "{"))), 2)
}

func TestOneSiteRendersWhateverIsWrongWithOthers(t *testing.T) {
	t.Parallel()
	sound := eightSites()
	c := loadFiles(t, true, sound[0], sound[1]+"\t{", strings.Replace(sound[2], "nodes:", "node:", 1), template("p", "site: s0"))
	objects, problems := RenderSome(c, c.Units()[1:2])
	require.Empty(t, problems)
	require.NotEmpty(t, objects)
	for _, o := range objects {
		assert.Contains(t, []string{o.GetName(), o.GetNamespace()}, "s0")
	}

	c = loadFiles(t, true, sound[0], "kind: Secret\nmetadata: {namespace: s0\n")
	objects, problems = RenderSome(c, c.Units())
	assert.Empty(t, objects)
	assert.Len(t, problems, 1)
}
