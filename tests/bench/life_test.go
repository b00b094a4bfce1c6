package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func live(b *testing.B, count int) spent {
	slots := max(1, count/7)
	r := newRig(b, append(profiled(), "--max-concurrent-installs", strconv.Itoa(slots))...)
	defer r.end()
	set := policies(10)
	r.Repo.Land(b, set)
	hub := r.playPropagator(set)
	r.Repo.Add(b, sites(count))
	cost := r.spentOn(count, func() { hub.provision(count) })
	row(fmt.Sprintf("%d sites through a queue of %d, then 10 policies each", count, slots), "below", "%v", cost)
	return cost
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

func BenchmarkLife(b *testing.B) {
	few, many := max(3, *largest*35/1000), max(7, *largest*35/100)
	// The smaller fleet goes before and after the larger, since a machine's speed drifts.
	before, cost, after := live(b, few), live(b, many), live(b, few)
	row(fmt.Sprintf("For each site among %d, to each among %d", many, few), "ratios 1.2", "processor %.2f, kube-apiserver's %.2f, requests %.2f",
		ratio(2*cost.cpu, before.cpu+after.cpu), ratio(2*cost.hubCPU, before.hubCPU+after.hubCPU), 2*cost.requests/(before.requests+after.requests))
}
