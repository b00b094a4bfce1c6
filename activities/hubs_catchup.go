package activities

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// freezesInterval is how late a hub that was away learns that a freeze has ended. That one has begun, it learns in time.
	freezesInterval = 5 * time.Second
	recordsInterval = 30 * time.Minute
)

// spanCache is what a hub's Environment remembers for the rollouts and freezes that span the hubs.
type spanCache struct {
	// rosters has the hub's copy of a roster, and shares a share that is being read in pages, by the rollout's name.
	rosters, shares sync.Map
	firstSync       atomic.Pointer[listedClusters]
	// gathered is true once the other hubs have been asked to share their freezes.
	gathered atomic.Bool
}

// KeepUpWithHubs has a hub take the freezes and the records of rollouts that it has missed, until the context ends.
func KeepUpWithHubs(ctx context.Context, e *Environment) {
	if e.Self.Name == "" {
		return
	}
	// The other hubs' workers may be starting too.
	recordsDue := time.Now().Add(freezesInterval)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		_, err := askFreezes.Ask(ctx, e.Hubs, e.Self, struct{}{})
		if err == nil && time.Now().After(recordsDue) {
			if err = e.catchUpOnRecords(ctx); err == nil {
				recordsDue = time.Now().Add(recordsInterval)
			}
		}
		if err != nil {
			recordsDue = time.Now()
			e.Log.Debug("cannot compare with the other hubs", zap.Error(err))
		}
	}, freezesInterval)
}

// recordEntry says how far a hub's records of one rollout's name have come.
type recordEntry struct {
	// Checkpoint has no board.
	Checkpoint wire.RolloutCheckpoint `json:"checkpoint"`
	FileSerial int                    `json:"fileSerial,omitempty"`
}

var askRecords = newQuestion("records", answerTime, func(e *Environment, ctx context.Context, after string) ([]recordEntry, error) {
	entries, err := e.recordEntries(ctx)
	page := slices.DeleteFunc(slices.Collect(maps.Values(entries)), func(r recordEntry) bool { return r.Checkpoint.Rollout <= after })
	slices.SortFunc(page, func(a, b recordEntry) int { return strings.Compare(a.Checkpoint.Rollout, b.Checkpoint.Rollout) })
	return page[:fitting(page)], err
})

func (e *Environment) recordEntries(ctx context.Context) (map[string]recordEntry, error) {
	entries := map[string]recordEntry{}
	files, err := store.FileRecords(ctx, e.Hub)
	for name, file := range files {
		entries[name] = recordEntry{wire.RolloutCheckpoint{Rollout: name}, file.Serial + 1}
	}
	checkpoints, checkpointErr := store.RolloutCheckpoints(ctx, e.Hub)
	for _, c := range checkpoints {
		c.Board, c.Why = wire.Board{}, ""
		entries[c.Rollout] = recordEntry{c, entries[c.Rollout].FileSerial}
	}
	return entries, errors.Join(err, checkpointErr)
}

// catchUpOnRecords copies what other hubs know better, so that a restore of Temporal revives nothing on this one.
func (e *Environment) catchUpOnRecords(ctx context.Context) (failed error) {
	var own map[string]recordEntry
	for _, hub := range e.Hubs.besides(e.Self) {
		page, err := askRecords.Ask(ctx, e.Hubs, hub, "")
		for err == nil && len(page) > 0 {
			if own == nil {
				if own, err = e.recordEntries(ctx); err != nil {
					return err
				}
			}
			for _, theirs := range page {
				failed = errors.Join(failed, e.copyRecords(ctx, hub, theirs, own[theirs.Checkpoint.Rollout]))
			}
			page, err = askRecords.Ask(ctx, e.Hubs, hub, page[len(page)-1].Checkpoint.Rollout)
		}
		failed = errors.Join(failed, err)
	}
	return failed
}

func (e *Environment) copyRecords(ctx context.Context, from contract.Hub, theirs, own recordEntry) error {
	name := theirs.Checkpoint.Rollout
	if theirs.FileSerial > own.FileSerial {
		record, err := e.readFileRecord(ctx, name, silence{})
		if err == nil {
			err = store.WriteFileRecord(ctx, e.Hub, record.FileRecord)
		}
		if err != nil && !errors.Is(err, store.ErrOvertaken) {
			return err
		}
	}
	if !theirs.Checkpoint.After(own.Checkpoint) {
		return nil
	}
	roster, err := e.findRoster(ctx, wire.RosterRef{Rollout: name}, nil)
	// A rollout that runs gives the hub its roster itself.
	if err == nil && roster.ID != "" && theirs.Checkpoint.Ending != "" {
		err = e.giveRoster(ctx, e.Self, name, roster)
	}
	if err != nil {
		return err
	}
	checkpoint, err := askCheckpoint.Ask(ctx, e.Hubs, from, checkpointQuery{Rollout: name})
	if err == nil {
		_, err = store.WriteRolloutCheckpoint(ctx, e.Hub, checkpoint)
	}
	return err
}
