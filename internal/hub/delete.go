package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
)

// inventory lists a unit's own objects live, in one namespace or in all. A kind that is not
// served has none.
func (h *Hub) inventory(ctx context.Context, id contract.UnitID, kinds []contract.ObjectKind, namespace string) ([]*Record, error) {
	var owned []*Record
	seen := map[types.UID]bool{}
	for _, kind := range kinds {
		records, err := h.labelled(ctx, id, kind, namespace)
		if err != nil && !isMissingAPI(err) {
			return nil, err
		}
		slices.SortFunc(records, byName)
		for _, record := range records {
			// Two versions of one API list the same objects.
			if record.owner == id && !seen[record.UID] && record.Namespace != ledgerNamespace {
				seen[record.UID] = true
				owned = append(owned, record)
			}
		}
	}
	return owned, nil
}

// labelled reads what may be a unit's objects of one kind. To list by label the hub reads every
// object of the kind, and a fleet has thousands. So a site's are looked for under its own name, and
// wherever else the cache shows one. Its enforcement comes and goes too fast for that.
func (h *Hub) labelled(ctx context.Context, id contract.UnitID, kind contract.ObjectKind, namespace string) (records []*Record, err error) {
	selector := unitSelector(id) + ",!" + labelRootPolicy
	if namespace != "" || id.Kind != contract.KindSite || slices.Contains(enforcementKinds, kind) {
		return h.listMetadata(ctx, kind, namespace, selector)
	}
	api, err := h.apis.resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	cached, err := h.Cache.ours(ctx, kind, id)
	if err != nil {
		return h.listMetadata(ctx, kind, "", selector)
	}
	places := []string{id.Name}
	for _, record := range cached {
		places = appendNew(places, cmp.Or(record.Namespace, record.Name))
	}
	for _, place := range places {
		options := metav1.ListOptions{LabelSelector: selector}
		if !api.namespaced {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, place).String()
		}
		found, err := h.selectMetadata(ctx, kind, place, options)
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	return records, nil
}

// deleteIfStillOurs leaves alone an object that was replaced, or taken over by another unit,
// since it was listed.
func (h *Hub) deleteIfStillOurs(ctx context.Context, listed *Record) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := h.Get(ctx, listed.Ref())
		if live == nil || live.UID != listed.UID || live.owner != listed.owner || live.DeletionTimestamp != nil {
			return err
		}
		return h.delete(ctx, live)
	})
}

// delete removes exactly the version of the object that was read. It deletes in the background,
// since a host and its Secret deadlock in the foreground.
func (h *Hub) delete(ctx context.Context, record *Record) error {
	resource, err := h.resource(ctx, record.kind, record.Namespace)
	if err != nil {
		return err
	}
	err = resource.Delete(ctx, record.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if ignoreGone(err) != nil {
		return fmt.Errorf("delete %s: %w", record.Ref(), err)
	}
	return nil
}

func ignoreGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
