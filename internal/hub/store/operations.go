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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/rollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	checkpointKey = "checkpoint.json"
	// labelCheckpoint has one of the two values below.
	labelCheckpoint   = "ztpflow.io/checkpoint"
	checkpointRollout = "rollout"
	checkpointUpgrade = "upgrade"
)

func checkpointOf(of, name string) *document {
	at := ownRef(kube.SafeName("checkpoint."+of+"."+name, name))
	return &document{at: at, key: checkpointKey, label: labelCheckpoint, labelValue: of}
}

// writeCheckpoint writes next if it follows what is stored.
func writeCheckpoint[C any](ctx context.Context, hub *kube.Client, d *document, next C, follows func(stored C) bool) error {
	return retryRaces(func() error {
		var last C
		if err := d.read(ctx, hub, &last); err != nil || !follows(last) {
			return err
		}
		return d.write(ctx, hub, next)
	})
}

// RolloutCheckpoint reads, live, what the hub knows of the rollout with that name and id.
func RolloutCheckpoint(ctx context.Context, hub *kube.Client, name, id string) (wire.RolloutCheckpoint, error) {
	checkpoint, err := LatestRolloutCheckpoint(ctx, hub, name)
	return checkpoint.For(id), err
}

// LatestRolloutCheckpoint reads, live, that of the latest rollout of a name. It has no ID if there is none.
func LatestRolloutCheckpoint(ctx context.Context, hub *kube.Client, name string) (wire.RolloutCheckpoint, error) {
	checkpoint := wire.RolloutCheckpoint{Rollout: name}
	err := checkpointOf(checkpointRollout, name).read(ctx, hub, &checkpoint)
	return checkpoint, err
}

// RolloutCheckpoints lists the checkpoint of each rollout's name.
func RolloutCheckpoints(ctx context.Context, hub *kube.Client) (checkpoints []wire.RolloutCheckpoint, err error) {
	const selector = labelCheckpoint + "=" + checkpointRollout
	err = hub.Each(ctx, kube.ConfigMap, contract.Namespace, selector, func(object *unstructured.Unstructured) {
		// One that cannot be read holds its own rollout, which says so.
		var checkpoint wire.RolloutCheckpoint
		if json.Unmarshal([]byte(kube.StringAt(object.Object, "data", checkpointKey)), &checkpoint) == nil {
			checkpoints = append(checkpoints, checkpoint)
		}
	})
	return checkpoints, err
}

// WriteRolloutCheckpoint writes a checkpoint unless the hub knows more, and returns what it then knows.
func WriteRolloutCheckpoint(ctx context.Context, hub *kube.Client, next wire.RolloutCheckpoint) (known wire.RolloutCheckpoint, err error) {
	err = writeCheckpoint(ctx, hub, checkpointOf(checkpointRollout, next.Rollout), next, func(stored wire.RolloutCheckpoint) bool {
		known = stored.For(next.ID)
		later := known.Serial < next.Serial || stored.ID != next.ID
		if !later || known.Ending != "" && (next.Ending == "" || stored.ID != next.ID) {
			return false
		}
		known = next
		return true
	})
	return known, err
}

// UpgradeCheckpoint reads, live, what the hub knows of a site's upgrade with that id.
func UpgradeCheckpoint(ctx context.Context, hub *kube.Client, site, id string) (wire.UpgradeCheckpoint, error) {
	var checkpoint wire.UpgradeCheckpoint
	err := checkpointOf(checkpointUpgrade, site).read(ctx, hub, &checkpoint)
	return checkpoint.For(id), err
}

// WriteUpgradeCheckpoint writes a checkpoint, unless the hub knows that the upgrade has ended.
func WriteUpgradeCheckpoint(ctx context.Context, hub *kube.Client, site string, next wire.UpgradeCheckpoint) error {
	return writeCheckpoint(ctx, hub, checkpointOf(checkpointUpgrade, site), next, func(stored wire.UpgradeCheckpoint) bool {
		known := stored.For(next.ID)
		return known.Outcome == "" && (next.Outcome != "" || next.Pauses > known.Pauses)
	})
}

