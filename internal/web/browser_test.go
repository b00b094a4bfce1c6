package web

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter"
	"github.com/ztpflow/ztpflow/tests/browser"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page in this `folder`")

var everyPage = []string{
	"/", "/sites/oslo-12", "/sites/bergen-3", "/sites/narvik-1/deprovision", "/upgrades", "/upgrades/bergen-3", "/rollouts", "/rollouts/spring",
	"/policysets", "/policysets/ztp-group/group-du", "/resources/default/policies", "/freezes", "/rollouts/spring?do=abort", "/sites/nowhere",
}

func TestEveryPageFitsItsWindowAndLoadsNothingFromElsewhere(t *testing.T) {
	t.Parallel()
	tab := browser.Open(t)
	for name, fleet := range map[string]*fakeFleet{"troubled": troubledFleet(), "3500": sampleFleet(3500), "observed": observedFleet(), "empty": emptyFleet()} {
		server, paths := fleet.serve(t), everyPage
		if fleet.upgrades == nil {
			paths = paths[:2]
		} else if name == "troubled" {
			paths = []string{"/", "/sites/bmc", "/sites/held", "/sites/stuck?do=force", "/rollouts/waiting", "/upgrades/oslo-12", "/freezes?do=freeze"}
		}
		for _, path := range paths {
			tab.Go(server + path)
			require.Empty(t, browser.Eval[[]string](tab, `performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(location.origin))`))
			grounds := map[string]bool{}
			for _, screen := range []struct {
				width  int64
				scheme string
			}{{1360, "light"}, {1360, "dark"}, {390, "light"}} {
				tab.Screen(screen.width, 900, screen.scheme)
				assert.LessOrEqual(t, browser.Eval[int64](tab, "document.documentElement.scrollWidth"), screen.width, "%s of fleet %s", path, name)
				grounds[browser.Eval[string](tab, "getComputedStyle(document.body).backgroundColor")] = true
				if *screenshots != "" {
					tab.Screen(screen.width, min(browser.Eval[int64](tab, "document.body.offsetHeight"), 1800), screen.scheme)
					tab.Screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s%s.%d-%s.png", name, strings.NewReplacer("/", "_", "?", "_").Replace(path), screen.width, screen.scheme)))
				}
			}
			require.Len(t, grounds, 2, "light and dark")
		}
	}
}

func TestTheFleetPageLeadsWithWhatNeedsAPersonByCause(t *testing.T) {
	t.Parallel()
	tab := browser.Open(t)
	tab.Go(sampleFleet(3500).serve(t))
	require.Equal(t, "15 of 3,500 sites need a person", tab.Text("h1"))
	require.Equal(t, []string{
		"BareMetalHost ‹host› has a registration error: cannot reach the BMC at ‹address›",
		"Upgrade " + storageStall,
		"ClusterImageSet openshift-4.19.4 does not exist",
		"Gone from Git, and nothing has been deleted",
		`spec.clusters[0].nodes[0].bootMACAddress: "b4:96:91" is not a MAC address`,
		"A change in Git is held back",
	}, tab.Texts("#attention .cause"))
	require.Contains(t, tab.Text("#attention"), "sites/hamar-040.yaml:31")
	require.Regexp(t, `^Last sync default at 7c41e09a \d+ min ago 3,503 units Git answers$`, tab.Text("#sync"))
	require.Equal(t, []string{"4.19.3", "4.18.9", "4.18.4", "4.17.21"}, tab.Texts("#versions a"))
	require.Equal(t, 3500, browser.Eval[int](tab, "document.querySelectorAll('#map a').length"))

	require.Equal(t, "Host error", tab.Texts("#attention .state")[0])

	tab.Click("#attention a[href*=cause]")
	tab.AwaitText("#pager", "1 to 8 of 8 sites")
	require.Equal(t, strings.Repeat("Blocked", 8), strings.Join(tab.Texts("#rows td:nth-child(2)"), ""))
}

func TestNoTwoStatesDifferOnlyByColour(t *testing.T) {
	t.Parallel()
	tab := browser.Open(t)
	tab.Go(sampleFleet(3).serve(t))
	shapes := map[string]string{}
	for _, s := range states {
		// A server that observes has no site that is ready.
		if s != stateSame {
			shape := browser.Eval[string](tab, `(mark => { mark.className = 'mark `+s.Key+`'; const s = getComputedStyle(mark); return s.clipPath + s.borderRadius })(document.querySelector('.mark'))`)
			require.NotContains(t, shapes, shape, s.Key)
			shapes[shape] = s.Key
		}
	}
}

