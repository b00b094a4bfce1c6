package dispatch

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestASiteOnAnotherHubIsToldOnlyWhatItHasNotHeard(t *testing.T) {
	t.Parallel()
	south, defined := contract.Hub{Name: "south", Added: true}, contract.Revision{Repo: "fleet", Digest: "v1"}
	heard := func(stamp string) wire.Running {
		return wire.Running{Bookmark: wire.Bookmark{Heard: []wire.Heard{{Hub: south, Repo: "fleet", Stamp: stamp}}}}
	}
	elsewhere := Fleet{
		contract.Site("held"): heard(defined.Stamp()), contract.Site("edited"): heard("older"), contract.Site("untold"): {},
		contract.Site("taken-back"): heard(defined.Stamp()), contract.Site("stranger"): {},
	}
	plan := &gitrepo.Plan{Revisions: Due{contract.Site("held"): defined, contract.Site("edited"): defined, contract.Site("untold"): defined}}
	due := Audit("fleet", plan, Fleet{}, nil).Due
	AuditElsewhere(south, "fleet", plan, elsewhere, due)
	require.Equal(t, []contract.UnitID{contract.Site("edited"), contract.Site("taken-back"), contract.Site("untold")}, InOrder(due))
	require.True(t, due[contract.Site("taken-back")].Removed)
}
