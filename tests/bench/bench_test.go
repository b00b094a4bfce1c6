// Package bench measures ztpflow at fleet size on stock kube-apiserver, each figure beside a
// baseline from the same run. docs/performance.md has the method and the results.
package bench

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
	"github.com/ztpflow/ztpflow/tests/need"
)

var (
	largest      = flag.Int("sites", 10_000, "the largest fleet; the others are a tenth and a hundredth of it")
	seed         = flag.Int("seed", 1, "the seed of the fleets")
	program      = flag.String("program", "", "a ztpflow to measure in place of this checkout's, such as the last release")
	kubectlFlags = flag.String("kubectl", "", "more flags for kubectl apply, such as --validate=false")
	serveFlags   = flag.String("serve", "", "more flags for ztpflow serve, such as --profiling --health-listen 127.0.0.1:6060")
)

func TestMain(m *testing.M) { h.Main(m) }

// profiled are the flags of the server that a benchmark is about. Its baseline's does not get them.
func profiled() []string { return strings.Fields(*serveFlags) }

// share returns a part of the largest fleet, and at least three sites.
func share(divisor int) int { return max(3, *largest/divisor) }

// againstKubectl brings a commit to one fresh hub with kubectl, and to another with ztpflow. Both have the given objects already.
func againstKubectl(b *testing.B, work, target string, part h.Part, last schema.GroupVersionResource, count int, given ...string) {
	kubectl := need.Program(b, "kubectl")
	r := newRig(b)
	r.Stop(b)
	r.Hub.Apply(b, h.Documents(given...))
	r.Repo.Add(b, part)
	manifests := filepath.Join(b.TempDir(), "rendered.yaml")
	rendered := r.Run(b, "render", r.Repo.Dir, "--show-secrets", "--reference", r.reference).OK(b)
	require.NoError(b, os.WriteFile(manifests, []byte(rendered.Stdout), 0o600))
	before := r.writes()
	baseline := timed(func() {
		args := []string{"--kubeconfig", r.Hub.Kubeconfig, "--cache-dir", b.TempDir(), "apply", "--server-side", "-f", manifests}
		apply := h.Launch(b, nil, kubectl, append(args, strings.Fields(*kubectlFlags)...)...)
		<-apply.Done()
		require.True(b, apply.State().Success(), apply.Output())
	})
	objects := r.writes() - before
	r.end()

	r = newRig(b, append(profiled(), "--max-concurrent-installs", "0")...)
	defer r.end()
	r.Hub.Apply(b, h.Documents(given...))
	r.Repo.Add(b, part)
	server, hub, requests := cpu(b, r.Servers[0].Program), cpu(b, r.APIServer.Program), r.requests()
	took := r.push(r.until(count, r.count(last, exists)))
	row(work, target, "%v; kubectl %v for the %d objects; ratio %.2f. CPU: ztpflow %v, kube-apiserver %v for %d requests",
		took, baseline, objects, ratio(took, baseline), cpu(b, r.Servers[0].Program)-server, cpu(b, r.APIServer.Program)-hub, r.requests()-requests)
}

func BenchmarkNewSites(b *testing.B) {
	fleet := sites(share(10))
	// A site's hosts are its last wave.
	againstKubectl(b, fmt.Sprintf("%d new sites, push to hub", fleet), "ratio 0.7", fleet, hosts, fleet.hosts())
}

func BenchmarkSecretsNotInGit(b *testing.B) {
	fleet := sites(max(3, *largest*3/100))
	var secrets []string
	for n := range int(fleet) {
		secrets = append(secrets, site(n).Objects())
	}
	work := fmt.Sprintf("%d new sites whose secrets are not in Git, push to hub", fleet)
	againstKubectl(b, work, "ratio 1", withoutSecrets{fleet}, hosts, fleet.hosts(), secrets...)
}

func BenchmarkNewTemplates(b *testing.B) {
	count := share(10)
	againstKubectl(b, fmt.Sprintf("%d PolicyGenTemplates, push to hub", count), "ratio 1.5", templates(count), bindings, count)
}

