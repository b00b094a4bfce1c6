package hub_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
)

var farAhead = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// freeze holds the sites of a selector, and with none ends the fixture's freeze.
func (f *fixture) freeze(selector string) {
	_, err := store.AmendFreezes(f.Context(), f.outsider, func(whole *freeze.Record) error {
		record := &whole.Freezes
		record.Freezes = slices.DeleteFunc(record.Freezes, func(other contract.Freeze) bool { return other.Name == f.name })
		if selector != "" {
			record.Freezes = append(record.Freezes, contract.Freeze{Name: f.name, To: farAhead, Selectors: []string{f.named(selector)}})
		}
		return nil
	})
	require.NoError(f, err)
}

func TestAFreezeHoldsAnInstallAndANewNode(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	f.freeze("name=NAME,rack=a")
	changes := f.apply(siteYAML)
	require.Contains(t, changes.Waiting[0], f.named("the freeze NAME until 2100"))
	require.Equal(t, farAhead, changes.Thaws)
	require.True(t, f.exists(theBMCSecret))
	require.False(t, f.exists(theDeployment) || f.exists(theHost) || f.exists(theCluster))

	f.freeze("")
	require.Empty(t, f.apply(siteYAML).Waiting)
	f.freeze("name=NAME")
	require.Empty(t, f.apply(siteYAML).Waiting, "an install that has begun goes on")
	f.install()
	worker := kube.Ref(kube.Host, "NAME", "worker")
	changes = f.apply(siteYAML, workerYAML)
	require.Contains(t, changes.Held[0], "the install of node worker waits")
	require.True(t, changes.Unsettled)
	require.False(t, f.exists(worker))
	f.freeze("")
	require.Empty(t, f.apply(siteYAML, workerYAML).Held)
	require.True(t, f.exists(worker))
}

func TestAFreezeHoldsOnlyThePolicyChangesThatWouldActOnItsSites(t *testing.T) {
	few := enforcedYAML
	many, informs := edited(few, "tier: few", "tier: many"), edited(few, "Action: enforce", "Action: inform")
	prunes := edited(few, "severity: low", "pruneObjectBehavior: DeleteAll")
	for name, c := range map[string]struct {
		before, after string
		held          bool
	}{
		"edited":             {few, edited(few, "extra: 1", "extra: 2"), true},
		"turned to enforce":  {informs, few, true},
		"pruned":             {prunes, edited(prunes, "tier: few", "tier: none"), true},
		"informing":          {informs, edited(informs, "extra: 1", "extra: 2"), false},
		"for the other ones": {many, edited(many, "extra: 1", "extra: 2"), false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.accept(f.limited(c.before))
			f.freeze("fleet=NAME,tier=few")
			changes := f.accept(f.limited(c.after))
			require.Equal(t, c.held, changes.Frozen)
			require.Equal(t, c.held, len(f.takeObjectWrites()) == 0)
			f.freeze("")
			require.Empty(t, f.accept(f.limited(c.after)).Waiting)
			require.Equal(t, c.held, len(f.takeObjectWrites()) > 0)
		})
	}
}

func TestAnInstalledSitesImageSetIsItsWantedVersion(t *testing.T) {
	f := appliedSite(t)
	f.create(edited(imageSetYAML, "NAME", "NAME-new", "4.18.1", "4.19.2"))
	newer := edited(siteYAML, "imageSetRef: {name: NAME}", "imageSetRef: {name: NAME-new}")
	require.Contains(t, f.apply(newer).Held[0], "until the install is done")
	f.install()
	changes := f.apply(newer)
	require.Empty(t, changes.Held)
	require.Equal(t, "4.19.2", changes.VersionInGit)
	require.Equal(t, f.name, f.value(theInstall, "spec", "imageSetRef", "name"))
}

func TestNoInstallGoesBelowTheLastVersionUnconfirmed(t *testing.T) {
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	require.NoError(t, store.AmendLiving(t.Context(), f.hub, f.owner, func(l *store.Ledger) { l.LastVersion = "4.18.10" }))
	require.Equal(t, []string{"its image set in Git would install 4.18.1, and it last ran 4.18.10"}, f.apply(siteYAML).Unaccepted)
	require.False(t, f.exists(theDeployment))
	require.Empty(t, f.accept(f.request(siteYAML)).Waiting)

	for versions, says := range map[[2]string]string{
		{"4.18.10", ""}: "--downgrade-to 4.18.1", {"4.18.10", "4.18.2"}: "was confirmed to", {"4.18.10", "4.18.1"}: "", {"4.18.1", ""}: "",
	} {
		request := f.request(siteYAML)
		request.LastVersion, request.DowngradeTo = versions[0], versions[1]
		obstacles, err := apply.ObstaclesToReinstall(t.Context(), f.hub, request)
		require.NoError(t, err)
		if says == "" {
			require.Empty(t, obstacles)
		} else {
			require.Contains(t, obstacles[0], says)
		}
	}
}
