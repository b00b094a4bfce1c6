package policy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// decisionTime is what the hub gets to place policies that Git cannot tell of. Nothing shows that it has considered a cluster.
const decisionTime = 10 * time.Second

// Doubt is why Git cannot tell that a policy is placed on a site. It is zero if Git can.
type Doubt struct {
	// Awaits names a label, or the claims, that the placement asks for and the cluster has yet to get.
	Awaits string
	// HubDecides is true if only the hub can work the placement out.
	HubDecides bool
	// NoLonger is true if a label or a claim that came late rules the cluster out, which the hub may not have acted on.
	NoLonger bool
}

func (p wavePolicy) leftToHub() bool { return p.HubDecides || p.NoLonger && p.replica != nil }

// awaitPlacement holds all of a site's policies until it is known which they are, so that none goes out of turn.
func (w Walk) awaitPlacement(policies []wavePolicy) (waiting wire.Waves, waits bool) {
	if i := slices.IndexFunc(policies, func(p wavePolicy) bool { return p.Awaits != "" }); i >= 0 {
		const why = "waiting for the cluster to get %s from the hub's add-on work-manager, " +
			"since the placement of policy %s depends on that"
		return w.Last.Interrupted(fmt.Sprintf(why, policies[i].Awaits, policies[i])), true
	}
	const streak = "placement"
	i := slices.IndexFunc(policies, wavePolicy.leftToHub)
	if i < 0 || w.Last.Decided || w.Soaked && w.Last.Streak == streak {
		return waiting, false
	}
	waiting = w.Last.Interrupted(fmt.Sprintf("giving the hub %s to decide whether it places policy %s", decisionTime, policies[i]))
	waiting.Soak, waiting.Streak = decisionTime, streak
	return waiting, true
}

// ClusterSets returns the cluster sets that are bound to each namespace, and tells of each set with a label selector
// whether it holds the cluster.
func ClusterSets(ctx context.Context, c *kube.Cache, cluster *kube.Record) (map[string][]string, map[string]bool, error) {
	bindings, err := c.All(ctx, kube.Scope{Kind: kube.ClusterSetBinding})
	if kube.IgnoreMissingAPI(err) != nil {
		return nil, nil, err
	}
	bound, selected := map[string][]string{}, map[string]bool{}
	slices.SortFunc(bindings, kube.ByName)
	for _, binding := range bindings {
		bound[binding.Namespace] = append(bound[binding.Namespace], binding.Name)
	}
	sets, err := c.All(ctx, kube.Scope{Kind: kube.ClusterSet})
	for _, set := range sets {
		if set.Selection != nil {
			selected[set.Name] = set.Selection.Selects(cluster, cluster.Labels, nil)
		}
	}
	return bound, selected, kube.IgnoreMissingAPI(err)
}
