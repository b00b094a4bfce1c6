package freeze

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

var midday = time.Date(2030, 6, 1, 12, 0, 0, 0, time.UTC)

func commanded(t *testing.T, r Record, command, name string, at time.Time, selectors ...string) Record {
	r = r.Current(at)
	in := contract.FreezeInput{Command: command, Target: name}
	if command == contract.CommandFreeze {
		in = contract.FreezeInput{Command: command, FreezeRequest: contract.FreezeRequest{Name: name, Selectors: selectors}}
	}
	_, err := r.Obey(in, "kari", at)
	require.NoError(t, err)
	return r.Current(at)
}

func heldAfter(records ...Record) (names []string) {
	var merged Record
	for _, r := range records {
		merged.TakeCommands(r)
		merged = merged.Current(midday)
	}
	for _, f := range merged.All().Freezes {
		names = append(names, f.Name)
	}
	return names
}

func TestCopiesMergeInAnyOrder(t *testing.T) {
	t.Parallel()
	storm := commanded(t, Record{}, contract.CommandFreeze, "storm", midday)
	ended := commanded(t, storm, contract.CommandEndFreeze, "storm", midday.Add(-time.Minute))
	again := commanded(t, ended, contract.CommandFreeze, "storm", midday.Add(-time.Second))
	require.Equal(t, []string{"storm"}, heldAfter(storm, Record{}), "a restored backup lifts nothing")
	require.Empty(t, heldAfter(ended, storm), "nor does it bring one back, whatever the clocks say")
	require.Empty(t, heldAfter(storm, ended))
	require.Equal(t, []string{"storm"}, heldAfter(again, storm, ended))
}

func TestTheSharedRecordLetsNoSiteOutOfAFreezeInGit(t *testing.T) {
	t.Parallel()
	winter := contract.Freeze{Name: "winter", Repo: "other", From: midday, Since: midday}
	var hub Record
	hub.Borrow(Record{Freezes: contract.Freezes{Freezes: []contract.Freeze{winter}}}, nil)
	shared := Record{Endings: []Ending{{"winter", midday.Add(time.Hour)}}}
	shared.Overrides = []contract.FreezeOverride{{Site: "oslo", Since: midday, To: midday.Add(time.Hour)}}
	hub.TakeCommands(shared)
	hub.Borrow(shared, func(contract.Freeze) bool { return true })
	require.NotNil(t, hub.Current(midday).Calendar(midday).Of("oslo").At(midday))
	hub.Borrow(shared, func(contract.Freeze) bool { return false })
	require.True(t, hub.Current(midday).Calendar(midday).Empty())
}

func TestAFreezeChoosesByHub(t *testing.T) {
	t.Parallel()
	record := commanded(t, Record{}, contract.CommandFreeze, "storm", midday, contract.LabelHub+"=north")
	override := contract.FreezeInput{Command: contract.CommandOverrideFreeze, Target: "oslo"}
	override.For = "1h"
	for hub, frozen := range map[string]bool{"north": true, "south": false, "": false} {
		own := record.Current(midday)
		own.Hub = hub
		require.Equal(t, frozen, own.Calendar(midday).Of("oslo").At(midday) != nil, hub)
		_, err := own.Obey(override, "kari", midday)
		require.Equal(t, frozen, err == nil, hub)
		require.Nil(t, own.Calendar(midday).Of("oslo").At(midday), hub)
	}
}
