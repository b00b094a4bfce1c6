package bench

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

var (
	hosts    = schema.GroupVersionResource{Group: "metal3.io", Version: "v1alpha1", Resource: "baremetalhosts"}
	clusters = schema.GroupVersionResource{Group: "cluster.open-cluster-management.io", Version: "v1", Resource: "managedclusters"}
	bindings = schema.GroupVersionResource{Group: "policy.open-cluster-management.io", Version: "v1", Resource: "placementbindings"}
	spaces   = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	rules    = schema.GroupVersionResource{Group: "apps.open-cluster-management.io", Version: "v1", Resource: "placementrules"}
)

// rig is one ztpflow serve on an API server that has no other client but the benchmark.
type rig struct {
	h.Env
	b         *testing.B
	reference string
	watching  context.Context
	end       func()
	// played counts the requests of the controllers that the benchmark plays.
	played atomic.Int64
}

func newRig(b *testing.B, flags ...string) *rig { return newRigOf(b, *program, flags...) }

func newRigOf(b *testing.B, program string, flags ...string) *rig {
	return newRigWith(b, h.Options{Program: program, Flags: flags})
}

func newRigWith(b *testing.B, options h.Options) *rig {
	r := &rig{b: b, reference: reference(b)}
	options.Bare, options.Flags = true, append([]string{"--reference", r.reference, "--poll", "1m"}, options.Flags...)
	r.Env = h.Start(b, options)
	var cancel func()
	r.watching, cancel = context.WithCancel(b.Context())
	r.end = func() {
		cancel()
		// A failure leaves the stack to the cleanup, which shows its logs.
		if !b.Failed() {
			r.Close()
		}
	}
	return r
}

// watch tells of each change to the objects of a resource, on every hub. One that is gone is nil.
func (r *rig) watch(resource schema.GroupVersionResource, changed func(before, after *metav1.PartialObjectMetadata)) {
	for _, hub := range r.Hubs {
		r.watchOn(hub.Hub, resource, changed)
	}
}

func (r *rig) watchOn(hub *h.Hub, resource schema.GroupVersionResource, changed func(before, after *metav1.PartialObjectMetadata)) {
	follow(r, metadatainformer.NewFilteredMetadataInformer(metadata.NewForConfigOrDie(hub.Config()), resource, "", 0, nil, nil).Informer(), changed)
}

func follow[T any](r *rig, informer cache.SharedIndexInformer, changed func(before, after *T)) {
	meta := func(item any) *T {
		object, _ := item.(*T)
		return object
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { changed(nil, meta(item)) },
		UpdateFunc: func(old, item any) { changed(meta(old), meta(item)) },
		DeleteFunc: func(item any) { changed(meta(item), nil) },
	})
	require.NoError(r.b, err)
	go informer.RunWithContext(r.watching)
	require.True(r.b, cache.WaitForCacheSync(r.watching.Done(), informer.HasSynced))
}

// count returns how many objects of a resource have come to meet a condition.
func (r *rig) count(resource schema.GroupVersionResource, meets func(*metav1.PartialObjectMetadata) bool) func() int {
	var count atomic.Int64
	r.watch(resource, func(before, after *metav1.PartialObjectMetadata) {
		if after != nil && meets(after) && (before == nil || !meets(before)) {
			count.Add(1)
		}
	})
	return func() int { return int(count.Load()) }
}

func exists(*metav1.PartialObjectMetadata) bool { return true }

// push commits, and then times from the webhook until done returns.
func (r *rig) push(done func()) time.Duration {
	r.Repo.Push(r.b, "Change the fleet")
	start := time.Now()
	r.announce()
	done()
	return time.Since(start)
}

func (r *rig) announce() {
	r.Post(r.b, "/webhooks/git", "{}", "X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", h.WebhookSecret).Is(r.b, http.StatusAccepted)
}

