package store

import (
	"context"
	"encoding/json"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	fileRecordKey   = "record.json"
	labelFileRecord = "ztpflow.io/rollout-file"
)

// ErrOvertaken says that the hub has a later record than the one to be written.
var ErrOvertaken = errors.New("somebody else has written the record of the rollout's file meanwhile")

func fileRecordOf(name string) *document {
	return &document{at: ownRef(kube.SafeName("rolloutfile."+name, name)), key: fileRecordKey, label: labelFileRecord, vital: true}
}

// ReadFileRecord reads live. The record has no Stage if the hub has none.
func ReadFileRecord(ctx context.Context, hub *kube.Client, name string) (wire.FileRecord, error) {
	record := wire.FileRecord{Format: wire.Format, Name: name}
	err := fileRecordOf(name).read(ctx, hub, &record)
	return record, err
}

// WriteFileRecord writes a record whose serial is ahead of the hub's.
func WriteFileRecord(ctx context.Context, hub *kube.Client, next wire.FileRecord) error {
	stored, last := fileRecordOf(next.Name), wire.FileRecord{}
	if err := stored.read(ctx, hub, &last); err != nil {
		return err
	} else if stored.stored != nil && last.Serial >= next.Serial {
		return ErrOvertaken
	}
	return stored.write(ctx, hub, next)
}

// FileRecords lists the records by their rollout's name.
func FileRecords(ctx context.Context, hub *kube.Client) (map[string]wire.FileRecord, error) {
	records := map[string]wire.FileRecord{}
	return records, hub.Each(ctx, kube.ConfigMap, contract.Namespace, labelFileRecord, func(object *unstructured.Unstructured) {
		// One that cannot be read holds its own rollout, which says so.
		var record wire.FileRecord
		if json.Unmarshal([]byte(kube.StringAt(object.Object, "data", fileRecordKey)), &record) == nil {
			records[record.Name] = record
		}
	})
}
