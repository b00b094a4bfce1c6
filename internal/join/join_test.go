package join

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

var common = contract.PolicySet("ztp", "common")

func applied(hub string, c contract.Compliance) contract.Summary {
	return contract.Summary{UnitID: common, Hub: hub, Phase: contract.Ready, Reason: contract.ReasonApplied, Message: hub, Compliance: &c}
}

func TestASetHasItsComplianceForEachHubAndInTotal(t *testing.T) {
	north := applied("north", contract.Compliance{Clusters: 3, Compliant: 2, NonCompliant: []string{"oslo"}})
	south := applied("south", contract.Compliance{Clusters: 2, Compliant: 1, Unknown: []string{"rome"}})
	site := contract.Summary{UnitID: contract.Site("oslo"), Hub: "north"}
	units := Units([]contract.Summary{site, north, south})
	require.Len(t, units, 2)
	require.Equal(t, site, units[0])
	all := units[1]
	require.Equal(t, contract.Compliance{Clusters: 5, Compliant: 3, NonCompliant: []string{"oslo"}, Unknown: []string{"rome"}}, *all.Compliance)
	require.Contains(t, all.Message, "3 of 5")
	require.Empty(t, all.Hub)
	require.Equal(t, []*contract.Compliance{north.Compliance, south.Compliance}, []*contract.Compliance{all.Hubs[0].Compliance, all.Hubs[1].Compliance})
}

func TestASetIsNoFurtherThanOnItsWorstHub(t *testing.T) {
	north := contract.Status{Summary: applied("north", contract.Compliance{}), Unaccepted: []string{"enforces a"}}
	north.HeldBack, north.Removed, north.Outages = 1, true, []contract.Outage{{Part: contract.PartHub, Hub: "north"}}
	south := contract.Status{Summary: contract.Summary{UnitID: common, Hub: "south", Phase: contract.Blocked, Message: "no namespace", Stalled: true}}
	all := Statuses([]contract.Status{north, south})
	require.Equal(t, contract.Blocked, all.Phase)
	require.Equal(t, "on hub south: no namespace", all.Message)
	require.Equal(t, []string{"unverified", "stalled", "1 held"}, all.Conditions())
	require.Equal(t, []string{"on hub north: enforces a"}, all.Unaccepted)
	require.False(t, all.Removed)
	require.Equal(t, south, Statuses([]contract.Status{south}))
}

func TestASyncFailsIfItDoesOnAnyHub(t *testing.T) {
	waits, invalid := contract.NotTaken{UnitID: common, Reason: "waits"}, contract.NotTaken{UnitID: contract.Site("rome"), Invalid: true}
	all := Syncs([]contract.SyncResult{
		{Commit: "a", Units: 2, NotTaken: []contract.NotTaken{waits}, NotTakenCount: 1},
		{Commit: "a", Units: 3, NotTaken: []contract.NotTaken{waits, invalid}, NotTakenCount: 30},
		{Error: "hub west is out"},
	})
	require.Equal(t, contract.SyncResult{
		Commit: "a", Units: 5, NotTaken: []contract.NotTaken{invalid, waits}, NotTakenCount: 30, Error: "hub west is out",
	}, all)
	require.Contains(t, Syncs([]contract.SyncResult{{Commit: "a"}, {Commit: "b"}}).Error, "different commits")
}

func TestARepositoryIsAtTheCommitOfTheHubThatIsFurthestBehind(t *testing.T) {
	now := time.Now()
	all := Repos([]contract.RepoStatus{{Commit: "new", SyncedAt: now, Backlog: 60}, {Commit: "old", SyncedAt: now.Add(-time.Hour), Error: "out"}})
	require.Equal(t, contract.RepoStatus{Commit: "old", SyncedAt: now.Add(-time.Hour), Backlog: 60, Error: "out"}, all)
}
