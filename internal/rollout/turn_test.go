package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestFrozenSitesWaitAndTheEstimateAllowsForIt(t *testing.T) {
	t.Parallel()
	hour := func(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }
	span := func(from, to time.Time) freeze.Span { return freeze.Span{Name: "winter", From: from, To: to} }
	var never time.Time
	night := &contract.RolloutWindow{Start: "01:00", End: "05:00"}
	for name, c := range map[string]struct {
		window     *contract.RolloutWindow
		frozen     freeze.Spans
		starts     string
		thaws, end time.Time
	}{
		"in force":           {nil, freeze.Spans{span(hour(0), hour(10))}, "free", hour(10), hour(12)},
		"too near":           {nil, freeze.Spans{span(hour(2), hour(10))}, "free", hour(10), hour(12)},
		"one after another":  {nil, freeze.Spans{span(hour(11), hour(20)), span(hour(0), hour(10))}, "free", hour(20), hour(22)},
		"far enough ahead":   {nil, freeze.Spans{span(hour(5), hour(10))}, "frozen", never, hour(5)},
		"with no end":        {nil, freeze.Spans{span(hour(0), never)}, "free", never, never},
		"ending in a window": {night, freeze.Spans{span(hour(0), hour(28))}, "free", hour(49), hour(51)},
	} {
		roster := Roster{Sites: []Site{{Name: "frozen", Zone: "UTC", Frozen: c.frozen}, {Name: "free", Zone: "UTC"}}}
		answer, err := Pick(roster, wire.Question{
			Marks: make(wire.Marks, 2), Among: 2, Free: 1, Concurrency: 1, Window: c.window, Expected: 2 * time.Hour, Typical: 2 * time.Hour,
			Now: hour(1),
		})
		require.NoError(t, err, name)
		require.Equal(t, c.starts, answer.Starts[0].Name, name)
		require.Equal(t, c.starts == "free", answer.Frozen == 1, name)
		require.Equal(t, []time.Time{c.thaws, c.end}, []time.Time{answer.Thaws, answer.End}, name)
	}
}

func TestEachSiteGoesToItsOwnVersionInGit(t *testing.T) {
	t.Parallel()
	site := Site{Version: "4.20.2", Image: "r@sha256:ab"}
	for asked, want := range map[*contract.UpgradeRequest]contract.UpgradeRequest{
		{To: "git", Via: "4.19.9"}:   {To: "4.20.2", Image: site.Image, Via: "4.19.9"},
		{To: "git", Via: "4.20.2"}:   {To: "4.20.2", Image: site.Image},
		{To: "git", Channel: "fast"}: {To: "4.20.2", Channel: "fast"},
		{To: "4.19.3"}:               {To: "4.19.3"},
	} {
		before := *asked
		require.Equal(t, want, *site.Steps(contract.OperationSteps{Upgrade: asked}).Upgrade)
		require.Equal(t, before, *asked)
	}
}