// fleet is a rig whose sites are all Ready.
type fleet struct {
	*rig
	sites
	// edits has, for each site, the value of its label "edit" as the hub has it, or "gone".
	edits sync.Map
	// From the push to Ready, these are the time, the processor time of ztpflow and of kube-apiserver, and the MiB.
	took, used, hubUsed time.Duration
	peak                float64
}

func newFleet(b *testing.B, count int, flags ...string) *fleet {
	return fleetOn(newRig(b, flags...), count)
}

func fleetOn(r *rig, count int) *fleet { return fleetsOn(count, r)[0] }

// fleetsOn pushes so many sites to each rig at the same moment.
func fleetsOn(count int, rigs ...*rig) (fleets []*fleet) {
	var ready []func() int
	for _, r := range rigs {
		fleets, ready = append(fleets, pushedTo(r, count)), append(ready, r.count(clusters, configured))
	}
	began := time.Now()
	for _, f := range fleets {
		f.tally()
		f.announce()
	}
	rigs[0].until(count*len(rigs), func() (sum int) {
		for i, f := range fleets {
			done := ready[i]()
			if sum += done; done == count && f.took == 0 {
				f.took = time.Since(began)
				f.tally()
			}
		}
		return sum
	})()
	for _, f := range fleets {
		f.Repo.Sync(f.b).OK(f.b)
		f.peak = memory(f.b, f.Servers[0].Program, "VmHWM")
	}
	return fleets
}

// tally is called before the push and after it, and leaves the processor time between the two.
func (f *fleet) tally() {
	f.used, f.hubUsed = cpu(f.b, f.Servers[0].Program)-f.used, cpu(f.b, f.APIServer.Program)-f.hubUsed
}

// pushedTo returns a fleet that is in Git, of which the server has yet to hear.
func pushedTo(r *rig, count int) *fleet {
	f, b := &fleet{rig: r, sites: sites(count)}, r.b
	f.watch(clusters, func(before, after *metav1.PartialObjectMetadata) {
		if after == nil {
			f.edits.Store(before.Name, "gone")
		} else {
			f.edits.Store(after.Name, after.Labels["edit"])
		}
	})
	f.playInstaller(nil)
	if len(f.Hubs) == 1 {
		f.Repo.Add(b, f.sites)
	} else {
		for i, hub := range f.Hubs {
			f.Repo.AddSites(b, hub.Name, hubsShare{f.sites, i, len(f.Hubs)})
		}
	}
	f.Repo.Push(b, "Add the fleet")
	return f
}

func configured(cluster *metav1.PartialObjectMetadata) bool {
	_, done := cluster.Labels["ztp-done"]
	return done
}

func (f *fleet) shows(n int, value string) func() {
	return f.until(1, func() int {
		if seen, _ := f.edits.Load(site(n).Name); seen == value {
			return 1
		}
		return 0
	})
}

func (f *fleet) edit(n int, value string) time.Duration {
	edited := site(n)
	edited.Labels["edit"] = value
	f.Repo.Write(f.b, definition(n, edited))
	return f.push(f.shows(n, value))
}

// add times a commit with one more site, until the hub has its ManagedCluster.
func (f *fleet) add(turn int) time.Duration {
	n := int(f.sites) + turn
	f.Repo.Add(f.b, asPart(filesOf(n, site(n))), asPart(sites(n+1).kustomizations()))
	return f.push(f.shows(n, ""))
}

// dryRun times that of a rollout of one policy to every site.
func (f *fleet) dryRun() time.Duration {
	f.Repo.Land(f.b, policies(1))
	return timed(func() { f.Run(f.b, "rollout", "start", "--dry-run", "-f", rolloutFile(f.b, 1)).OK(f.b) })
}

// rest prints what the fleet costs while nothing happens. At full size that is for two minutes, and so holds two polls of Git.
func (f *fleet) rest() {
	quiet := time.Duration(f.sites) * 12 * time.Millisecond
	work := fmt.Sprintf("%d Ready sites on %d hubs, at rest for %v", f.sites, len(f.Hubs), quiet)
	f.cost(work, "none; 1.9% of a core; 947 MiB", func() string {
		// The audit that follows a push, and what the count of the events stirred up, are not the fleet's.
		time.Sleep(quiet * 3 / 4)
		server := f.Servers[0].Program
		before := cpu(f.b, server)
		time.Sleep(quiet)
		return fmt.Sprintf("; %.1f%% of a core; %.0f MiB", 100*ratio(cpu(f.b, server)-before, quiet), memory(f.b, server, "VmRSS"))
	})
}