// until looks often, since it ends a timing. It gives up only when the count stands still for minutes.
func (r *rig) until(want int, count func() int) func() {
	return func() {
		for last, moved := 0, time.Now(); last < want; time.Sleep(2 * time.Millisecond) {
			if now := count(); now != last {
				last, moved = now, time.Now()
			}
			require.Less(r.b, time.Since(moved), 5*time.Minute, "stuck at %d of %d", last, want)
		}
	}
}

// hubMetric sums the API server's own series whose line matches, but for its housekeeping.
func (r *rig) hubMetric(pattern string) (sum int) {
	text, err := discovery.NewDiscoveryClientForConfigOrDie(r.Hub.Config()).RESTClient().Get().AbsPath("/metrics").DoRaw(r.b.Context())
	require.NoError(r.b, err)
	for _, line := range regexp.MustCompile(`(?m)^`+pattern+`.* \S+$`).FindAllString(string(text), -1) {
		value, err := strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64)
		require.NoError(r.b, err)
		if !strings.Contains(line, `resource="leases"`) {
			sum += int(value)
		}
	}
	return sum
}

func (r *rig) writes() int {
	return r.hubMetric(`apiserver_request_total\{.*verb="(APPLY|PATCH|POST|PUT|DELETE)"`)
}

// requests leaves out those of the benchmark's controllers.
func (r *rig) requests() int { return r.hubMetric(`apiserver_request_total\{`) - int(r.played.Load()) }

func (r *rig) watches() int { return r.hubMetric(`apiserver_longrunning_requests\{.*verb="WATCH"`) }

// events sums the lengths of the sites' histories.
func (r *rig) events(count sites) (sum int64) {
	temporal := r.Temporal(r.b)
	for n := range int(count) {
		described, err := temporal.DescribeWorkflowExecution(r.b.Context(), site(n).ID().String(), "")
		require.NoError(r.b, err)
		sum += described.GetWorkflowExecutionInfo().GetHistoryLength()
	}
	return sum
}

// cpu returns the processor time that a program and its children have used. Linux counts it in hundredths of a second.
func cpu(b testing.TB, p h.Program) time.Duration {
	ticks := func(stat string) (sum int) {
		_, rest, _ := strings.Cut(stat, ") ")
		for i, field := range strings.Fields(rest) {
			if n, _ := strconv.Atoi(field); i >= 11 && i <= 14 {
				sum += n
			}
		}
		return sum
	}
	sum := ticks(proc(b, p, "stat"))
	for child := range strings.FieldsSeq(proc(b, p, fmt.Sprintf("task/%d/children", p.ID()))) {
		stat, _ := os.ReadFile("/proc/" + child + "/stat") // One that has ended is in its parent's count.
		sum += ticks(string(stat))
	}
	return time.Duration(sum) * 10 * time.Millisecond
}

func mebibytes(dir string) (size float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			size += float64(info.Size()) / (1 << 20)
		}
		return nil
	})
	return size
}

// memory returns a program's resident size in MiB: VmRSS for now, and VmHWM for its peak.
func memory(b testing.TB, p h.Program, which string) float64 {
	_, rest, _ := strings.Cut(proc(b, p, "status"), which+":")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require.NoError(b, err)
	return kib / 1024
}

func proc(b testing.TB, p h.Program, file string) string {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.ID(), file))
	if err != nil {
		b.Skipf("this benchmark needs Linux's /proc: %v", err)
	}
	return string(text)
}

func median(all []time.Duration) time.Duration { return percentile(all, 50) }

func percentile(all []time.Duration, n int) time.Duration {
	return slices.Sorted(slices.Values(all))[(len(all)*n-1)/100]
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// row prints one result. It judges nothing: the reader does.
func row(work, target, format string, args ...any) {
	for i, arg := range args {
		if d, ok := arg.(time.Duration); ok {
			args[i] = d.Round(time.Millisecond)
		}
	}
	fmt.Printf("| %s | %s | %s |\n", work, fmt.Sprintf(format, args...), target)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
