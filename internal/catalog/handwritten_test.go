package catalog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func deployment(namespace, name string) string {
	return "apiVersion: hive.openshift.io/v1\nkind: ClusterDeployment\nmetadata: {name: " + name + ", namespace: '" + namespace +
		"'}\nspec: {clusterName: " + name + "}\n"
}

func managedCluster(name, labels string) string {
	return "apiVersion: cluster.open-cluster-management.io/v1\nkind: ManagedCluster\nmetadata: {name: " + name + ", labels: {" + labels + "}}\n"
}

const kirunaHost = `apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: node, namespace: kiruna}
spec: {bootMACAddress: "00:00:5e:00:53:07", bmc: {address: "redfish://bmc.example.com/1"}}
`

var byHand = files{
	"cluster.yaml": managedCluster("kiruna", "common: true"), "deployment.yaml": docs(namespace("kiruna"), deployment("kiruna", "kiruna")),
	"host.yaml": kirunaHost, "secret.yaml": secret("kiruna", "bmc"), "release.yaml": imageSet("4.18.1"),
}

func TestWhichPlainObjectsMakeASite(t *testing.T) {
	t.Parallel()
	for want, repo := range map[string]files{
		"resources/lab site/kiruna": byHand,
		"site/alone":                {"a.yaml": deployment("alone", "alone")},
		"site/imported":             {"a.yaml": docs(managedCluster("imported", ""), secret("imported", "auto-import-secret"))},
		"site/moved": {
			kust: "resources: [a.yaml]\nnamespace: moved\n", "a.yaml": docs(deployment("", "moved"), managedCluster("moved", ""), secret("", "bmc")),
		},
		"resources/lab": {
			"a.yaml": docs(deployment("shared", "other"), managedCluster("local-cluster", ""), managedCluster("hub", "local-cluster: true")),
		},
		"resources/lab site/oslo": {"a.yaml": docs(site("oslo"), managedCluster("oslo", ""))},
	} {
		assert.Equal(t, want, strings.Join(ids(repo.sound(t)), " "))
	}
}

func TestAHandWrittenSiteHasItsClusterAndAllInItsNamespace(t *testing.T) {
	t.Parallel()
	c := byHand.sound(t)
	objects := rendered(t, c, "site/kiruna")
	require.Equal(t, []string{
		"BareMetalHost kiruna/node", "ClusterDeployment kiruna/kiruna", "ManagedCluster kiruna", "Namespace kiruna", "Secret kiruna/bmc",
	}, names(objects))
	for _, object := range objects {
		assert.True(t, c.SiteDefines(object.Ref()), object.Ref())
	}
	assert.False(t, c.SiteDefines(rendered(t, c, "resources/lab")["ClusterImageSet release"].Ref()))

	u := unit(t, c, "site/kiruna")
	assert.Equal(t, "deployment.yaml", u.Path)
	assert.Equal(t, contract.Resources("lab", ""), u.Formerly())
	definition, _ := u.Definition()
	assert.Equal(t, map[string]string{"common": "true"}, definition.Labels)
	require.Len(t, definition.Hosts, 1)
	assert.Equal(t, "00:00:5e:00:53:07", definition.Hosts[0].MACs[0].Value)
}

func TestNoHalfOfAHandWrittenSiteIsApplied(t *testing.T) {
	t.Parallel()
	before := unit(t, byHand.sound(t), "site/kiruna")
	for _, name := range []string{"cluster.yaml", "deployment.yaml", "host.yaml", "secret.yaml"} {
		c := byHand.with(name, byHand[name]+"\t[").load(t)
		objects, problems := unit(t, c, "site/kiruna").Render(RenderOptions{})
		assert.Empty(t, objects, name)
		assert.Contains(t, said(problems), name)
		assert.NotEmpty(t, c.Hiding(before), name)
		assert.Len(t, rendered(t, c, "resources/lab"), 1, name)
	}
	assert.Len(t, rendered(t, byHand.with("release.yaml", "\t[").load(t), "site/kiruna"), 5)

	c := byHand.with("cluster.yaml", gone, "deployment.yaml", byHand["deployment.yaml"]+"\t[").load(t)
	assert.Len(t, rendered(t, c, "resources/lab"), 1, "its objects do not pass to resources")
}

func TestAnEditOfAHandWrittenSiteReachesOnlyThat(t *testing.T) {
	t.Parallel()
	before := byHand.sound(t)
	next := before.revise(byHand.with("cluster.yaml", managedCluster("kiruna", "common: false")).tree(t))
	require.NotNil(t, next)
	assert.Equal(t, "site/kiruna", changed(t, before, next))

	imported := files{"a.yaml": managedCluster("hub", "")}
	next = imported.sound(t).Next(imported.with("a.yaml", managedCluster("hub", "local-cluster: true")).tree(t))
	assert.Equal(t, []string{"resources/lab"}, ids(next))
}
