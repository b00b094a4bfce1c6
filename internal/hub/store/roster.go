package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/rollout"
)

const (
	rosterKey   = "roster.json.gz"
	labelRoster = "ztpflow.io/roster"
)

func rosterRef(name string) contract.ObjectRef { return ownRef(kube.SafeName("rollout."+name, name)) }

// Clusters lists every ManagedCluster live.
func Clusters(ctx context.Context, hub *kube.Client) ([]rollout.Cluster, error) {
	// The ledger tells, and not the object: the SiteConfig operator may have rendered that.
	ledgers, err := Ledgers(ctx, hub)
	if err != nil {
		return nil, err
	}
	managed := map[contract.UnitID]bool{}
	for _, ledger := range ledgers {
		managed[ledger.Unit] = ledger.Tombstone == nil
	}
	records, err := hub.ListMetadata(ctx, kube.ManagedCluster, "", "")
	clusters := make([]rollout.Cluster, len(records))
	for i, r := range records {
		zone := r.Annotations[contract.KeyTimeZone]
		clusters[i] = rollout.Cluster{Name: r.Name, Labels: r.Labels, TimeZone: zone, Managed: managed[contract.Site(r.Name)]}
	}
	return clusters, err
}

// WriteRoster keeps a rollout's roster beside the ledgers, in place of the last of that name.
func WriteRoster(ctx context.Context, hub *kube.Client, name string, roster rollout.Roster) error {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zipper).Encode(roster), zipper.Close()); err != nil {
		return err
	}
	object := kube.NewObject(rosterRef(name))
	object.SetLabels(map[string]string{labelRoster: ""})
	object.Object["binaryData"] = map[string]any{rosterKey: base64.StdEncoding.EncodeToString(packed.Bytes())}
	return inOwnNamespace(ctx, hub, func() error {
		_, err := hub.ServerSideApply(ctx, object, metav1.ApplyOptions{FieldManager: kube.PatchManager, Force: true})
		return err
	})
}

// Roster reads the roster of the rollout with that name and id.
func Roster(ctx context.Context, hub *kube.Client, name, id string) (roster rollout.Roster, err error) {
	at := rosterRef(name)
	stored, err := hub.Fetch(ctx, at)
	if err != nil {
		return roster, err
	}
	if stored != nil {
		packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(kube.StringAt(stored.Object, "binaryData", rosterKey)))
		if text, err := gzip.NewReader(packed); err == nil && json.NewDecoder(text).Decode(&roster) == nil && roster.ID == id {
			return roster, nil
		}
	}
	return roster, fmt.Errorf("%s no longer holds the sites of this rollout; restore it, or start the rollout anew", at)
}
