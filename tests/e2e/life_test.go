package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// On the stock hub ztpflow is the ServiceAccount of deploy/, with only its role.
func TestAWholeLifeNeedsOnlyTheShippedRights(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	var mark h.Mark
	// TALM is on or off for the whole hub, so the two lives take turns.
	for replicas, name := range []string{"without-talm", "with-talm"} {
		if replicas > 0 {
			e.Hub.Apply(t, h.TALM(replicas))
		}
		site := h.Site{Name: name}
		f := rolloutFleet{Env: e, set: h.Set{Name: name, Site: name, Policies: []h.Policy{{Name: "a", Wave: 10}, {Name: "b", Wave: 2}}}}
		f.Repo.Land(t, f.set)
		f.Ready(t, site)
		require.Equal(t, replicas > 0, f.Hub.Find(t, h.GroupUpgradeKind, "ztp-install", name) != nil)
		f.Doctor(t).OK(t)

		f.set.Policies = append(f.set.Policies, h.Policy{Name: "c", Wave: 20})
		f.Repo.Land(t, f.set)
		f.awaitReplica(t, name, "c", "inform", "NonCompliant")
		f.start(t, name, "sites: ["+name+"], policies: ["+name+"-c], maxConcurrency: 1")
		f.await(t, name, contract.RolloutCompleted, 1, 0)
		f.Hub.AwaitEnforced(t, name, f.set.Replica("b"), f.set.Replica("a"), f.set.Replica("c"))
		f.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool { return s.Rollout == "" })

		f.Run(t, "upgrade", "start", name, "--to", "4.18.21", "--wait").OK(t)
		awaitSiteFree(t, e, name, "4.18.21")
		e.Proxy.RequireNone(t, mark, forbidden)

		f.Deprovision(t, site.ID())
		awaitTeardown(t, e, site)
		// A teardown asks what else is in the namespace, and does without the kinds that it may not list.
		e.Proxy.RequireNone(t, mark, forbidden, func(r h.Request) bool { return r.Verb != "list" || r.Namespace != name })
		mark = e.Proxy.Mark()
	}
}

func forbidden(r h.Request) bool { return r.Status == http.StatusForbidden }
