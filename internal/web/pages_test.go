package web

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter"
)

// watchFor keeps that many of every page open on a fake clock, and returns how often the fleet was asked.
func watchFor(t *testing.T, d time.Duration, copies int, delay time.Duration) (calls map[string]int) {
	synctest.Test(t, func(t *testing.T) {
		fleet := sampleFleet(3)
		fleet.delay = delay
		handler, end := fleet.handler(starter.HandlerOptions{}), time.Now().Add(d)
		var tabs sync.WaitGroup
		for i := range copies {
			for _, path := range []string{"/", fmt.Sprint("/?q=", i), "/sites/oslo-12", "/upgrades/bergen-3", "/rollouts/spring", "/policysets/ztp-group/group-du"} {
				tabs.Go(func() {
					for time.Sleep(2 * time.Second * time.Duration(i) / time.Duration(copies)); time.Now().Before(end); time.Sleep(2 * time.Second) {
						fetch(handler, path)
					}
				})
			}
		}
		tabs.Wait()
		time.Sleep(readTimeout)
		fleet.change(func() { calls = maps.Clone(fleet.calls) })
		time.Sleep(time.Hour)
		require.Equal(t, calls, fleet.calls, "nothing is read while no page is open")
	})
	return calls
}

func TestManyOpenPagesCostWhatOneDoes(t *testing.T) {
	one := watchFor(t, 20*time.Second, 1, 0)
	require.Equal(t, []int{10, 30, 1, 2, 2, 2}, []int{one["List"], one["Get"], one["History"], one["Policies"], one["ReportRollout"], one["ReportCompliance"]})
	require.Equal(t, one, watchFor(t, 20*time.Second, 20, 0))
}

func TestASlowListIsAskedForLessOften(t *testing.T) {
	require.Equal(t, 3, watchFor(t, 40*time.Second, 3, 3*time.Second)["List"])
}

func TestAPageSaysWhenItIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := sampleFleet(3)
		handler := fleet.handler(starter.HandlerOptions{})
		require.NotContains(t, requirePage(t, handler, "/", http.StatusOK), "banner\" role=\"alert\">")
		fleet.errs["List"], fleet.errs["Preview"], fleet.errs["History"] = errors.New("no Temporal"), errors.New("no hub"), errors.New("no hub")
		time.Sleep(freshStatus)
		page := requirePage(t, handler, "/", http.StatusOK)
		require.Contains(t, page, "no Temporal")
		require.Contains(t, page, "oslo-12")
		require.Contains(t, requirePage(t, handler, "/sites/oslo-12", http.StatusOK), "Cannot be read: no hub")
		require.NotContains(t, requirePage(t, handler, "/sites/oslo-12/deprovision", http.StatusOK), "<form", "no confirmation without the list")

		time.Sleep(2 * forgetAfter)
		require.NotContains(t, requirePage(t, handler, "/", http.StatusServiceUnavailable), "oslo-12")
	})
}

func TestAllClearIsSaidOnlyWhenAllWasRead(t *testing.T) {
	for call, headline := range map[string]string{"": "Nothing needs a person", "Repo": "No site is known", "ListUpgrades": "No site is known", "ListRollouts": "No site is known"} {
		fleet := emptyFleet()
		fleet.add(contract.Site("oslo-12"), contract.Ready, 0, "")
		fleet.errs[call] = errors.New("no worker")
		require.Contains(t, requirePage(t, fleet.handler(starter.HandlerOptions{}), "/", http.StatusOK), headline, call)
	}
}

func TestASiteThatAwaitsAdoptionNeedsNobodyAtNight(t *testing.T) {
	fleet := emptyFleet()
	fleet.add(contract.Site("oslo-12"), contract.Blocked, 0, "Argo CD tracks it").TrackedBy = "Argo CD"
	handler := fleet.handler(starter.HandlerOptions{})
	require.Contains(t, requirePage(t, handler, "/", http.StatusOK), "Nothing needs a person")
	require.Contains(t, requirePage(t, handler, "/sites/oslo-12", http.StatusOK), "ztpflow site adopt oslo-12")
}

func TestAnUnavailableSiteNeedsAPersonUnlessAnUpgradeRebootsIt(t *testing.T) {
	site := contract.Summary{Phase: contract.Ready, Unavailable: true}
	require.True(t, stateOf(site, contract.UpgradeSummary{}).needsPerson())
	require.False(t, stateOf(site, contract.UpgradeSummary{Site: "oslo-12"}).needsPerson())
}

func TestALargeChangeShowsItsBacklogAndItsQueue(t *testing.T) {
	fleet := emptyFleet()
	fleet.repo.Backlog, fleet.add(contract.Site("oslo-12"), contract.Pending, 0, "").Queued = 2400, 7
	page := requirePage(t, fleet.handler(starter.HandlerOptions{}), "/", http.StatusOK)
	require.Contains(t, page, "about 2,400 units yet to be told")
	require.Contains(t, page, ">queued<")
}

