package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// Pace is what an undo takes over from the request of the rollout that it undoes, since it may reboot the same nodes.
type Pace struct {
	Window           *contract.RolloutWindow  `json:"window,omitempty"`
	ExpectedDuration string                   `json:"expectedDuration,omitempty"`
	SiteTimeout      string                   `json:"siteTimeout,omitempty"`
	Spread           []contract.RolloutSpread `json:"spread,omitempty"`
}

// Replaced is a policy that a rollout enforced on a site.
type Replaced struct {
	// Before is what the site had. Its Content is empty if the site's history does not tell.
	Before contract.PinnedPolicy
	// After is what the rollout first changed it to.
	After contract.PinnedPolicy
}

// ReplacedBy reads a site's history, and returns in order what one run of a rollout changed there.
func ReplacedBy(events []contract.Event, rollout, run string) (replaced []Replaced, enforced bool) {
	had := map[string]contract.PinnedPolicy{}
	for _, e := range events {
		ours := e.Rollout == rollout && e.Run == run
		for _, policy := range slices.Sorted(maps.Keys(e.Policies)) {
			got := contract.PinnedPolicy{Policy: policy, Content: e.Policies[policy], Commit: e.Commit}
			listed := slices.ContainsFunc(replaced, func(r Replaced) bool { return r.After.Policy == policy })
			if ours && !listed && had[policy].Content != got.Content {
				replaced = append(replaced, Replaced{Before: had[policy], After: got})
			}
			had[policy], enforced = got, enforced || ours
		}
	}
	return replaced, enforced
}

// Undo is how a rollout is undone.
type Undo struct {
	contract.RolloutUndo
	Pace     Pace
	Policies []string
	// Sites has the Site.Skip of each.
	Sites map[string]string
}

// PlanUndo takes what each site had of the policies that a rollout changed, and fails unless Git has that again.
// Git holds one content at a time, so sites that had another are skipped.
func PlanUndo(rollout string, had map[string][]contract.PinnedPolicy, now contract.Pin) (Undo, error) {
	undo := Undo{RolloutUndo: contract.RolloutUndo{Rollout: rollout}, Sites: map[string]string{}}
	var wanted []contract.PinnedPolicy
	votes, most := map[string]int{}, 0
	for _, site := range slices.Sorted(maps.Keys(had)) {
		missing := slices.DeleteFunc(slices.Clone(had[site]), func(p contract.PinnedPolicy) bool {
			return now.Of(p.Policy).Content == p.Content
		})
		switch {
		case len(had[site]) == 0:
			undo.Sites[site] = "had no earlier content to go back to"
		case len(missing) > 0:
			undo.Sites[site] = "had other content than Git has now, which their histories name"
			key := contract.Pin(missing).Digest()
			if votes[key]++; votes[key] > most {
				most, wanted = votes[key], missing
			}
		default:
			undo.Sites[site], undo.Commit = "", cmp.Or(undo.Commit, had[site][0].Commit)
			for _, p := range had[site] {
				if !slices.Contains(undo.Policies, p.Policy) {
					undo.Policies = append(undo.Policies, p.Policy)
				}
			}
		}
	}
	switch {
	case len(undo.Policies) > 0:
		return undo, nil
	case len(wanted) == 0:
		return undo, fmt.Errorf("there is nothing to undo: %s replaced no earlier content of a policy in Git on any site", rollout)
	}
	var reverts []string
	for _, p := range wanted {
		reverts = append(reverts, fmt.Sprintf("policy %s to commit %.10s", p.Policy, p.Commit))
	}
	return undo, fmt.Errorf("to undo %s, Git must have what its sites had before; revert %s, merge that, and try again",
		rollout, strings.Join(reverts, ", and "))
}

// Complete returns an undo's request with all that it takes over.
func (u Undo) Complete(request contract.RolloutRequest) contract.RolloutRequest {
	request.Sites, request.Policies = slices.Sorted(maps.Keys(u.Sites)), u.Policies
	if request.Window == nil && !request.AnyTime && u.Pace.Window != nil {
		request.Window, request.ExpectedDuration = u.Pace.Window, u.Pace.ExpectedDuration
	}
	if request.SiteTimeout = cmp.Or(request.SiteTimeout, u.Pace.SiteTimeout); len(request.Spread) == 0 {
		request.Spread = u.Pace.Spread
	}
	return request
}
