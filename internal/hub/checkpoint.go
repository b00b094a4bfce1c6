package hub

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	checkpointKey = "checkpoint.json"
	// labelCheckpoint has one of the two values below.
	labelCheckpoint   = "ztpflow.io/checkpoint"
	checkpointRollout = "rollout"
	checkpointUpgrade = "upgrade"
)

func checkpointRef(of, name string) contract.ObjectRef {
	return ref(kindConfigMap, ledgerNamespace, safeName("checkpoint."+of+"."+name, name))
}

// readCheckpoint gives the zero value if there is none. It also returns the ConfigMap, or nil.
func readCheckpoint[C any](ctx context.Context, h *Hub, at contract.ObjectRef) (C, *unstructured.Unstructured, error) {
	var checkpoint C
	stored, err := h.fetch(ctx, at)
	if stored == nil {
		return checkpoint, nil, err
	}
	if err := json.Unmarshal([]byte(stringAt(stored.Object, "data", checkpointKey)), &checkpoint); err != nil {
		return checkpoint, nil, fmt.Errorf("%s cannot be read (%w); restore it, or delete it", at, err)
	}
	return checkpoint, stored, nil
}

// storeCheckpoint writes next if it follows what is stored.
func storeCheckpoint[C any](ctx context.Context, h *Hub, of, name string, next C, follows func(stored C) bool) error {
	text, err := json.Marshal(next)
	if err != nil {
		return err
	}
	at := checkpointRef(of, name)
	return retryRaces(func() error {
		last, stored, err := readCheckpoint[C](ctx, h, at)
		if err != nil || !follows(last) {
			return err
		}
		_, err = h.store(ctx, at, stored, labelCheckpoint, of, checkpointKey, string(text))
		return err
	})
}

// RolloutCheckpoint reads, live, what the hub knows of the rollout with that name and id.
func (h *Hub) RolloutCheckpoint(ctx context.Context, name, id string) (wire.RolloutCheckpoint, error) {
	checkpoint, _, err := readCheckpoint[wire.RolloutCheckpoint](ctx, h, checkpointRef(checkpointRollout, name))
	checkpoint.Rollout = name
	return checkpoint.For(id), err
}

// RolloutCheckpoints lists the checkpoint of each rollout's name.
func (h *Hub) RolloutCheckpoints(ctx context.Context) (checkpoints []wire.RolloutCheckpoint, err error) {
	err = h.each(ctx, kindConfigMap, ledgerNamespace, labelCheckpoint+"="+checkpointRollout, func(object *unstructured.Unstructured) {
		// One that cannot be read holds its own rollout, which says so.
		var checkpoint wire.RolloutCheckpoint
		if json.Unmarshal([]byte(stringAt(object.Object, "data", checkpointKey)), &checkpoint) == nil {
			checkpoints = append(checkpoints, checkpoint)
		}
	})
	return checkpoints, err
}

// StoreRolloutCheckpoint writes a checkpoint unless the hub knows more, and returns what it then knows.
func (h *Hub) StoreRolloutCheckpoint(ctx context.Context, next wire.RolloutCheckpoint) (known wire.RolloutCheckpoint, err error) {
	err = storeCheckpoint(ctx, h, checkpointRollout, next.Rollout, next, func(stored wire.RolloutCheckpoint) bool {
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
func (h *Hub) UpgradeCheckpoint(ctx context.Context, site, id string) (wire.UpgradeCheckpoint, error) {
	checkpoint, _, err := readCheckpoint[wire.UpgradeCheckpoint](ctx, h, checkpointRef(checkpointUpgrade, site))
	return checkpoint.For(id), err
}

// StoreUpgradeCheckpoint writes a checkpoint, unless the hub knows that the upgrade has ended.
func (h *Hub) StoreUpgradeCheckpoint(ctx context.Context, site string, next wire.UpgradeCheckpoint) error {
	return storeCheckpoint(ctx, h, checkpointUpgrade, site, next, func(stored wire.UpgradeCheckpoint) bool {
		known := stored.For(next.ID)
		return known.Outcome == "" && (next.Outcome != "" || next.Pauses > known.Pauses)
	})
}
