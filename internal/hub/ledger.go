package hub

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	ledgerNamespace = contract.Namespace
	ledgerKey       = "ledger.json"
	ledgerFormat    = 1
	labelLedger     = "ztpflow.io/ledger"
	// labelBackup makes ACM's backup take the ledgers along with the clusters.
	labelBackup = "cluster.open-cluster-management.io/backup"
)

// ledgers is the watch that shows every ledger whole.
var ledgers = scope{kindConfigMap, labelLedger}

// ErrFenced says that the ledger forbids what was asked: the unit is being deprovisioned, or
// has been provisioned anew.
var ErrFenced = errors.New("the unit's ledger on the hub has moved on")

// Ledger is a unit's ledger with the ConfigMap that it was read from.
type Ledger struct {
	wire.Ledger
	stored *unstructured.Unstructured
	isNew  bool
}

// IsNew reports whether the hub had no ledger of the unit before this one was read.
func (l *Ledger) IsNew() bool { return l.stored == nil || l.isNew }

func (l *Ledger) allKinds() []contract.ObjectKind {
	return append(slices.Clone(usualKinds[l.Unit.Kind]), l.Kinds...)
}

func ledgerRef(id contract.UnitID) contract.ObjectRef {
	return ref(kindConfigMap, ledgerNamespace, unitLabel(id))
}

// Enrol returns a unit's ledger, and starts one if there is none. It keeps the incarnation that
// the caller holds, if any, so that losing the ledgers rewrites no object.
func (h *Hub) Enrol(ctx context.Context, owner wire.Owner, repo string) (*Ledger, error) {
	return h.amend(ctx, owner, func(l *Ledger) (bool, error) {
		changed := l.stored == nil || l.Repo != repo
		l.Repo = repo
		return changed, nil
	})
}

// Entomb records a confirmed deprovision. A confirmation for another incarnation changes nothing,
// and neither does a second one, unless it ends a reinstall: the caller must go by the ledger that comes back.
func (h *Hub) Entomb(ctx context.Context, id contract.UnitID, repo string, confirmed contract.Confirmation) (*Ledger, error) {
	return h.amend(ctx, wire.Owner{id, confirmed.Incarnation}, func(l *Ledger) (bool, error) {
		if l.Incarnation != confirmed.Incarnation || l.Tombstone != nil && !confirmed.Mode.Overrides(l.Tombstone.Mode) {
			return false, nil
		}
		l.Repo, l.Tombstone, l.Finished, l.Paused = repo, &confirmed, false, false
		return true, nil
	})
}

