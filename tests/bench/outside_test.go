package bench

import (
	"fmt"
	"testing"
	"time"

	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// BenchmarkOutside shows what each site costs each part, with Temporal's own server on PostgreSQL.
func BenchmarkOutside(b *testing.B) {
	count, cluster := share(10), h.TemporalCluster(b)
	for _, workers := range []int{1, 2} {
		r := newRigWith(b, h.Options{Program: *program, Layout: h.Apart, Workers: workers})
		used := func() (parts [4]time.Duration) {
			for _, server := range r.Servers {
				parts[0] += cpu(b, server.Program)
			}
			parts[1], parts[2], parts[3] = cpu(b, cluster.Temporal.Program), cpu(b, cluster.Postgres.Program), cpu(b, r.APIServer.Program)
			return parts
		}
		before, stored := used(), mebibytes(cluster.DatabaseDir())
		f := fleetOn(r, count)
		each := used()
		for i := range each {
			each[i] = (each[i] - before[i]) / time.Duration(count)
		}
		row(fmt.Sprintf("%d sites to Ready on an outside Temporal, with %d workers", count, workers), "none set",
			"%v. For each site: ztpflow %v, Temporal %v, PostgreSQL %v, kube-apiserver %v; %d events; %.0f KiB in the database. A worker's peak %.0f MiB",
			f.took, each[0], each[1], each[2], each[3], f.events(f.sites)/int64(count),
			(mebibytes(cluster.DatabaseDir())-stored)*1024/float64(count), memory(b, r.Servers[1].Program, "VmHWM"))
		f.end()
	}
}
