package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// rolloutFleet is a stack of Ready sites, on each of which the policies a and b are placed and
// have never been enforced.
type rolloutFleet struct {
	h.Env
	set h.Set
}

// fleetWideSet is a set that is bound to every site of the fleet.
type fleetWideSet struct{ h.Set }

func (s fleetWideSet) Files() h.Files {
	files := s.Set.Files()
	files[s.File()] = strings.Replace(files[s.File()], "{site: none}", "{fleet: rolling}", 1)
	return files
}

// startRolloutFleet makes groups of the given sizes. A site is named "<group>-<number>", and has the label "group".
func startRolloutFleet(t *testing.T, sizes map[string]int) rolloutFleet {
	return startRolloutFleetWith(t, h.Options{}, sizes)
}

func startRolloutFleetWith(t *testing.T, options h.Options, sizes map[string]int) rolloutFleet {
	f := rolloutFleet{
		Env: h.Start(t, options),
		set: h.Set{Name: "change", Policies: []h.Policy{{Name: "a", Wave: 1}, {Name: "b", Wave: 2}}},
	}
	var sites []h.Site
	for group, size := range sizes {
		for i := range size {
			site := h.Site{Name: fmt.Sprintf("%s-%d", group, i+1), Labels: map[string]string{"fleet": "rolling", "group": group}}
			sites = append(sites, site)
		}
	}
	f.Ready(t, sites...)
	f.Repo.Land(t, fleetWideSet{f.set})
	for _, site := range sites {
		f.awaitReplica(t, site.Name, "a", "inform", "NonCompliant")
		f.awaitReplica(t, site.Name, "b", "inform", "NonCompliant")
	}
	return f
}

func (f rolloutFleet) awaitReplica(t *testing.T, site, policy, remediation, compliance string) {
	t.Helper()
	f.Hub.Await(t, "Policy", site, f.set.Replica(policy), func(o *h.Object) bool {
		return strings.EqualFold(fmt.Sprint(o.Field("spec", "remediationAction")), remediation) && o.Field("status", "compliant") == compliance
	})
}

func rolloutFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "rollout.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// ownRollout writes a Rollout whose spec is the given entries of a YAML flow map.
func ownRollout(t *testing.T, name, spec string) string {
	return rolloutFile(t, fmt.Sprintf("apiVersion: ztpflow.io/v1\nkind: Rollout\nmetadata: {name: %s}\nspec: {%s}\n", name, spec))
}

func (f rolloutFleet) start(t *testing.T, name, spec string) {
	t.Helper()
	f.Run(t, "rollout", "start", "-f", ownRollout(t, name, spec)).OK(t)
}

// await waits for a phase, with so many sites succeeded and failed.
func (f rolloutFleet) await(t *testing.T, name string, phase contract.RolloutPhase, succeeded, failed int) (s contract.RolloutStatus) {
	t.Helper()
	h.Await(t, fmt.Sprintf("the rollout %s to be %s, with %d succeeded and %d failed", name, phase, succeeded, failed), func() error {
		body := f.Get(t, "/api/v1/rollouts/"+name).Is(t, http.StatusOK).Body
		s = h.Decode[contract.RolloutStatus](t, body)
		reached := s.Phase == phase && s.Succeeded == succeeded && s.Failed == failed
		require.False(t, s.Phase.Ended() && !reached, "wanted %s, and it has ended: %s", phase, body)
		return h.Want(reached, body)
	})
	return s
}

// requireResults takes each site's result as "<site> <result>", in the order of their names.
func (f rolloutFleet) requireResults(t *testing.T, name string, want ...string) {
	t.Helper()
	var results []string
	for _, site := range h.Decode[[]contract.RolloutSite](t, f.Run(t, "rollout", "report", name, "-o", "json").OK(t).Stdout) {
		results = append(results, site.Name+" "+string(site.Result))
	}
	require.Equal(t, want, slices.Sorted(slices.Values(results)))
}

// placing picks the writes of a placement that lists a site by name.
func placing(site string) func(h.Request) bool {
	return func(r h.Request) bool {
		return h.Writes(r) && h.Of("placementrules", "placements")(r) && strings.Contains(r.Body, `"`+site+`"`)
	}
}

// bound returns the sites that an enforcing binding of the set lists in its placement.
func (f rolloutFleet) bound(t *testing.T) (sites []string) {
	t.Helper()
	for _, binding := range enforcingBindings(t, f.Env, f.set) {
		if rule := f.Hub.Find(t, "PlacementRule", f.set.NS(), binding.GetName()); rule != nil {
			for _, name := range rule.Field("spec", "clusterSelector", "matchExpressions").([]any)[0].(map[string]any)["values"].([]any) {
				sites = append(sites, name.(string))
			}
		}
	}
	return sites
}

func (f rolloutFleet) requireWithdrawn(t *testing.T, sites ...string) {
	t.Helper()
	bound := f.bound(t)
	for _, site := range sites {
		require.NotContains(t, bound, site)
	}
}

// awaitBound reads the proxy's record, since a deadline may already have taken the site out again.
func (f rolloutFleet) awaitBound(t *testing.T, mark h.Mark, site string) {
	t.Helper()
	h.Await(t, "a placement that enforces on "+site, func() error {
		writes := f.Proxy.Since(mark, placing(site), succeeded)
		return h.Want(len(writes) > 0, writes)
	})
}

func (f rolloutFleet) takeOffline(t *testing.T, site string) {
	t.Helper()
	f.Hub.Fault(t, site, "spoke", "offline")
	f.Hub.Await(t, "ManagedCluster", "", site, holds("cluster.open-cluster-management.io/unreachable"))
}

// barUpgrade makes a site's preflight refuse or allow 4.19.3: a failure that needs no deadline.
func (f rolloutFleet) barUpgrade(t *testing.T, site string, barred bool) {
	t.Helper()
	spokeFault(t, f.Env, site, "not-upgradeable", map[bool]string{true: "storage"}[barred])
	h.Await(t, "the preflight of "+site, func() error {
		answer := f.Post(t, "/api/v1/upgrades/"+site+"/check", `{"to":"4.19.3"}`).Is(t, http.StatusOK)
		report := h.Decode[contract.UpgradeReport](t, answer.Body)
		return h.Want(slices.ContainsFunc(report.Findings, contract.UpgradeFinding.Blocks) == barred, report.Findings)
	})
}
