package bench

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/visibility"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// BenchmarkHandover has the last release bring a fleet to Ready, and this checkout take it over while commands come.
func BenchmarkHandover(b *testing.B) {
	if *beside == "" {
		b.Skip("it needs -beside, which make bench-released gives")
	}
	f := fleetOn(newRigOf(b, *beside), share(1))
	defer f.end()
	// This is the baseline of ThreeHubs.
	f.rest()
	f.Stop(b)
	f.Program = *program
	began, objects := time.Now(), f.objectWrites()
	f.ServeWith(b, profiled()...)
	ready := time.Since(began)

	var commands []time.Duration
	f.until(int(f.sites), func() int {
		// The oldest site's turn comes last.
		route := h.Route(site(len(commands) % int(f.sites)).ID())
		commands = append(commands, timed(func() { f.Post(b, route+"/pause", "{}").Is(b, http.StatusOK) }))
		time.Sleep(time.Duration(f.sites) * 2 * time.Millisecond)
		return f.handedOver()
	})()
	took := time.Since(began)
	row(fmt.Sprintf("The handover of %d sites", f.sites), "ratio 1",
		"%v; their first push %v; ratio %.2f. Serving after %v; %d writes to objects; %d pauses meanwhile took %v, and at most %v",
		took, f.took, ratio(took, f.took), ready, f.objectWrites()-objects, len(commands), median(commands), slices.Max(commands))
}

// objectWrites leaves out ConfigMaps, among which are ledgers and histories.
func (r *rig) objectWrites() int {
	return r.writes() - r.hubMetric(`apiserver_request_total\{.*resource="configmaps".*verb="(PATCH|POST|PUT|DELETE)"`)
}

// handedOver counts the sites that are Ready by this release's own look at the hub.
func (f *fleet) handedOver() (count int) {
	temporal := f.Temporal(f.b)
	defer temporal.Close()
	require.NoError(f.b, visibility.List(f.b.Context(), temporal, visibility.RunningOfType(contract.WorkflowSite), func(run visibility.Run) error {
		var status contract.Summary
		if visibility.Memo(run.GetMemo(), contract.MemoStatus, &status); status.Reason == contract.ReasonAvailable {
			count++
		}
		return nil
	}))
	return count
}
