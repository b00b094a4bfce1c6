package git

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"

	"github.com/ztpflow/ztpflow/internal/memo"
)

// errDamaged marks a failure to read what the mirror should hold. The next Fetch rebuilds it.
var errDamaged = errors.New("the Git mirror is damaged")

// objects reads a mirror's packs, and is the store of each of its trees.
type objects struct {
	dir     string
	damaged atomic.Bool
	// failures counts the reads that met damage.
	failures atomic.Int64

	// mu guards storage, because go-git is not safe for concurrent use, even to read.
	mu      sync.Mutex
	storage *filesystem.Storage

	listings *memo.Cache[plumbing.Hash, []entry]
	linked   *memo.Cache[plumbing.Hash, []string]
	targets  *memo.Cache[plumbing.Hash, string]
	parents  *memo.Cache[plumbing.Hash, []plumbing.Hash]
}

func newObjects(dir string) *objects {
	return &objects{
		dir:      dir,
		storage:  openStorage(dir),
		listings: memo.New[plumbing.Hash, []entry](200_000),
		linked:   memo.New[plumbing.Hash, []string](100_000),
		targets:  memo.New[plumbing.Hash, string](4 << 20),
		parents:  memo.New[plumbing.Hash, []plumbing.Hash](200_000),
	}
}

// openStorage returns a view of the packs that are in dir when it is first used.
func openStorage(dir string) *filesystem.Storage {
	return filesystem.NewStorageWithOptions(osfs.New(dir), cache.NewObjectLRU(16*cache.MiByte),
		filesystem.Options{KeepDescriptors: true})
}

// reopen runs change, which may add or remove packs, while nothing reads.
func (o *objects) reopen(change func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = o.storage.Close() // It only read.
	o.storage = openStorage(o.dir)
	return change()
}

// use runs read with the storage to itself.
func (o *objects) use(read func(*filesystem.Storage) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := catchPanic(func() error { return read(o.storage) })
	if err == nil || errors.Is(err, ErrTooLarge) || errors.Is(err, ErrUnknownCommit) {
		return err
	}
	o.damaged.Store(true)
	o.failures.Add(1)
	// The cause is not wrapped: a pack that is gone must not pass for a file that Git lacks.
	return fmt.Errorf("%w: %s", errDamaged, err.Error())
}

// WatchReads returns a check that fails if any read has met damage since. What was made of such reads says nothing about Git.
func (m *Mirror) WatchReads() (check func() error) {
	before := m.objects.failures.Load()
	return func() error {
		if m.objects.failures.Load() != before {
			return fmt.Errorf("%w, and the next fetch rebuilds it", errDamaged)
		}
		return nil
	}
}

// catchPanic makes an error of the panic with which go-git can meet a corrupt pack.
func catchPanic(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("unreadable Git data: %v", cause)
		}
	}()
	return work()
}

func (o *objects) commit(id plumbing.Hash) (commit *object.Commit, err error) {
	err = o.use(func(s *filesystem.Storage) error {
		commit, err = object.GetCommit(s, id)
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			return fmt.Errorf("%w: %s", ErrUnknownCommit, id)
		}
		return err
	})
	return commit, err
}

func (o *objects) list(folder node) ([]entry, error) {
	return o.listings.Do(folder.id, func() (entries []entry, cost int, err error) {
		err = o.use(func(s *filesystem.Storage) error {
			decoded, err := object.GetTree(s, folder.id)
			if err != nil {
				return err
			}
			for _, e := range decoded.Entries {
				entries = append(entries, entry{e.Name, kindOfGitMode(e.Mode), e.Hash})
			}
			return nil
		})
		slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
		return entries, len(entries), err
	})
}

func kindOfGitMode(mode filemode.FileMode) fs.FileMode {
	switch mode {
	case filemode.Dir:
		return kindFolder
	case filemode.Symlink:
		return kindLink
	case filemode.Submodule:
		return kindSubmodule
	default:
		return kindFile
	}
}

func (o *objects) read(file node) ([]byte, error) {
	if file.kind != kindLink {
		return o.blob(file.id)
	}
	target, err := o.targets.Do(file.id, func() (string, int, error) {
		target, err := o.blob(file.id)
		return string(target), len(target), err
	})
	return []byte(target), err
}

func (o *objects) blob(id plumbing.Hash) (data []byte, err error) {
	err = o.use(func(s *filesystem.Storage) error {
		// The size comes from a header, so a huge file is refused before it is unpacked. It is unknown for a borrowed object.
		size, err := s.EncodedObjectSize(id)
		if err != nil && !errors.Is(err, plumbing.ErrObjectNotFound) {
			return err
		}
		if size > MaxFileSize {
			return ErrTooLarge
		}
		blob, err := s.EncodedObject(plumbing.BlobObject, id)
		if err != nil {
			return err
		}
		r, err := blob.Reader()
		if err != nil {
			return err
		}
		defer func() { _ = r.Close() }()
		if data, err = readSized(r, blob.Size()); err == nil && plumbing.ComputeHash(plumbing.BlobObject, data) != id {
			return fmt.Errorf("blob %s does not match its hash", id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

func (o *objects) hash(n node) (plumbing.Hash, error) { return n.id, nil }

func (o *objects) links(folder node) ([]string, error) {
	return o.linked.Do(folder.id, func() ([]string, int, error) {
		links, err := linksBelow(o, folder)
		return links, len(links), err
	})
}