func TestAServerThatObservesShowsWhatItHas(t *testing.T) {
	handler := New(Observing(observedFleet()), Options{TemporalUI: "http://localhost:8233"})
	require.Contains(t, requirePage(t, handler, "/", http.StatusOK), "2 of 3 sites need a person")
	site := requirePage(t, handler, "/sites/oslo-12", http.StatusOK)
	require.Contains(t, site, "metadata.labels.group")
	for _, absent := range []string{"Deprovision", "Temporal", "History", "Policies", "Cannot be read"} {
		require.NotContains(t, site, absent)
	}
	require.Contains(t, requirePage(t, handler, "/rollouts", http.StatusOK), "No rollout")
	require.Contains(t, requirePage(t, handler, "/upgrades", http.StatusOK), "No upgrade")
	requirePage(t, handler, "/sites/oslo-12/deprovision", http.StatusNotFound)
}

func TestAnUnchangedPageIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := sampleFleet(30)
		handler := fleet.handler(starter.HandlerOptions{})
		tag := fetch(handler, "/").Header().Get("ETag")
		time.Sleep(freshStatus)
		require.Equal(t, http.StatusNotModified, fetch(handler, "/", "If-None-Match", tag).Code)
		fleet.site("oslo-12").Stalled = true
		time.Sleep(freshStatus)
		require.Equal(t, http.StatusOK, fetch(handler, "/", "If-None-Match", tag).Code)
	})
}

func TestWrongAddressesSaySo(t *testing.T) {
	handler := sampleFleet(3).handler(starter.HandlerOptions{})
	for path, status := range map[string]int{
		"/nothing": 404, "/sites/nowhere": 404, "/upgrades/oslo-12": 404, "/rollouts/autumn": 404, "/assets/none.js": 404,
		"/sites/oslo-12/deprovision?mode=prune": 400, "/?page=-1&sort=%00&state=none": 200, "/?page=99999999999999999999": 200,
	} {
		requirePage(t, handler, path, status)
	}
}

func TestTheTableFiltersSortsAndPages(t *testing.T) {
	fleet := emptyFleet()
	for i := range 120 {
		fleet.add(contract.Site(fmt.Sprintf("s-%03d", i)), contract.Ready, i, "available").Version = "4.10.0"
	}
	fleet.site("s-007").Version, fleet.site("s-100").Phase, fleet.site("s-100").Message = "4.9.0", contract.Failed, "No Disk"
	units, err := fleet.List(t.Context(), starter.Filter{})
	require.NoError(t, err)
	o := &overview{}
	o.addUnits(units, nil, nil)
	for query, want := range map[string]string{
		"": "s-100, 1-50 of 120", "sort=name": "s-000, 1-50 of 120", "sort=version": "s-007, 1-50 of 120", "sort=name&page=2": "s-050, 51-100 of 120",
		"sort=since&page=9": "s-100, 101-120 of 120", "q=disk+S-1": "s-100, 1-1 of 1", "phase=ready&q=s-10": "s-101, 1-9 of 9",
		"q=failed": "s-100, 1-1 of 1", "state=failed": "s-100, 1-1 of 1", "version=4.9.0": "s-007, 1-1 of 1", "q=7c41e09&state=ready": "s-000, 1-50 of 119",
	} {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		table := newTable(o, values)
		require.Equal(t, want, fmt.Sprintf("%s, %d-%d of %d", table.Rows[0].Name, table.First, table.Last, table.Matching), query)
	}
	require.Equal(t, "/?page=2&q=s#sites", newTable(o, url.Values{"q": {"s"}}).Next)
}

func TestACauseLeavesOutOnlyWhatNamesTheSite(t *testing.T) {
	for message, want := range map[string]string{
		"Secret oslo-1/bmc-oslo-1 does not exist":                   "Secret ‹site›/bmc-‹site› does not exist",
		"its machine belongs to oslo-12":                            "its machine belongs to oslo-12",
		"ClusterImageSet openshift-4.19.3 does not exist":           "ClusterImageSet openshift-4.19.3 does not exist",
		"BareMetalHost oslo-1/n7: no route to [fd00:1::7]:443":      "BareMetalHost ‹host›: no route to [‹address›]:443",
		"b4:96:91:aa:00:01 has been off since 2026-01-02T03:04:05Z": "‹address› has been off since ‹time›",
	} {
		require.Equal(t, want, generalize(message, contract.Site("oslo-1")))
	}
}

func TestAThousandCausesStillMakeAShortPage(t *testing.T) {
	fleet := emptyFleet()
	for i := range 1000 {
		fleet.add(contract.Site(fmt.Sprint("s-", i)), contract.Failed, 0, fmt.Sprint("fault ", i))
	}
	page := requirePage(t, fleet.handler(starter.HandlerOptions{}), "/", http.StatusOK)
	require.Contains(t, page, "992 more causes")
	require.Contains(t, page, "These are the first 100.")
}

func TestACommandToPasteQuotesItsName(t *testing.T) {
	status := contract.Status{Summary: contract.Summary{UnitID: contract.Resources("default", "it's $HOME"), Paused: true}}
	require.Equal(t, []string{`ztpflow resources resume 'default/it'\''s $HOME'`}, offersOf(t.Context(), unitActions(status)).Lines)
}

