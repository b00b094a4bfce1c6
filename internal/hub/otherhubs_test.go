package hub_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// bmcHash is that of the BMC in siteYAML.
func (f *fixture) bmcHash() string {
	return wire.Hashes(wire.NewMachine(f.named("redfish://NAME/1"), "").BMC)[0]
}

// beside returns a request for siteYAML in a fleet whose other hub gives the answers in turn, and then the last again.
func (f *fixture) beside(questions *int, answers ...apply.OtherHub) apply.Request {
	request := f.request(siteYAML)
	request.AskOtherHubs = func(_ context.Context, hashes []string) ([]apply.OtherHub, error) {
		require.Contains(f, hashes, f.bmcHash())
		answer := answers[min(*questions, len(answers)-1)]
		*questions++
		answer.Name = "south"
		return []apply.OtherHub{answer}, nil
	}
	return request
}

func heldBy(holders ...wire.MachineHolder) apply.OtherHub { return apply.OtherHub{Holders: holders} }

func blankSite(t *testing.T) *fixture {
	f := newFixture(t, contract.KindSite)
	f.create(imageSetYAML)
	return f
}

func TestAMachineOfAnotherHubIsHeldWhateverIsAcceptedUntilItLetsGo(t *testing.T) {
	t.Parallel()
	f := blankSite(t)
	namesake := wire.MachineHolder{Owner: wire.Owner{Unit: f.owner.Unit}, Hash: f.bmcHash()}
	foreign := wire.MachineHolder{Host: kube.Ref(kube.Host, "lab", "node"), Hash: f.bmcHash()}
	left := wire.MachineHolder{Owner: namesake.Owner, Hash: f.bmcHash(), LeftRunning: true}
	for says, answers := range map[string][]apply.OtherHub{
		"site/NAME on hub south, which has the same BMC": {heldBy(namesake)},
		"BareMetalHost lab/node on hub south":            {heldBy(left, foreign)},
		"of site/NAME on hub south":                      {heldBy(), heldBy(namesake)},
		"while that hub does not answer":                 {{Holders: []wire.MachineHolder{namesake}, Silence: "it is down"}},
		"once that hub answers; it is down":              {{Unknown: true, Silence: "it is down"}},
	} {
		changes := f.accept(f.beside(new(0), answers...), f.name)
		require.Contains(t, changes.Waiting[0], f.named(says))
		require.True(t, changes.Refused, "it must try again by itself")
		require.Empty(t, changes.Machines, "a held site claims nothing")
		require.False(t, f.exists(theHost) || f.exists(theDeployment))
	}

	questions := 0
	request := f.beside(&questions, apply.OtherHub{Holders: []wire.MachineHolder{{Hash: "another"}}, Silence: "it is down"})
	require.Contains(t, f.run(request).Machines, f.bmcHash())
	require.True(t, f.exists(theHost))
	f.run(request)
	require.Equal(t, 2, questions, "one before the claim, one after, and none for a host that is there")
	require.Empty(t, f.apply(siteYAML).Machines, "a sole hub publishes none")
}

func TestAMachineLeftRunningOnAnotherHubTakesAnAcceptanceThatLasts(t *testing.T) {
	t.Parallel()
	f := newFixture(t, contract.KindSite)
	left := wire.MachineHolder{Owner: wire.Owner{Unit: contract.Site("old"), Incarnation: "1"}, Hash: f.bmcHash(), LeftRunning: true}
	request := f.beside(new(0), heldBy(left))
	require.Equal(t, []string{"old"}, f.accept(request, "another").Replaces)
	require.Empty(t, f.accept(request, "old").Unaccepted)

	f.create(imageSetYAML)
	left.Incarnation = "2"
	require.Equal(t, []string{"old"}, f.run(f.beside(new(0), heldBy(left))).Replaces, "it was installed there again")
	require.False(t, f.exists(theHost))
	f.run(request)
	require.True(t, f.exists(theHost))
}

func TestAClaimIsSeenByAWorkerWhoseCacheLags(t *testing.T) {
	t.Parallel()
	f, worker := blankSite(t), blankSite(t)
	hashes := []string{f.bmcHash()}
	holders, err := store.Holders(t.Context(), worker.hub, hashes)
	require.NoError(t, err)
	require.Empty(t, holders)

	worker.lag.Lock()
	f.run(f.beside(new(0), heldBy()))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	holders, err = store.CachedHolders(ended, worker.hub.Cache, hashes)
	answered := make(chan []wire.MachineHolder)
	go func() {
		holders, _ := store.Holders(t.Context(), worker.hub, hashes)
		answered <- holders
	}()
	f.run(f.request(siteYAML))
	worker.lag.Unlock()
	require.Contains(t, <-answered, wire.MachineHolder{Owner: f.owner, Hash: f.bmcHash()})
	require.NoError(t, err)
	require.Empty(t, holders)
}

func TestADeprovisionedSiteHoldsItsMachineOnlyAsLeftRunning(t *testing.T) {
	t.Parallel()
	f := installedSite(t)
	f.deprovision()
	f.await(func() bool {
		holders, _ := store.Holders(t.Context(), f.hub, []string{f.bmcHash()})
		return slices.Equal(holders, []wire.MachineHolder{{Owner: f.owner, Hash: f.bmcHash(), LeftRunning: true}})
	})
}
