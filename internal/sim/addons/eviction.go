package addons

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

// evictionSteps is the grace period of an hour, at a step a minute.
const evictionSteps = 60

// appliedWork is a spoke's own record of a ManifestWork, which outlasts the hub's.
type appliedWork struct {
	hub  *world.World
	name string
}

// ownership has the objects that go with each applied work.
type ownership struct {
	mu     sync.Mutex
	bySite map[string]map[appliedWork][]*unstructured.Unstructured
}

func (o *ownership) set(site string, work appliedWork, objects []*unstructured.Unstructured) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(objects) == 0 {
		delete(o.bySite[site], work)
		return
	}
	if o.bySite[site] == nil {
		o.bySite[site] = map[appliedWork][]*unstructured.Unstructured{}
	}
	o.bySite[site][work] = objects
}

func (o *ownership) of(site string) map[appliedWork][]*unstructured.Unstructured {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.bySite[site])
}

func (o *ownership) forget(site string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.bySite, site)
}

// evict deletes what the works of a spoke's earlier hubs own, unless a work of the present hub owns it too.
func (a klusterlets) evict(p *engine.Pass, present *world.World) {
	site := p.Key.Name
	works, kept := a.owned.of(site), []identifier{}
	for work, objects := range works {
		for _, object := range objects {
			if work.hub == present {
				kept = append(kept, identify(object))
			}
		}
	}
	for work, objects := range works {
		if work.hub == present || !p.Waited("evict", evictionSteps) {
			continue
		}
		for _, object := range objects {
			if !slices.Contains(kept, identify(object)) {
				a.Spokes.Withdraw(site, object)
			}
		}
		a.owned.set(site, work, nil)
		a.Record.Note(site, "evicted "+work.name)
	}
}
