package e2e

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/tests/browser"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

func TestThePagesFollowASiteFromItsPoliciesToItsDeprovision(t *testing.T) {
	need.Program(t, "chromium")
	e := h.Shared(t)
	tab, site := browser.Open(t), h.Site{Name: "on-a-page"}
	tab.Go(e.URL + "/?q=" + site.Name)
	e.Repo.Add(t, h.Set{Name: "paged", Site: site.Name, Policies: []h.Policy{{Name: "clock", Wave: 7, Value: "ptp"}}})
	faultySite(t, e, site, "hold", "storage")
	tab.AwaitText("#rows tr", "on-a-page Ready")

	e.Run(t, "upgrade", "start", site.Name, "--to", "4.18.21", "--deadline", "storage=1s").OK(t)
	tab.AwaitText("#rows tr", "upgrade stalled on storage")
	tab.Go(e.URL + "/upgrades")
	tab.AwaitText("#upgrades tr", "on-a-page Operators stalled 4.18.21 storage")
	tab.Follow("#upgrades a[href$=on-a-page]")
	tab.AwaitText("#chart .stuck", "storage stuck")
	confirm := func(action string) {
		tab.Follow("a[href$='do=" + action + "']")
		tab.Click("#confirmation button:enabled")
	}
	confirm("abort")
	tab.AwaitText("#phase", "Aborted")
	tab.Follow("h1 a")
	tab.AwaitText("#phase", "half upgraded")
	confirm("start")
	tab.AwaitText("#phase", "upgrading")
	spokeFault(t, e, site.Name, "hold", "")
	awaitSiteFree(t, e, site.Name, "4.18.21")

	tab.Follow("#policies a[href$=paged]")
	tab.AwaitText(".policy", "Compliant 1 site on-a-page")
	tab.Follow(".policy a")
	tab.AwaitText("#policies tr", "paged-clock Compliant 7")
	tab.AwaitText("#timeline", "Installing took")
	tab.Follow("a[href$=deprovision]")
	tab.AwaitText("#doomed", "ClusterDeployment on-a-page/on-a-page")
	tab.Click("[name=reason]")
	tab.Press("lease ended" + kb.Tab + site.Name + kb.Enter)
	tab.AwaitText("#phase", "Deprovisioned")
	require.Equal(t, "lease ended", e.Await(t, site.ID(), contract.Deprovisioned).Deprovision.Reason)
	requireGone(t, e, site)
}
