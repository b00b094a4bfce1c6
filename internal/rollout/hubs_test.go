package rollout

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestAHubJoinsARosterWithoutMovingAnySite(t *testing.T) {
	t.Parallel()
	early := Roster{ID: "1", Sites: []Site{{Name: "canary"}, {Name: "n", Hub: "north"}}, Hubs: []string{"north"}, Absent: []string{"south"}}
	require.Equal(t, []string{"canary"}, early.Unseen())
	grown := early.With("south", Roster{Sites: []Site{{Name: "a", Hub: "south"}, {Name: "canary", Hub: "south"}, {Name: "n", Hub: "south"}}})
	require.Equal(t, []Site{{Name: "canary", Hub: "south"}, {Name: "n", Hub: "north"}, {Name: "a", Hub: "south"}}, grown.Sites)

	known, fits := grown.For(early.Ref("r"))
	require.True(t, fits, "the answer with the grown one may be lost")
	require.Equal(t, early.Ref("r"), known.Ref("r"))
	require.Equal(t, []string{"canary"}, known.Unseen())
	_, fits = early.For(grown.Ref("r"))
	require.False(t, fits)
	_, fits = Roster{ID: "1", Sites: []Site{{Name: "other"}, {Name: "n"}}}.For(early.Ref("r"))
	require.False(t, fits)
}

func TestTheCapByHubFollowsASiteThatHasMoved(t *testing.T) {
	t.Parallel()
	on := func(name, hub, now string) Site {
		return Site{Name: name, Hub: hub, Now: now, Groups: []*string{&hub}, Away: now == "west"}
	}
	roster := Roster{Sites: []Site{on("a", "west", "west"), on("b", "north", "south"), on("c", "south", "south"), on("d", "north", "north")}}
	answer, err := Pick(roster, wire.Question{
		Marks: make(wire.Marks, 4), Among: 4, Free: 4, Concurrency: 4, Spread: []contract.RolloutSpread{{Label: contract.LabelHub, Max: 1}},
	})
	require.NoError(t, err)
	require.Equal(t, []wire.Start{{Site: 1, Name: "b"}, {Site: 3, Name: "d"}}, answer.Starts)
}

func TestEachHubHasItsOwnPin(t *testing.T) {
	t.Parallel()
	content := func(c string) contract.Pin { return contract.Pin{{Policy: "ztp/p", Content: c}} }
	check := wire.PinCheck{
		Pin:  contract.Pin{}.With("north", content("a")).With("south", content("b")).With("west", content("a")),
		Hubs: []string{"east", "north", "south", "west"},
	}
	require.Len(t, check.Pin, 2)
	require.Equal(t, content("a").Digest(), check.Pin.On("west").Digest())
	require.Zero(t, ChangeOf(check, map[string]contract.Pin{"east": nil, "south": content("b")}))

	change := ChangeOf(check, map[string]contract.Pin{"north": content("b")})
	require.Contains(t, change.What, "on hub north, policy ztp/p has changed")
	require.Equal(t, contract.Pin{{Policy: "ztp/p", Content: "b", Hubs: []string{"north", "south", "west"}}}, change.Now)
}
