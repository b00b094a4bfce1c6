package hub

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	rosterKey   = "roster.json.gz"
	labelRoster = "ztpflow.io/roster"
)

func rosterRef(name string) contract.ObjectRef {
	return ref(kindConfigMap, ledgerNamespace, safeName("rollout."+name, name))
}

// Clusters lists every ManagedCluster live.
func (h *Hub) Clusters(ctx context.Context) ([]rollout.Cluster, error) {
	// The ledger tells, and not the object: the SiteConfig operator may have rendered that.
	ledgers, err := h.allLedgers(ctx)
	if err != nil {
		return nil, err
	}
	managed := map[contract.UnitID]bool{}
	for _, ledger := range ledgers {
		managed[ledger.Unit] = ledger.Tombstone == nil
	}
	records, err := h.listMetadata(ctx, kindManagedCluster, "", "")
	clusters := make([]rollout.Cluster, len(records))
	for i, r := range records {
		clusters[i] = rollout.Cluster{Name: r.Name, Labels: r.Labels, TimeZone: r.Annotations[contract.KeyTimeZone], Managed: managed[contract.Site(r.Name)]}
	}
	return clusters, err
}

// UnknownPolicies returns the names, as a rollout gives them, that no root policy has.
func (h *Hub) UnknownPolicies(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	roots, err := h.listMetadata(ctx, kindPolicy, "", "!"+labelRootPolicy)
	if err != nil && !isMissingAPI(err) {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(roots, func(r *Record) bool { return wire.PolicyRef{Namespace: r.Namespace, Name: r.Name}.IsNamed(name) })
	}), nil
}

// StoreRoster keeps a rollout's roster beside the ledgers, in place of the last of that name.
func (h *Hub) StoreRoster(ctx context.Context, name string, roster rollout.Roster) error {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zipper).Encode(roster), zipper.Close()); err != nil {
		return err
	}
	at := rosterRef(name)
	object := newObject(at)
	object.SetLabels(map[string]string{labelRoster: ""})
	object.Object["binaryData"] = map[string]any{rosterKey: base64.StdEncoding.EncodeToString(packed.Bytes())}
	configMaps, err := h.resource(ctx, kindConfigMap, ledgerNamespace)
	if err != nil {
		return err
	}
	options := metav1.ApplyOptions{FieldManager: patchManager, Force: true}
	if _, err = configMaps.Apply(ctx, at.Name, object, options); apierrors.IsNotFound(err) {
		if err = h.createOwnNamespace(ctx); err == nil {
			_, err = configMaps.Apply(ctx, at.Name, object, options)
		}
	}
	return err
}

// Roster reads the roster of the rollout with that name and id.
func (h *Hub) Roster(ctx context.Context, name, id string) (roster rollout.Roster, err error) {
	at := rosterRef(name)
	stored, err := h.fetch(ctx, at)
	if err != nil {
		return roster, err
	}
	if stored != nil {
		packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(stringAt(stored.Object, "binaryData", rosterKey)))
		if text, err := gzip.NewReader(packed); err == nil && json.NewDecoder(text).Decode(&roster) == nil && roster.ID == id {
			return roster, nil
		}
	}
	return roster, fmt.Errorf("%s no longer holds the sites of this rollout; restore it, or start the rollout anew", at)
}

// MarkCluster changes the labels and annotations of a site's ManagedCluster, if it has one.
func (h *Hub) MarkCluster(ctx context.Context, owner wire.Owner, marks contract.ClusterMarks) error {
	cluster, err := Cluster(ctx, h, owner.Unit.Name)
	if cluster == nil {
		return err
	}
	if _, err := h.fence(ctx, owner); err != nil {
		return err
	}
	changes := func(add map[string]string, remove []string) map[string]*string {
		changed := map[string]*string{}
		for _, key := range remove {
			changed[key] = nil
		}
		for key, value := range add {
			changed[key] = &value
		}
		return changed
	}
	return h.patch(ctx, cluster, metadataPatch{
		Labels: changes(marks.AddLabels, marks.RemoveLabels), Annotations: changes(marks.AddAnnotations, marks.RemoveAnnotations),
	})
}
