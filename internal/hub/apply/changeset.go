package apply

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Action is what happened to one object.
type Action string

// The actions of a change set.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Deleted    Action = "deleted"
	Skipped    Action = "skipped"
)

// Entry is one object of a change set.
type Entry struct {
	Object contract.ObjectRef
	Action Action
}

// ChangeSet is what an apply did, and what it left undone. Its lists are whole.
type ChangeSet struct {
	wire.Applied
	Entries []Entry
	// Needs are the objects and APIs whose change makes another apply worthwhile.
	Needs     []wire.Need
	Footprint wire.Footprint
	Shape     wire.Shape
}

// Count sums up the entries.
func (c *ChangeSet) Count() contract.ChangeCount {
	counts := map[Action]int{}
	for _, entry := range c.Entries {
		counts[entry.Action]++
	}
	return contract.ChangeCount{
		Created: counts[Created], Configured: counts[Configured], Unchanged: counts[Unchanged],
		Deleted: counts[Deleted], Skipped: counts[Skipped],
	}
}

func (c *ChangeSet) record(object contract.ObjectRef, action Action) {
	c.Entries = append(c.Entries, Entry{object, action})
}

func (c *ChangeSet) hold(format string, args ...any) {
	c.Held = kube.AppendNew(c.Held, fmt.Sprintf(format, args...))
}

func (c *ChangeSet) waitFor(need wire.Need, why string) {
	c.Waiting, c.Needs = kube.AppendNew(c.Waiting, why), kube.AppendNew(c.Needs, need)
}

func (c *ChangeSet) waitForAPI(kind contract.ObjectKind) {
	c.waitFor(wire.Need{Object: contract.ObjectRef{ObjectKind: kind}}, (&kube.MissingAPIError{Kind: kind}).Error())
}

// BeganInstall reports whether the apply created a site's ClusterDeployment.
func (c *ChangeSet) BeganInstall(site string) bool {
	return slices.Contains(c.Entries, Entry{kube.DeploymentRef(site), Created})
}

// running reports whether the unit's objects may stand for a cluster that is in service. Only a site knows that it is not.
func (a *applier) running() bool { return a.Unit.Kind != contract.KindSite || a.reached.Installed }

// accepted reports whether a harmful change may be made. If not, it holds the change, and says why.
func (a *applier) accepted(format string, args ...any) bool {
	if a.Accepted == nil {
		a.Unaccepted = kube.AppendNew(a.Unaccepted, fmt.Sprintf(format, args...))
	}
	return a.Accepted != nil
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

// acceptedAll is accepted for any number of harms, which it words with a prefix.
func (a *applier) acceptedAll(prefix string, harms []string) bool {
	for _, harm := range harms {
		a.accepted("%s%s", prefix, harm)
	}
	return a.Accepted != nil || len(harms) == 0
}
