package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

// onCheckout runs validate or diff on the working copy.
func onCheckout(t *testing.T, e h.Env, command string, args ...string) h.Result {
	t.Helper()
	return e.Run(t, append([]string{command, e.Repo.Dir, "--reference", filepath.Join(need.Root(t), "examples", "reference")}, args...)...)
}

func TestCommitCannotWriteATombstone(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "backed-up"}
	unchanged := untouched(t, e, site)
	incarnation := e.Status(t, site.ID()).Incarnation
	ledger := fmt.Sprintf(`{"format":1,"unit":{"kind":"site","name":%q},"incarnation":%q,"repo":"default","tombstone":{"mode":"delete","incarnation":%[2]q}}`,
		site.Name, incarnation)
	backup := h.Plain{Folder: "backup", YAML: fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: site.%s, namespace: ztpflow, labels: {ztpflow.io/ledger: site}}
data: {ledger.json: %q}
`, site.Name, ledger)}

	synced := pushAndSync(t, e, backup)
	e.Repo.Sync(t)

	require.False(t, hasTombstone(t, e, site.Name))
	require.Contains(t, synced.Exits(t, 1).Stdout, "backup/objects.yaml:1")
	require.Contains(t, onCheckout(t, e, "validate").Exits(t, 1).Output(), "backup/objects.yaml:1")
	e.Repo.Remove(t, backup.Folder)
	e.Repo.Land(t)
	unchanged()
}

func TestPatchThatCutsASiteOffOrPowersItDownIsHeld(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "patched"}
	e.Ready(t, site)
	host := site.Hosts()[0].Name

	synced := pushAndSync(t, e, h.Site{Name: site.Name, CutOff: true})

	require.Equal(t, true, e.Hub.Get(t, "ManagedCluster", "", site.Name).Field("spec", "hubAcceptsClient"))
	require.Equal(t, true, e.Hub.Get(t, "BareMetalHost", site.Name, host).Field("spec", "online"))
	require.Contains(t, synced.OK(t).Stdout, "`ztpflow site accept patched --confirm patched`")
	e.Await(t, site.ID(), contract.Ready, names("spec.hubAcceptsClient"), names("spec.online"))
	requireUnharmed(t, e, site)

	require.Contains(t, e.Run(t, "site", "accept", site.Name, "--confirm", site.Name).OK(t).Stdout, "would power the machine off")
	require.Equal(t, false, e.Hub.Get(t, "ManagedCluster", "", site.Name).Field("spec", "hubAcceptsClient"))
	require.Equal(t, false, e.Hub.Get(t, "BareMetalHost", site.Name, host).Field("spec", "online"))
	e.Repo.Land(t, site)
	require.Empty(t, e.Status(t, site.ID()).Held, "the way back needs no acceptance")
}

// enforcingPolicy is a hand-written Policy that always enforces one object on the clusters with a label.
func enforcingPolicy(namespace, label, template string) string {
	return fmt.Sprintf(`apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: by-hand, namespace: %[1]s}
