package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func signature(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

func percent(want int) h.Condition {
	return func(s contract.Status) bool { return s.Percent != nil && *s.Percent == want }
}

func TestPushAndWebhookTakeASiteToReady(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "pushed", Nodes: 3}
	e.Hub.Fault(t, site.Name, "hold", "40%")
	// After this, no look at Git is under way that could find the site by chance.
	e.Repo.Land(t)
	e.Repo.Add(t, site)
	commit := e.Repo.Push(t, "Add a site")

	body := fmt.Sprintf(`{"ref":"refs/heads/main","after":%q}`, commit)
	e.Post(t, "/webhooks/git", body, "X-GitHub-Event", "push", "X-Hub-Signature-256", signature("another secret", body)).Is(t, http.StatusUnauthorized)
	e.Get(t, h.Route(site.ID())).Is(t, http.StatusNotFound)
	e.Post(t, "/webhooks/git", body, "X-GitHub-Event", "push", "X-Hub-Signature-256", signature(h.WebhookSecret, body)).Is(t, http.StatusAccepted)

	e.Await(t, site.ID(), contract.Installing, percent(40), h.At(commit))
	watch := e.Launch(t, "site", "watch", site.Name)
	watch.AwaitOutput(t, "40%")
	h.Await(t, "Temporal's list to show the site under its phase", func() error {
		list, err := e.Temporal(t).ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{
			Query: "ZtpPhase = 'Installing' AND WorkflowId = 'site/pushed'",
		})
		if err != nil {
			return err
		}
		return h.Want(len(list.Executions) == 1, list)
	})

	e.Hub.ClearFault(t, site.Name, "hold")
	watch.AwaitOutput(t, string(contract.Ready))

	got := h.Decode[contract.Status](t, e.Run(t, "site", "get", site.Name, "-o", "json").OK(t).Stdout)
	require.Equal(t, contract.Ready, got.Phase)
	require.Equal(t, commit, got.Commit)
	require.Equal(t, site.File(), got.Path)
	h.Await(t, "the list to show the site as Ready", func() error {
		list := h.Decode[[]contract.Summary](t, e.Run(t, "site", "list", "-o", "json").OK(t).Stdout)
		return h.Want(slices.ContainsFunc(list, func(s contract.Summary) bool { return s.Name == site.Name && s.Phase == contract.Ready }), list)
	})
	require.Len(t, e.Hub.List(t, "BareMetalHost", site.Name), 3)
	require.Contains(t, e.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels(), "ztp-done")
	require.Contains(t, e.Hub.Get(t, "ConfigMap", site.Name, site.Name).Field("data"), "50-master-journal-size.yaml")

	// Up to the first host, the writes follow the sync waves.
	writes := e.Proxy.Since(0, h.Writes, h.About(site.Name))
	firstHost := slices.IndexFunc(writes, h.Of("baremetalhosts"))
	requireOrder(t, writes[:firstHost+1], "secrets", "clusterdeployments", "managedclusters", "baremetalhosts")
}

func TestHistoryHoldsNeitherSecretsNorManifests(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "discreet"}
	e.Ready(t, site)
	// The hub quotes the value in its refusal of this one.
	site.Extra = "apiVersion: v1\nkind: Secret\nmetadata: {name: odd, namespace: discreet}\nstringData: {token: [" + h.Password + "]}\n"
	e.Repo.Add(t, site)
	e.Repo.Push(t, "Add a malformed secret")
	output := e.Repo.Sync(t).Output()
	require.Contains(t, output, "discreet/odd")
	require.False(t, h.HoldsPassword(output), output)

	for _, workflow := range []string{site.ID().String(), contract.RepoWorkflowID(h.RepoName)} {
		history := fmt.Sprint(e.History(t, workflow))
		require.Contains(t, history, e.Repo.Git(t, "rev-parse", "HEAD"), "payloads must be legible for this test to see into them")
		require.False(t, h.HoldsPassword(history), workflow)
		require.NotContains(t, history, "redfish-virtualmedia", workflow)
	}
	e.Ready(t, h.Site{Name: site.Name})
}

