package inventory

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Digest sums up a unit's objects as the cache shows them, or as fresher has them. A nil there is
// an object that is gone. A kind that cannot be watched does not count, nor does what omit, if set, picks.
func Digest(
	ctx context.Context, c *kube.Cache, id contract.UnitID, more []contract.ObjectKind,
	fresher map[contract.ObjectRef]*unstructured.Unstructured, omit func(*kube.Record) bool,
) (string, error) {
	var lines []string
	count := func(r *kube.Record) {
		if r.Owner == id && r.Name != EnforcementName(id) && r.DeletionTimestamp == nil {
			lines = append(lines, string(r.UID)+r.FieldsHash)
		}
	}
	for _, kind := range slices.Concat(kube.UsualKinds[id.Kind], more) {
		records, err := c.Ours(ctx, kind, id)
		if kube.IsMissingAPI(err) || apierrors.IsForbidden(err) {
			continue
		} else if err != nil {
			return "", err
		}
		for _, record := range records {
			if _, known := fresher[record.Ref()]; !known && (omit == nil || !omit(record)) {
				count(record)
			}
		}
		for at, object := range fresher {
			if at.ObjectKind == kind && object != nil {
				count(kube.RecordOfMetadata(kind, object))
			}
		}
	}
	slices.Sort(lines)
	// Two versions of one API list the same objects.
	return kube.ShortHash(slices.Compact(lines)...), nil
}

// Drifted reports whether the unit's objects are no longer as the apply left them. It gives a
// cache that may not have seen that apply yet the time to catch up.
func Drifted(ctx context.Context, c *kube.Cache, id contract.UnitID, left wire.Footprint, timeout time.Duration) (bool, error) {
	if left.Digest == "" {
		return false, nil
	}
	changed, unsubscribe := c.Subscribe(id)
	defer unsubscribe()
	for expired := time.After(timeout); ; {
		if drifted, err := departsFrom(ctx, c, id, left); !drifted || err != nil {
			return false, err
		}
		select {
		case <-changed:
		case <-expired:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func departsFrom(ctx context.Context, c *kube.Cache, id contract.UnitID, left wire.Footprint) (bool, error) {
	for _, seen := range left.Drifting {
		records, err := c.Ours(ctx, seen.Object.ObjectKind, id)
		changed := func(r *kube.Record) bool { return r.Ref() == seen.Object && r.ResourceVersion != seen.Version }
		if err == nil && slices.ContainsFunc(records, changed) {
			return true, nil
		}
	}
	digest, err := Digest(ctx, c, id, left.Kinds, nil, nil)
	return digest != left.Digest, err
}
