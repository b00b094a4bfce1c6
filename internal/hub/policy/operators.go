package policy

import (
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// reactionTime is what OLM gets to notice a new channel or catalog. Until it does, a Subscription looks settled.
const reactionTime = 30 * time.Second

// Operators is a reading of the OLM operators of one policy, on the cluster itself.
type Operators struct {
	// Of is the replica that named them.
	Of *kube.Record
	// Failure is why the cluster could not be read or changed.
	Failure string
	// Unsettled says what OLM has left to do for the first Subscription that MustSettle, and Installed lists their CSVs.
	Unsettled string
	Installed []string
}

// MustSettle reports whether a policy's Compliant is too little proof for a Subscription. In a rollout it may rest on
// the status from before the change. On a new site it says nothing of a plan that needs approval, unless it asks for a status.
func MustSettle(s kube.Subscription, rollout bool) bool { return rollout || s.Manual && !s.HasStatus }

// withOperators holds a policy that complies until its operators have settled.
func (w Walk) withOperators(p wavePolicy, s standing) standing {
	if p.obstacle(w.Cluster) != "" {
		return s
	}
	rollout, read := len(w.Only) > 0, w.Operators
	awaited := slices.ContainsFunc(p.replica.Subscriptions, func(s kube.Subscription) bool { return MustSettle(s, rollout) })
	current := read.Of != nil && read.Of.UID == p.replica.UID && slices.Equal(read.Of.Subscriptions, p.replica.Subscriptions)
	const cannot = "cannot approve or check its InstallPlans, which takes a route to the cluster's own API: "
	switch complies := s.streak != ""; {
	case complies && !awaited:
		return s
	case current && read.Failure != "" && !complies:
		return standing{enforce: true, why: cannot + read.Failure + "; " + s.why}
	case !complies:
		return s
	case !current:
		return standing{enforce: true, why: "enforcing; reading its Subscriptions on the cluster"}
	case read.Failure != "":
		return standing{enforce: true, why: cannot + read.Failure}
	case read.Unsettled != "":
		return standing{enforce: true, why: "enforcing; waiting for " + read.Unsettled}
	case rollout:
		return compliant(kube.ShortHash(s.streak, kube.ShortHash(read.Installed...)), max(s.soak, reactionTime))
	default:
		return s
	}
}
