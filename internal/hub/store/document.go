// Package store keeps ztpflow's own records in ConfigMaps on the hub: ledgers, histories, checkpoints, rosters and the install hold.
package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// labelBackup makes ACM's backup take our documents along with the clusters.
const labelBackup = "cluster.open-cluster-management.io/backup"

// document is JSON under one key of one of our ConfigMaps.
type document struct {
	at                     contract.ObjectRef
	key, label, labelValue string
	// vital is true if no site is safe without it. It is then indented for a reader, and nobody is told to delete it.
	vital bool
	// stored is the ConfigMap as it was last read or written, or nil if there is none.
	stored *unstructured.Unstructured
}

func ownRef(name string) contract.ObjectRef {
	return kube.Ref(kube.ConfigMap, contract.Namespace, name)
}

// read leaves content as it is if the hub has no such document.
func (d *document) read(ctx context.Context, hub *kube.Client, content any) (err error) {
	if d.stored, err = hub.Fetch(ctx, d.at); d.stored == nil {
		return err
	}
	return d.decode(content)
}

func (d *document) decode(content any) error {
	text := []byte(kube.StringAt(d.stored.Object, "data", d.key))
	var header struct{ Format int }
	switch err := cmp.Or(json.Unmarshal(text, &header), json.Unmarshal(text, content)); {
	case header.Format > wire.Format:
		return fmt.Errorf("%s was written by a newer ztpflow (format %d); run that version", d.at, header.Format)
	case err != nil && d.vital:
		return fmt.Errorf("%s cannot be read (%w); restore it from a backup", d.at, err)
	case err != nil:
		return fmt.Errorf("%s cannot be read (%w); restore it from a backup, or delete it", d.at, err)
	}
	return nil
}

// write fails if somebody else has written the document since it was read.
func (d *document) write(ctx context.Context, hub *kube.Client, content any) error {
	text, err := json.Marshal(content)
	if d.vital {
		text, err = json.MarshalIndent(content, "", "  ")
	}
	object := d.stored
	if object == nil {
		object = kube.NewObject(d.at)
		object.SetLabels(map[string]string{d.label: d.labelValue, labelBackup: kube.FieldManager})
	}
	configMaps, resourceErr := hub.Resource(ctx, kube.ConfigMap, contract.Namespace)
	if err := cmp.Or(err, resourceErr, unstructured.SetNestedField(object.Object, string(text), "data", d.key)); err != nil {
		return err
	}
	if d.stored != nil {
		d.stored, err = configMaps.Update(ctx, object, metav1.UpdateOptions{FieldManager: kube.PatchManager})
	} else {
		err = inOwnNamespace(ctx, hub, func() (err error) {
			d.stored, err = configMaps.Create(ctx, object, metav1.CreateOptions{FieldManager: kube.PatchManager})
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", d.at, err)
	}
	return nil
}

// inOwnNamespace creates our namespace if a write shows that it is missing, and repeats the write.
func inOwnNamespace(ctx context.Context, hub *kube.Client, write func() error) error {
	if err := write(); !apierrors.IsNotFound(err) {
		return err
	}
	if err := hub.Create(ctx, kube.NewObject(kube.NamespaceRef(contract.Namespace))); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return write()
}

// retryRaces repeats a read and a write until nobody has come between them.
func retryRaces(change func() error) error { return retry.OnError(retry.DefaultRetry, raced, change) }

func raced(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
