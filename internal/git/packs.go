package git

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/hash"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

const (
	// Each fetch adds a pack. Past maxPacks, the small ones are merged.
	maxPacks = 24
	// maxMergeBytes bounds the time and memory of one merge.
	maxMergeBytes = 16 << 20
	deltaWindow   = 4
)

type pack struct {
	// base is the path without .pack or .idx.
	base string
	size int64
}

// packs returns the mirror's packs, smallest first.
func (m *Mirror) packs() ([]pack, error) {
	entries, err := os.ReadDir(m.packDir())
	if err != nil {
		return nil, err
	}
	var packs []pack
	for _, e := range entries {
		if base, ok := strings.CutSuffix(e.Name(), ".pack"); ok {
			stat, err := e.Info()
			if err != nil {
				return nil, err
			}
			packs = append(packs, pack{filepath.Join(m.packDir(), base), stat.Size()})
		}
	}
	slices.SortFunc(packs, func(a, b pack) int { return cmp.Compare(a.size, b.size) })
	return packs, nil
}

// removeLeftovers deletes what a broken-off write left: a temporary pack, or an index without its pack,
// which go-git would trust when the same pack came again.
func (m *Mirror) removeLeftovers() error {
	entries, err := os.ReadDir(m.packDir())
	for _, e := range entries {
		name := filepath.Join(m.packDir(), e.Name())
		if _, missing := os.Stat(strings.TrimSuffix(name, filepath.Ext(name)) + ".pack"); missing != nil {
			err = errors.Join(err, os.RemoveAll(name))
		}
	}
	return err
}

func (m *Mirror) verifyPacks() error {
	return errors.Join(m.removeLeftovers(), m.verifyAll(".pack"), m.verifyAll(".idx"))
}

func (m *Mirror) verifyAll(extension string) error {
	packs, err := m.packs()
	for _, p := range packs {
		err = errors.Join(err, verifyChecksum(p.base+extension))
	}
	return err
}

// verifyChecksum checks a pack or an index, each of which ends in the hash of the rest.
func verifyChecksum(name string) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	stat, err := f.Stat()
	if err != nil {
		return err
	}
	sum := hash.New(hash.CryptoType)
	if _, err := io.CopyN(sum, f, stat.Size()-hash.Size); err != nil {
		return err
	}
	if stated, err := io.ReadAll(f); err != nil || !bytes.Equal(stated, sum.Sum(nil)) {
		return fmt.Errorf("%s does not match its checksum", name)
	}
	return nil
}

// compact merges small packs into one with deltas, and shows the readers what is new.
// go-git asks for no thin packs, so each holds whole copies of the folders that changed.
func (m *Mirror) compact() error {
	packs, err := m.packs()
	if err != nil {
		return err
	}
	var obsolete []pack
	if small := toMerge(packs); len(small) > 1 {
		if obsolete, err = m.merge(small); err != nil {
			return err
		}
	}
	return m.objects.reopen(func() error {
		for _, p := range obsolete {
			if err := errors.Join(os.Remove(p.base+".pack"), os.Remove(p.base+".idx")); err != nil {
				return err
			}
		}
		return nil
	})
}

// toMerge picks the smallest packs, and stops at one that outweighs all before it, so that an
// object is rewritten only a logarithmic number of times.
func toMerge(packs []pack) []pack {
	if len(packs) <= maxPacks {
		return nil
	}
	var total int64
	for i, p := range packs {
		if total+p.size > maxMergeBytes || (i >= maxPacks/2 && p.size > total) {
			return packs[:i]
		}
		total += p.size
	}
	return packs
}

// merge writes the objects of packs to a new pack, and returns those that it replaces.
func (m *Mirror) merge(packs []pack) ([]pack, error) {
	var ids []plumbing.Hash
	for _, p := range packs {
		held, err := packContents(p)
		if err != nil {
			return nil, err
		}
		ids = append(ids, held...)
	}
	plumbing.HashesSort(ids)
	// Writing a pack changes the storage's index from another goroutine, so reading has its own.
	from, to := openStorage(m.dir), openStorage(m.dir)
	defer func() { _, _ = from.Close(), to.Close() }()
	merged, err := writePack(to, from, slices.Compact(ids), deltaWindow)
	return slices.DeleteFunc(packs, func(p pack) bool { return strings.HasSuffix(p.base, merged.String()) }), err
}

func packContents(p pack) ([]plumbing.Hash, error) {
	f, err := os.Open(p.base + ".idx")
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	index := idxfile.NewMemoryIndex()
	if err := idxfile.NewDecoder(f).Decode(index); err != nil {
		return nil, err
	}
	var ids []plumbing.Hash
	for id := range slices.Chunk(slices.Concat(index.Names...), hash.Size) {
		ids = append(ids, plumbing.Hash(id))
	}
	return ids, nil
}

func writePack(to *filesystem.Storage, from storer.EncodedObjectStorer, ids []plumbing.Hash, window uint) (plumbing.Hash, error) {
	w, err := to.PackfileWriter()
	if err != nil {
		return plumbing.ZeroHash, err
	}
	name, err := packfile.NewEncoder(w, &oneReader{EncodedObjectStorer: from}, false).Encode(ids, window)
	return name, errors.Join(err, w.Close())
}

// oneReader is for go-git's encoder, which reads each type of object in a goroutine of its own,
// though no storage of go-git's is safe for that.
type oneReader struct {
	storer.EncodedObjectStorer
	mu sync.Mutex
}

func (r *oneReader) EncodedObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.EncodedObjectStorer.EncodedObject(kind, id)
}

// DeltaObject lets the encoder keep the deltas that a pack has already.
func (r *oneReader) DeltaObject(kind plumbing.ObjectType, id plumbing.Hash) (plumbing.EncodedObject, error) {
	deltas, ok := r.EncodedObjectStorer.(storer.DeltaObjectStorer)
	if !ok {
		return r.EncodedObject(kind, id)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return deltas.DeltaObject(kind, id)
}