const (
	rosterKey   = "roster.json.gz"
	labelRoster = "ztpflow.io/roster"
)

func rosterRef(name string) contract.ObjectRef { return ownRef(kube.SafeName("rollout."+name, name)) }

func earlierRosterRef(name, id string) contract.ObjectRef {
	return ownRef(kube.SafeName("rollout-run."+name+"."+id, name+"/"+id))
}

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
		clusters[i] = rollout.Cluster{
			Name: r.Name, Labels: r.Labels, LabelsFromGit: r.LabelsFromGit, TimeZone: zone, Managed: managed[contract.Site(r.Name)],
		}
	}
	return clusters, err
}

// WriteRoster keeps a rollout's roster beside the ledgers. The last of that name moves aside, for its report.
func WriteRoster(ctx context.Context, hub *kube.Client, name string, roster rollout.Roster) error {
	last, err := LatestRoster(ctx, hub, name)
	if err == nil && wire.CompareRuns(last.ID, roster.ID) > 0 {
		return writeRoster(ctx, hub, earlierRosterRef(name, roster.ID), roster)
	}
	if err == nil && last.ID != "" && last.ID != roster.ID {
		err = writeRoster(ctx, hub, earlierRosterRef(name, last.ID), last)
	}
	if err != nil {
		return err
	}
	return writeRoster(ctx, hub, rosterRef(name), roster)
}

func writeRoster(ctx context.Context, hub *kube.Client, at contract.ObjectRef, roster rollout.Roster) error {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(zipper).Encode(roster), zipper.Close()); err != nil {
		return err
	}
	object := kube.NewObject(at)
	object.SetLabels(map[string]string{labelRoster: ""})
	object.Object["binaryData"] = map[string]any{rosterKey: base64.StdEncoding.EncodeToString(packed.Bytes())}
	return inOwnNamespace(ctx, hub, func() error {
		_, err := hub.ServerSideApply(ctx, object, metav1.ApplyOptions{FieldManager: kube.PatchManager, Force: true})
		return err
	})
}

// Roster reads the roster that a workflow refers to. It is zero if the hub does not have it.
func Roster(ctx context.Context, hub *kube.Client, ref wire.RosterRef) (rollout.Roster, error) {
	for _, at := range []contract.ObjectRef{rosterRef(ref.Rollout), earlierRosterRef(ref.Rollout, ref.ID)} {
		stored, err := readRoster(ctx, hub, at)
		if roster, fits := stored.For(ref); err != nil || fits {
			return roster, err
		}
	}
	return rollout.Roster{}, nil
}

// NoRoster is the error for a roster that no hub has.
func NoRoster(name string) error {
	return fmt.Errorf("%s no longer holds the sites of this rollout; restore it, or start the rollout anew", rosterRef(name))
}

// WriteDraftRoster keeps the first sites of a roster that arrives in several parts.
func WriteDraftRoster(ctx context.Context, hub *kube.Client, name string, roster rollout.Roster) error {
	return writeRoster(ctx, hub, earlierRosterRef(name, "draft"), roster)
}

// DraftRoster reads them.
func DraftRoster(ctx context.Context, hub *kube.Client, name string) (rollout.Roster, error) {
	return readRoster(ctx, hub, earlierRosterRef(name, "draft"))
}

// LatestRoster reads the roster of the latest rollout of a name. It is zero if there is none that can be read.
func LatestRoster(ctx context.Context, hub *kube.Client, name string) (rollout.Roster, error) {
	return readRoster(ctx, hub, rosterRef(name))
}

func readRoster(ctx context.Context, hub *kube.Client, at contract.ObjectRef) (roster rollout.Roster, err error) {
	stored, err := hub.Fetch(ctx, at)
	if stored == nil {
		return roster, err
	}
	packed := base64.NewDecoder(base64.StdEncoding, strings.NewReader(kube.StringAt(stored.Object, "binaryData", rosterKey)))
	if text, err := gzip.NewReader(packed); err == nil && json.NewDecoder(text).Decode(&roster) == nil {
		return roster, nil
	}
	return rollout.Roster{}, nil
}
