// Package teardown deletes a unit or a node from the hub, once that has been confirmed.
package teardown

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Teardown deletes a tombstoned unit's objects, step by step. It keeps nothing that the hub
// does not show, so a new one carries on where another stopped.
type Teardown struct {
	Spared Spared

	hub   *kube.Client
	owner wire.Owner
	// going are the objects of the current step.
	going []*kube.Record
	// kept says, for each namespace that has been looked into, why it stays, if it does.
	kept map[string]string
	// noted is true once the site is in no rollout's placement, the ledger has its machines, and our account on its cluster is deleted.
	noted bool
}

// Spared picks the objects that a teardown leaves, though they are still the unit's. Nil picks none.
type Spared func(contract.ObjectRef) bool

// New returns the teardown of one incarnation of a unit.
func New(hub *kube.Client, owner wire.Owner) *Teardown {
	return &Teardown{hub: hub, owner: owner, kept: map[string]string{}}
}

// Advance does what can be done now, and says what remains. It returns ErrFenced, and deletes
// nothing, unless the hub holds a tombstone for this incarnation.
func (t *Teardown) Advance(ctx context.Context) (wire.TeardownState, error) {
	for {
		if err := t.dropGone(ctx); err != nil {
			return wire.TeardownState{}, err
		}
		if len(t.going) > 0 {
			return t.state(ctx)
		}
		if held, err := t.beginStep(ctx); held.Message != "" || err != nil {
			t.going = nil
			return held, err
		}
		if len(t.going) == 0 {
			return t.finish(ctx)
		}
	}
}

func (t *Teardown) dropGone(ctx context.Context) error {
	var going []*kube.Record
	for _, record := range t.going {
		live, err := t.hub.Get(ctx, record.Ref())
		if kube.IgnoreMissingAPI(err) != nil {
			return err
		}
		if live != nil && live.UID == record.UID && live.Owner == record.Owner {
			going = append(going, live)
		}
	}
	t.going = going
	return nil
}

// beginStep lists everything anew, so that the last step is a sweep for whatever came late.
// It returns a state only if the step cannot begin yet.
func (t *Teardown) beginStep(ctx context.Context) (held wire.TeardownState, err error) {
	ledger, err := store.Tombstoned(ctx, t.hub, t.owner)
	if err != nil {
		return held, err
	}
	owned, err := toDelete(ctx, t.hub, ledger, ledger.Tombstone.Mode, t.Spared)
	if err != nil {
		return held, err
	}
	// Read after the list, the tombstone proves that no listed object is a later incarnation's.
	if _, err := store.Tombstoned(ctx, t.hub, t.owner); err != nil {
		return held, err
	}
	if err := t.prepare(ctx, ledger, len(owned) > 0); err != nil {
		return held, err
	}
	if waiting, err := t.secure(ctx, ledger, owned); waiting != "" || err != nil {
		return wire.TeardownState{Phase: phaseOf(owned[0]), Step: "hosts", Message: waiting}, err
	}
	if len(owned) > 0 && isInstance(owned[0]) && owned[0].DeletionTimestamp == nil {
		if err := t.deleteInstance(ctx, owned[0]); err != nil {
			return held, err
		}
		return t.beginStep(ctx)
	}
	return held, t.deleteFirstStep(ctx, owned)
}

func (t *Teardown) deleteFirstStep(ctx context.Context, owned []*kube.Record) (err error) {
	for _, record := range owned {
		if inventory.StepOf(record) != inventory.StepOf(owned[0]) {
			break
		}
		if record.Kind == kube.Namespace && record.DeletionTimestamp == nil {
			if t.kept[record.Name], err = inventory.ReasonToKeep(ctx, t.hub, t.owner.Unit, record.Name); err != nil {
				return err
			} else if t.kept[record.Name] != "" {
				continue
			}
		}
		if err := t.hub.DeleteIfUnchanged(ctx, record); err != nil {
			return err
		}
		t.going = append(t.going, record)
	}
	return nil
}

