package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestSyncFailsForAnOutageThatDidNotStopIt(t *testing.T) {
	for part, status := range map[contract.Part]int{contract.PartDisk: exitFailed, contract.PartWorker: exitDone} {
		outage := contract.Outage{Part: part, Since: time.Unix(0, 0), Message: "it is\x1b out"}
		fakeServer(t, fakeScript{"POST /sync": {contract.SyncResult{Outages: []contract.Outage{outage}}}})
		got := execute(t, "sync")
		require.Equal(t, status, got.status, part)
		require.Contains(t, got.stderr, "outage: since 1970-01-01T00:00:00Z")
		require.NotContains(t, got.stderr, "\x1b")
	}
}

func TestWatchDoesNotEndAtAReadyThatIsUnverified(t *testing.T) {
	unverified := fakeSite(contract.Ready, "available")
	unverified.Outages = []contract.Outage{{Part: contract.PartHub, Message: "the hub does not answer"}}
	fakeServer(t, fakeScript{"GET /sites/oslo-12": {unverified, fakeSite(contract.Failed, "hosts in error")}})
	got := execute(t, "site", "watch", "oslo-12")
	require.Equal(t, exitFailed, got.status)
	require.Contains(t, got.stdout, "Ready (unverified)")
	require.Contains(t, got.stdout, "the hub does not answer")
}
