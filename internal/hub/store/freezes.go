package store

import (
	"context"
	"time"

	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Freezes is the record of all freezes, as it was read.
type Freezes struct {
	Format int `json:"format"`
	freeze.Record

	document *document
}

// ReadFreezes reads the record live, and leaves out what has ended. A hub that has never had a freeze has none.
func ReadFreezes(ctx context.Context, hub *kube.Client) (*Freezes, error) {
	stored := &document{at: ownRef("freezes"), key: "freezes.json", label: "ztpflow.io/freezes", vital: true}
	f := &Freezes{Format: wire.Format, document: stored}
	err := f.document.read(ctx, hub, f)
	f.Record = f.Current(time.Now())
	return f, err
}

// Calendar returns the record's freezes, ready to be asked about sites.
func (f *Freezes) Calendar() freeze.Calendar { return f.Record.Calendar(time.Now()) }

// Need returns the version of a stored record, for a unit that waits for it to change.
func (f *Freezes) Need() wire.Need {
	return wire.Need{Object: f.document.at, Version: f.document.stored.GetResourceVersion()}
}

// AmendFreezes changes the record atomically, and writes nothing if the change fails or makes no difference.
func AmendFreezes(ctx context.Context, hub *kube.Client, change func(*freeze.Record) error) (f *Freezes, err error) {
	err = retryRaces(func() (err error) {
		if f, err = ReadFreezes(ctx, hub); err != nil {
			return err
		}
		before := kube.HashOf(f.Record)
		if err := change(&f.Record); err != nil {
			return err
		}
		if f.Record = f.Current(time.Now()); kube.HashOf(f.Record) == before {
			return nil
		}
		return f.document.write(ctx, hub, f)
	})
	return f, err
}
