package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const stormNamespace = "ztp-storm"

func stormName(i int) string { return fmt.Sprintf("t%04d", i) }

func stormFile(i int) string { return "policies/" + stormName(i) + ".yaml" }

// writeTemplates writes so many templates, each in a file of its own.
func writeTemplates(t testing.TB, e h.Env, count int) {
	files := h.Files{"policies/namespace.yaml": h.Namespace(stormNamespace), "policies/source-crs/Base.yaml": h.SourceCR("base", 1, "first")}
	generators := make([]string, count)
	for i := range generators {
		generators[i] = stormName(i) + ".yaml"
		files[stormFile(i)] = template(stormNamespace, stormName(i), "Base.yaml", "first")
	}
	files["policies/kustomization.yaml"] = h.Kustomization(generators, []string{"namespace.yaml"})
	e.Repo.Write(t, files)
	e.Repo.Add(t)
}

// storm refuses about one write in five. The watches break when cut is called, and each
// that tries to resume is told that it has expired.
func storm(t testing.TB, e h.Env) (cut func(), expired func() int64) {
	e.Proxy.Refuse(t, 9, http.StatusTooManyRequests, h.Writes)
	e.Proxy.Refuse(t, 11, http.StatusInternalServerError, h.Writes)
	var last time.Time
	return func() {
		// A client does not resume a watch that lasted under a second.
		if time.Since(last) > 3*time.Second {
			last = time.Now()
			e.Proxy.CutWatches()
		}
	}, e.Proxy.ExpireWatches(t)
}

// awaitTemplates waits until the hub holds the objects of so many templates.
func awaitTemplates(t testing.TB, e h.Env, count int, meanwhile func()) {
	t.Helper()
	// Counting at the proxy costs the hub nothing.
	h.AwaitCount(t, "the templates' objects", 3*count, func() int {
		meanwhile()
		writes := e.Proxy.Since(0, h.Writes, succeeded, h.About(stormNamespace), h.Of("policies", "placementrules", "placementbindings"), h.Not(enforcing))
		return len(slices.Compact(written(writes)))
	})
	for _, kind := range []string{"Policy", "PlacementRule", "PlacementBinding"} {
		require.Len(t, e.Hub.List(t, kind, stormNamespace), count, kind)
	}
}

// Bug 2000726: of 100 templates in one commit none was applied, because a watch had expired.
func TestHundredTemplatesReachTheHubThroughExpiredWatchesAndRefusedWrites(t *testing.T) {
	t.Parallel()
	const count, broken = 101, 42
	e := h.Start(t, h.Options{})
	// This site makes the server watch the hub before the storm begins.
	e.Ready(t, h.Site{Name: "first"})
	writeTemplates(t, e, count)
	good := template(stormNamespace, stormName(broken), "Base.yaml", "first")
	e.Repo.Write(t, h.Files{stormFile(broken): strings.Replace(good, "policyName: config", "policyName: config: oops", 1)})
	site := h.Site{Name: stormName(broken)}
	e.Repo.Add(t, site)
	commit := e.Repo.Push(t, "Add many templates")

	t.Run("and one broken file holds up no other", func(t *testing.T) {
		cut, expired := storm(t, e)
		cut()
		sync := e.Launch(t, "sync", "--wait")
		awaitTemplates(t, e, count-1, cut)
		sync.AwaitOutput(t, stormFile(broken)+":8")
		<-sync.Done()
		require.Equal(t, 1, sync.State().ExitCode())

		for i := range count {
			if i != broken {
				e.Await(t, contract.PolicySet(stormNamespace, stormName(i)), contract.Ready, h.At(commit))
			}
		}
		t.Logf("%d watches expired", expired())
		require.Positive(t, expired())
		for _, status := range []int{http.StatusTooManyRequests, http.StatusInternalServerError} {
			require.NotEmpty(t, e.Proxy.Since(0, func(r h.Request) bool { return r.Status == status }))
		}
	})

	t.Run("but for a new site that it may bind", func(t *testing.T) {
		e.Await(t, site.ID(), contract.Configuring, h.Says(stormFile(broken)))
		e.Repo.Write(t, h.Files{stormFile(broken): good})
		e.Ready(t, site)
		e.Hub.AwaitEnforced(t, site.Name, stormNamespace+"."+site.Name+"-config")
	})

	t.Run("and a change to one writes only its objects", func(t *testing.T) {
		mark := e.Proxy.Mark()
		e.Repo.Write(t, h.Files{stormFile(7): template(stormNamespace, stormName(7), "Base.yaml", "second")})
		changed := e.Repo.Land(t)

		require.Equal(t, []string{"policies t0007-config"}, written(e.Proxy.Since(mark, h.Writes)))
		h.Await(t, "the list to show one set at the new commit", func() error {
			sets := h.Decode[[]contract.Summary](t, e.Run(t, "policyset", "list", "-o", "json").OK(t).Stdout)
			require.Len(t, sets, count)
			sets = slices.DeleteFunc(sets, func(s contract.Summary) bool { return s.Commit != changed })
			return h.Want(len(sets) == 1, sets)
		})
	})
}

// BenchmarkThousandTemplates measures from the sync of one commit until the hub has all its
// objects. The ratio of its two results is what the storm costs.
func BenchmarkThousandTemplates(b *testing.B) {
	const count = 1000
	for _, weather := range []string{"calm", "storm"} {
		b.Run(weather, func(b *testing.B) {
			b.StopTimer()
			for range b.N {
				e := h.Start(b, h.Options{})
				writeTemplates(b, e, count)
				e.Repo.Push(b, "Add many templates")
				cut := func() {}
				if weather == "storm" {
					cut, _ = storm(b, e)
				}
				b.StartTimer()
				e.Launch(b, "sync")
				awaitTemplates(b, e, count, cut)
				b.StopTimer()
				b.ReportMetric(float64(len(e.Proxy.Since(0, h.Writes, succeeded)))/count, "writes/template")
				e.Kill()
			}
		})
	}
}