func TestAChartHasAFewTicksHoweverLongTheUpgrade(t *testing.T) {
	now := time.Now()
	for _, took := range []time.Duration{-time.Second, 0, 90 * time.Second, 3 * time.Hour, 3 * day, 400 * day} {
		ticks := chartOf(contract.UpgradeStatus{Started: now.Add(-took)}, now).Ticks
		require.Equal(t, tick{"0.00%", "start"}, ticks[0], took)
		require.LessOrEqual(t, len(ticks), 5, took)
	}
}

func TestASkippedOperatorStaysInTheChart(t *testing.T) {
	s := sampleUpgrade()
	s.Skipped = []contract.UpgradeOrder{{UpgradeCommand: contract.UpgradeCommand{Operator: "storage"}, WaitingSince: s.Waits[1].Since, At: s.Waits[1].Deadline}}
	s.Waits = s.Waits[:1]
	c := chartOf(s, time.Now())
	skipped := c.Bars[slices.IndexFunc(c.Bars, func(b bar) bool { return b.Name == "storage" })]
	require.Equal(t, statePaused, skipped.State)
	require.Equal(t, "30 min", span(skipped.Took))
	require.NotContains(t, c.Ahead, "storage")
}

func TestWhatDoesNotPassByItselfNeedsAPersonAndSaysWhatToDo(t *testing.T) {
	handler := troubledFleet().handler(starter.HandlerOptions{})
	fleet := requirePage(t, handler, "/", http.StatusOK)
	for site, advice := range map[string]string{"bmc": "Check the BMC", "half": "Follow the update again", "stuck": "force it"} {
		require.Contains(t, fleet, advice)
		page := requirePage(t, handler, "/sites/"+site, http.StatusOK)
		require.Contains(t, page, advice)
		require.NotContains(t, page, "late success")
	}
	require.Contains(t, requirePage(t, handler, "/rollouts/waiting", http.StatusOK), "<code>approve</code> starts the rest")
}

func TestAStaleUnitShowsItsErrorInEveryList(t *testing.T) {
	fleet := emptyFleet()
	set := fleet.add(contract.PolicySet("ztp", "du"), contract.Ready, 0, "applied")
	set.Stale, set.Params = true, contract.Params{"problem": "du.yaml:3: not valid YAML"}
	for _, path := range []string{"/", "/policysets"} {
		require.Contains(t, requirePage(t, fleet.handler(starter.HandlerOptions{}), path, http.StatusOK), "du.yaml:3: not valid YAML", path)
	}
}

func TestAnAnswerFromTheCacheGivesItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := sampleFleet(3)
		handler, read := fleet.handler(starter.HandlerOptions{}), time.Now().UTC().Format("15:04:05 UTC")
		first := fetch(handler, "/sites/oslo-12")
		require.Equal(t, "no-store", first.Header().Get("Cache-Control"))
		require.NotContains(t, first.Body.String(), "data-as-of")
		time.Sleep(2 * aged)
		fleet.change(func() { fleet.delay = time.Second })
		page := requirePage(t, handler, "/sites/oslo-12", http.StatusOK)
		require.Contains(t, page, `data-as-of="`+read)
		require.Regexp(t, `<h2>Policies</h2><span class="quiet as-of">as of <time[^>]*>`+read, page)
		fetch(handler, "/sites/oslo-12", "Accept", "text/html")
		time.Sleep(readTimeout)
		fleet.change(func() { require.Equal(t, 2, fleet.calls["Policies"], "opening the page reads them again") })
	})
}

func BenchmarkFleetPage(b *testing.B) {
	fleet := sampleFleet(10000)
	b.Run("after a new list", func(b *testing.B) {
		for b.Loop() {
			fetch(New(fleet, Options{}), "/", "Accept-Encoding", "gzip")
		}
	})
	b.Run("from the shared list", func(b *testing.B) {
		handler, size := New(fleet, Options{}), 0
		for b.Loop() {
			size = fetch(handler, "/", "Accept-Encoding", "gzip").Body.Len()
		}
		b.ReportMetric(float64(size)/1000, "kB")
	})
}

func TestUnitsWithOneReasonAreOneConcern(t *testing.T) {
	cause := func(site string, reason contract.Reason, params contract.Params) string {
		summary := contract.Summary{UnitID: contract.Site(site), Message: "as an older release put it for " + site, Reason: reason, Params: params}
		return sharedCause(&line{Summary: summary, State: stateStalled})
	}
	missing := func(site, what string) string {
		return cause(site, contract.ReasonMissingPrerequisites, contract.Params{"detail": what + " does not exist"})
	}
	require.Equal(t, missing("oslo", "Secret oslo/bmc"), missing("alta", "Secret alta/bmc"))
	require.NotEqual(t, missing("oslo", "Secret oslo/bmc"), missing("alta", "ClusterImageSet 4.19"))
	require.Equal(t, cause("oslo", contract.ReasonQueued, contract.Params{"place": "7"}), cause("alta", contract.ReasonQueued, contract.Params{"place": "8"}))
}
