package world

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

// RecordNamespace holds one ConfigMap for each site, which outlives the site's own namespace.
const RecordNamespace = "ztpsim"

const (
	// revisionsAnnotation has the revision of each line of events. Watches of different kinds arrive in any order, and the
	// order of deletions is what tests want to know.
	revisionsAnnotation = "ztpsim.ztpflow.io/revisions"
	maxEvents           = 2000
)

type event struct {
	revision uint64
	text     string
}

// Record keeps what happened to each site on the first hub, and a copy on each other.
type Record struct {
	world  *World
	writer *engine.Controller

	mu      sync.Mutex
	pending map[string][]event
	latest  uint64
	// copying keeps an older copy from being written over a newer one.
	copying sync.Mutex
}

func newRecord(w *World) *Record {
	r := &Record{world: w, pending: map[string][]event{}}
	r.writer = w.NewController("ztpsim", r.flush)
	return r
}

// Note adds an event, soon.
func (r *Record) Note(site, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(site, event{r.latest, text})
}

// NoteAfter adds an event that came next after the given state of an object.
func (r *Record) NoteAfter(o engine.Object, site, text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(site, event{o.Metadata().Revision(), text})
}

func (r *Record) add(site string, e event) {
	r.world.Log.Info(e.text, zap.String("site", site))
	r.pending[site] = append(r.pending[site], e)
	r.writer.WakeLater(engine.Key{Name: site})
}

func (r *Record) observe(kind kinds.Kind, c engine.Change[*engine.Meta]) {
	site := namespaceOf(c.Latest)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest = max(r.latest, c.Latest.Revision())
	if c.Added || !c.Removed && !c.New.Deleting() || r.pending[site] == nil && r.world.ConfigMaps.Get(RecordNamespace, site) == nil {
		return
	}
	if !c.Old.Deleting() {
		r.add(site, event{c.Latest.Revision(), "deleting " + kind.Name + " " + c.Latest.Name})
	}
	if c.Removed {
		r.add(site, event{c.Latest.Revision(), "deleted " + kind.Name + " " + c.Latest.Name})
	}
}

// Set writes keys at once, so that they are there before their cause shows on any other object.
func (r *Record) Set(ctx context.Context, site string, values map[string]string) error {
	return r.write(ctx, site, func(c *ConfigMap) { maps.Copy(c.Data, values) })
}

// SetMissing is Set for those of the keys that have no value yet.
func (r *Record) SetMissing(ctx context.Context, site string, values map[string]string) error {
	return r.write(ctx, site, func(c *ConfigMap) {
		for key, value := range values {
			c.Data[key] = cmp.Or(c.Data[key], value)
		}
	})
}

// CountInstall records that an install begins. An attempt that is counted again, after a failed write, counts once.
func (r *Record) CountInstall(ctx context.Context, site, attempt string) error {
	const attemptAnnotation = "ztpsim.ztpflow.io/attempt"
	return r.write(ctx, site, func(c *ConfigMap) {
		if c.Annotations[attemptAnnotation] != attempt {
			count, _ := strconv.Atoi(c.Data["installs"])
			c.Data["installs"], c.Annotations[attemptAnnotation] = strconv.Itoa(count+1), attempt
		}
	})
}

func (r *Record) write(ctx context.Context, site string, change func(*ConfigMap)) error {
	if err := r.edit(ctx, site, change); err != nil {
		return err
	}
	return r.copy(ctx, site)
}

func (r *Record) copy(ctx context.Context, site string) error {
	r.copying.Lock()
	defer r.copying.Unlock()
	original := r.world.ConfigMaps.Get(RecordNamespace, site)
	if original == nil {
		return nil
	}
	for _, w := range r.world.Hubs[1:] {
		record := &ConfigMap{Meta: engine.Named(RecordNamespace, site), Data: original.Data}
		if current := w.ConfigMaps.Get(RecordNamespace, site); current != nil {
			if maps.Equal(current.Data, record.Data) {
				continue
			}
			record.ResourceVersion = current.ResourceVersion
		}
		if err := w.ConfigMaps.Put(ctx, record); err != nil {
			return err
		}
	}
	return nil
}

func (r *Record) edit(ctx context.Context, site string, change func(*ConfigMap)) error {
	record := &ConfigMap{Meta: engine.Named(RecordNamespace, site), Data: map[string]string{"installs": "0"}}
	record.Annotations = map[string]string{}
	current := r.world.ConfigMaps.Get(RecordNamespace, site)
	if current != nil {
		record.ResourceVersion = current.ResourceVersion
		maps.Copy(record.Data, current.Data)
		maps.Copy(record.Annotations, current.Annotations)
	}
	change(record)
	if current != nil && maps.Equal(record.Data, current.Data) {
		return nil
	}
	return r.world.ConfigMaps.Put(ctx, record)
}

func (r *Record) flush(ctx context.Context, p *engine.Pass) error {
	site := p.Key.Name
	r.mu.Lock()
	events := slices.Clone(r.pending[site])
	r.mu.Unlock()
	if err := r.edit(ctx, site, func(c *ConfigMap) { addEvents(c, events) }); err != nil {
		return err
	}
	r.mu.Lock()
	if r.pending[site] = r.pending[site][len(events):]; len(r.pending[site]) == 0 {
		delete(r.pending, site)
	}
	r.mu.Unlock()
	return r.copy(ctx, site)
}

func addEvents(c *ConfigMap, added []event) {
	var events []event
	texts := strings.Split(c.Data["events"], "\n")
	for i, field := range strings.Fields(c.Annotations[revisionsAnnotation]) {
		if revision, err := strconv.ParseUint(field, 10, 64); err == nil && i < len(texts) {
			events = append(events, event{revision, texts[i]})
		}
	}
	events = append(events, added...)
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.revision, b.revision) })

	var lines, revisions strings.Builder
	for _, e := range events[max(0, len(events)-maxEvents):] {
		lines.WriteString(e.text + "\n")
		revisions.WriteString(strconv.FormatUint(e.revision, 10) + " ")
	}
	c.Data["events"], c.Annotations[revisionsAnnotation] = lines.String(), revisions.String()
}
