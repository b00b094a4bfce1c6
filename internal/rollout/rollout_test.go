package rollout

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestAWindowFollowsTheSitesWallClock(t *testing.T) {
	utc := func(text string) time.Time {
		at, err := time.Parse("2006-01-02 15:04", text)
		require.NoError(t, err)
		return at
	}
	night := contract.RolloutWindow{Start: "01:00", End: "05:00"}
	for name, c := range map[string]struct {
		window                  contract.RolloutWindow
		zone, now, from, closes string
		needed                  time.Duration
	}{
		"later today":           {night, "Europe/Oslo", "2030-01-09 12:00", "2030-01-10 00:00", "2030-01-10 04:00", time.Hour},
		"open now":              {night, "Europe/Oslo", "2030-01-10 03:00", "2030-01-10 03:00", "2030-01-10 04:00", time.Hour},
		"too little left":       {night, "Europe/Oslo", "2030-01-10 03:01", "2030-01-11 00:00", "2030-01-11 04:00", time.Hour},
		"a half-hour zone":      {night, "Asia/Kolkata", "2030-01-10 12:00", "2030-01-10 19:30", "2030-01-10 23:30", time.Hour},
		"an hour shorter":       {night, "Europe/Oslo", "2030-03-30 12:00", "2030-03-31 00:00", "2030-03-31 03:00", time.Hour},
		"too short that night":  {night, "Europe/Oslo", "2030-03-30 12:00", "2030-03-31 23:00", "2030-04-01 03:00", 210 * time.Minute},
		"an hour longer":        {night, "Europe/Oslo", "2030-10-26 12:00", "2030-10-26 23:00", "2030-10-27 04:00", time.Hour},
		"opens in the gap":      {contract.RolloutWindow{Start: "02:30", End: "05:00"}, "America/Denver", "2030-03-10 00:00", "2030-03-10 09:00", "2030-03-10 11:00", time.Hour},
		"closes in the repeat":  {contract.RolloutWindow{Start: "00:00", End: "02:30"}, "Europe/Oslo", "2030-10-26 12:00", "2030-10-26 22:00", "2030-10-27 00:30", time.Hour},
		"opened the day before": {contract.RolloutWindow{Start: "22:00", End: "04:00", Days: []string{"Sat"}}, "UTC", "2030-01-13 01:00", "2030-01-13 01:00", "2030-01-13 04:00", time.Hour},
		"next week":             {contract.RolloutWindow{Start: "22:00", End: "04:00", Days: []string{"Sat"}}, "UTC", "2030-01-13 05:00", "2030-01-19 22:00", "2030-01-20 04:00", time.Hour},
	} {
		opening, err := NextOpening(c.window, c.zone, utc(c.now), c.needed)
		require.NoError(t, err, name)
		require.Equal(t, Opening{utc(c.from), utc(c.closes)}, opening, name)
	}
}

var clusters = []Cluster{
	{Name: "c", Managed: true, Labels: map[string]string{"du": "", contract.KeyTimeZone: "America.Argentina.Salta"}},
	{Name: "b", Managed: true, Labels: map[string]string{"du": ""}, TimeZone: "Europe/Oslo"},
	{Name: "a", Managed: true},
	{Name: "local-cluster", Labels: map[string]string{"du": ""}},
}

func TestARosterHasEachSiteOnceWithTheCanariesFirst(t *testing.T) {
	roster, err := Choose(contract.RolloutRequest{
		Selectors: []string{"du", "!du,x=y"}, Sites: []string{"missing", "b", "a"}, Canaries: []string{"c", "c"},
		Window: &contract.RolloutWindow{TimeZone: "Asia/Tokyo"},
	}, clusters)
	require.NoError(t, err)
	require.Equal(t, Roster{Pace: Pace{Window: &contract.RolloutWindow{TimeZone: "Asia/Tokyo"}}, Canaries: 1, Unmanaged: 1, Sites: []Site{
		{Name: "c", Zone: "America/Argentina/Salta"}, {Name: "a", Zone: "Asia/Tokyo"}, {Name: "b", Zone: "Europe/Oslo"}, {Name: "missing", Zone: "Asia/Tokyo"},
	}}, roster)
}

func TestARequestThatCannotWorkIsRefusedAtTheStart(t *testing.T) {
	a := []string{"a"}
	for says, request := range map[string]contract.RolloutRequest{
		"not a label selector":        {Selectors: []string{"a in"}},
		"is empty":                    {Selectors: []string{" "}},
		"chooses 0":                   {Selectors: []string{"none"}},
		"site a: it has no time zone": {Sites: a, Window: &contract.RolloutWindow{}},
		"Mars/Olympus":                {Sites: a, Window: &contract.RolloutWindow{TimeZone: "Mars/Olympus"}},
		"not the name of a label":     {Sites: a, Spread: []contract.RolloutSpread{{Label: "a b"}}},
		"not a label's value":         {Sites: a, OnSuccess: contract.ClusterMarks{AddLabels: map[string]string{"a": "b c"}}},
	} {
		_, err := Choose(request, clusters)
		require.ErrorContains(t, err, says)
	}
}