// Revive lifts the tombstone of a finished teardown, and starts a new incarnation.
func (h *Hub) Revive(ctx context.Context, owner wire.Owner, repo string) (*Ledger, error) {
	// The install itself waits for a right that is missing, and names it.
	hold, err := h.installHold(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return h.amend(ctx, owner, func(l *Ledger) (bool, error) {
		if l.Incarnation != owner.Incarnation || l.Tombstone != nil && !l.Finished {
			return false, nil
		}
		l.Repo, l.Incarnation, l.Tombstone, l.Finished = repo, newIncarnation(), nil, false
		l.Reached, l.Disputes = wire.Reached{}, nil
		// The command that led here has named the site.
		l.InstallHeld, l.InstallAccepted = "", hold.identity()
		return true, nil
	})
}

// SetPaused records a pause or its end.
func (h *Hub) SetPaused(ctx context.Context, owner wire.Owner, paused bool) error {
	err := h.amendLiving(ctx, owner, func(l *Ledger) bool {
		changed := l.Paused != paused
		l.Paused = paused
		return changed
	})
	if err != nil || !paused {
		return err
	}
	return h.LeaveQueue(ctx, owner.Unit)
}

// amendLiving is amend for an owner who may write. A ledger that is lost is left to the next apply.
func (h *Hub) amendLiving(ctx context.Context, owner wire.Owner, change func(*Ledger) bool) error {
	_, err := h.amend(ctx, owner, func(l *Ledger) (bool, error) {
		if !l.Admits(owner) {
			return false, ErrFenced
		}
		return change(l) && l.stored != nil, nil
	})
	return err
}

// Forget removes the ledger of a unit that has no tombstone and nothing on the hub. That of an
// installed site stays, since its machines may be running.
func (h *Hub) Forget(ctx context.Context, owner wire.Owner) (forgotten bool, err error) {
	ledger, err := h.fence(ctx, owner)
	if err != nil {
		return false, err
	}
	if err := h.LeaveQueue(ctx, owner.Unit); err != nil {
		return false, err
	}
	owned, err := h.inventory(ctx, owner.Unit, ledger.allKinds(), "")
	if err != nil {
		return false, err
	}
	if len(owned) > 0 || ledger.Installed || len(ledger.LeftRunning) > 0 {
		return false, h.amendLiving(ctx, owner, func(l *Ledger) bool {
			// A site keeps its objects for its teardown. Those of a set are free for others.
			changed := len(l.Disputes) > 0 || l.Unit.Kind != contract.KindSite && l.Dropped != identityOf(owned)
			l.Disputes, l.Dropped = nil, identityOf(owned)
			return changed
		})
	}
	if ledger.stored != nil {
		err = h.delete(ctx, recordOf(kindConfigMap, ledger.stored))
	}
	return err == nil, err
}

// Ledger returns a unit's ledger, or a blank one for a new unit. It writes nothing.
func (h *Hub) Ledger(ctx context.Context, id contract.UnitID) (*Ledger, error) {
	return h.readLedger(ctx, wire.Owner{Unit: id})
}

// Ledgers returns the ledgers of a repository's units, without any that cannot be read.
func (h *Hub) Ledgers(ctx context.Context, repo string) ([]*Ledger, error) {
	all, err := h.allLedgers(ctx)
	return slices.DeleteFunc(all, func(l *Ledger) bool { return l.Repo != repo }), err
}

func (h *Hub) allLedgers(ctx context.Context) ([]*Ledger, error) {
	configMaps, err := h.resource(ctx, kindConfigMap, ledgerNamespace)
	if err != nil {
		return nil, err
	}
	list, err := configMaps.List(ctx, metav1.ListOptions{LabelSelector: labelLedger})
	if err != nil {
		return nil, fmt.Errorf("list the ledgers: %w", err)
	}
	var all []*Ledger
	for i := range list.Items {
		if ledger, err := decodeLedger(&list.Items[i]); err == nil {
			all = append(all, ledger)
		}
	}
	return all, nil
}

// fence reads the ledger live, and returns ErrFenced unless the owner may write.
func (h *Hub) fence(ctx context.Context, owner wire.Owner) (*Ledger, error) {
	ledger, err := h.readLedger(ctx, owner)
	if err == nil && !ledger.Admits(owner) {
		return nil, ErrFenced
	}
	return ledger, err
}

// tombstoned reads the ledger live, and returns ErrFenced unless the owner is being torn down.
func (h *Hub) tombstoned(ctx context.Context, owner wire.Owner) (*Ledger, error) {
	ledger, err := h.readLedger(ctx, owner)
	if err == nil && (ledger.Tombstone == nil || ledger.Incarnation != owner.Incarnation) {
		return nil, ErrFenced
	}
	return ledger, err
}

// readLedger returns the stored ledger, or else a new one that is not stored yet.
func (h *Hub) readLedger(ctx context.Context, owner wire.Owner) (*Ledger, error) {
	stored, err := h.fetch(ctx, ledgerRef(owner.Unit))
	if err != nil {
		return nil, err
	}
	if stored != nil {
		return decodeLedger(stored)
	}
	if owner.Incarnation == "" {
		owner.Incarnation = newIncarnation()
	}
	return &Ledger{Ledger: wire.Ledger{Format: ledgerFormat, Owner: owner}}, nil
}

func decodeLedger(stored *unstructured.Unstructured) (*Ledger, error) {
	text, _, _ := unstructured.NestedString(stored.Object, "data", ledgerKey)
	ledger := &Ledger{stored: stored}
	where := ref(kindConfigMap, stored.GetNamespace(), stored.GetName())
	if err := json.Unmarshal([]byte(text), ledger); err != nil {
		return nil, fmt.Errorf("%s is not a ledger (%w); restore it from a backup", where, err)
	}
	if ledger.Format > ledgerFormat {
		return nil, fmt.Errorf("%s was written by a newer ztpflow (format %d); run that version", where, ledger.Format)
	}
	return ledger, nil
}

// amend changes a ledger atomically. change says whether there is anything to store.
func (h *Hub) amend(ctx context.Context, owner wire.Owner, change func(*Ledger) (bool, error)) (ledger *Ledger, err error) {
	err = retryRaces(func() error {
		if ledger, err = h.readLedger(ctx, owner); err != nil {
			return err
		}
		if changed, err := change(ledger); err != nil || !changed {
			return err
		}
		if ledger.stored == nil {
			if err := h.beforeNewLedger(ctx, ledger); err != nil {
				return err
			}
		}
		return h.storeLedger(ctx, ledger)
	})
	return ledger, err
}

func (h *Hub) storeLedger(ctx context.Context, ledger *Ledger) error {
	text, err := json.MarshalIndent(ledger, "", "  ")
	if err != nil {
		return err
	}
	ledger.isNew = ledger.stored == nil
	ledger.stored, err = h.store(ctx, ledgerRef(ledger.Unit), ledger.stored, labelLedger, string(ledger.Unit.Kind), ledgerKey, string(text))
	return err
}

func newIncarnation() string { return strings.ToLower(rand.Text()[:12]) }