func TestSearchAndMapWorkByKeyboardAndFiltersStayInTheURL(t *testing.T) {
	t.Parallel()
	tab, server := browser.Open(t), sampleFleet(3500).serve(t)
	tab.Go(server + "/?version=4.18.9")
	tab.Press("/BERGEN")
	tab.AwaitText("#pager", "1 to 1 of 1 site")
	require.Equal(t, "?q=BERGEN&version=4.18.9", browser.Eval[string](tab, "location.search"))
	require.Equal(t, "q", browser.Eval[string](tab, "document.activeElement.id"))
	tab.Go(server + "/?q=BERGEN&version=4.18.9")
	require.Equal(t, []string{"bergen-3"}, tab.Texts("#rows tbody th"))

	for range 50 {
		if tab.Press(kb.Tab); browser.Eval[bool](tab, "document.activeElement.matches('#map a')") {
			break
		}
	}
	tab.Press(kb.ArrowDown + kb.ArrowRight + kb.ArrowUp)
	require.Equal(t, "alta-002: Ready", tab.Text("#readout"))
	tab.Press(kb.Enter)
	tab.AwaitText("h1", "Site alta-002")
}

func TestEachPageShowsItsSubject(t *testing.T) {
	t.Parallel()
	tab, server := browser.Open(t), sampleFleet(3500).serve(t)
	tab.Go(server + "/sites/oslo-12")
	require.Regexp(t, `^Pending took 1 min\nBlocked took 12 min\nInstalling took 48 min\nConfiguring now, for \d+ min\nReady to come$`, tab.Text("#timeline li"))
	require.Regexp(t, `What it waits for \d+ min so far Policy ztp-group/group-du-tuning`, tab.Text("#now"))
	require.Contains(t, tab.Texts("#policies tr"), "group-du-tuning NonCompliant enforced 10 the PerformanceProfile is not as specified")
	require.Contains(t, tab.Text("#history tbody tr:last-child"), "by ran-team · Add the site on the harbour")
	require.Equal(t, "http://localhost:8233/namespaces/default/workflows/site%2Foslo-12", browser.Eval[string](tab, "document.querySelector('.actions a').href"))

	tab.Click("#policies a[href*=group-du]")
	tab.AwaitText("#compliance", "3,411 of 3,500 clusters")
	require.Regexp(t, `^ztp-group/group-du-tuning 3,411 of 3,500 clusters as of [\d:]+ UTC\nztp-group/group-du-ptp 3,499 of`, tab.Text(".policy header"))
	require.Regexp(t, `^Not compliant 88 sites the PerformanceProfile is not as specified oslo-12 alta-001 .* all 88\n`+
		`No verdict 1 site the cluster does not answer the hub, so no verdict counts bergen-3\nCompliant 3,411 sites .* all 3,411\n`, tab.Text(".groups > li"))
	tab.Click(".groups a.strong")
	tab.Await("document.querySelector('.groups .names').children.length === 88")
	tab.Click("nav a[href='/policysets']")
	tab.AwaitText("#sets tr", "ztp-group/group-du Ready 7c41e09a 3,411 of 3,500 89 clusters not compliant")

	tab.Click("nav a[href='/rollouts']")
	tab.Click("#rollouts tbody a")
	tab.AwaitText("#now", "1,000 succeeded 35 failed 1 stalled 50 running 2,414 pending")
	require.Equal(t, "Refused by preflight 35 sites alta-001 the pool master is degraded", tab.Texts("#causes tbody tr")[0])
	require.Contains(t, tab.Text("#now"),
		"Delivers OpenShift 4.19.3 The policy ztp-group/group-du-tuning, as in commit 7c41e09ab3 Started by kari Reason the spring release")
	require.Contains(t, tab.Text("#facts"), "Commands resume by ola, 46 h ago: the pool is mended")
	require.Regexp(t, `^Canaries as of .* Succeeded 2 sites alta-036 alta-037$`, tab.Text("#canaries"))
	require.Equal(t, []string{"Failed 35 sites", "Stalled 1 site", "Running 50 sites", "Pending 2,414 sites", "Succeeded 998 sites"},
		tab.Texts("#sites .groups > li > :first-child"))

	tab.Click("nav a[href='/upgrades']")
	tab.AwaitText("#upgrades tr", "bergen-3 Operators stalled 4.19.3 storage")
	tab.Click("#upgrades a")
	tab.AwaitText("#chart", "Not done, and not waited for now: network, dns, machine-config")
	require.Regexp(t, `^storage stuck, \d+ min$`, tab.Text("#chart .stuck"))
	require.Len(t, tab.Texts("#chart tbody tr"), 12)
	// It began 39 minutes into 82, and runs to the present.
	require.InDeltaSlice(t, []float64{39.0 / 82, 1}, browser.Eval[[]float64](tab, `(rect => {
		const bar = rect.getBoundingClientRect(), all = rect.parentNode.getBoundingClientRect();
		return [(bar.left - all.left) / all.width, (bar.right - all.left) / all.width];
	})(document.querySelector('#chart .stuck rect'))`), 0.05)
}

