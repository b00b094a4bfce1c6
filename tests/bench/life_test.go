package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// spent is the time that some work took, and what it cost for each site.
type spent struct {
	took, cpu, hubCPU time.Duration
	requests          float64
}

func (r *rig) spentOn(count int, work func()) spent {
	used, byHub, requests := cpu(r.b, r.Servers[0].Program), cpu(r.b, r.APIServer.Program), r.requests()
	took := timed(work)
	used, byHub = cpu(r.b, r.Servers[0].Program)-used, cpu(r.b, r.APIServer.Program)-byHub
	return spent{took, used / time.Duration(count), byHub / time.Duration(count), float64(r.requests()-requests) / float64(count)}
}

func (s spent) String() string {
	return fmt.Sprintf("%v; for each site %d ms of processor, %d ms in kube-apiserver, %.1f requests",
		s.took.Round(time.Second), s.cpu.Milliseconds(), s.hubCPU.Milliseconds(), s.requests)
}

func (s spent) over(base spent) string {
	return fmt.Sprintf("processor %.2f, kube-apiserver's %.2f, requests %.2f",
		ratio(s.cpu, base.cpu), ratio(s.hubCPU, base.hubCPU), s.requests/base.requests)
}

func live(b *testing.B, count int) (provisioning, rolling spent) {
	slots := max(1, count/7)
	r := newRig(b, append(profiled(), "--max-concurrent-installs", strconv.Itoa(slots))...)
	defer r.end()
	set := policies(10)
	r.Repo.Land(b, set)
	hub := r.playPropagator(set)
	r.Repo.Add(b, sites(count))
	provisioning = r.spentOn(count, func() { hub.provision(count) })
	row(fmt.Sprintf("%d sites through a queue of %d, then 10 policies each", count, slots), "below", "%v", provisioning)
	r.Repo.Sync(b).OK(b)
	r.Await(b, site(count-1).ID(), contract.Ready)

	atATime := max(1, count*2/7)
	var refills []time.Duration
	rolling = r.spentOn(count, func() { refills = hub.rollOut(count, atATime) })
	tally := hub.tallied()
	require.Len(b, tally.began, count)
	row(fmt.Sprintf("A policy rollout over %d sites, %d at a time", count, atATime), "1 s",
		"%v, and %.1f reconciles; %d bindings; a place is filled in %v, nine in ten within %v",
		rolling, float64(tally.reconciles)/float64(count), tally.bindings, median(refills), percentile(refills, 90))
	return provisioning, rolling
}

// configuring is enough sites to keep two cores busy, when each of their policies takes a second.
const configuring = 25

// provision ends no install until every site is in the queue, and then one whenever a site has all its policies.
// So the machine's own speed sets the pace, which on a real hub is some times slower.
func (p *propagator) provision(count int) {
	turns := make(chan struct{}, count+configuring)
	p.playInstaller(func(site string) {
		<-turns
		p.place(site)
	})
	queued := p.count(spaces, func(space *metav1.PartialObjectMetadata) bool { return strings.HasPrefix(space.Name, sitePrefix) })
	done, given := p.count(clusters, configured), 0
	p.push(p.until(count, queued))
	p.until(count, func() int {
		for ; given < done()+configuring; given++ {
			turns <- struct{}{}
		}
		return done()
	})()
}

// rollOut fills every place, has two clusters comply in a second for a minute, and then all as soon as they can, which is
// sooner than two cores can follow. It returns, for that minute, the times from one site's withdrawal to the next one's enforcement.
func (p *propagator) rollOut(count, atATime int) (refills []time.Duration) {
	paced, turns := min(120, count-atATime), p.holdBack()
	began := func() int { return len(p.tallied().began) }
	p.Run(p.b, "rollout", "start", "-f", rolloutFile(p.b, atATime)).OK(p.b)
	p.until(atATime, began)()
	for range paced {
		time.Sleep(time.Second / 2)
		turns <- struct{}{}
	}
	p.until(atATime+paced, began)()
	tally := p.tallied()
	for i := range paced {
		refills = append(refills, tally.began[atATime+i].Sub(tally.ended[i]))
	}
	close(turns)
	p.awaitRollout(count)
	return refills
}

func (r *rig) awaitRollout(count int) {
	r.until(count+1, func() int {
		time.Sleep(time.Second)
		status := h.Decode[contract.RolloutStatus](r.b, r.Get(r.b, "/api/v1/rollouts/bench").Is(r.b, http.StatusOK).Body)
		require.Zero(r.b, status.Failed, status.Causes)
		if status.Phase == contract.RolloutCompleted {
			return status.Succeeded + 1
		}
		return status.Succeeded
	})()
}

func BenchmarkLife(b *testing.B) {
	few, many := max(3, *largest*35/1000), max(7, *largest*35/100)
	fewToReady, fewRolling := live(b, few)
	manyToReady, manyRolling := live(b, many)
	row(fmt.Sprintf("For each site among %d, to each among %d", many, few), "ratios 1.2", "to Ready: %s; in the rollout: %s",
		manyToReady.over(fewToReady), manyRolling.over(fewRolling))
}
