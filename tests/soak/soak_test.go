//go:build soak

// Package soak takes a fleet through its life while every part of the system fails in turn.
// docs/testing.md describes it, and `make soak` runs it.
package soak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

var (
	seed      = flag.Uint64("seed", 1, "chooses each site's fate, and the order of the faults")
	fleetSize = flag.Int("sites", 200, "how many sites, up to 1000")
	laps      = flag.Int("laps", 3, "how often each fault strikes")
)

func TestMain(m *testing.M) { h.Main(m) }

type soak struct {
	h.Env
	random *rand.Rand
	sites  []*site
	// endangered is true once the accidents that concern the whole fleet are in Git.
	endangered bool
}

func TestSoak(t *testing.T) {
	require.True(t, h.Stock(t), "run this with `make soak`")
	require.True(t, *fleetSize > 0 && *fleetSize <= 1000 && *laps > 0, "give 1 to 1000 sites, and at least one lap")
	began := time.Now()
	s := &soak{random: rand.New(rand.NewPCG(*seed, 0))}
	s.Env = h.Start(t, h.Options{Layout: h.Apart, Flags: []string{"--poll", "2s"}, Seed: func(r *h.Repo) { r.Add(t, baseline{policies}) }})
	faults := s.shuffledFaults(t)
	s.sites = plan(s.random, *fleetSize, len(faults))

	for round, fault := range faults {
		mark := s.Proxy.Mark()
		arrivals := s.commit(t, round)
		s.command(t, round)
		// Each new site is a dozen writes, so the fault strikes while they are being made.
		writes := s.random.IntN(8*arrivals + 1)
		h.Await(t, "the round's writes", func() error {
			seen := len(s.Proxy.Since(mark, h.Writes))
			return h.Want(seen >= writes, seen)
		})
		t.Logf("%4.0f s: round %d adds %d sites; %s", time.Since(began).Seconds(), round+1, arrivals, fault.name)
		fault.strike()
	}
	h.AwaitCount(t, "sites that have ended right", len(s.sites), func() int {
		s.command(t, len(faults))
		return s.settled(t)
	})

	s.checkHub(t)
	s.checkAccidents(t)
	s.checkRequests(t)
	counts := map[fate]int{}
	for _, site := range s.sites {
		counts[site.fate]++
	}
	t.Logf("seed %d: %d sites ended right after %d faults, in %.0f s: %v", *seed, len(s.sites), len(faults), time.Since(began).Seconds(), counts)
}

var policies = h.Set{Name: "base", Policies: []h.Policy{{Name: "first", Wave: 1}}}

// baseline binds a set to every site.
type baseline struct{ h.Set }

func (b baseline) Files() h.Files {
	files := b.Set.Files()
	files[b.File()] = strings.Replace(files[b.File()], "{site: none}", "{fleet: soak}", 1)
	return files
}

// commit pushes a round's changes, and returns the number of new sites.
func (s *soak) commit(t *testing.T, round int) (arrivals int) {
	for _, site := range s.sites {
		switch {
		case round == site.arrives:
			arrivals++
			s.Repo.Add(t, site)
		case round == site.turns && site.fate.isAccident():
			s.befall(t, site)
		case round == site.turns && site.fate.leavesGit():
			// A site that no sync has seen would leave nothing to check.
			s.Hub.Await(t, "ManagedCluster", "", site.Name)
			s.Repo.Remove(t, site.Name)
		case round == site.turns && site.fate != installed, round > site.turns && site.fate == deprovisionedInGit:
			// Git goes on changing a deprovisioned site, so that there is always something to apply by mistake.
			site.Labels["edit"] = fmt.Sprint("round-", round)
			s.Repo.Add(t, site)
		}
	}
	s.endangerFleet(t)
	s.Repo.Push(t, fmt.Sprint("Round ", round))
	return arrivals
}

// command gives the commands that are due. One that is refused or lost is given again in the next round.
func (s *soak) command(t *testing.T, round int) {
	for _, site := range s.sites {
		if round < site.turns || site.commanded {
			continue
		}
		switch {
		case site.fate == upgraded:
			site.commanded = s.Post(t, "/api/v1/upgrades/"+site.Name+"/start", `{"to":"`+newVersion+`"}`).Status == http.StatusOK
		case site.fate.confirmed():
			if site.confirmedAt == 0 {
				site.confirmedAt = s.Proxy.Mark()
			}
			site.commanded = s.Post(t, h.Route(site.ID())+"/deprovision", `{"confirm":"`+site.Name+`"}`).Status == http.StatusOK
		}
	}
}

// settled counts the sites that have come to their end, and stay there.
func (s *soak) settled(t *testing.T) (count int) {
	answer := s.Get(t, "/api/v1/sites")
	if answer.Status != http.StatusOK {
		return 0
	}
	listed := map[string]contract.Summary{}
	for _, summary := range h.Decode[[]contract.Summary](t, answer.Body) {
		listed[summary.Name] = summary
	}
	for _, site := range s.sites {
		if site.hasEnded(listed[site.Name]) {
			site.commanded = true
			count++
		}
	}
	return count
}
