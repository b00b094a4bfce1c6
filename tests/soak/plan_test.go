//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

const newVersion = "4.18.21"

// fate is what happens to a site after it has arrived.
type fate string

const (
	installed fate = "installed"
	edited    fate = "edited"
	upgraded  fate = "edited and upgraded"
	// removed leaves Git, and nobody confirms that.
	removed            fate = "removed unconfirmed"
	deprovisioned      fate = "removed and deprovisioned"
	deprovisionedInGit fate = "deprovisioned while in Git"
	// The accidents, of which nobody accepts any.
	copied  fate = "copied with its addresses"
	swapped fate = "given a new site's BMC"
	cutOff  fate = "patched to power off"
	renamed fate = "renamed and deprovisioned"
)

func (f fate) leavesGit() bool  { return f == removed || f == deprovisioned || f == renamed }
func (f fate) confirmed() bool  { return f == deprovisioned || f == deprovisionedInGit || f == renamed }
func (f fate) isAccident() bool { return f == copied || f == swapped || f == cutOff || f == renamed }

type site struct {
	h.Site
	fate fate
	// arrives is the round that adds the site to Git, and turns the one in which its fate begins.
	arrives, turns int

	commanded bool
	// confirmedAt is where the hub's record stood before the first confirmation was sent.
	confirmedAt h.Mark
}

// plan spreads the sites over all rounds but the last. Some meet their fate while they install.
func plan(random *rand.Rand, size, rounds int) []*site {
	fates := []fate{installed, edited, edited, upgraded, upgraded, removed, deprovisioned, deprovisionedInGit, copied, swapped, cutOff, renamed}
	formats := []h.Format{h.SiteConfig, h.ClusterInstance, h.ImageBased}
	sites := make([]*site, size)
	for i := range sites {
		arrives := i * (rounds - 1) / size
		sites[i] = &site{
			Site: h.Site{Name: fmt.Sprintf("soak-%03d", i), Format: formats[random.IntN(len(formats))], Labels: map[string]string{"fleet": "soak"}},
			fate: fates[random.IntN(len(fates))], arrives: arrives, turns: min(arrives+1+random.IntN(4), rounds-1),
		}
		if sites[i].fate == cutOff {
			sites[i].Format = h.SiteConfig
		}
	}
	return sites
}

func (s *site) hasEnded(summary contract.Summary) bool {
	switch {
	case s.fate.confirmed():
		return summary.Phase == contract.Deprovisioned
	case s.fate == removed:
		return summary.Phase == contract.PendingDeprovision
	case s.fate == swapped || s.fate == cutOff:
		return summary.Phase == contract.Ready && summary.HeldBack > 0
	default:
		return summary.Phase == contract.Ready && (summary.Version == newVersion) == (s.fate == upgraded)
	}
}
