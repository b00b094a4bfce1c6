package web

import (
	"cmp"
	"net/http"

	"github.com/ztpflow/ztpflow/contract"
)

type rolloutView struct {
	contract.RolloutStatus
	Workflow string
}

func (p *pages) rolloutPage(r *http.Request) page {
	rollout := p.rollouts.Get(r.Context(), r.PathValue("name"))
	if rollout.Absent {
		return failure(http.StatusNotFound, "No such rollout", rollout.Err.Error(), "Start one with: ztpflow rollout start -f FILE")
	} else if !rollout.Known() {
		return failed(rollout.Err)
	}
	view := rolloutView{rollout.Value, p.workflowURL(contract.RolloutWorkflowID(rollout.Value.Name))}
	return show("rollout", "/rollouts", "Rollout "+view.Name, view).asOf(rollout.At, rollout.Err)
}

// Commands returns those that move a rollout on which waits for a person.
func (v rolloutView) Commands() []string {
	switch v.Phase {
	case contract.RolloutAwaitingApproval:
		return []string{contract.CommandApprove, contract.CommandAbort}
	case contract.RolloutPaused:
		if v.Params["retry"] != "" {
			return []string{contract.CommandRetryFailed, contract.CommandResume, contract.CommandAbort}
		}
		return []string{contract.CommandResume, contract.CommandAbort}
	case contract.RolloutFailed:
		return []string{contract.CommandRetryFailed, contract.CommandAbort}
	default:
		return nil
	}
}

func (p *pages) rolloutsPage(r *http.Request) page {
	return showList("rollouts", "Rollouts", p.rolloutList(r.Context()), func(a, b contract.RolloutStatus) int {
		return cmp.Or(trueLast(a.Phase.Ended(), b.Phase.Ended()), b.Started.Compare(a.Started))
	})
}