// Re-applying an installed site used to fail with "cannot make uninstalled once installed".
func TestLabelChangeLeavesTheHubsOwnFieldsAlone(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "relabelled", Labels: map[string]string{"tier": "bronze", "trial": "true"}}
	e.Ready(t, site)
	e.Hub.Patch(t, "ManagedCluster", "", site.Name, `{"metadata":{"labels":{"added-by-hand":"yes"}}}`)
	want := e.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels()
	require.NotEqual(t, "auto-detect", want["vendor"])
	require.Subset(t, want, map[string]string{"name": site.Name, "ztp-done": ""})
	mark := e.Proxy.Mark()

	site.Labels = map[string]string{"tier": "gold"}
	commit := e.Repo.Land(t, site)

	want["tier"] = "gold"
	delete(want, "trial")
	require.Equal(t, want, e.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels())
	require.Equal(t, true, e.Hub.Get(t, "ClusterDeployment", site.Name, site.Name).Field("spec", "installed"))
	status := e.Status(t, site.ID())
	require.Equal(t, contract.Ready, status.Phase)
	require.Equal(t, commit, status.Commit)
	e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name), h.Not(h.Of("managedclusters")), h.Not(h.OfHistory))
	e.Proxy.RequireNone(t, 0, h.Writes, h.Of("clusterdeployments"), func(r h.Request) bool {
		return strings.Contains(r.Body, `"installed"`) || strings.Contains(r.Body, `"clusterMetadata"`)
	})
}

func TestChangeThatTheHubWouldRefuseIsHeldBackAndTheRestApplied(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "immutable"}
	e.Ready(t, site)

	site.ImageSet, site.Labels = "immutable-4.19.1", map[string]string{"tier": "gold"}
	e.Repo.Add(t, site)
	commit := e.Repo.Push(t, "Change the image set")
	require.Contains(t, e.Repo.Sync(t).Output(), site.Name)

	e.Await(t, site.ID(), contract.Ready, h.At(commit), names("imageSetRef"))
	require.Equal(t, "gold", e.Hub.Get(t, "ManagedCluster", "", site.Name).GetLabels()["tier"])
	require.Equal(t, h.DefaultImageSet, e.Hub.Get(t, "AgentClusterInstall", site.Name, site.Name).Field("spec", "imageSetRef", "name"))

	e.Hub.Apply(t, h.ImageSet(site.ImageSet, "4.19.1"))
	require.Empty(t, e.Await(t, site.ID(), contract.Ready, contract.Status.VersionDiffers).Held)
}

func TestFailedInstallShowsTheHubsOwnMessageAndRecovers(t *testing.T) {
	e := h.Shared(t)
	faults := []struct{ site, fault, message string }{
		{"install-error", "error", "cluster has hosts in error"},
		{"install-cancelled", "cancelled", "cluster installation was cancelled"},
	}
	for _, f := range faults {
		e.Hub.Fault(t, f.site, "install", f.fault)
		e.Repo.Add(t, h.Site{Name: f.site})
	}
	e.Repo.Land(t)

	for _, f := range faults {
		e.Await(t, contract.Site(f.site), contract.Failed, h.Says(f.message))
		require.Contains(t, e.Run(t, "site", "get", f.site).Stdout, f.message)
		e.Hub.ClearFault(t, f.site, "install")
	}
	for _, f := range faults {
		e.Await(t, contract.Site(f.site), contract.Ready)
	}
}

// The hub shows this fault only on the host, while the install looks merely slow.
func TestWrongBMCPasswordIsNamedUntilGitMendsIt(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "locked-out", NoSecrets: true}
	site.Extra = h.Documents(h.PullSecret(site.Name), h.BMCSecret(site.Name, "wrong"))
	e.Repo.Land(t, site)

	e.Await(t, site.ID(), contract.Installing, h.Says(site.Hosts()[0].Name, "HTTP 401 Unauthorized"))

	e.Ready(t, h.Site{Name: site.Name})
}

func TestPausedSiteChangesNothingUntilResumed(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "paused"}
	e.Ready(t, site)
	pauseOnRecord(t, e, site)
	mark := e.Proxy.Mark()

	site.Labels = map[string]string{"tier": "gold"}
	e.Repo.Add(t, site)
	e.Repo.Push(t, "Relabel")
	require.Contains(t, e.Repo.Sync(t).Output(), site.Name, "sync names the site that did not take the commit")
	passTime(t, e, "clock-1")

	require.True(t, e.Status(t, site.ID()).Paused)
	e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name))

	e.Run(t, "site", "resume", site.Name).OK(t)
	e.Hub.Await(t, "ManagedCluster", "", site.Name, labelled("tier", "gold"))
	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return !s.Paused })
}

func TestRetryPutsBackWhatWasChangedByHand(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "drifted", Labels: map[string]string{"tier": "gold"}}
	e.Ready(t, site)
	e.Hub.Patch(t, "ManagedCluster", "", site.Name, `{"metadata":{"labels":{"tier":"tin"}}}`)
	e.Hub.Delete(t, "KlusterletAddonConfig", site.Name, site.Name)

	e.Run(t, "site", "retry", site.Name).OK(t)

	e.Hub.Await(t, "ManagedCluster", "", site.Name, labelled("tier", "gold"))
	e.Hub.Await(t, "KlusterletAddonConfig", site.Name, site.Name)
}
