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
	fileRecordKey   = "record.json"
	labelFileRecord = "ztpflow.io/rollout-file"
)

// FileRecord is the record of a rollout's file, as it was read.
type FileRecord struct {
	wire.FileRecord
	document *document
	saved    string
}

// ReadFileRecord reads live. The record has no Stage if the hub has none.
func ReadFileRecord(ctx context.Context, hub *kube.Client, name string) (*FileRecord, error) {
	at := ownRef(kube.SafeName("rolloutfile."+name, name))
	r := &FileRecord{document: &document{at: at, key: fileRecordKey, label: labelFileRecord, vital: true}}
	r.Format, r.Name = wire.Format, name
	err := r.document.read(ctx, hub, &r.FileRecord)
	r.saved = r.text()
	return r, err
}

func (r *FileRecord) text() string {
	text, _ := json.Marshal(r.FileRecord) // A record always encodes.
	return string(text)
}

// Save writes a record that has changed. It fails if somebody else has written it since it was read.
func (r *FileRecord) Save(ctx context.Context, hub *kube.Client) error {
	if r.text() == r.saved {
		return nil
	}
	err := r.document.write(ctx, hub, r.FileRecord)
	if err == nil {
		r.saved = r.text()
	}
	return err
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
