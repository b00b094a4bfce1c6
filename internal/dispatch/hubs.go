package dispatch

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// AuditElsewhere corrects an audit for the sites that run on other hubs. Such a site is due only if it has not heard what the plan says.
func AuditElsewhere(hub contract.Hub, repo string, plan *gitrepo.Plan, elsewhere Fleet, due Due) {
	for id, site := range elsewhere {
		delete(due, id)
		planned, known := plan.Revisions[id]
		switch i := slices.IndexFunc(site.Heard, func(h wire.Heard) bool { return h.Hub.Is(hub) && h.Repo == repo }); {
		case i < 0 && known && !planned.Removed:
			due[id] = planned
		case i >= 0 && site.Heard[i].Stamp != RevisionOf(plan, id).Stamp():
			due[id] = RevisionOf(plan, id)
		}
	}
}

// IsElsewhere reports whether a site runs on another hub than the one that asks.
func IsElsewhere(s contract.Status, hub contract.Hub) bool {
	return s.Kind == contract.KindSite && s.Hub != "" && s.Hub != hub.Name
}

// ReasonElsewhere is ReasonNotTaken for such a site.
func ReasonElsewhere(s contract.Status) contract.NotTaken {
	switch {
	case s.Deprovision != nil:
		return contract.NotTaken{Reason: NotAppliedAfter(s.Deprovision)}
	case len(s.Problems) > 0:
		return contract.NotTaken{Reason: s.Problems[0].String(), Invalid: true}
	case s.MoveTo != "":
		return contract.NotTaken{Reason: s.Message}
	default:
		return contract.NotTaken{Reason: fmt.Sprintf("it is on hub %s, whose paths have yet to drop it", s.Hub)}
	}
}