// prepare does what the mode needs before anything more is deleted or, for a release, once nothing is.
func (t *Teardown) prepare(ctx context.Context, ledger *store.Ledger, deleting bool) error {
	if err := install.DropTicket(ctx, t.hub, ledger.Unit); err != nil {
		return err
	}
	if !t.noted && !ledger.Finished && ledger.Unit.Kind == contract.KindSite {
		if err := policy.LeaveShared(ctx, t.hub, ledger, contract.ObjectRef{}); err != nil {
			return err
		}
		if err := noteMachines(ctx, t.hub, t.owner); err != nil {
			return err
		}
		if err := revokeAccess(ctx, t.hub, ledger.Unit.Name); err != nil {
			return err
		}
		t.noted = true
	}
	switch mode := ledger.Tombstone.Mode; {
	case mode == contract.ModeRelease && !deleting:
		owned, err := inventory.List(ctx, t.hub, ledger.Unit, ledger.AllKinds(), "")
		for _, record := range owned {
			if err := handBack(ctx, t.hub, record); err != nil {
				return err
			}
		}
		return err
	case mode == contract.ModeReinstall && deleting:
		return inventory.RetainForReinstall(ctx, t.hub, ledger.Unit.Name)
	case mode == contract.ModeDelete && deleting && ledger.Unit.Kind == contract.KindSite:
		return t.protectNamespace(ctx)
	default:
		return nil
	}
}

// toDelete lists what a deprovision deletes, in order. A release only withdraws a site's enforcement,
// and a reinstall leaves the namespace and its plain objects.
func toDelete(
	ctx context.Context, hub *kube.Client, ledger *store.Ledger, mode contract.Mode, spared Spared,
) (owned []*kube.Record, err error) {
	if mode != contract.ModeRelease {
		if owned, err = inventory.List(ctx, hub, ledger.Unit, ledger.AllKinds(), ""); err == nil {
			owned, err = withRendered(ctx, hub, ledger, owned)
		}
	} else if ledger.Unit.Kind == contract.KindSite {
		owned, err = inventory.EnforcementOf(ctx, hub, ledger.Unit)
	}
	if mode == contract.ModeReinstall {
		owned = slices.DeleteFunc(owned, func(r *kube.Record) bool {
			return !slices.Contains(kube.InstallKinds, r.Kind) && r.Name != inventory.EnforcementName(ledger.Unit)
		})
	}
	owned = slices.DeleteFunc(owned, func(r *kube.Record) bool { return spared != nil && spared(r.Ref()) })
	slices.SortStableFunc(owned, inventory.InTeardownOrder)
	return owned, err
}

// protectNamespace keeps the hub from deleting a site's namespace that has to stay, as it would
// by itself once the cluster's objects are gone.
func (t *Teardown) protectNamespace(ctx context.Context) error {
	name := t.owner.Unit.Name
	if _, checked := t.kept[name]; checked {
		return nil
	}
	why, err := inventory.ReasonToKeep(ctx, t.hub, t.owner.Unit, name)
	if err == nil && why != "" {
		err = inventory.RetainNamespace(ctx, t.hub, name)
	} else if err == nil {
		err = inventory.EndRetentionForReinstall(ctx, t.hub, name)
	}
	if err == nil {
		t.kept[name] = why
	}
	return err
}

func (t *Teardown) state(ctx context.Context) (state wire.TeardownState, err error) {
	first, obstacle := t.going[0], ""
	if isInstance(first) {
		obstacle, err = t.helpOperator(ctx, first)
	}
	return wire.TeardownState{
		Phase: phaseOf(first), Step: first.Ref().String(), Message: awaitingDeletion(t.going) + obstacle,
		Finalizers: strings.Join(contract.Listed(finalizersOf(t.going)), " "),
	}, err
}

func phaseOf(next *kube.Record) contract.Phase {
	if inventory.StepOf(next) < inventory.DetachSteps {
		return contract.Detaching
	}
	return contract.Deleting
}