// deprovision times a site's from its confirmation to its first delete.
func (f *fleet) deprovision(n int) time.Duration {
	return timed(func() {
		f.Deprovision(f.b, site(n).ID())
		f.shows(n, "gone")()
	})
}

func (f *fleet) list(args ...string) time.Duration {
	return timed(func() { f.Run(f.b, append([]string{"site", "list", "-o", "json"}, args...)...).OK(f.b) })
}

func (f *fleet) restart() time.Duration {
	f.Stop(f.b)
	return timed(func() {
		f.Serve(f.b)
		f.Repo.Sync(f.b).OK(f.b)
	})
}

// alone pauses after a measure, since what that leaves to be done is not the next one's, and a push that comes
// within half a second of the last waits for a lull.
func alone(took time.Duration) time.Duration {
	time.Sleep(max(2*took, 500*time.Millisecond))
	return took
}

// against prints the medians of a measure on two fleets. They take turns, since a machine's speed changes by the minute.
func (f *fleet) against(small *fleet, work, target string, times int, measure func(on *fleet, i int) time.Duration) {
	var ours, theirs []time.Duration
	for i := range times {
		ours, theirs = append(ours, alone(measure(f, i))), append(theirs, alone(measure(small, i)))
	}
	row(work, target, "%v among %d; %v among %d; ratio %.2f", median(ours), f.sites, median(theirs), small.sites, ratio(median(ours), median(theirs)))
}

// cost prints what the fleet writes to the hub, and to its sites' histories, because of something.
func (f *fleet) cost(work, target string, do func() string) {
	events, writes := f.events(f.sites), f.writes()
	more := do()
	row(work, target, "%d hub writes, %d site events%s", f.writes()-writes, f.events(f.sites)-events, more)
}

func BenchmarkGrowth(b *testing.B) {
	grown := func(count int) (*fleet, time.Duration) {
		f := newFleet(b, count, profiled()...)
		defer f.end()
		// Otherwise the smaller fleet would still be in Temporal's caches, and the larger would not.
		f.restart()
		return f, f.dryRun()
	}
	small, quick := grown(share(10))
	large, slow := grown(share(1))
	row(fmt.Sprintf("From %d sites to %d, push to Ready", small.sites, large.sites), "ratio 10.5",
		"%v to %v, ratio %.1f; ztpflow's processor time %v to %v, ratio %.1f; kube-apiserver's %v to %v, ratio %.1f; peak %.0f to %.0f MiB",
		small.took, large.took, ratio(large.took, small.took), small.used, large.used, ratio(large.used, small.used),
		small.hubUsed, large.hubUsed, ratio(large.hubUsed, small.hubUsed), small.peak, large.peak)
	row(fmt.Sprintf("A rollout's dry run, %d sites and %d", small.sites, large.sites), "ratio 12", "%v and %v; ratio %.1f", quick, slow, ratio(slow, quick))
}

func BenchmarkFleet(b *testing.B) {
	f := newFleet(b, share(1), profiled()...)
	defer f.end()
	small := newFleet(b, share(100))
	defer small.end()

	f.cost("A commit that changes no unit", "none", func() string {
		f.Repo.Write(b, h.Files{"README.md": "The fleet."})
		f.Repo.Land(b)
		return ""
	})
	f.rest()
	row("Watches on the API server, its own among them", "the same", "%d with %d sites; %d with %d", f.watches(), f.sites, small.watches(), small.sites)

	turns := min(31, int(small.sites))
	f.against(small, "One site edited, push to hub, median", "ratio 2", turns, func(on *fleet, i int) time.Duration {
		return on.edit(i*int(on.sites)/turns, fmt.Sprint("v", i))
	})
	f.against(small, "One site added, push to hub, median", "ratio 2", min(15, turns), (*fleet).add)
	f.against(small, "`site list`, filtered", "ratio 3", turns, func(on *fleet, _ int) time.Duration { return on.list("--phase", "Failed") })
	f.against(small, "`site list`, a page of 50", "ratio 3", turns, func(on *fleet, _ int) time.Duration { return on.list("--limit", "50") })

	f.cost(fmt.Sprintf("A restart with %d Ready sites", f.sites), "no write, no storm", func() string {
		took := f.restart()
		time.Sleep(took * 2)
		return fmt.Sprintf("; audited after %v; %.0f MiB", took.Round(time.Millisecond), memory(b, f.Servers[0].Program, "VmRSS"))
	})
	f.against(small, "A deprovision, to its first delete", "none set", min(5, turns), (*fleet).deprovision)
}

