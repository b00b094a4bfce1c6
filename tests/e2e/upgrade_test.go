package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// spokeFault sets a fault of docs/sandbox.md, or clears it if value is empty.
func spokeFault(t *testing.T, e h.Env, site, fault, value string) {
	t.Helper()
	quoted := "null"
	if value != "" {
		quoted = fmt.Sprintf("%q", value)
	}
	e.Hub.Patch(t, "Namespace", "", site, fmt.Sprintf(`{"metadata":{"annotations":{"spoke.sandbox.ztpflow.io/%s":%s}}}`, fault, quoted))
}

// faultySite returns a Ready site whose spoke has had some faults from its first moment.
func faultySite(t *testing.T, e h.Env, site h.Site, faultsAndValues ...string) string {
	t.Helper()
	e.Hub.Apply(t, h.Namespace(site.Name))
	for pair := range slices.Chunk(faultsAndValues, 2) {
		spokeFault(t, e, site.Name, pair[0], pair[1])
	}
	e.Repo.Add(t, site)
	// The nodes after the third are workers.
	workers := regexp.MustCompile(`( +)- hostName: node[4-9].*\n`)
	e.Repo.Write(t, h.Files{site.File(): workers.ReplaceAllString(site.Definition(), "${0}${1}  role: worker\n")})
	e.Repo.Land(t)
	e.Await(t, site.ID(), contract.Ready)
	return site.Name
}

func awaitUpgrade(t *testing.T, e h.Env, site string, phase contract.UpgradePhase, conditions ...func(contract.UpgradeStatus) bool) (s contract.UpgradeStatus) {
	t.Helper()
	h.Await(t, fmt.Sprintf("the upgrade of %s to be %s", site, phase), func() error {
		answer := e.Get(t, "/api/v1/upgrades/"+site)
		if answer.Status != http.StatusOK {
			return h.Want(false, answer)
		}
		s = h.Decode[contract.UpgradeStatus](t, answer.Body)
		return h.Want(s.Phase == phase && !slices.ContainsFunc(conditions, func(holds func(contract.UpgradeStatus) bool) bool { return !holds(s) }), answer.Body)
	})
	return s
}

func upgradeSays(text string) func(contract.UpgradeStatus) bool {
	return func(s contract.UpgradeStatus) bool { return strings.Contains(s.Message, text) }
}

func awaitSiteFree(t *testing.T, e h.Env, site, version string) {
	t.Helper()
	e.Await(t, contract.Site(site), contract.Ready, func(s contract.Status) bool { return s.Upgrade == "" && s.Version == version })
}

func TestStorageBarsAMinorUpgradeAndStallsAPatchUntilItMoves(t *testing.T) {
	e := h.Shared(t)
	site := faultySite(t, e, h.Site{Name: "up-storage"}, "not-upgradeable", "storage", "hold", "storage")
	const storageSays = "alpha versions of the storage APIs are still installed"

	require.Contains(t, e.Run(t, "upgrade", "check", site, "--to", "4.19.3").Exits(t, 1).Stdout, storageSays)
	require.Contains(t, e.Run(t, "upgrade", "start", site, "--to", "4.19.3").Exits(t, 1).Stderr, storageSays)
	awaitSiteFree(t, e, site, "4.18.20")

	e.Run(t, "upgrade", "start", site, "--to", "4.18.21", "--deadline", "storage=1s").OK(t)
	watch := e.Launch(t, "upgrade", "watch", site)
	stalled := awaitUpgrade(t, e, site, contract.UpgradeOperators, upgradeSays("stalled on storage: it reports 4.18.20, not 4.18.21"),
		func(s contract.UpgradeStatus) bool { return len(s.Behind) == 4 })
	require.Equal(t, []string{"storage"}, stalled.Stuck)
	require.Equal(t, []string{"dns", "machine-config", "network", "storage"}, stalled.Behind)
	require.Empty(t, stalled.Unavailable)
	require.Regexp(t, `MESSAGE\nstorage +cause +4.18.20 +True +False +False +False`, e.Run(t, "upgrade", "get", site).OK(t).Stdout)
	watch.AwaitOutput(t, "stalled on storage")

	require.Contains(t, e.Run(t, "site", "deprovision", site, "--confirm", site).Exits(t, 1).Stderr, "upgrade")
	e.Post(t, "/api/v1/upgrades/"+site+"/start", `{"to":"4.18.22"}`).Is(t, http.StatusConflict)

	spokeFault(t, e, site, "hold", "")
	done := awaitUpgrade(t, e, site, contract.UpgradeCompleted)
	require.Equal(t, contract.UpgradeStateComplete, done.State)
	require.False(t, done.Stalled)
	watch.AwaitOutput(t, "✓ storage is at 4.18.21, after ")
	watch.AwaitOutput(t, "Completed: the cluster is at 4.18.21")
	awaitSiteFree(t, e, site, "4.18.21")
}