func TestAnOpenPageFollowsTheFleetAndKeepsTheFocus(t *testing.T) {
	t.Parallel()
	tab, fleet := browser.Open(t), sampleFleet(3)
	handler := fleet.handler(starter.HandlerOptions{})
	var down atomic.Bool
	tab.Go(serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	})))
	browser.Eval[bool](tab, "(window.held = document.querySelector('#rows a[href$=oslo-12]')).focus(), true")
	fleet.change(func() {
		fleet.site("oslo-12").Phase, fleet.site("oslo-12").Message = contract.Failed, "the disk is too small"
		delete(fleet.units, contract.Site("narvik-1"))
		fleet.add(contract.Site("alta-1"), contract.Installing, 0, "booting")
	})
	tab.AwaitText("#attention", "The disk is too small")
	require.Equal(t, []string{"oslo-12", "bergen-3", "alta-1"}, tab.Texts("#rows tbody th"))
	require.True(t, browser.Eval[bool](tab, "document.activeElement === window.held"), "the page was not loaded again")
	require.True(t, browser.Eval[bool](tab, `fetch('/').then(r => r.text()).then(html =>
		new DOMParser().parseFromString(html, 'text/html').getElementById('main').isEqualNode(document.getElementById('main')))`), "it is what a new load would show")

	down.Store(true)
	tab.AwaitText("#offline", "The server does not answer")
	down.Store(false)
	tab.AwaitText("#live", "Live")
	require.Empty(t, tab.Text("#offline"))

	fleet.change(func() { fleet.outages = []contract.Outage{{Part: contract.PartHub, Message: "the hub says <b>no</b>"}} })
	tab.AwaitText("#live", "Outage")
	require.Contains(t, tab.Text("main .outage"), "The hub says <b>no</b>.")
	fleet.change(func() { fleet.outages = nil })
	tab.AwaitText("#live", "Live")
}

func TestWithTheHubDownEveryPageSaysSoInOneSentence(t *testing.T) {
	t.Parallel()
	tab, fleet := browser.Open(t), sampleFleet(3500)
	fleet.outages = []contract.Outage{{Part: contract.PartHub, Since: before(2), Message: "the hub does not answer"}}
	for _, call := range []string{"History", "Policies", "Preview", "ReportCompliance", "ReportRollout", "Freezes"} {
		fleet.errs[call] = errors.New("read the hub: " + strings.Repeat("on and on: ", 80) + "connection refused")
	}
	server := fleet.serve(t)
	for path, says := range map[string]string{
		"/": "Unverified", "/sites/oslo-12": "History Cannot be read: see the outage above.", "/sites/narvik-1/deprovision": "takes no confirmation",
		"/policysets/ztp-group/group-du": "Not named 87 more are not compliant, or have given no verdict. The policies cannot be read: see the outage above.",
		"/rollouts/spring":               "Sites Cannot be read: see the outage above.", "/freezes": "Read the hub: connection refused",
	} {
		tab.Go(server + path)
		tab.AwaitText("main", says)
		require.Contains(t, tab.Text("main .outage"), "The hub does not answer.", path)
		require.NotContains(t, tab.Text("main"), "on and on", path)
		require.NotEqual(t, "Live", tab.Text("#live"), path)
	}
}

