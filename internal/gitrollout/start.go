package gitrollout

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Clusters has the labels of each cluster.
type Clusters map[string]map[string]string

// With adds a site as Git defines it, whose labels may not have reached the hub.
func (c Clusters) With(site string, inGit map[string]string) {
	merged := placement.Cluster{Name: site, Labels: c[site]}.WithHubLabels().Labels
	maps.Copy(merged, inGit)
	c[site] = merged
}

// Chosen returns the sites that a request names or selects, the canaries first.
func (c Clusters) Chosen(request contract.RolloutRequest) (sites []string) {
	rest := sets.New(request.Sites...)
	for _, text := range request.Selectors {
		selector, err := labels.Parse(text)
		for name, own := range c {
			if err == nil && selector.Matches(labels.Set(own)) {
				rest.Insert(name)
			}
		}
	}
	for _, canary := range request.Canaries {
		if rest.Delete(canary); !slices.Contains(sites, canary) {
			sites = append(sites, canary)
		}
	}
	return append(sites, sets.List(rest)...)
}

// TooWide says why a commit may not have a request change that many sites, or "". limit is how many it may change with none tried first.
func TooWide(request contract.RolloutRequest, sites, limit int) string {
	first := sites
	if len(request.Canaries) > 0 {
		first = len(request.Canaries)
	} else if request.Undo != "" {
		// Only the hub knows its sites.
		first = contract.MaxRolloutSites
	}
	// With a limit of 0 no rollout could begin.
	if first = min(first, request.MaxConcurrency); first <= max(limit, 1) || request.OnlyPrepares() {
		return ""
	}
	return fmt.Sprintf("it would begin on %d sites at once, and a commit may change %d (--max-enforced-sites); "+
		"name a few canaries, lower maxConcurrency, or use `ztpflow rollout start`", first, max(limit, 1))
}

// Need is what a rollout needs of a unit.
type Need int

// The needs.
const (
	// Unrelated may still hold something that a policy reads.
	Unrelated Need = iota
	// Selected is a site that only a selector chooses.
	Selected
	// Named is a site that the rollout names, or the owner of one of its policies.
	Named
)

// Awaited says why a rollout must wait for a unit, or "".
func Awaited(s contract.Status, need Need) string {
	site, needed := s.Kind == contract.KindSite, need != Unrelated
	switch {
	// The rollout fails such a site at once, and counts it against its budget.
	case s.Removed || s.Deprovision != nil || need == Selected && (s.Paused || s.Stalled || s.Phase == contract.Failed):
		return ""
	case s.Busy && !s.Paused && (needed || s.Error == ""):
		return "it is being applied"
	case !needed:
		return ""
	case len(s.Problems) > 0:
		return s.Problems[0].String()
	case len(s.Unaccepted) > 0:
		return s.Unaccepted[0]
	case s.Paused:
		return "it is paused"
	case s.Phase == contract.Blocked || s.Phase == contract.Pending || site && s.Phase != contract.Ready:
		return fmt.Sprintf("it is %s: %s", s.Phase, s.Message)
	default:
		return ""
	}
}

// Twin is an object of TALM's on the hub that has the name of one in Git.
type Twin struct {
	// Tracked is true if another tool applies it, Same if it has the content of the one in Git, and Ended if TALM is done with it.
	Tracked, Enabled, Same, Ended bool
}

// Yield says why ztpflow must leave the rollout to TALM, or "". If final is false, that is only until TALM is done.
func (t Twin) Yield(talmRuns bool) (why string, final bool) {
	switch {
	case t.Same && t.Ended:
		return "TALM has run it", true
	case !talmRuns:
		return "", false
	case t.Tracked:
		return "another tool applies it to the hub, where TALM runs it", true
	case t.Enabled && t.Same:
		return "it is on the hub too, where TALM runs it", true
	case t.Enabled && !t.Ended:
		return "waiting for TALM to end the one of its name on the hub", false
	default:
		return "", false
	}
}

// Result words a rollout's status for a commit. It changes only with the phase, since Git hosts limit a commit's statuses.
func Result(s contract.RolloutStatus) (wire.CommitState, string) {
	counts := fmt.Sprintf("%s: %d of %d sites succeeded", s.Phase, s.Succeeded, s.Total)
	switch {
	case s.Phase == contract.RolloutCompleted:
		return wire.CommitSuccess, counts
	case s.Phase == contract.RolloutFailed || s.Phase.Ended() && s.Total > 0:
		return wire.CommitFailure, counts + "; " + s.Message
	case s.Phase.Ended():
		return wire.CommitFailure, fmt.Sprintf("%s: %s", s.Phase, s.Message)
	case s.Phase == contract.RolloutPaused || s.Phase == contract.RolloutBlocked:
		return wire.CommitPending, fmt.Sprintf("%s: %s", s.Phase, s.Message)
	default:
		return wire.CommitPending, string(s.Phase)
	}
}