func TestAnIgnoredRequestIsReportedAsNotStartedAndCanBeWithdrawn(t *testing.T) {
	e := h.Shared(t)
	site := faultySite(t, e, h.Site{Name: "up-ignored"}, "request", "ignore")
	request := contract.UpgradeRequest{To: "4.18.21", Deadlines: contract.UpgradeDeadlines{Acceptance: "1s"}}
	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), contract.Site(site).String(), "", contract.CommandUpgrade, request))

	s := awaitUpgrade(t, e, site, contract.UpgradeRequesting, upgradeSays("stalled: the update has not started"))
	require.Equal(t, contract.UpgradeStateNotStarted, s.State)
	require.Contains(t, e.Run(t, "upgrade", "skip-operator", site, "storge").Exits(t, 1).Stderr, `"storge" is neither`)
	require.Contains(t, e.Run(t, "upgrade", "abort", site).OK(t).Stdout, "had not started, and is withdrawn")
	require.Nil(t, e.Hub.Spoke(t, site).Get(t, "config.openshift.io/v1/ClusterVersion", "", "version").Field("spec", "desiredUpdate"))
	awaitSiteFree(t, e, site, "4.18.20")
	e.Post(t, "/api/v1/upgrades/"+site+"/abort", "").Is(t, http.StatusNotFound)

	e.Deprovision(t, contract.Site(site))
	e.Post(t, "/api/v1/upgrades/"+site+"/start", `{"to":"4.18.21"}`).Is(t, http.StatusConflict)
}

func TestAMissingAPIIsNamedAndTheUpgradeCompletesOnceItIsServed(t *testing.T) {
	e := h.Shared(t)
	site := faultySite(t, e, h.Site{Name: "up-api"}, "missing-api", "machineosconfigs")
	const api = "machineosconfigs.machineconfiguration.openshift.io"
	e.Post(t, "/api/v1/upgrades/"+site+"/start", `{"to":"4.19.3","deadlines":{"operators":{"machine-config":"1s"}}}`).Is(t, http.StatusOK)

	s := awaitUpgrade(t, e, site, contract.UpgradeOperators, upgradeSays(api))
	require.Equal(t, []string{"machine-config"}, s.Stuck)
	require.Empty(t, s.PoolsPending, "the pools look finished")
	require.Equal(t, []string{api}, s.Diagnoses[0].MissingAPIs)
	require.Contains(t, e.Post(t, "/api/v1/upgrades/"+site+"/check", `{"to":"4.19.3"}`).Is(t, http.StatusOK).Body, api)

	spokeFault(t, e, site, "missing-api", "")
	require.Empty(t, awaitUpgrade(t, e, site, contract.UpgradeCompleted).Diagnoses)
	awaitSiteFree(t, e, site, "4.19.3")
	history := fmt.Sprint(e.History(t, contract.UpgradeWorkflowID(site)))
	require.Contains(t, history, "machine-config in ", "an operator's finish is in a summary")
	for _, private := range []string{"reflector.go", "certificate-authority-data", "token"} {
		require.NotContains(t, history, private)
	}
}

func TestATerminatedUpgradeSaysSoAndAnAuditFreesItsSite(t *testing.T) {
	e := h.Shared(t)
	site := faultySite(t, e, h.Site{Name: "up-terminated"}, "hold", "etcd")
	e.Post(t, "/api/v1/upgrades/"+site+"/start", `{"to":"4.18.21"}`).Is(t, http.StatusOK)
	running := awaitUpgrade(t, e, site, contract.UpgradeOperators)
	require.NoError(t, e.Temporal(t).TerminateWorkflow(t.Context(), contract.UpgradeWorkflowID(site), "", "a test"))
	ended := awaitUpgrade(t, e, site, contract.UpgradeAborted, upgradeSays("terminated in Temporal"))
	require.True(t, ended.Since.After(running.Since), "it ended when it was terminated")

	// The audit goes by Temporal's visibility store, which lags.
	h.Await(t, "an audit to free the site", func() error {
		require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), contract.RepoWorkflowID(h.RepoName), "", contract.SignalAudit, nil))
		status := e.Status(t, contract.Site(site))
		return h.Want(status.Upgrade == "", status)
	})
	e.Await(t, contract.Site(site), contract.Ready, h.Stalled, h.Says("update to 4.18.21"))
	spokeFault(t, e, site, "hold", "")
	e.Run(t, "upgrade", "start", site, "--to", "4.18.21", "--wait").OK(t)
}

func TestAKilledServerAndLateWorkersChangeNothingInAnUpgrade(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	site := faultySite(t, e, h.Site{Name: "up-killed", Nodes: 5}, "hold", "ingress", "hold-pool", "worker")
	e.Post(t, "/api/v1/upgrades/"+site+"/start", `{"to":"4.19.3"}`).Is(t, http.StatusOK)
	awaitUpgrade(t, e, site, contract.UpgradeOperators, func(s contract.UpgradeStatus) bool { return s.Message == "waiting on ingress" })

	e.Kill()
	spokeFault(t, e, site, "hold", "")
	e.Serve(t)
	s := awaitUpgrade(t, e, site, contract.UpgradePools, upgradeSays("waiting on pool worker: 0 of 2 machines"))
	require.Equal(t, "4.19.3", s.Version, "history says Completed")
	require.Equal(t, contract.UpgradeStateProgressing, s.State)

	spokeFault(t, e, site, "hold-pool", "")
	s = awaitUpgrade(t, e, site, contract.UpgradeCompleted)
	require.Len(t, s.Finished, s.OperatorsTotal+len(s.Pools))
	require.Len(t, e.Hub.Spoke(t, site).Get(t, "config.openshift.io/v1/ClusterVersion", "", "version").Field("status", "history"), 2)
	awaitSiteFree(t, e, site, "4.19.3")
}
