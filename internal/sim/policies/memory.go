package policies

import (
	"maps"
	"slices"
	"sync"
)

// spokeMemory is the configuration of one spoke: not the objects, but the digests of the templates that were enforced.
type spokeMemory struct {
	sync.Mutex
	// objects has, for each object, what each author last enforced. Policies that shape different parts of one object all hold.
	objects map[string]map[string]string
	// system is the ID of the one that has these objects, and unbooted has those of the spoke's others.
	system   int
	unbooted map[int]map[string]map[string]string
	// known has the replicas that this process has judged.
	known map[string]bool
	flaps map[string]flap
}

// flap is how far a policy has come in its one flap.
type flap int

const (
	beforeFlap flap = iota
	inFlap
	afterFlap
)

func (h *hub) memoryOf(site string) *spokeMemory {
	memory, known := h.memory.Load(site)
	if !known {
		memory, _ = h.memory.LoadOrStore(site, &spokeMemory{
			objects: map[string]map[string]string{}, unbooted: map[int]map[string]map[string]string{},
			known: map[string]bool{}, flaps: map[string]flap{},
		})
	}
	return memory.(*spokeMemory)
}

func (h *hub) forget(site string) {
	h.memory.Delete(site)
	h.SetRebooting(site, false)
}

func objectKey(d definition) string { return d.Metadata.Namespace + "/" + d.identity() }

func (m *spokeMemory) has(d definition) bool { return len(m.objects[objectKey(d)]) > 0 }

func (m *spokeMemory) meets(d demand) bool {
	if d.forbids() {
		return !m.has(d.Object)
	}
	return slices.Contains(slices.Collect(maps.Values(m.objects[objectKey(d.Object)])), d.Object.digest)
}

// enforce reports whether it changed anything.
func (m *spokeMemory) enforce(author string, d demand) bool {
	key, met := objectKey(d.Object), m.meets(d)
	if d.forbids() {
		delete(m.objects, key)
		return !met
	}
	if m.objects[key] == nil {
		m.objects[key] = map[string]string{}
	}
	m.objects[key][author] = d.Object.digest
	return !met
}

func (m *spokeMemory) rebooting() bool {
	return slices.Contains(slices.Collect(maps.Values(m.flaps)), inFlap)
}
