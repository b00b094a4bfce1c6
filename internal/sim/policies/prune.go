package policies

import (
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
)

// notePruning records that a spoke deletes the objects which an enforcing template with
// pruneObjectBehavior no longer names, whether the replica, the template or the object has gone.
func (h *hub) notePruning(c engine.Change[*policy]) {
	if c.Added || !h.Running(c.Latest.Namespace) || !h.Manages(c.Latest.Namespace) {
		return
	}
	for _, was := range c.Old.Spec.Templates {
		if was.remediation(c.Old) != enforce || !strings.HasPrefix(was.Definition.Spec.Prune, "Delete") {
			continue
		}
		for _, d := range was.demands() {
			stays := func(t template) bool {
				same := func(other demand) bool { return objectKey(other.Object) == objectKey(d.Object) }
				return t.name() == was.name() && slices.ContainsFunc(t.demands(), same)
			}
			if c.Removed || !slices.ContainsFunc(c.New.Spec.Templates, stays) {
				h.Record.Note(c.Latest.Namespace, "pruned "+d.Object.identity())
			}
		}
	}
}
