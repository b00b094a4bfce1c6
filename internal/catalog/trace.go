package catalog

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// trace is what a definition's render reads, and what was found there. A render decides what
// to read next only by what it has read, so while all of that is the same, so is the list.
type trace struct {
	base, above string
	reads       render.Reads
	found       []string
	digest      string
}

// digestDefinition covers all that a definition's render reads, and no path to any of it.
func (l *load) digestDefinition(def *placedDefinition) (string, []contract.Problem) {
	above := def.after.digestAbove() + def.scope.defaultNamespace()
	if last := def.trace.Load(); last != nil && last.base == def.base && last.above == above {
		var buffer [16]string
		if slices.Equal(last.found, l.appendHashes(buffer[:0], last.reads)) && !slices.ContainsFunc(last.reads.Repo, l.isLinked) {
			return last.digest, nil
		}
	}
	t, in := &trace{base: def.base, above: above}, l.inputs(def.base)
	in.Lookup = l.lookup(nil, new([]contract.Problem))
	panicked := catchPanic(def.file, func() { t.reads = def.Reads(in) })
	t.found = l.appendHashes(nil, t.reads)
	t.digest = render.Digest(append([]string{def.Digest, string(def.instance), above}, t.found...)...)
	// Beyond a link, ".." depends on where the link leads, and no hash shows that.
	if panicked == nil && !slices.ContainsFunc(t.reads.Repo, l.isLinked) {
		def.trace.Store(t)
	}
	return t.digest, panicked
}

func (l *load) isLinked(name string) bool {
	linked, ok := l.linked[name]
	if !ok {
		resolved, err := l.tree.Resolve(name)
		linked = err == nil && resolved != name
		l.linked[name] = linked
	}
	return linked
}

// appendHashes appends what is now at each thing that is read.
func (l *load) appendHashes(found []string, reads render.Reads) []string {
	for _, name := range reads.Repo {
		found = append(found, l.hashOf(name, false))
	}
	for _, name := range reads.Reference {
		found = append(found, l.hashOf(name, true))
	}
	for _, ref := range reads.Objects {
		digest := "not in Git"
		l.shared.Insert(identityOf(ref))
		if object, ok := l.objects[identityOf(ref)]; ok {
			digest = object.digest
		}
		found = append(found, digest)
	}
	return found
}