spec:
  disabled: false
  remediationAction: enforce
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: by-hand}
        spec: {%[3]s}
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {name: by-hand, namespace: %[1]s}
spec: {clusterSelector: {matchLabels: {%[2]s}}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: by-hand, namespace: %[1]s}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: by-hand}
subjects: [{apiGroup: policy.open-cluster-management.io, kind: Policy, name: by-hand}]
`, namespace, label, template)
}

const operatorNamespace = "objectDefinition: {apiVersion: v1, kind: Namespace, metadata: {name: openshift-ptp}}"

func TestPolicyThatAlwaysEnforcesIsHeldBeyondTenSitesOrOnAPausedOne(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	var sites []h.Site
	for i := range 11 {
		sites = append(sites, h.Site{Name: fmt.Sprint("du-", i), Labels: map[string]string{"group": "du"}})
	}
	e.Ready(t, sites...)
	set := h.Set{Name: "du", Group: "du", Policies: []h.Policy{{Name: "clock", Wave: 1}}}
	e.Repo.Land(t, set)
	name, root := set.ID().Name, func() *h.Object { return e.Hub.Get(t, "Policy", set.NS(), set.Root("clock")) }

	set.Policies[0].Enforce = true
	e.Repo.Add(t, set)
	previewed := onCheckout(t, e, "diff", "--kubeconfig", e.Kubeconfig())
	synced := pushAndSync(t, e)

	require.Equal(t, "inform", root().Field("spec", "remediationAction"))
	page := e.Get(t, "/policysets/"+name).Is(t, http.StatusOK).Body
	for _, shown := range []string{previewed.Stdout, synced.Stdout, e.Run(t, "policyset", "get", name).Stdout, page} {
		require.Contains(t, shown, "11 installed sites")
	}
	e.Run(t, "policyset", "accept", name, "--confirm", name).OK(t)
	for _, site := range sites {
		e.Hub.AwaitEnforced(t, site.Name, set.Replica("clock"))
	}

	set.Policies[0].Value = "later"
	require.Contains(t, pushAndSync(t, e, set).Stdout, "11 installed sites")
	require.NotContains(t, root().String(), "later")

	ring := h.Set{Name: "ring", Namespace: set.NS(), Group: "ring", Policies: []h.Policy{{Name: "a", Enforce: true}}}
	e.Repo.Land(t, ring)
	for _, site := range sites {
		file := site.Name + "/kustomization.yaml"
		e.Repo.Write(t, h.Files{file: site.Files()[file] +
			`patches: [{target: {kind: ManagedCluster}, patch: '[{"op": "add", "path": "/metadata/labels/group", "value": "ring"}]'}]`})
	}
	require.Contains(t, pushAndSync(t, e).Stdout, "more than 10 further installed sites")
	for _, site := range sites {
		require.Equal(t, "du", e.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels()["group"])
		e.Repo.Add(t, site)
	}

	var perSite []h.Part
	for _, site := range sites {
		perSite = append(perSite, h.Set{Name: site.Name, Namespace: set.NS(), Site: site.Name, Policies: []h.Policy{{Name: "own", Enforce: true}}})
	}
	require.Contains(t, pushAndSync(t, e, perSite...).Stdout, "more than 10 with the other changes in Git")
	require.Len(t, e.Hub.List(t, "Policy", set.NS()), 2)
	for _, site := range sites {
		e.Repo.Remove(t, h.Set{Name: site.Name}.Folder())
	}

	e.Run(t, "site", "pause", sites[0].Name).OK(t)
	e.Hub.Await(t, "ConfigMap", "ztpflow", "site."+sites[0].Name, holds("paused"))
	removal := func(site h.Site) h.Plain {
		return h.Plain{Folder: "removal", YAML: enforcingPolicy(set.NS(), "site: "+site.Name, "object-templates: [{complianceType: mustnothave, "+operatorNamespace+"}]")}
	}
	require.Contains(t, pushAndSync(t, e, removal(sites[0])).Stdout, "1 is paused (du-0)")
	require.Nil(t, e.Hub.Find(t, "Policy", set.NS(), "by-hand"))
	e.Repo.Land(t, removal(sites[1]))
	e.Hub.Await(t, "Policy", sites[1].Name, set.NS()+".by-hand")
}

func TestEditThatMakesASpokePruneIsHeld(t *testing.T) {
	e := h.Shared(t)
	const namespace = "ztp-pruning"
	site := h.Site{Name: "pruned", Labels: map[string]string{"timing": "ptp"}}
	policy := enforcingPolicy(namespace, "timing: ptp", "pruneObjectBehavior: DeleteAll, object-templates: [{complianceType: musthave, "+operatorNamespace+"}]")
	objects := h.Plain{Folder: "pruning", YAML: h.Documents(h.Namespace(namespace), policy)}
	e.Repo.Add(t, objects)
	e.Ready(t, site)
	e.Hub.AwaitEnforced(t, site.Name, namespace+".by-hand")

	pushAndSync(t, e, h.Site{Name: site.Name}, h.Plain{Folder: objects.Folder, YAML: strings.Replace(objects.YAML, "disabled: false", "disabled: true", 1)})
	passTime(t, e, "clock-pruned")

	require.NotContains(t, e.Hub.Record(t, site.Name, "events"), "pruned namespaces")
	e.Await(t, site.ID(), contract.Ready, names("would delete that policy's objects"))
	e.Await(t, contract.Resources(h.RepoName, ""), contract.Blocked, h.Says("would delete objects on 1 installed site"))

	e.Repo.Land(t, objects)
	e.Run(t, "site", "accept", site.Name, "--confirm", site.Name).OK(t)
	e.Hub.Await(t, "ConfigMap", "ztpsim", site.Name, holds("pruned namespaces [openshift-ptp]"))
}

func TestObjectHasOneOwnerAcrossRepositories(t *testing.T) {
	t.Parallel()
	var south *h.Repo
	e := h.Start(t, h.Options{Before: func(s *h.Stack) { south = s.FollowAlso(t, "south") }})
	first, second := contract.Resources(h.RepoName, ""), contract.Resources("south", "")
	define := func(repo *h.Repo, name, imageSet string) h.Result {
		repo.Add(t, h.Plain{Folder: "images", YAML: h.Documents(imageSet, h.ImageSet("own-"+name, "4.18.20"))})
		repo.Push(t, "Change the image sets")
		return repo.Sync(t, "--repo", name)
	}
	agrees := func(s contract.Status) bool { return !s.Stale && s.HeldBack == 0 }
	define(e.Repo, h.RepoName, h.ImageSet("shared", "4.18.20")).OK(t)
	mark := e.Proxy.Mark()

	define(south, "south", h.ImageSet("shared", "4.18.20")).OK(t)
	synced := define(south, "south", h.ImageSet("shared", "4.18.21"))

	e.Proxy.RequireNone(t, mark, h.Writes, h.About("shared"))
	require.Contains(t, synced.Exits(t, 1).Stdout, first.String())
	require.Contains(t, e.Await(t, first, contract.Ready, h.Stale).Problems[0].Cause, second.String())

	define(south, "south", h.ImageSet("shared", "4.18.20")).OK(t)
	e.Await(t, first, contract.Ready, agrees)
	e.Proxy.RequireNone(t, mark, h.Writes, h.About("shared"))

	define(e.Repo, h.RepoName, "").OK(t)
	e.Hub.Await(t, "ClusterImageSet", "", "shared", holds(`"ztpflow.io/unit":"`+second.String()))
	e.Await(t, first, contract.Ready, agrees)
}
