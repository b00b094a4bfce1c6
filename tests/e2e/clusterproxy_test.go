package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

func TestASiteWithNoRouteIsUpgradedThroughTheProxyWhileItsTokenRotates(t *testing.T) {
	t.Parallel()
	const access, tokens = "ztpflow-access", "sandbox-token-"
	config := filepath.Join(t.TempDir(), "ztpflow.yaml")
	e := h.Start(t, h.Options{Flags: []string{"--config", config}, Before: func(s *h.Stack) { s.Hub.EnableClusterProxy(t, config) }})
	site := "no-route"
	// It is Ready only once its InstallPlan is approved.
	e.Repo.Add(t, h.Set{Name: "operators", Site: site, Policies: []h.Policy{{Name: "storage", Source: manualSubscription}}})
	faultySite(t, e, h.Site{Name: site}, "api", "unreachable", "hold", "ingress")
	examined := e.Doctor(t).OK(t).Stdout
	require.Contains(t, examined, "cluster-proxy answers")
	require.Contains(t, examined, "the API of the cluster no-route answers")
	// Its pivot loses the account and the role.
	seeded := faultySite(t, e, h.Site{Name: "no-route-seeded"}, "api", "unreachable")
	offerSeed(t, e)
	startSeeded(t, e, seeded).OK(t)

	e.Run(t, "upgrade", "start", site, "--to", "4.19.3", "--pre-cache-image", "talm/pre-cache:1").OK(t)
	awaitUpgrade(t, e, site, contract.UpgradeOperators, upgradeSays("waiting on ingress"))
	token := e.Hub.Get(t, "Secret", site, access).Field("data", "token")
	e.Hub.Fault(t, site, "rotate-token", "once")
	e.Hub.Await(t, "Secret", site, access, func(o *h.Object) bool { return o.Field("data", "token") != token })
	spokeFault(t, e, site, "hold", "")
	awaitUpgrade(t, e, site, contract.UpgradeCompleted)
	awaitSiteFree(t, e, site, "4.19.3")
	awaitUpgrade(t, e, seeded, contract.UpgradeCompleted)
	histories := fmt.Sprint(slices.Concat(e.History(t, contract.UpgradeWorkflowID(site)), e.History(t, contract.Site(site).String())))
	require.NotContains(t, histories+e.Servers[0].Output(), tokens)

	// The cluster never lets the ManifestWork go, and its namespace cannot go before that.
	e.Hub.Fault(t, site, "work", "ignored")
	e.Deprovision(t, contract.Site(site))
	e.Await(t, contract.Site(site), contract.Deprovisioned)
	for _, kind := range []string{h.AccountKind, h.WorkKind, "Secret"} {
		require.Nil(t, e.Hub.Find(t, kind, site, access), kind)
	}
}
