package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	installHoldKey   = "hold.json"
	labelInstallHold = "ztpflow.io/install-hold"
)

var installHoldRef = ref(kindConfigMap, ledgerNamespace, "install-hold")

// installHold says why a site that looks new on this hub may in truth be running. A hub that has never had a reason has none.
type installHold struct {
	Format int `json:"format"`
	// ID tells one loss of the ledgers from the next, and Restore is the UID of the last Restore that is known.
	ID      string `json:"id,omitempty"`
	Restore string `json:"restore,omitempty"`
	Reason  string `json:"reason"`
	// Accepted is when somebody first accepted an install. What Git brings after that is not held.
	Accepted time.Time `json:"accepted,omitzero"`

	// lasting is true while the hub is passive or being restored. Every install then needs an acceptance of its own.
	lasting bool
	stored  *unstructured.Unstructured
}

func (i installHold) identity() string { return shortHash(i.ID, i.Restore, fmt.Sprint(i.lasting)) }

func (i installHold) covers(synced time.Time) bool {
	return i.Reason != "" && (i.Accepted.IsZero() || synced.Before(i.Accepted))
}

// passesInstallHold reports whether the unit may get a new host. Once held, a unit stays so until it is accepted by name.
func (a *applier) passesInstallHold(ctx context.Context) (bool, error) {
	if a.mayGetHosts {
		return true, nil
	}
	hold, err := a.hub.installHold(ctx)
	if apierrors.IsForbidden(err) {
		a.Waiting, a.Refused = appendNew(a.Waiting, "cannot see whether the hub is passive or being restored: "+err.Error()), true
		return false, nil
	} else if err != nil {
		return false, err
	}
	reason := a.ledger.InstallHeld
	if a.ledger.InstallAccepted != hold.identity() && hold.covers(a.Synced) {
		reason = hold.Reason
	}
	switch {
	case reason == "":
	case !a.accepted("a new host wipes its machine, which may be running: %s", reason):
		a.installHeld = reason
		return false, nil
	default:
		if err := a.acceptInstall(ctx, hold); err != nil {
			return false, err
		}
	}
	a.mayGetHosts = true
	return true, nil
}

func (a *applier) acceptInstall(ctx context.Context, hold installHold) error {
	if hold.Reason != "" && hold.Accepted.IsZero() && !hold.lasting {
		hold.Accepted = a.Accepted.At
		if err := a.hub.storeInstallHold(ctx, hold); err != nil {
			return err
		}
	}
	return a.amendLedger(ctx, func(l *Ledger) { l.InstallHeld, l.InstallAccepted = "", hold.identity() })
}

// installHold reads the stored hold live, and adds what the hub's newest Restore says.
func (h *Hub) installHold(ctx context.Context) (installHold, error) {
	hold, err := h.storedInstallHold(ctx)
	if err != nil {
		return hold, err
	}
	var newest *unstructured.Unstructured
	err = h.each(ctx, kindRestore, "", "", func(restore *unstructured.Unstructured) {
		if newest == nil || !restore.GetCreationTimestamp().Time.Before(newest.GetCreationTimestamp().Time) {
			newest = restore
		}
	})
	switch {
	case err != nil && !isMissingAPI(err):
		return hold, err
	case newest != nil:
		if reason, lasting := judgeRestore(newest); lasting || hold.Restore != string(newest.GetUID()) {
			hold.Restore, hold.Reason, hold.Accepted, hold.lasting = string(newest.GetUID()), reason, time.Time{}, lasting
		}
	}
	return hold, nil
}

// judgeRestore says what a Restore of ACM's backup operator means. Even a finished one lacks the sites that came after its backup.
func judgeRestore(restore *unstructured.Unstructured) (reason string, lasting bool) {
	at := ref(kindRestore, restore.GetNamespace(), restore.GetName())
	switch {
	case strings.EqualFold(strings.TrimSpace(stringAt(restore.Object, "spec", "veleroManagedClustersBackupName")), "skip"):
		return fmt.Sprintf("%s shows that this hub is passive", at), true
	case !strings.HasPrefix(stringAt(restore.Object, "status", "phase"), "Finished"):
		return fmt.Sprintf("%s shows that this hub is being restored", at), true
	default:
		return fmt.Sprintf("%s shows that this hub was restored from a backup, which may lack the site", at), false
	}
}

