package dispatch

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestACommitHasNoOutcomeUntilEveryUnitIsToldOrItsOwnSyncFails(t *testing.T) {
	before := contract.RepoStatus{Commit: "c1", Head: "c2", Served: 4, Error: "Git is down"}
	for name, c := range map[string]struct {
		now  contract.RepoStatus
		want bool
	}{
		"an earlier sync's error": {before, false},
		"being dispatched":        {contract.RepoStatus{Commit: "c1", Head: "c2"}, false},
		"units are left to tell":  {contract.RepoStatus{Commit: "c2", Head: "c2", Backlog: 9000}, false},
		"all are told":            {contract.RepoStatus{Commit: "c2", Head: "c2"}, true},
		"a new error":             {contract.RepoStatus{Commit: "c1", Head: "c2", Served: 4, Error: "busy"}, true},
		"the same error again":    {contract.RepoStatus{Commit: "c1", Head: "c2", Served: 5, Error: "Git is down"}, true},
	} {
		require.Equal(t, c.want, HeadIsDealtWith(before, c.now), name)
	}
}

func TestAnInvalidUnitIsListedBeforeAnyNumberThatOnlyWait(t *testing.T) {
	invalid := contract.NotTaken{UnitID: contract.Site("z"), Invalid: true}
	reasons := map[contract.UnitID]contract.NotTaken{invalid.UnitID: invalid}
	for i := range 2 * contract.MaxListed {
		id := contract.Site(fmt.Sprintf("a%02d", i))
		reasons[id] = contract.NotTaken{UnitID: id}
	}
	listed := InvalidFirst(reasons)
	require.Len(t, listed, contract.MaxListed)
	require.Equal(t, []contract.NotTaken{invalid, {UnitID: contract.Site("a00")}}, listed[:2])
}

func TestASyncAsksEveryUnitThatIsNotPlainlyAtTheCommit(t *testing.T) {
	revision := contract.Revision{Repo: "north", Digest: "new"}
	fleetWith := func(change func(*wire.Running)) Fleet {
		unit := wire.Running{Summary: contract.Summary{Repo: "north", Digest: "new", Phase: contract.Ready}}
		unit.Stamp = revision.Stamp()
		change(&unit)
		return Fleet{oslo: unit}
	}
	plan, fine := planOf(Due{oslo: revision}), fleetWith(func(*wire.Running) {})
	require.Empty(t, Unconfirmed("north", plan, fine))
	require.Empty(t, Unconfirmed("south", planOf(nil), fine), "it is another repository's")
	require.NotEmpty(t, Unconfirmed("north", planOf(nil), fine), "it has yet to hear that it is gone")
	require.NotEmpty(t, Unconfirmed("north", plan, nil), "it is not listed yet")
	for name, change := range map[string]func(*wire.Running){
		"not told":    func(u *wire.Running) { u.Stamp = "old" },
		"not applied": func(u *wire.Running) { u.Digest = "old" },
		"stale":       func(u *wire.Running) { u.Stale = true },
		"paused":      func(u *wire.Running) { u.Paused = true },
		"held":        func(u *wire.Running) { u.HeldBack = 1 },
		"blocked":     func(u *wire.Running) { u.Phase = contract.Blocked },
	} {
		require.Equal(t, []contract.UnitID{oslo}, Unconfirmed("north", plan, fleetWith(change)), name)
	}
}

func TestOnlyAFaultOfTheCommitMakesAUnitInvalid(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*contract.Status)
		want   contract.NotTaken
	}{
		"taken":     {func(*contract.Status) {}, contract.NotTaken{}},
		"removed":   {func(s *contract.Status) { s.Removed, s.Paused = true, true }, contract.NotTaken{}},
		"another's": {func(s *contract.Status) { s.Repo = "south" }, contract.NotTaken{Reason: "it belongs to repository south", Invalid: true}},
		"broken":    {func(s *contract.Status) { s.Problems = []contract.Problem{{Cause: "bad"}} }, contract.NotTaken{Reason: "bad", Invalid: true}},
		"paused":    {func(s *contract.Status) { s.Paused = true }, contract.NotTaken{Reason: "it is paused"}},
		"blocked":   {func(s *contract.Status) { s.Phase, s.Message = contract.Blocked, "no Secret" }, contract.NotTaken{Reason: "no Secret"}},
		"held":      {func(s *contract.Status) { s.Held = []string{"frozen"} }, contract.NotTaken{Reason: "frozen"}},
	} {
		status := contract.Status{Summary: contract.Summary{Repo: "north", Phase: contract.Ready}}
		c.change(&status)
		require.Equal(t, c.want, ReasonNotTaken(status, "north"), name)
	}
}
