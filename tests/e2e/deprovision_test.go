package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

// awaitTeardown waits for a site's end, and checks the way there as the proxy and the hub saw it.
func awaitTeardown(t *testing.T, e h.Env, site h.Site) contract.Confirmation {
	t.Helper()
	status := e.Await(t, site.ID(), contract.Deprovisioned)
	requireGone(t, e, site)

	deletes := e.Proxy.Since(0, h.Deletes, h.About(site.Name), succeeded)
	requireOrder(t, deletes, "managedclusters", "baremetalhosts", "clusterdeployments", "infraenvs")
	// The hub may get to the emptied namespace first.
	require.False(t, slices.ContainsFunc(deletes[:len(deletes)-1], h.Of("namespaces")), "%v", deletes)
	for _, r := range deletes {
		require.Contains(t, r.Body, `"uid"`, "%v has no precondition", r)
	}
	// Each step is over before the next begins.
	events, _ := e.Hub.Await(t, "ConfigMap", "ztpsim", site.Name, holds("deleted InfraEnv")).Field("data", "events").(string)
	for _, pair := range [][2]string{
		{"deleted ManagedCluster", "deleting BareMetalHost"},
		{"deleted BareMetalHost", "deleting ClusterDeployment"},
		{"deleted ClusterDeployment", "deleting InfraEnv"},
	} {
		require.Contains(t, events, pair[0])
		require.Less(t, strings.LastIndex(events, pair[0]), strings.Index(events, pair[1]), events)
	}
	for _, host := range site.Hosts() {
		require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+host.Name+".poweredOff"))
		require.Equal(t, "false", e.Hub.Record(t, site.Name, "host."+host.Name+".wiped"))
	}
	require.NotNil(t, status.Deprovision)
	return *status.Deprovision
}

func TestDeprovisionByAPI(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "by-api", Nodes: 3}
	check := untouched(t, e, site)
	route := h.Route(site.ID()) + "/deprovision"

	for _, body := range []string{``, `{}`, `{"confirm":"another"}`, `{"confirm":true}`, `{"confirm":"by-api","mode":"shred"}`, `by-api`} {
		require.Contains(t, []int{http.StatusBadRequest, http.StatusConflict}, e.Post(t, route, body).Status, body)
	}
	const confirmed = `{"confirm":"by-api","reason":"lease ended","by":"operations"}`
	e.Post(t, route, confirmed, "Origin", "https://elsewhere.example.com", "Sec-Fetch-Site", "cross-site").Is(t, http.StatusForbidden)
	e.Run(t, "site", "deprovision", site.Name).Exits(t, 2)
	require.NotZero(t, e.Run(t, "site", "deprovision", site.Name, "--confirm", "another").Code)
	require.Equal(t, contract.Ready, e.Status(t, site.ID()).Phase)
	check()

	e.Post(t, route, confirmed).Is(t, http.StatusOK)

	record := awaitTeardown(t, e, site)
	require.Equal(t, "lease ended", record.Reason)
	require.Contains(t, record.By, "operations")
	require.Equal(t, e.Repo.Git(t, "rev-parse", "HEAD"), record.Commit)
	e.Hub.Get(t, "ClusterImageSet", "", h.DefaultImageSet)
}

func TestDeprovisionByTrailer(t *testing.T) {
	e := h.Shared(t)
	site, kept := h.Site{Name: "by-trailer"}, h.Site{Name: "still-in-git"}
	e.Repo.Add(t, site)
	check := untouched(t, e, kept)
	e.Await(t, site.ID(), contract.Ready)

	e.Repo.Remove(t, site.Name)
	commit := e.Repo.Push(t, "Retire a site\n\nDeprovision: "+site.Name+"\nDeprovision: "+kept.Name)
	e.Repo.Push(t, "A later commit of the same push")
	require.Contains(t, e.Repo.Sync(t).Output(), kept.Name, "sync names the trailer that did not count")

	record := awaitTeardown(t, e, site)
	require.Equal(t, "trailer", record.Via)
	require.Equal(t, commit, record.Commit)
	require.Contains(t, record.By, "tests@example.com")
	require.Equal(t, contract.Ready, e.Status(t, kept.ID()).Phase)
	check()
}