func (h *Hub) storedInstallHold(ctx context.Context) (hold installHold, err error) {
	if hold.stored, err = h.fetch(ctx, installHoldRef); hold.stored == nil {
		return hold, err
	}
	text := stringAt(hold.stored.Object, "data", installHoldKey)
	if err := json.Unmarshal([]byte(text), &hold); err != nil || hold.Format > ledgerFormat {
		return hold, fmt.Errorf("%s is damaged, or from a newer ztpflow; restore it from a backup, or run that version", installHoldRef)
	}
	return hold, nil
}

func (h *Hub) storeInstallHold(ctx context.Context, hold installHold) error {
	hold.Format = ledgerFormat
	text, err := json.MarshalIndent(hold, "", "  ")
	if err == nil {
		_, err = h.store(ctx, installHoldRef, hold.stored, labelInstallHold, "", installHoldKey, string(text))
	}
	return err
}

// beforeNewLedger looks for signs of a past that the ledgers do not know. New ledgers would hide them, so they are written down first.
func (h *Hub) beforeNewLedger(ctx context.Context, ledger *Ledger) error {
	if err := h.holdInstallsIfUnknown(ctx, ledger.Repo); err != nil || ledger.Unit.Kind != contract.KindSite {
		return err
	}
	history, _, err := h.readHistory(ctx, ledger.Unit)
	installed := func(e contract.Event) bool { return e.Phase == contract.Configuring || e.Phase == contract.Ready }
	if slices.ContainsFunc(history.Events, installed) {
		ledger.InstallHeld = "the site's history shows that it was installed, and its ledger was lost"
	}
	return err
}

// holdInstallsIfUnknown acts at a repository's first ledger.
func (h *Hub) holdInstallsIfUnknown(ctx context.Context, repo string) error {
	if has, err := h.hasCachedLedger(ctx, repo); has || err != nil {
		return err
	}
	marked, tracked, err := h.traces(ctx)
	if marked == nil && tracked == nil {
		return err
	}
	// Read after the traces, the ledgers show whether those are of a unit that has only just begun.
	others, err := h.allLedgers(ctx)
	if err != nil {
		return err
	}
	var reason string
	switch {
	case marked != nil && len(others) == 0:
		reason = fmt.Sprintf("the hub's ledgers were lost, as the label %s on %s shows", keyUnit, marked.Ref())
	case tracked != nil && !slices.ContainsFunc(others, func(l *Ledger) bool { return l.Repo == repo }):
		reason = fmt.Sprintf("another tool tracked %s at the first sync, and may have left this site out on purpose", tracked.Ref())
	default:
		return nil
	}
	hold, err := h.storedInstallHold(ctx)
	if err != nil || hold.Reason != "" && hold.Accepted.IsZero() {
		return err
	}
	hold.ID, hold.Reason, hold.Accepted = newIncarnation(), reason, time.Time{}
	return h.storeInstallHold(ctx, hold)
}

// hasCachedLedger spares each new unit a list of all ledgers. The cache may lag, so it asks the hub for one that it shows.
func (h *Hub) hasCachedLedger(ctx context.Context, repo string) (bool, error) {
	records, err := h.Cache.all(ctx, ledgers)
	i := slices.IndexFunc(records, func(r *Record) bool { return r.ledger != nil && r.ledger.Repo == repo })
	if i < 0 {
		return false, err
	}
	live, err := h.Get(ctx, records[i].Ref())
	return live != nil, err
}

// traces returns an object that ztpflow has applied, and a cluster that another tool tracks. Either may be nil.
func (h *Hub) traces(ctx context.Context) (marked, tracked *Record, err error) {
	kinds := []contract.ObjectKind{kindManagedCluster, kindClusterDeployment, kindClusterInstance, kindNamespace, kindImageSet, kindPolicy}
	for _, kind := range kinds {
		selector := keyUnit
		if slices.Contains(vitalKinds, kind) {
			selector = ""
		}
		records, err := h.listMetadata(ctx, kind, "", selector)
		if err != nil && !isMissingAPI(err) && !apierrors.IsForbidden(err) {
			return nil, nil, err
		}
		for _, record := range records {
			if record.marked {
				marked = cmp.Or(marked, record)
			} else if record.tracked {
				tracked = cmp.Or(tracked, record)
			}
		}
	}
	return marked, tracked, nil
}
