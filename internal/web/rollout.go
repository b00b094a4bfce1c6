package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
)

type rolloutView struct {
	contract.RolloutStatus
	Workflow string
	Offers   offers
	// Canaries and Others are the sites of Report.
	Report           cached.Reading[[]contract.RolloutSite]
	Canaries, Others []group
}

func (p *pages) rolloutPage(r *http.Request) page {
	rollout := current(r, p.rollouts, r.PathValue("name"))
	if rollout.Absent {
		return failure(http.StatusNotFound, "No such rollout", rollout.Err.Error(), "Start one with: ztpflow rollout start -f FILE")
	} else if !rollout.Known() {
		return failed(rollout.Err)
	}
	s := rollout.Value
	if asked(r) != "" {
		return actionPage(r, "/rollouts", "rollout "+s.Name, rolloutActions(s)).asOf(rollout.At, rollout.Err)
	}
	view := rolloutView{
		RolloutStatus: s, Workflow: p.workflowURL(contract.RolloutWorkflowID(s.Name)), Offers: offersOf(r.Context(), rolloutActions(s)),
	}
	if s.Total > 0 {
		view.Report = explained(readAside(r, p.results, s.Name, s.Run+string(s.Phase)), p.outages(r.Context()))
	}
	only := func(canaries bool) []contract.RolloutSite {
		return slices.DeleteFunc(slices.Clone(view.Report.Value), func(site contract.RolloutSite) bool { return site.Canary != canaries })
	}
	view.Canaries, view.Others = grouperOf(r).results("canaries", only(true)), grouperOf(r).results("", only(false))
	return show("rollout", "/rollouts", "Rollout "+s.Name, view).asOf(rollout.At, rollout.Err)
}

func rolloutActions(s contract.RolloutStatus) (actions []action) {
	if s.Phase.Ended() || s.Phase == contract.RolloutAborting {
		return nil
	}
	page, paused := pageOf(contract.KindRollout, s.Name), s.Phase == contract.RolloutPaused
	waits := paused || s.Phase == contract.RolloutAwaitingApproval || s.Phase == contract.RolloutFailed
	add := func(applies bool, command, label, effect string) {
		if applies {
			actions = append(actions, action{
				Key: command, Label: label, Effect: effect, About: briefing(s), Role: contract.RoleOperate,
				On:   contract.Summary{UnitID: contract.UnitID{Kind: contract.KindRollout, Name: s.Name}},
				Page: page, Route: page + "/" + command, Line: "ztpflow rollout " + command + " " + shellWord(s.Name),
				Advised: waits, Final: command == contract.CommandAbort,
			})
		}
	}
	add(s.Phase == contract.RolloutAwaitingApproval, contract.CommandApprove, "Approve", "The sites after the canaries are started.")
	add(s.Failed+s.Skipped > 0, contract.CommandRetryFailed, "Retry failed", "The failed and the skipped sites are queued again.")
	add(paused, contract.CommandResume, "Resume", "It goes on, and accepts its failures and any change to its policies.")
	add(!waits, contract.CommandPause, "Pause", "No site is started until it is resumed. Those under way go on.")
	add(true, contract.CommandAbort, "Abort", "No site is started, and it withdraws from those under way. It cannot be resumed.")
	return actions
}

// briefing is what somebody should know of a rollout before they command it.
func briefing(s contract.RolloutStatus) []string {
	lines := []string{s.Message, fmt.Sprintf("of %s, %s succeeded, %s failed, %s stalled and %s to come",
		count(s.Total, "site"), number(s.Succeeded), number(s.Failed), number(s.Stalled), number(s.Pending))}
	for _, delivered := range deliveries(s) {
		lines = append(lines, "it delivers "+delivered)
	}
	if s.By != "" {
		lines = append(lines, "it was started by "+s.By)
	}
	if s.Purpose != "" {
		lines = append(lines, "its reason: "+s.Purpose)
	}
	return lines
}

// deliveries says what a rollout brings to each site.
func deliveries(s contract.RolloutStatus) (list []string) {
	if s.Move != nil {
		list = append(list, "a move to "+cmp.Or(s.Move.To, "the hub that Git gives each site"))
	}
	if s.Version == contract.VersionInGit {
		list = append(list, "the OpenShift version that each site has in Git")
	} else if s.Version != "" {
		list = append(list, "OpenShift "+s.Version)
	}
	for _, policy := range s.Policies {
		text := "the policy " + policy.Policy
		if policy.Commit != "" {
			text += fmt.Sprintf(", as in commit %.10s", policy.Commit)
		}
		list = append(list, text)
	}
	return list
}

func (p *pages) rolloutsPage(r *http.Request) page {
	return showList("rollouts", "Rollouts", p.rolloutList(r.Context()), func(a, b contract.RolloutStatus) int {
		return cmp.Or(trueLast(a.Phase.Ended(), b.Phase.Ended()), b.Started.Compare(a.Started))
	})
}