func TestACommitConfirmsAtMostTenSites(t *testing.T) {
	e := h.Shared(t)
	// Sites without secrets stay Blocked, which spares eleven installs.
	sites := make([]h.Site, 11)
	for i := range sites {
		sites[i] = h.Site{Name: fmt.Sprintf("capped-%02d", i), NoSecrets: true}
	}
	addAndRemove := func(trailers []h.Site) h.Result {
		for _, site := range sites {
			e.Repo.Add(t, site)
		}
		e.Repo.Land(t)
		message := "Retire a region\n"
		for _, site := range trailers {
			message += "\nDeprovision: " + site.Name
		}
		for _, site := range sites {
			e.Repo.Remove(t, site.Name)
		}
		e.Repo.Push(t, message)
		return e.Repo.Sync(t)
	}

	require.Contains(t, addAndRemove(sites).Output(), "Deprovision")
	for _, site := range sites {
		require.Nil(t, e.Await(t, site.ID(), contract.PendingDeprovision).Deprovision)
	}
	e.Proxy.RequireNone(t, 0, h.Deletes, h.About("capped-"))

	addAndRemove(sites[:10])
	for _, site := range sites[:10] {
		e.Await(t, site.ID(), contract.Deprovisioned)
		require.Nil(t, e.Hub.Find(t, "Namespace", "", site.Name))
	}
	e.Await(t, sites[10].ID(), contract.PendingDeprovision)
	e.Proxy.RequireNone(t, 0, h.Deletes, h.About(sites[10].Name))
}

func TestDeprovisionByTemporalSignal(t *testing.T) {
	need.Program(t, "temporal")
	e := h.Shared(t)
	site := h.Site{Name: "by-signal"}
	check := untouched(t, e, site)
	signal := func(input ...string) {
		e.TemporalCLI(t, append([]string{"workflow", "signal", "-w", site.ID().String(), "--name", "deprovision"}, input...)...).OK(t)
	}

	var last contract.Refusal
	for _, input := range [][]string{{"--input", `{"confirm":"another"}`}, {"--input", `["by-signal"]`}, nil} {
		signal(input...)
		last = *e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool {
			return s.Refusal != nil && s.Refusal.At.After(last.At)
		}).Refusal
		require.Equal(t, contract.CommandDeprovision, last.Command)
		require.NotEmpty(t, last.Reason)
	}
	query := e.TemporalCLI(t, "workflow", "query", "-w", site.ID().String(), "--name", "status").OK(t)
	require.Contains(t, query.Stdout, `"refusal"`)
	check()

	signal("--input", `{"confirm":"by-signal","reason":"lease ended"}`)

	record := awaitTeardown(t, e, site)
	require.Equal(t, "signal", record.Via)
	require.Equal(t, "lease ended", record.Reason)
}

func TestStuckFinalizerIsNamedAndAPushDuringTeardownAppliesNothing(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "stuck"}
	e.Ready(t, site)
	e.Hub.Fault(t, site.Name, "stuck-finalizer", "BareMetalHost")
	e.Deprovision(t, site.ID())

	e.Await(t, site.ID(), contract.Deleting, h.Says(site.Hosts()[0].Name, "baremetalhost.metal3.io"), h.Stalled)
	mark := e.Proxy.Mark()
	site.Labels, site.Extra = map[string]string{"tier": "gold"}, h.ConfigMap(site.Name, "late", "x")
	e.Repo.Add(t, site)
	passTime(t, e, "clock-4")

	require.Equal(t, contract.Deleting, e.Status(t, site.ID()).Phase)
	require.Nil(t, e.Hub.Get(t, "InfraEnv", site.Name, site.Name).GetDeletionTimestamp())
	e.Hub.ClearFault(t, site.Name, "stuck-finalizer")
	awaitTeardown(t, e, site)
	e.Proxy.RequireNone(t, mark, h.Writes, h.Not(h.Deletes), h.About(site.Name), h.Not(inOwnNamespace))
}

func inOwnNamespace(r h.Request) bool {
	return r.Namespace == "ztpflow" || r.Resource == "namespaces" && r.Name == "ztpflow"
}

// The ManagedCluster is the object that no deletion of the namespace would take along.
func TestApplyInFlightWhenTeardownBeginsLeavesNothing(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "overtaken"}
	hold := e.Proxy.Hold(t, h.Writes, h.Of("managedclusters"), h.About(site.Name))
	e.Repo.Add(t, site)
	e.Repo.Push(t, "Add a site")
	e.Run(t, "sync").OK(t)
	hold.Await(t)

	e.Deprovision(t, site.ID())
	h.Await(t, "the tombstone", func() error { return h.Want(hasTombstone(t, e, site.Name), "none") })
	hold.Release()

	e.Await(t, site.ID(), contract.Deprovisioned)
	require.NotEmpty(t, e.Proxy.Since(0, h.Writes, h.Not(h.Deletes), h.Of("managedclusters"), h.About(site.Name), succeeded),
		"the held write must have created the object, or the test shows nothing")
	requireGone(t, e, site)
}

