package hub

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// imprintOf sums up the fields of an object that we own, without those that controllers may take.
func imprintOf(kind contract.ObjectKind, object metav1.Object) string {
	owned := ourFields(object)
	for _, field := range sharedFields[kind] {
		last := len(field.path) - 1
		delete(owned.at(field.path[:last]...), "f:"+field.path[last])
	}
	return hashOf(owned)
}

// digest sums up a unit's objects as the cache shows them, or as fresher has them. A nil there is
// an object that is gone. A kind that cannot be watched does not count, nor does what omit, if set, picks.
func (c *Cache) digest(
	ctx context.Context, id contract.UnitID, more []contract.ObjectKind, fresher map[contract.ObjectRef]*unstructured.Unstructured, omit func(*Record) bool,
) (string, error) {
	var lines []string
	count := func(r *Record) {
		if r.owner == id && r.Name != enforcementName(id) && r.DeletionTimestamp == nil {
			lines = append(lines, string(r.UID)+r.imprint)
		}
	}
	for _, kind := range slices.Concat(usualKinds[id.Kind], more) {
		records, err := c.ours(ctx, kind, id)
		if isMissingAPI(err) || apierrors.IsForbidden(err) {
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
				count(recordOfMetadata(kind, object))
			}
		}
	}
	slices.Sort(lines)
	// Two versions of one API list the same objects.
	return shortHash(slices.Compact(lines)...), nil
}

// drifted reports whether the unit's objects are no longer as the apply left them. It gives a
// cache that may not have seen that apply yet the time to catch up.
func (c *Cache) drifted(ctx context.Context, id contract.UnitID, left wire.Footprint, patience time.Duration) (bool, error) {
	if left.Digest == "" {
		return false, nil
	}
	changed, unsubscribe := c.Subscribe(id)
	defer unsubscribe()
	for timeout := time.After(patience); ; {
		if drifted, err := c.departsFrom(ctx, id, left); !drifted || err != nil {
			return false, err
		}
		select {
		case <-changed:
		case <-timeout:
			return true, nil
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (c *Cache) departsFrom(ctx context.Context, id contract.UnitID, left wire.Footprint) (bool, error) {
	for _, seen := range left.Drifting {
		records, err := c.ours(ctx, seen.Object.ObjectKind, id)
		if err == nil && slices.ContainsFunc(records, func(r *Record) bool { return r.Ref() == seen.Object && r.ResourceVersion != seen.Version }) {
			return true, nil
		}
	}
	digest, err := c.digest(ctx, id, left.Kinds, nil, nil)
	return digest != left.Digest, err
}
