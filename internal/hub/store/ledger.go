package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ErrFenced says that the ledger forbids what was asked: the unit is being deprovisioned, or
// has been provisioned anew.
var ErrFenced = errors.New("the unit was deprovisioned, reinstalled or moved, so this write was refused")

// Ledger is a unit's ledger with the ConfigMap that it was read from.
type Ledger struct {
	wire.Ledger
	document document
	created  bool
}

// Stored reports whether the hub has the ledger.
func (l *Ledger) Stored() bool { return l.document.stored != nil }

// IsNew reports whether the hub had no ledger of the unit before this one was read.
func (l *Ledger) IsNew() bool { return !l.Stored() || l.created }

// Need returns the version of a stored ledger, for a unit that waits for it to change.
func (l *Ledger) Need() wire.Need {
	return wire.Need{Object: l.document.at, Version: l.document.stored.GetResourceVersion()}
}

// AllKinds returns every kind of which the unit may have objects.
func (l *Ledger) AllKinds() []contract.ObjectKind {
	return slices.Concat(kube.UsualKinds[l.Unit.Kind], l.Kinds)
}

// HadClusters reports whether resources have ever applied a cluster.
func (l *Ledger) HadClusters() bool {
	return slices.Contains(l.Kinds, kube.ClusterDeployment) || slices.Contains(l.Kinds, kube.ManagedCluster)
}

// AwaitCached waits until the cache shows the ledger as it was read or written, and so every earlier write to any ledger.
func (l *Ledger) AwaitCached(ctx context.Context, hub *kube.Client) error {
	if !l.Stored() {
		return nil
	}
	return hub.Cache.Await(ctx, kube.Ledgers, l.document.at, l.Need().Version)
}

// Delete removes the ledger from the hub, unless it has changed since it was read.
func (l *Ledger) Delete(ctx context.Context, hub *kube.Client) error {
	if !l.Stored() {
		return nil
	}
	return hub.Delete(ctx, kube.RecordOfMetadata(kube.ConfigMap, l.document.stored))
}

// Enrol returns a unit's ledger, and starts one if there is none. It keeps the incarnation that
// the caller holds, if any, so that losing the ledgers rewrites no object.
func Enrol(ctx context.Context, hub *kube.Client, owner wire.Owner, repo string) (*Ledger, error) {
	return Amend(ctx, hub, owner, nil, func(l *Ledger) { l.Repo = repo })
}

// WriteTombstone records a confirmed deprovision. A confirmation for another incarnation changes nothing,
// and neither does a second one, unless it ends a reinstall or calls off a wipe in time: the caller must go by the ledger that comes back.
func WriteTombstone(ctx context.Context, hub *kube.Client, request wire.TombstoneRequest) (*Ledger, error) {
	confirmed := request.Confirmation
	return Amend(ctx, hub, wire.Owner{Unit: request.Unit, Incarnation: confirmed.Incarnation}, nil, func(l *Ledger) {
		if l.Incarnation == confirmed.Incarnation && confirmed.Overrides(l.Tombstone) && len(l.Wiped) == 0 && !l.Move.UnderWay() {
			l.Repo, l.Tombstone, l.Finished, l.Paused = request.Repo, &confirmed, false, false
			l.LastVersion = cmp.Or(confirmed.DowngradeTo, request.Version, l.LastVersion)
		}
	})
}

// ClearTombstone lifts the tombstone of a finished teardown, and starts a new incarnation.
func ClearTombstone(ctx context.Context, hub *kube.Client, owner wire.Owner, repo string) (*Ledger, error) {
	// The install itself waits for a right that is missing, and names it.
	hold, err := ReadInstallHold(ctx, hub)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	return Amend(ctx, hub, owner, nil, func(l *Ledger) {
		if l.Incarnation != owner.Incarnation || l.Tombstone != nil && !l.Finished || l.MovedAway() {
			return
		}
		// A reinstall keeps the site's renderer, so that an outage of the SiteConfig operator does not change it.
		if l.Tombstone == nil || l.Tombstone.Mode != contract.ModeReinstall {
			l.Rendering = wire.Rendering{}
		}
		l.Repo, l.Incarnation, l.Tombstone, l.Finished = repo, newIncarnation(), nil, false
		l.Reached, l.Disputes, l.Wiped = wire.Reached{}, nil, nil
		// The command that led here has named the site.
		l.InstallHeld, l.InstallAccepted = "", hold.Identity()
	})
}

// ReadLedger returns a unit's ledger, or a blank one for a new unit. It writes nothing.
func ReadLedger(ctx context.Context, hub *kube.Client, id contract.UnitID) (*Ledger, error) {
	return readLedgerIf(ctx, hub, wire.Owner{Unit: id}, nil)
}