func finalizersOf(going []*kube.Record) (finalizers []string) {
	for _, record := range going {
		for _, finalizer := range record.Finalizers {
			finalizers = kube.AppendNew(finalizers, finalizer)
		}
	}
	return finalizers
}

// awaitingDeletion says what keeps objects that are being deleted on the hub.
func awaitingDeletion(going []*kube.Record) string {
	first := going[0]
	text := "waiting for " + first.Ref().String()
	if more := len(going) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	text += " to go"
	if finalizers := finalizersOf(going); len(finalizers) > 0 {
		text += "; held by the finalizers " + strings.Join(finalizers, ", ")
	}
	for _, detail := range [][2]string{
		{"the host says", first.Status.ErrorMessage}, {"its node", first.Annotations[kube.AnnotationDrainStatus]},
		{"the agent says", first.Condition("Cleanup").Message},
	} {
		if detail[1] != "" {
			text += "; " + detail[0] + ": " + detail[1]
		}
	}
	// The namespace controller says in its conditions what it is waiting for.
	for _, c := range first.Status.Conditions {
		if first.Kind == kube.Namespace && c.IsTrue() {
			text += "; " + c.Message
		}
	}
	return text
}

func (t *Teardown) finish(ctx context.Context) (wire.TeardownState, error) {
	ledger, err := store.Amend(ctx, t.hub, t.owner, (*store.Ledger).TearsDown, func(l *store.Ledger) {
		// A machine that was never installed is free again.
		if l.Installed || l.Unit.Kind != contract.KindSite {
			l.LeftRunning = store.AddMachines(l.LeftRunning, l.Machines...)
		}
		l.Finished, l.Machines = true, nil
	})
	if err != nil {
		return wire.TeardownState{}, err
	}
	notes := append([]string{wipeNote(ledger.Ledger)}, slices.Sorted(maps.Values(t.kept))...)
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return wire.TeardownState{Phase: contract.Deprovisioned, Message: strings.Join(notes, "; ")}, nil
}

// handBack removes our marks and our share in its fields from an object, and nothing else.
func handBack(ctx context.Context, hub *kube.Client, listed *kube.Record) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := hub.Fetch(ctx, listed.Ref())
		if live == nil || live.GetUID() != listed.UID {
			return err
		}
		removal := kube.MetadataPatch{ResourceVersion: live.GetResourceVersion()}
		for _, mark := range kube.OurMarks {
			removal.Remove(mark)
		}
		ours := func(e metav1.ManagedFieldsEntry) bool { return e.Manager == kube.FieldManager }
		removal.ManagedFields = slices.DeleteFunc(live.GetManagedFields(), ours)
		if len(removal.ManagedFields) == 0 {
			// The API server reads an empty list as "no change", and this as "none".
			removal.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		}
		return hub.Patch(ctx, listed, removal)
	})
}

// Forget removes the ledger of a unit that has no tombstone and nothing on the hub. That of an
// installed site stays, since its machines may be running.
func Forget(ctx context.Context, hub *kube.Client, owner wire.Owner) (forgotten bool, err error) {
	ledger, err := store.Fence(ctx, hub, owner)
	if err != nil {
		return false, err
	}
	if err := install.LeaveQueue(ctx, hub, owner.Unit); err != nil {
		return false, err
	}
	owned, err := inventory.List(ctx, hub, owner.Unit, ledger.AllKinds(), "")
	if err != nil {
		return false, err
	}
	if len(owned) > 0 || ledger.Installed || len(ledger.LeftRunning) > 0 {
		return false, store.AmendLiving(ctx, hub, owner, func(l *store.Ledger) {
			l.Disputes = nil
			// A site keeps its objects for its teardown. Those of a set are free for others.
			if l.Unit.Kind != contract.KindSite {
				l.Dropped = inventory.IdentityOf(owned)
			}
		})
	}
	err = ledger.Delete(ctx, hub)
	return err == nil, err
}
