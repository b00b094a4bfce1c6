package activities

import (
	"context"
	"reflect"
	"slices"

	"github.com/ztpflow/ztpflow/internal/gitrollout"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/wire"
)

var (
	askFileRecord = newQuestion("file-record", answerTime, func(
		e *Environment, ctx context.Context, name string,
	) (wire.FileRecord, error) {
		return store.ReadFileRecord(ctx, e.Hub, name)
	})
	tellFileRecord = newQuestion("keep-file-record", answerTime,
		func(e *Environment, ctx context.Context, r wire.FileRecord) (struct{}, error) {
			return struct{}{}, store.WriteFileRecord(ctx, e.Hub, r)
		})
)

// fileRecord is the record of a rollout's file, of which every hub keeps a copy.
type fileRecord struct {
	wire.FileRecord
	// copies are those of the hubs that have answered.
	copies []wire.FileRecord
	silent silence
}

func (e *Environment) readFileRecord(ctx context.Context, name string, silent silence) (*fileRecord, error) {
	replies, err := askFileRecord.askAll(ctx, e.Hubs, silent, name)
	if err != nil {
		return nil, err
	}
	record := &fileRecord{silent: silent}
	for _, reply := range replies {
		record.copies = append(record.copies, reply.Answer)
	}
	record.FileRecord = gitrollout.Merge(record.copies)
	return record, nil
}

// save writes the record unless every hub that answers has it.
func (r *fileRecord) save(ctx context.Context, hubs *Hubs) error {
	if !slices.ContainsFunc(r.copies, func(kept wire.FileRecord) bool { return !reflect.DeepEqual(kept, r.FileRecord) }) {
		return nil
	}
	r.Serial++
	_, err := tellFileRecord.askAll(ctx, hubs, r.silent, r.FileRecord)
	if err == nil {
		r.copies = []wire.FileRecord{gitrollout.Merge([]wire.FileRecord{r.FileRecord})}
	}
	return err
}
