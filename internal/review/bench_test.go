package review

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/validate"
	"github.com/ztpflow/ztpflow/tests/need"
)

var fleetSize = flag.Int("sites", 10_000, "how many sites BenchmarkDiffBase has")

// BenchmarkDiffBase reports how many times longer diff --base takes than validate, on one core and for the same checkout.
func BenchmarkDiffBase(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	example, err := os.ReadFile(filepath.Join(need.Root(b), "examples/repository/sites/oslo-12/siteconfig.yaml"))
	require.NoError(b, err)
	fleet := func(sites int, edits ...string) files {
		all := files{}
		for i := range sites {
			name := fmt.Sprint("site-", i)
			own := []string{"oslo-12", name, "53:12", fmt.Sprintf("%02x:%02x", i/256, i%256), "Systems/1", fmt.Sprint("Systems/", i)}
			all["sites/"+name+".yaml"] = with(string(example), append(own, edits...)...)
		}
		return all
	}
	base := fleet(*fleetSize)
	for i := range 10 {
		base[fmt.Sprintf("policies/p%d.yaml", i)] = template(fmt.Sprint("p", i), "group: du", "inform")
	}
	base["policies/source-crs/Timing.yaml"] = subscription
	r := newRepo(b, 0, base)
	r.Reference = need.Shared(b, "conformance/reference")
	r.git("gc", "-q")
	for _, edit := range []struct {
		name    string
		changed files
	}{
		{"one site", fleet(1, "group: du", "group: cu")},
		{"a policy enforced everywhere", files{"policies/p0.yaml": template("p0", "group: du", "enforce")}},
		{"a label on every site", fleet(*fleetSize, `common: "true"`, `common: "false"`)},
		{"every image set", fleet(*fleetSize, "4.18.20", "4.19.3")},
	} {
		b.Run(strings.ReplaceAll(edit.name, " ", "-"), func(b *testing.B) {
			r.git("checkout", "-q", ".")
			r.write(edit.changed)
			var validating, comparing time.Duration
			for b.Loop() {
				validating += timed(func() {
					c, err := r.Load(r.Repo)
					require.NoError(b, err)
					require.Empty(b, contract.Errors(validate.Problems(c)))
				})
				comparing += timed(func() {
					report := r.against("HEAD")
					require.True(b, report.Differs())
					require.NoError(b, WriteMarkdown(io.Discard, report))
				})
			}
			b.ReportMetric(validating.Seconds()/float64(b.N), "validate-s")
			b.ReportMetric(comparing.Seconds()/validating.Seconds(), "times-validate")
		})
	}
}

func timed(work func()) time.Duration {
	runtime.GC()
	began := time.Now()
	work()
	return time.Since(began)
}
