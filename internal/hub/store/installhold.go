package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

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
	stored  *document
}

// Identity tells one hold from the next.
func (i installHold) Identity() string { return kube.ShortHash(i.ID, i.Restore, fmt.Sprint(i.lasting)) }

// Lasting reports whether the hub is passive or being restored.
func (i installHold) Lasting() bool { return i.lasting }

// Covers reports whether the hold applies to what came from Git at the given time.
func (i installHold) Covers(synced time.Time) bool {
	return i.Reason != "" && (i.Accepted.IsZero() || synced.Before(i.Accepted))
}

// ReadInstallHold reads the stored hold live, and adds what the hub's newest Restore says.
func ReadInstallHold(ctx context.Context, hub *kube.Client) (installHold, error) {
	hold, err := storedInstallHold(ctx, hub)
	if err != nil {
		return hold, err
	}
	var newest *unstructured.Unstructured
	err = hub.Each(ctx, kube.Restore, "", "", func(restore *unstructured.Unstructured) {
		if newest == nil || !restore.GetCreationTimestamp().Time.Before(newest.GetCreationTimestamp().Time) {
			newest = restore
		}
	})
	switch {
	case kube.IgnoreMissingAPI(err) != nil:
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
	at := kube.Ref(kube.Restore, restore.GetNamespace(), restore.GetName())
	switch {
	case strings.EqualFold(strings.TrimSpace(kube.StringAt(restore.Object, "spec", "veleroManagedClustersBackupName")), "skip"):
		return fmt.Sprintf("%s shows that this hub is passive", at), true
	case !strings.HasPrefix(kube.StringAt(restore.Object, "status", "phase"), "Finished"):
		return fmt.Sprintf("%s shows that this hub is being restored", at), true
	default:
		return fmt.Sprintf("%s shows that this hub was restored from a backup, which may lack the site", at), false
	}
}

func storedInstallHold(ctx context.Context, hub *kube.Client) (installHold, error) {
	stored := &document{at: ownRef("install-hold"), key: "hold.json", label: "ztpflow.io/install-hold", vital: true}
	hold := installHold{Format: wire.Format, stored: stored}
	err := stored.read(ctx, hub, &hold)
	return hold, err
}

// Accept notes the first acceptance of an install under a hold that can end.
func (i installHold) Accept(ctx context.Context, hub *kube.Client, at time.Time) error {
	if i.Reason == "" || !i.Accepted.IsZero() || i.lasting {
		return nil
	}
	i.Accepted = at
	return i.stored.write(ctx, hub, i)
}

// beforeNewLedger looks for signs of a past that the ledgers do not know. New ledgers would hide them, so they are written down first.
func beforeNewLedger(ctx context.Context, hub *kube.Client, ledger *Ledger) error {
	if err := holdInstallsIfUnknown(ctx, hub, ledger.Repo); err != nil || ledger.Unit.Kind != contract.KindSite {
		return err
	}
	history, err := History(ctx, hub, ledger.Unit)
	installed := func(e contract.Event) bool { return e.Phase == contract.Configuring || e.Phase == contract.Ready }
	if slices.ContainsFunc(history.Events, installed) {
		ledger.InstallHeld = "the site's history shows that it was installed, and its ledger was lost"
	}
	return err
}

// holdInstallsIfUnknown acts at a repository's first ledger.
func holdInstallsIfUnknown(ctx context.Context, hub *kube.Client, repo string) error {
	if has, err := hasCachedLedger(ctx, hub, repo); has || err != nil {
		return err
	}
	marked, tracked, err := traces(ctx, hub)
	if marked == nil && tracked == nil {
		return err
	}
	// Read after the traces, the ledgers show whether those are of a unit that has only just begun.
	others, err := Ledgers(ctx, hub)
	if err != nil {
		return err
	}
	var reason string
	switch {
	case marked != nil && len(others) == 0:
		reason = fmt.Sprintf("the hub's ledgers were lost, as the label %s on %s shows", kube.KeyUnit, marked.Ref())
	case tracked != nil && !slices.ContainsFunc(others, func(l *wire.Ledger) bool { return l.Repo == repo }):
		reason = fmt.Sprintf("another tool tracked %s at the first sync, and may have left this site out on purpose", tracked.Ref())
	default:
		return nil
	}
	hold, err := storedInstallHold(ctx, hub)
	if err != nil || hold.Reason != "" && hold.Accepted.IsZero() {
		return err
	}
	hold.ID, hold.Reason, hold.Accepted = newIncarnation(), reason, time.Time{}
	return hold.stored.write(ctx, hub, hold)
}

// hasCachedLedger spares each new unit a list of all ledgers. The cache may lag, so it asks the hub for one that it shows.
func hasCachedLedger(ctx context.Context, hub *kube.Client, repo string) (bool, error) {
	records, err := hub.Cache.All(ctx, kube.Ledgers)
	i := slices.IndexFunc(records, func(r *kube.Record) bool { return r.Ledger != nil && r.Ledger.Repo == repo })
	if i < 0 {
		return false, err
	}
	live, err := hub.Get(ctx, records[i].Ref())
	return live != nil, err
}

// traces returns an object that ztpflow has applied, and a cluster that another tool tracks. Either may be nil.
func traces(ctx context.Context, hub *kube.Client) (marked, tracked *kube.Record, err error) {
	kinds := []contract.ObjectKind{
		kube.ManagedCluster, kube.ClusterDeployment, kube.ClusterInstance, kube.Namespace, kube.ImageSet, kube.Policy,
	}
	for _, kind := range kinds {
		selector := kube.KeyUnit
		if slices.Contains(kube.VitalKinds, kind) {
			selector = ""
		}
		records, err := hub.ListMetadata(ctx, kind, "", selector)
		if kube.IgnoreMissingAPI(err) != nil && !apierrors.IsForbidden(err) {
			return nil, nil, err
		}
		for _, record := range records {
			if record.Marked {
				marked = cmp.Or(marked, record)
			} else if record.Tracked {
				tracked = cmp.Or(tracked, record)
			}
		}
	}
	return marked, tracked, nil
}
