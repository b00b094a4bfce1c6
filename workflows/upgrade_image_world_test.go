package workflows

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const klusterletBackup = `{apiVersion: velero.io/v1, kind: Backup, metadata: {name: b}, spec: {includedNamespaces: [open-cluster-management-agent]}}
---
{apiVersion: velero.io/v1, kind: Restore, metadata: {name: r}, spec: {backupName: b}}
`

// seeded returns a request with a seed. The arguments are more fields of the request and of the seed, each with a comma after it.
func seeded(request, seed string) string {
	return `{` + request + `"to":"4.20.2","seed":{` + seed + `"image":"registry.example.com/seed:4.20.2","backups":["openshift-adp/platform"]}}`
}

// pivotHub hears of the spoke while its klusterlet runs.
type pivotHub struct {
	w        *upgradeWorld
	content  upgrade.Content
	policies []upgrade.SitePolicy
	// held is true while the ManagedCluster has disable-auto-import, and holds counts how often it got that.
	held  bool
	holds int
}

func (h *pivotHub) Site(_ context.Context, site string) (upgrade.HubSnapshot, error) {
	fleet := h.w.fleet
	return upgrade.HubSnapshot{Imported: true, Available: fleet.Heard(site), Version: fleet.System(site).Version, Policies: h.policies}, nil
}

func (h *pivotHub) Content(context.Context, contract.UpgradeSeed) (upgrade.Content, error) {
	return h.content, nil
}

func (h *pivotHub) HoldImport(_ context.Context, _ string, hold bool) error {
	if h.w.hubDown {
		return errors.New("the hub does not answer")
	}
	if h.held = hold; hold {
		h.holds++
	}
	return nil
}

func newImageWorld(t *testing.T, faultsAndValues ...string) *upgradeWorld {
	w := newUpgradeWorld(t, upgradeSingleNode, faultsAndValues...)
	// The spoke's certificates expire by the real clock.
	w.hub, w.start = &pivotHub{w: w}, time.Now()
	w.hub.content.ConfigMaps = map[string]map[string]string{"openshift-adp/platform": {"klusterlet.yaml": klusterletBackup}}
	return w
}

func (w *upgradeWorld) read(q wire.Query) (wire.Reading, error) {
	if !q.Request.ImageBased() {
		return w.client.Read(context.Background(), q)
	}
	hub, _ := w.hub.Site(context.Background(), "oslo")
	hub.Content = w.hub.content
	return w.client.ReadImageBased(context.Background(), q, hub)
}

// ends runs a request that nothing holds up. Whatever the outcome, the hub may import the cluster afterwards.
func (w *upgradeWorld) ends(request string, phase contract.UpgradePhase, says ...string) (s contract.UpgradeStatus) {
	w.t.Helper()
	w.upgrade(request, func() { s = w.reaches(phase, says...) })
	if w.t.Failed() {
		w.t.FailNow()
	}
	return s
}

func (w *upgradeWorld) reaches(phase contract.UpgradePhase, says ...string) contract.UpgradeStatus {
	w.t.Helper()
	w.after(50 * time.Minute)
	if phase.Ended() {
		require.False(w.t, w.hub.held, "disable-auto-import outlasts the upgrade")
	}
	return w.is(phase, says...)
}

// agentDid requires all that the Lifecycle Agent has done since the last call.
func (w *upgradeWorld) agentDid(events string) {
	w.t.Helper()
	w.settle()
	require.Equal(w.t, events, strings.Join(w.fleet.TakeEvents("oslo"), ", "))
}
