package store

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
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
	checkpoint := wire.RolloutCheckpoint{Rollout: name}
	err := checkpointOf(checkpointRollout, name).read(ctx, hub, &checkpoint)
	return checkpoint.For(id), err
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
