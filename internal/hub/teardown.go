package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// teardownOrder lists the steps that come before everything else of a unit, and its namespaces.
// The cluster is detached while it can still answer, and every host is gone before what it
// needs in order to go: its Secret, its InfraEnv, its NMStateConfig and its namespace.
var teardownOrder = [][]contract.ObjectKind{
	{kindBinding},
	{kindManagedCluster, kindAddonConfig},
	{kindClusterInstance},
	{kindHost},
	{kindFirmwareSettings},
	{kindClusterDeployment},
}

// detachSteps is how many of those steps are the Detaching phase.
const detachSteps = 2

func stepOf(r *Record) int {
	if r.kind == kindNamespace {
		return len(teardownOrder) + 1
	}
	for step, kinds := range teardownOrder {
		if slices.Contains(kinds, r.kind) {
			return step
		}
	}
	return len(teardownOrder)
}

func inTeardownOrder(a, b *Record) int { return stepOf(a) - stepOf(b) }

// Teardown deletes a tombstoned unit's objects, step by step. It keeps nothing that the hub
// does not show, so a new one carries on where another stopped.
type Teardown struct {
	hub   *Hub
	owner wire.Owner
	// going are the objects of the current step.
	going []*Record
	// kept says, for each namespace that has been looked into, why it stays, if it does.
	kept map[string]string
	// noted is true once the ledger is known to have the site's machines.
	noted bool
}

// Teardown returns the teardown of one incarnation of a unit.
func (h *Hub) Teardown(owner wire.Owner) *Teardown {
	return &Teardown{hub: h, owner: owner, kept: map[string]string{}}
}

// Advance does what can be done now, and says what remains. It returns ErrFenced, and deletes
// nothing, unless the hub holds a tombstone for this incarnation.
func (t *Teardown) Advance(ctx context.Context) (wire.TeardownState, error) {
	for {
		if err := t.dropGone(ctx); err != nil {
			return wire.TeardownState{}, err
		}
		if len(t.going) > 0 {
			return t.state(), nil
		}
		if err := t.beginStep(ctx); err != nil {
			t.going = nil
			return wire.TeardownState{}, err
		}
		if len(t.going) == 0 {
			return t.finish(ctx)
		}
	}
}

func (t *Teardown) dropGone(ctx context.Context) error {
	var going []*Record
	for _, record := range t.going {
		live, err := t.hub.Get(ctx, record.Ref())
		if err != nil && !isMissingAPI(err) {
			return err
		}
		if live != nil && live.UID == record.UID && live.owner == record.owner {
			going = append(going, live)
		}
	}
	t.going = going
	return nil
}

// beginStep lists everything anew, so that the last step is a sweep for whatever came late.
func (t *Teardown) beginStep(ctx context.Context) error {
	ledger, err := t.hub.tombstoned(ctx, t.owner)
	if err != nil {
		return err
	}
	owned, err := t.hub.doomed(ctx, ledger, ledger.Tombstone.Mode)
	if err != nil {
		return err
	}
	// Read after the list, the tombstone proves that no listed object is a later incarnation's.
	if _, err := t.hub.tombstoned(ctx, t.owner); err != nil {
		return err
	}
	if err := t.prepare(ctx, ledger, len(owned) > 0); err != nil {
		return err
	}
	for _, record := range owned {
		if stepOf(record) != stepOf(owned[0]) {
			break
		}
		if record.kind == kindNamespace && record.DeletionTimestamp == nil {
			if t.kept[record.Name], err = t.hub.reasonToKeep(ctx, t.owner.Unit, record.Name); err != nil {
				return err
			} else if t.kept[record.Name] != "" {
				continue
			}
		}
		if err := t.hub.deleteIfStillOurs(ctx, record); err != nil {
			return err
		}
		t.going = append(t.going, record)
	}
	return nil
}