func TestDryRunListsWhatWouldGoAndDeletesNothing(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "rehearsed"}
	check := untouched(t, e, site)
	e.Hub.Apply(t, h.ConfigMap(site.Name, "left-by-a-colleague", "notes"))

	preview := h.Decode[contract.Preview](t, e.Run(t, "site", "deprovision", site.Name, "--dry-run", "-o", "json").OK(t).Stdout)

	var listed, ours []string
	for _, ref := range preview.Delete {
		listed = append(listed, ref.String())
	}
	for ref := range e.Hub.Inventory(t, site.ID()) {
		ours = append(ours, ref)
	}
	require.ElementsMatch(t, ours, listed)
	require.Equal(t, "Namespace "+site.Name, listed[len(listed)-1])
	require.Contains(t, fmt.Sprint(preview.Others), "left-by-a-colleague")
	require.Contains(t, e.Run(t, "site", "deprovision", site.Name, "--dry-run").OK(t).Stdout, "left-by-a-colleague")

	e.Hub.Patch(t, "Namespace", "", site.Name, `{"metadata":{"annotations":{"open-cluster-management.io/retain-namespace":""}}}`)
	retained := e.Run(t, "site", "deprovision", site.Name, "--dry-run").OK(t).Stdout
	require.NotContains(t, retained, "left-by-a-colleague")
	require.Contains(t, retained, "Secret rehearsed/rehearsed-admin-kubeconfig")
	require.Contains(t, retained, "Secret rehearsed/rehearsed-admin-password")
	require.Equal(t, contract.Ready, e.Status(t, site.ID()).Phase)
	check()
}

func TestReleaseLeavesTheSiteOnTheHubAndStopsManagingIt(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "released"}
	e.Ready(t, site)
	before := e.Hub.Inventory(t, site.ID())

	e.Run(t, "site", "deprovision", site.Name, "--confirm", site.Name, "--mode", "release", "--wait").OK(t)
	require.Empty(t, e.Hub.Inventory(t, site.ID()), "no object keeps our marks")
	require.NotContains(t, e.Hub.Get(t, "ManagedCluster", "", site.Name).String(), `"manager":"ztpflow"`)
	mark := e.Proxy.Mark()
	site.Labels = map[string]string{"tier": "gold"}
	e.Repo.Add(t, site)
	passTime(t, e, "clock-5")

	require.Equal(t, contract.ModeRelease, e.Await(t, site.ID(), contract.Deprovisioned).Deprovision.Mode)
	e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name), h.Not(inOwnNamespace))
	require.Equal(t, true, e.Hub.Get(t, "ClusterDeployment", site.Name, site.Name).Field("spec", "installed"))

	e.Run(t, "site", "reprovision", site.Name, "--confirm", site.Name).OK(t)
	e.Hub.Await(t, "ManagedCluster", "", site.Name, labelled("tier", "gold"))
	e.Await(t, site.ID(), contract.Ready)
	require.Equal(t, before, e.Hub.Inventory(t, site.ID()))
	require.Equal(t, "1", e.Hub.Record(t, site.Name, "installs"))
}

func TestDeprovisionedSiteStaysSoUntilReprovisioned(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "reborn"}
	e.Ready(t, site)
	first := e.Status(t, site.ID()).Incarnation
	e.Run(t, "site", "deprovision", site.Name, "--confirm", site.Name, "--wait").OK(t)
	requireGone(t, e, site)

	// Neither a removal and its revert, nor a retry, may reinstall a running machine.
	e.Repo.Remove(t, site.Name)
	e.Repo.Land(t)
	e.Repo.Land(t, site)
	e.Run(t, "site", "retry", site.Name).Exits(t, 1)
	passTime(t, e, "clock-6")
	require.Equal(t, contract.Deprovisioned, e.Status(t, site.ID()).Phase)
	requireGone(t, e, site)

	e.Run(t, "site", "reprovision", site.Name, "--confirm", site.Name).OK(t)

	second := e.Await(t, site.ID(), contract.Ready).Incarnation
	require.NotEqual(t, first, second)
	require.Equal(t, second, e.Hub.Get(t, "ClusterDeployment", site.Name, site.Name).GetLabels()["ztpflow.io/incarnation"])
	require.Equal(t, "2", e.Hub.Record(t, site.Name, "installs"))
	require.False(t, hasTombstone(t, e, site.Name))
}

func TestResourcesGoneFromGitAreHeldUntilDeprovisioned(t *testing.T) {
	e := h.Shared(t)
	unit := contract.Resources(h.RepoName, h.PlainFolder)
	e.Repo.Land(t, h.Plain{Folder: h.PlainFolder, YAML: h.Documents(h.Namespace("commons"), h.ConfigMap("commons", "settings", "x"))})
	e.Await(t, unit, contract.Ready)

	e.Repo.Write(t, h.Files{h.PlainFolder + "/kustomization.yaml": h.Kustomization(nil, nil)})
	e.Repo.Land(t)
	e.Await(t, unit, contract.PendingDeprovision)
	e.Proxy.RequireNone(t, 0, h.Deletes, h.About("commons"))

	e.Run(t, "resources", "deprovision", unit.Name, "--confirm", unit.Name, "--wait").OK(t)
	require.Empty(t, e.Hub.Inventory(t, unit))
	requireOrder(t, e.Proxy.Since(0, h.Deletes, h.About("commons")), "configmaps", "namespaces")
}
