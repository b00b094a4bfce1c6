package hub

import (
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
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

// ChangeSet is what an apply did, and what it left undone.
type ChangeSet struct {
	Entries []Entry
	// Waiting says what must happen before the rest can be applied.
	Waiting []string
	// Held are the changes that were not made, each with its reason.
	Held []string
	// Unaccepted says what an Acceptance would let through of them, and Replaces are the sites that it must name.
	Unaccepted, Replaces []string
	// Problems are the faults of the commit that only the hub shows.
	Problems []contract.Problem
	// Needs are the objects and APIs whose change makes another apply worthwhile.
	Needs []wire.Need
	// Refused is true if the hub turned something down, and may take it later without any sign.
	Refused bool
	// Dropped are the objects that are held because Git no longer defines them, up to
	// contract.MaxListed, and DroppedID identifies exactly those.
	Dropped   []contract.ObjectRef
	DroppedID string
	// Nodes are the hosts that are held for the same reason.
	Nodes []wire.Node
	// Mended is the drift that was put back, and Drift what was left, with the reason.
	Mended, Drift []string
	// Unsettled is true if an object has yet to be created.
	Unsettled bool
	// Queued is a site's place in the queue for an install slot, if it has to wait.
	Queued    int
	Footprint wire.Footprint
	// TrackedBy names the other tool that holds the unit, and Labels are what an adoption can select it by.
	TrackedBy string
	Labels    map[string]string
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
	c.Held = appendNew(c.Held, fmt.Sprintf(format, args...))
}

func (c *ChangeSet) waitFor(need wire.Need, why string) {
	c.Waiting, c.Needs = appendNew(c.Waiting, why), appendNew(c.Needs, need)
}

func (c *ChangeSet) waitForAPI(kind contract.ObjectKind) {
	c.waitFor(wire.Need{Object: contract.ObjectRef{ObjectKind: kind}}, (&MissingAPIError{kind}).Error())
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// versionOf returns what the need's Version would be now.
func versionOf(ctx context.Context, hub Reader, n wire.Need) (string, error) {
	if err := hub.Served(ctx, n.Object.ObjectKind); isMissingAPI(err) {
		return "", nil
	} else if err != nil || n.Object.Name == "" {
		return "served", err
	}
	record, err := hub.Get(ctx, n.Object)
	if record == nil {
		return "", err
	}
	return record.ResourceVersion, nil
}

// BeganInstall reports whether the apply created a ClusterDeployment.
func (c *ChangeSet) BeganInstall() bool {
	return slices.ContainsFunc(c.Entries, func(e Entry) bool { return e.Action == Created && e.Object.ObjectKind == kindClusterDeployment })
}
