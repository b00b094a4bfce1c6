package bench

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// spent is what ztpflow has used, for each site.
type spent struct {
	cpu      time.Duration
	requests float64
}

func (r *rig) spentOn(count int, work func()) spent {
	used, requests := cpu(r.b, r.Servers[0].Program), r.requests()
	work()
	return spent{(cpu(r.b, r.Servers[0].Program) - used) / time.Duration(count), float64(r.requests()-requests) / float64(count)}
}

// life is a fleet's way through the install queue, ten policies and a rollout.
type life struct {
	sites                 int
	took, rolled          time.Duration
	provisioning, rolling spent
	rollout               tally
	// refills are the times from one site's withdrawal to the next site's enforcement.
	refills []time.Duration
}

// live gives a larger fleet more places and slower clusters, so that as many sites finish in a second.
func live(b *testing.B, count int) life {
	slots, atATime := max(1, count/7), max(1, count*2/7)
	r := newRig(b, append(profiled(), "--max-concurrent-installs", strconv.Itoa(slots))...)
	defer r.end()
	set := policies(10)
	r.Repo.Land(b, set)
	hub := r.playPropagator(set, func(string) time.Duration { return time.Second })
	r.playInstaller(time.Duration(slots)*450*time.Millisecond, hub.place)

	l := life{sites: count}
	r.Repo.Add(b, sites(count))
	l.provisioning = r.spentOn(count, func() { l.took = r.push(r.until(count, r.count(clusters, configured))) })
	r.Repo.Sync(b).OK(b)
	r.Await(b, site(count-1).ID(), contract.Ready)

	mean := time.Duration(atATime) * 100 * time.Millisecond
	hub.startOver(func(site string) time.Duration {
		return mean/2 + mean*time.Duration(crc32.ChecksumIEEE([]byte(site))%1000)/1000
	})
	l.rolling = r.spentOn(count, func() { l.rolled = timed(func() { r.rollOut(count, atATime) }) })
	l.rollout = hub.startOver(nil)
	require.Len(b, l.rollout.began, count)
	for i, began := range l.rollout.began[atATime:] {
		l.refills = append(l.refills, began.Sub(l.rollout.ended[i]))
	}
	return l
}

func (r *rig) rollOut(count, atATime int) {
	r.Run(r.b, "rollout", "start", "-f", rolloutFile(r.b, atATime)).OK(r.b)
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
	var lives []life
	for _, count := range []int{max(3, *largest*35/1000), max(7, *largest*35/100)} {
		l := live(b, count)
		row(fmt.Sprintf("%d sites through a queue of a seventh, then 10 policies each", count), "below", "%v; for each site %v of processor and %.1f requests",
			l.took, l.provisioning.cpu, l.provisioning.requests)
		row(fmt.Sprintf("A policy rollout over %d sites, two sevenths at a time", count), "1 s",
			"%v; for each site %v of processor, %.1f requests and %.1f reconciles; %d bindings; a place is filled in %v, nine in ten within %v",
			l.rolled, l.rolling.cpu, l.rolling.requests, float64(l.rollout.reconciles)/float64(count), l.rollout.bindings,
			median(l.refills), percentile(l.refills, 90))
		lives = append(lives, l)
	}
	small, large := lives[0], lives[1]
	row(fmt.Sprintf("For each site among %d, to each among %d", large.sites, small.sites), "ratios 1.2",
		"to Ready: processor %.2f, requests %.2f; in the rollout: processor %.2f, requests %.2f",
		ratio(large.provisioning.cpu, small.provisioning.cpu), large.provisioning.requests/small.provisioning.requests,
		ratio(large.rolling.cpu, small.rolling.cpu), large.rolling.requests/small.rolling.requests)
}
