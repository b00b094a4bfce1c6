package spokes

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	reach "github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func startFleet(t testing.TB, options Options, spokes int) *Fleet {
	f, err := Start(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.Close()) })
	for i := range spokes {
		require.NoError(t, f.Add(fmt.Sprint("s", i), Spec{Version: "4.18.5"}))
	}
	return f
}

func TestHundredsOfSpokesUpgradeAndThenHoldNoTimer(t *testing.T) {
	const spokes = 200
	changed := make(chan string, spokes)
	f := startFleet(t, Options{Step: time.Millisecond, OnChange: func(name string) { changed <- name }}, spokes)
	for name, s := range f.spokes {
		require.NoError(t, f.Add(name, Spec{Version: "4.1.0"}), "adding again changes nothing")
		s.change(func(c *cluster) { handDriven{c, t}.request("4.19.3") })
	}
	for range spokes {
		require.Equal(t, "4.19.3", f.Version(<-changed))
	}
	for _, s := range f.spokes {
		require.Eventually(t, func() (resting bool) {
			s.read(func(*cluster) { resting = s.timer == nil })
			return resting
		}, time.Minute, time.Millisecond)
	}
}

func TestASpokeAnswersOnlyItsOwnTokenAndOnlyWhileItIsThere(t *testing.T) {
	f := startFleet(t, Options{}, 2)
	read := func(kubeconfig []byte) error {
		client, err := reach.Connect(kubeconfig)
		require.NoError(t, err)
		defer client.Close()
		_, err = client.Read(t.Context(), wire.Query{Request: contract.UpgradeRequest{To: "4.18.6"}})
		return err
	}
	kubeconfig, _ := f.Kubeconfig("s0")
	require.NoError(t, read(kubeconfig))
	require.ErrorContains(t, read(bytes.ReplaceAll(kubeconfig, []byte("/spokes/s0"), []byte("/spokes/s1"))), "401")
	f.SetOffline("s0", true)
	require.Error(t, read(kubeconfig))
	f.SetOffline("s0", false)
	require.NoError(t, read(kubeconfig))
	f.Remove("s0")
	require.Error(t, read(kubeconfig))
	require.Empty(t, f.Version("s0"))
}

func TestAMisspeltFaultIsNamedAndTheRestApply(t *testing.T) {
	parsed, err := parseFaults(map[string]string{FaultPrefix + "hold": "storge, dns", FaultPrefix + "hodl": "x", "other/hold": "etcd"})
	require.ErrorContains(t, err, `"storge"`)
	require.ErrorContains(t, err, "hodl")
	require.Equal(t, faults{faultHold: {"dns"}}, parsed)
}

// BenchmarkSpokeUpdate is the whole of one spoke's update, and reports what a spoke keeps in memory.
func BenchmarkSpokeUpdate(b *testing.B) {
	f := startFleet(b, Options{Step: time.Hour}, 0)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before, spokes := heap(), 0
	for ; b.Loop(); spokes++ {
		name := fmt.Sprint("s", spokes)
		require.NoError(b, f.Add(name, Spec{Version: "4.18.5"}))
		f.find(name).change(func(c *cluster) { c.version.Spec.DesiredUpdate = &desiredUpdate{release: release{Version: "4.19.3"}} })
		for f.Advance(name) {
		}
		require.Equal(b, "4.19.3", f.Version(name))
	}
	b.ReportMetric((heap()-before)/float64(spokes), "B/spoke")
}