// Ledgers returns the ledgers of all units, without any that cannot be read.
func Ledgers(ctx context.Context, hub *kube.Client) (all []*wire.Ledger, err error) {
	err = hub.Each(ctx, kube.ConfigMap, contract.Namespace, kube.LabelLedger, func(object *unstructured.Unstructured) {
		if ledger := kube.RecordOf(kube.ConfigMap, object).Ledger; ledger != nil {
			all = append(all, ledger)
		}
	})
	return all, err
}

// Fence reads the ledger live, and returns ErrFenced unless the owner may write.
func Fence(ctx context.Context, hub *kube.Client, owner wire.Owner) (*Ledger, error) {
	return readLedgerIf(ctx, hub, owner, (*Ledger).Admits)
}

// Tombstoned reads the ledger live, and returns ErrFenced unless the owner is being torn down.
func Tombstoned(ctx context.Context, hub *kube.Client, owner wire.Owner) (*Ledger, error) {
	return readLedgerIf(ctx, hub, owner, (*Ledger).TearsDown)
}

// TearsDown reports whether the ledger has a tombstone for the owner's incarnation.
func (l *Ledger) TearsDown(owner wire.Owner) bool {
	return l.Tombstone != nil && l.Incarnation == owner.Incarnation
}

// Condition is what a ledger must say of an owner: Admits or TearsDown. If it does not, the error is ErrFenced. Nil asks nothing.
type Condition func(*Ledger, wire.Owner) bool

// readLedgerIf returns the stored ledger, or else a new one that is not stored yet.
func readLedgerIf(ctx context.Context, hub *kube.Client, owner wire.Owner, must Condition) (*Ledger, error) {
	at, kind := ownRef(kube.UnitLabel(owner.Unit)), string(owner.Unit.Kind)
	l := &Ledger{document: document{at: at, key: kube.LedgerKey, label: kube.LabelLedger, labelValue: kind, vital: true}}
	if err := l.document.read(ctx, hub, &l.Ledger); err != nil {
		return nil, err
	}
	if !l.Stored() {
		l.Format, l.Unit, l.Incarnation = wire.Format, owner.Unit, cmp.Or(owner.Incarnation, newIncarnation())
	}
	if must != nil && !must(l, owner) {
		return nil, ErrFenced
	}
	return l, nil
}

// Amend changes a ledger atomically, and writes nothing if the change makes no difference.
func Amend(ctx context.Context, hub *kube.Client, owner wire.Owner, must Condition, change func(*Ledger)) (ledger *Ledger, err error) {
	err = retryRaces(func() error {
		if ledger, err = readLedgerIf(ctx, hub, owner, must); err != nil {
			return err
		}
		return ledger.amend(ctx, hub, change)
	})
	return ledger, err
}

// Amended is Amend for a ledger that admitted the owner when it was read. The write names that version, so the ledger is
// read again only if it has changed or gone.
func (l *Ledger) Amended(ctx context.Context, hub *kube.Client, owner wire.Owner, change func(*Ledger)) (*Ledger, error) {
	next := new(*l)
	if err := next.amend(ctx, hub, change); !raced(err) && !apierrors.IsNotFound(err) {
		return next, err
	}
	return Amend(ctx, hub, owner, (*Ledger).Admits, change)
}

func (l *Ledger) amend(ctx context.Context, hub *kube.Client, change func(*Ledger)) error {
	before := kube.HashOf(l.Ledger)
	if change(l); kube.HashOf(l.Ledger) == before {
		return nil
	}
	if !l.Stored() {
		l.created = true
		if err := beforeNewLedger(ctx, hub, l); err != nil {
			return err
		}
	}
	return l.document.write(ctx, hub, l.Ledger)
}

// AmendLiving is Amend for an owner who may write. A ledger that is lost is left to the next apply.
func AmendLiving(ctx context.Context, hub *kube.Client, owner wire.Owner, change func(*Ledger)) error {
	_, err := Amend(ctx, hub, owner, (*Ledger).Admits, func(l *Ledger) {
		if l.Stored() {
			change(l)
		}
	})
	return err
}

func newIncarnation() string { return strings.ToLower(rand.Text()[:12]) }

// HasLedgerOf reports whether the hub has the ledger of any of the units, in the given incarnation.
func HasLedgerOf(ctx context.Context, hub *kube.Client, incarnations map[contract.UnitID]string) (bool, error) {
	ledgers, err := Ledgers(ctx, hub)
	for _, ledger := range ledgers {
		if incarnation, ok := incarnations[ledger.Unit]; ok && incarnation == ledger.Incarnation {
			return true, nil
		}
	}
	return false, err
}

// AddMachines adds to a list the machines that it lacks, and leaves its array alone.
func AddMachines(some []wire.Machine, more ...wire.Machine) []wire.Machine {
	for _, m := range more {
		if m != (wire.Machine{}) {
			some = kube.AppendNew(slices.Clip(some), m)
		}
	}
	return some
}