// prepare does what the mode needs before anything more is deleted or, for a release, once nothing is.
func (t *Teardown) prepare(ctx context.Context, ledger *Ledger, deleting bool) error {
	if err := t.hub.dropTicket(ctx, ledger.Unit); err != nil {
		return err
	}
	if !t.noted && !ledger.Finished && ledger.Unit.Kind == contract.KindSite {
		if err := t.hub.noteMachines(ctx, t.owner); err != nil {
			return err
		}
		t.noted = true
	}
	switch mode := ledger.Tombstone.Mode; {
	case mode == contract.ModeRelease && !deleting:
		owned, err := t.hub.inventory(ctx, ledger.Unit, ledger.allKinds(), "")
		for _, record := range owned {
			if err := t.hub.handBack(ctx, record); err != nil {
				return err
			}
		}
		return err
	case mode == contract.ModeReinstall && deleting:
		return t.hub.shelter(ctx, ledger.Unit.Name)
	case mode == contract.ModeDelete && deleting && ledger.Unit.Kind == contract.KindSite:
		return t.protectNamespace(ctx)
	default:
		return nil
	}
}

// doomed lists what a deprovision deletes, in order. A release only withdraws a site's enforcement,
// and a reinstall leaves the namespace and its plain objects.
func (h *Hub) doomed(ctx context.Context, ledger *Ledger, mode contract.Mode) (owned []*Record, err error) {
	if mode != contract.ModeRelease {
		owned, err = h.inventory(ctx, ledger.Unit, ledger.allKinds(), "")
	} else if ledger.Unit.Kind == contract.KindSite {
		owned, err = h.enforcementOf(ctx, ledger.Unit)
	}
	if mode == contract.ModeReinstall {
		owned = slices.DeleteFunc(owned, func(r *Record) bool {
			return !slices.Contains(installKinds, r.kind) && r.Name != enforcementName(ledger.Unit)
		})
	}
	slices.SortStableFunc(owned, inTeardownOrder)
	return owned, err
}

// protectNamespace keeps the hub from deleting a site's namespace that has to stay, as it would
// by itself once the cluster's objects are gone.
func (t *Teardown) protectNamespace(ctx context.Context) error {
	name := t.owner.Unit.Name
	if _, checked := t.kept[name]; checked {
		return nil
	}
	why, err := t.hub.reasonToKeep(ctx, t.owner.Unit, name)
	if err == nil && why != "" {
		err = t.hub.retainNamespace(ctx, name)
	} else if err == nil {
		err = t.hub.unshelter(ctx, name)
	}
	if err == nil {
		t.kept[name] = why
	}
	return err
}

func (t *Teardown) state() wire.TeardownState {
	first := t.going[0]
	state := wire.TeardownState{Phase: contract.Deleting, Step: first.Ref().String(), Message: awaitingDeletion(t.going)}
	if stepOf(first) < detachSteps {
		state.Phase = contract.Detaching
	}
	return state
}

// awaitingDeletion says what keeps objects that are being deleted on the hub.
func awaitingDeletion(going []*Record) string {
	first := going[0]
	text := "waiting for " + first.Ref().String()
	if more := len(going) - 1; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	text += " to go"
	var finalizers []string
	for _, record := range going {
		for _, finalizer := range record.Finalizers {
			finalizers = appendNew(finalizers, finalizer)
		}
	}
	if len(finalizers) > 0 {
		text += "; held by the finalizers " + strings.Join(finalizers, ", ")
	}
	for _, detail := range [][2]string{
		{"the host says", first.Status.ErrorMessage}, {"its node", first.Annotations[annotationDrainStatus]}, {"the agent says", first.condition("Cleanup").Message},
	} {
		if detail[1] != "" {
			text += "; " + detail[0] + ": " + detail[1]
		}
	}
	if first.kind == kindNamespace {
		text += namespaceObstacles(first)
	}
	return text
}

// namespaceObstacles repeats what the namespace controller says it is waiting for.
func namespaceObstacles(namespace *Record) (text string) {
	for _, c := range namespace.Status.Conditions {
		if c.isTrue() {
			text += "; " + c.Message
		}
	}
	return text
}

func (t *Teardown) finish(ctx context.Context) (wire.TeardownState, error) {
	_, err := t.hub.amend(ctx, t.owner, func(l *Ledger) (bool, error) {
		if l.Tombstone == nil || l.Incarnation != t.owner.Incarnation {
			return false, ErrFenced
		}
		changed := !l.Finished
		l.Finished = true
		l.leaveMachines()
		return changed, nil
	})
	var notes []string
	for _, why := range t.kept {
		if why != "" {
			notes = append(notes, why)
		}
	}
	slices.Sort(notes)
	return wire.TeardownState{Phase: contract.Deprovisioned, Message: strings.Join(notes, "; ")}, err
}
