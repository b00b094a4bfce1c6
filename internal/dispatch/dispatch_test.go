package dispatch

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var oslo = contract.Site("oslo")

func planOf(revisions Due) *gitrepo.Plan { return &gitrepo.Plan{Revisions: revisions} }

func TestAnAuditFindsWhatComparingCommitsCannot(t *testing.T) {
	current := contract.Revision{Repo: "north", Digest: "new"}
	inGit, empty, broken := planOf(Due{oslo: current}), planOf(nil), &gitrepo.Plan{Unreadable: []contract.Problem{{Cause: "not YAML"}}}
	running := func(repo string, bookmark wire.Bookmark) Fleet {
		return Fleet{oslo: {Summary: contract.Summary{Repo: repo}, Bookmark: bookmark}}
	}
	upToDate := running("north", wire.Bookmark{Stamp: current.Stamp(), Incarnation: "one"})
	ledger := func(repo, incarnation string, tombstone *contract.Confirmation, finished bool) *wire.Ledger {
		return &wire.Ledger{Owner: wire.Owner{Unit: oslo, Incarnation: incarnation}, Repo: repo, Tombstone: tombstone, Finished: finished}
	}
	only, gone, confirmed := []contract.UnitID{oslo}, Due{oslo: empty.Unknown(oslo)}, &contract.Confirmation{}
	for name, c := range map[string]struct {
		plan   *gitrepo.Plan
		fleet  Fleet
		ledger *wire.Ledger
		want   Findings
	}{
		"all agree":               {inGit, upToDate, ledger("north", "one", nil, false), Findings{}},
		"a terminated workflow":   {inGit, nil, ledger("north", "one", nil, false), Findings{Due: Due{oslo: current}}},
		"a lost revision":         {inGit, running("north", wire.Bookmark{Stamp: "old"}), nil, Findings{Due: Due{oslo: current}}},
		"only Temporal knows it":  {empty, upToDate, nil, Findings{Due: gone}},
		"only the hub knows it":   {empty, nil, ledger("north", "one", nil, false), Findings{Due: gone}},
		"a teardown was cut off":  {empty, nil, ledger("north", "one", confirmed, false), Findings{Due: gone}},
		"it was torn down":        {empty, nil, ledger("north", "one", confirmed, true), Findings{}},
		"its removal was taken":   {planOf(Due{oslo: {Removed: true}}), nil, nil, Findings{}},
		"a file is unreadable":    {broken, upToDate, nil, Findings{Due: Due{oslo: broken.Unknown(oslo)}, Again: true}},
		"a later incarnation":     {inGit, upToDate, ledger("north", "two", nil, false), Findings{Behind: only}},
		"an unknown tombstone":    {inGit, upToDate, ledger("north", "one", confirmed, false), Findings{Behind: only}},
		"an upgrade":              {inGit, running("north", wire.Bookmark{Stamp: current.Stamp(), Upgrade: "u"}), nil, Findings{Upgrading: only}},
		"another's workflow":      {empty, running("south", wire.Bookmark{Incarnation: "one", Upgrade: "u"}), ledger("south", "two", nil, false), Findings{}},
		"another's lost workflow": {empty, nil, ledger("south", "one", nil, false), Findings{}},
	} {
		var ledgers []*wire.Ledger
		if c.ledger != nil {
			ledgers = append(ledgers, c.ledger)
		}
		if c.want.Due == nil {
			c.want.Due = Due{}
		}
		require.Equal(t, c.want, Audit("north", c.plan, c.fleet, ledgers), name)
	}
}

func TestACommitIsDueOnlyToTheUnitsThatItChanges(t *testing.T) {
	same, edited, added := contract.Site("same"), contract.Site("edited"), contract.Site("added")
	before := planOf(Due{same: {Commit: "c1", Digest: "a"}, edited: {Commit: "c1", Digest: "a"}})
	after := planOf(Due{same: {Commit: "c2", Digest: "a"}, edited: {Commit: "c2", Digest: "b"}, added: {Commit: "c2", Digest: "a"}})
	require.Equal(t, []contract.UnitID{added, edited}, InOrder(Changed(before, after)))
}

func TestResourcesAreToldBeforePoliciesAndPoliciesBeforeSites(t *testing.T) {
	resources, policies := contract.Resources("z", ""), contract.PolicySet("y", "y")
	require.Equal(t, []contract.UnitID{resources, policies, oslo}, InOrder(Due{oslo: {}, policies: {}, resources: {}}))
}