func BenchmarkThreeHubs(b *testing.B) {
	f := fleetOn(newRigWith(b, h.Options{Program: *program, Flags: profiled(), Hubs: []string{"east", "west", "north"}}), share(1))
	defer f.end()
	row(fmt.Sprintf("%d sites on three hubs, push to Ready", f.sites), "none set", "%v; peak %.0f MiB", f.took, f.peak)
	f.rest()
}

func BenchmarkAheadOfBulk(b *testing.B) {
	f := newFleet(b, share(10), profiled()...)
	defer f.end()
	last := int(f.sites) - 1
	idleEdit, idleDeprovision := f.edit(last, "idle"), f.deprovision(0)
	// Each measure has a bulk of its own, or a quick first one would leave more of the backlog to the second.
	bulks := 0
	amid := func(change func(), measure func() time.Duration) (took, rest time.Duration) {
		bulks++
		change()
		before := f.writes()
		// The fleet is at work once the hub sees writes.
		f.push(func() { h.Await(b, "the first writes", func() error { return h.Want(f.writes() > before, before) }) })
		return measure(), timed(func() {
			h.AwaitCount(b, "the end of the backlog", 1, func() int {
				if h.Decode[contract.RepoStatus](b, f.Get(b, "/api/v1/repos/"+h.RepoName).Is(b, http.StatusOK).Body).Backlog == 0 {
					return 1
				}
				return f.writes() - 1<<40
			})
		})
	}
	during := func(work string, change func()) {
		edit, rest := amid(change, func() time.Duration { return f.edit(last, fmt.Sprint("busy", bulks)) })
		// The backlog is empty once the last units have been told, and they are then still at work.
		time.Sleep(3 * time.Second)
		gone, _ := amid(change, func() time.Duration { return f.deprovision(bulks) })
		time.Sleep(3 * time.Second)
		row(work, "no waiting", "an edit %v (idle %v); a deprovision's first delete %v (idle %v); the rest went on for %v", edit, idleEdit, gone, idleDeprovision, rest)
	}
	during(fmt.Sprintf("During a change to a manifest that %d sites share", f.sites), func() {
		shared, err := filepath.Glob(filepath.Join(f.reference, "extra-manifest", "*-master.yaml"))
		require.NoError(b, err)
		text, err := os.ReadFile(shared[0])
		require.NoError(b, err)
		label := fmt.Sprintf("  labels:\n    changed-%d: \"yes\"\n", bulks)
		require.NoError(b, os.WriteFile(shared[0], []byte(strings.Replace(string(text), "  labels:\n", label, 1)), 0o600))
	})
	total := f.sites
	during(fmt.Sprintf("During a push of %d new sites", f.sites/2), func() {
		total += f.sites / 2
		f.Repo.Add(b, total)
	})
}

func BenchmarkManyCommits(b *testing.B) {
	f := newFleet(b, share(100), profiled()...)
	defer f.end()
	each := share(20)
	for round := range 8 {
		for i := round * each; i < (round+1)*each; i++ {
			f.edit(i%int(f.sites), fmt.Sprint("v", i))
		}
		packs, _ := filepath.Glob(filepath.Join(f.DataDir(), "git", "*", "objects", "pack", "*.pack"))
		row(fmt.Sprintf("After %d commits to %d sites", (round+1)*each, f.sites), "bounded", "mirror %.1f MiB in %d packs; data directory %.0f MiB; memory %.0f MiB",
			mebibytes(filepath.Join(f.DataDir(), "git")), len(packs), mebibytes(f.DataDir()), memory(b, f.Servers[0].Program, "VmRSS"))
	}
}