func TestDeprovisioningShowsWhatWillGoAndNeedsTheNameTyped(t *testing.T) {
	t.Parallel()
	tab, fleet := browser.Open(t), sampleFleet(3)
	server := fleet.serve(t)
	tab.Go(server + "/sites/narvik-1")
	tab.Click("a[href$=deprovision]")
	tab.AwaitText("#doomed", "BareMetalHost narvik-1/du-1.narvik.example.com")
	require.Contains(t, tab.Text("#others"), "Secret narvik-1/made-by-hand")

	tab.Click("[name=reason]")
	tab.Press("lease ended" + kb.Tab + "narvik-" + kb.Enter)
	tab.AwaitText("#refusal", "That is not the name. Type narvik-1 to confirm.")
	require.Empty(t, fleet.taken())
	tab.Press("1 " + kb.Enter)
	tab.AwaitText("#phase", "Detaching")
	require.Len(t, fleet.taken(), 1)
	command := fleet.taken()[0]
	require.Equal(t, contract.Command{Confirm: "narvik-1", Reason: "lease ended", Mode: contract.ModeDelete, By: command.By}, command)
	require.Empty(t, tab.Texts("a.danger"))
	tab.Go(server + "/sites/narvik-1/deprovision")
	require.Equal(t, "Nothing to confirm", tab.Text("h1"))

	tab.Go(server + "/sites/bergen-3/deprovision")
	tab.Click("[name=confirm]")
	tab.Press("bergen-3" + kb.Enter)
	tab.AwaitText("#refusal", "Refused: the upgrade u-1 holds it")

	tab.Go(server + "/sites/oslo-12/deprovision")
	tab.Click("a[href$=release]")
	tab.AwaitText("#doomed", "Nothing will be deleted")
	tab.Click("[name=confirm]")
	tab.Press("oslo-12" + kb.Enter)
	tab.AwaitText("#now", "Mode release")
}

func TestAnotherWebSiteCanLinkToAPageButNotDeprovision(t *testing.T) {
	t.Parallel()
	tab, fleet := browser.Open(t), sampleFleet(3)
	handler, answers := fleet.handler(starter.HandlerOptions{}), make(chan int, 1)
	server := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			handler.ServeHTTP(w, r)
			return
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		answers <- answer.Code
	}))
	other := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><a href="%s/sites/narvik-1">narvik-1</a>`, server)
	}))
	confirm := `fetch('` + server + `/api/v1/sites/narvik-1/deprovision', {method: 'POST', mode: 'no-cors', body: '{"confirm":"narvik-1"}'}).then(() => true)`

	tab.Go(strings.Replace(other, "127.0.0.1", "localhost", 1))
	browser.Eval[bool](tab, confirm)
	require.Equal(t, http.StatusForbidden, <-answers)
	require.Empty(t, fleet.taken())

	tab.Click("a")
	tab.AwaitText("h1", "Site narvik-1")
	browser.Eval[bool](tab, confirm)
	require.Equal(t, http.StatusOK, <-answers, "the same request from the page itself")
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `"'><img src=x onerror=alert(1)><b id=injected>&amp;</b></title>{{.}}`
	tab, fleet := browser.Open(t), sampleFleet(3)
	server := fleet.serve(t)
	requireText := func() {
		t.Helper()
		tab.AwaitText("main", markup)
		require.Zero(t, browser.Eval[int](tab, "document.querySelectorAll('main img, #injected').length"))
	}
	tab.Go(server)
	fleet.change(func() {
		for _, unit := range fleet.units {
			unit.Phase, unit.Message, unit.Version, unit.Path, unit.Held = contract.Blocked, markup, markup, markup, []string{markup}
		}
		fleet.add(contract.Resources("default", "a b?c#d%/"+markup), contract.Blocked, 0, "oddly named")
		fleet.repo.Error, fleet.preview.Notes = markup, []string{markup}
		fleet.history["oslo-12"].Events[0].Reason, fleet.policies["oslo-12"][0].Message = markup, markup
		fleet.upgrades["bergen-3"].Waits[1].Name = markup
		fleet.upgrades[markup] = contract.UpgradeStatus{}
		fleet.freezes.Freezes[0].Reason = markup
		rollout := fleet.rollouts["spring"]
		rollout.Message = markup
		fleet.rollouts["spring"] = rollout
	})
	tab.AwaitText("#attention", "Oddly named")
	requireText()
	tab.Click("#attention a[href^='/resources/default/a']")
	tab.AwaitText("h1", "a b?c#d%/"+markup)
	requireText()
	for _, path := range everyPage[:len(everyPage)-1] {
		tab.Go(server + path)
		requireText()
	}
}

func BenchmarkFleetPageInABrowser(b *testing.B) {
	tab, server := browser.Open(b), sampleFleet(10000).serve(b)
	const drawn = "new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))"
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			tab.Go(server)
			browser.Eval[bool](tab, drawn)
		}
	})
	b.Run("search", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			browser.Eval[bool](tab, fmt.Sprintf("history.replaceState(null, '', '/?q=%d'), import('/assets/live.js').then(live => live.refresh()).then(() => %s)", i, drawn))
		}
	})
}
