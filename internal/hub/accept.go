package hub

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// running reports whether the unit's objects may stand for a cluster that is in service. Only a site knows that it is not.
func (a *applier) running() bool { return a.Unit.Kind != contract.KindSite || a.reached.Installed }

// accepted reports whether a harmful change may be made. If not, it holds the change, and says why.
func (a *applier) accepted(format string, args ...any) bool {
	if a.Accepted == nil {
		a.Unaccepted = appendNew(a.Unaccepted, fmt.Sprintf(format, args...))
	}
	return a.Accepted != nil
}

// acceptedReplacing is accepted for an install over the machine of another site, which the acceptance must name.
func (a *applier) acceptedReplacing(site, harm string) bool {
	if a.Accepted != nil && slices.Contains(a.Accepted.Replaces, site) {
		return true
	}
	a.Unaccepted, a.Replaces = appendNew(a.Unaccepted, harm), appendNew(a.Replaces, site)
	return false
}

// nameUnaccepted puts the held harms first in the change set, each with the one command that accepts them all.
func (a *applier) nameUnaccepted() {
	command := fmt.Sprintf("ztpflow %s accept %s --confirm %[2]s", a.Unit.Kind, a.Unit.Name)
	slices.Sort(a.Replaces)
	for _, site := range a.Replaces {
		command += " --replaces " + site
	}
	var held []string
	for _, harm := range a.Unaccepted {
		held = append(held, fmt.Sprintf("%s; if that is meant, run `%s`", harm, command))
	}
	a.Held = slices.Concat(held, a.Held)
	// An installed site goes on as it is. Any other unit cannot get where Git wants it.
	if a.Unit.Kind != contract.KindSite || !a.reached.Installed {
		a.Waiting = slices.Concat(held, a.Waiting)
	}
}

// blocked reports whether anything must happen before the unit can be applied whole.
func (a *applier) blocked() bool { return len(a.Waiting)+len(a.Unaccepted) > 0 }
