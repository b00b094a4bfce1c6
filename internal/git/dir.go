package git

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// Dir returns the tree of a plain directory, without its .git. Each file and folder is read
// once and then kept, so that a hash always describes the content that goes with it.
func Dir(path string) (Tree, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the folder %s: %w", path, withoutPath(err))
	}
	return newTree(&dirStore{root: root}, plumbing.ZeroHash), nil
}

type dirStore struct {
	// root keeps every read inside the directory, even if a folder is swapped for a link while we read.
	root     *os.Root
	listings kept[[]entry]
	contents kept[[]byte]
	hashes   kept[plumbing.Hash]
}

// kept holds the first answer for each path.
type kept[V any] struct{ values sync.Map }

func (k *kept[V]) get(path string, compute func() (V, error)) (V, error) {
	known, ok := k.values.Load(path)
	if !ok {
		value, err := compute()
		if err != nil {
			return value, withoutPath(err)
		}
		known, _ = k.values.LoadOrStore(path, value)
	}
	return known.(V), nil
}

// withoutPath strips the path from an error, because the tree adds its own.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func (s *dirStore) list(folder node) ([]entry, error) {
	return s.listings.get(folder.path, func() ([]entry, error) {
		found, err := fs.ReadDir(s.root.FS(), folder.path)
		entries := make([]entry, 0, len(found))
		for _, e := range found {
			if e.Name() != ".git" {
				entries = append(entries, entry{name: e.Name(), kind: e.Type()})
			}
		}
		return entries, err
	})
}

func (s *dirStore) read(file node) ([]byte, error) {
	data, err := s.content(file)
	return bytes.Clone(data), err
}

func (s *dirStore) content(file node) ([]byte, error) {
	return s.contents.get(file.path, func() ([]byte, error) {
		if file.kind == kindLink {
			target, err := s.root.Readlink(file.path)
			return []byte(filepath.ToSlash(target)), err
		}
		f, err := s.root.Open(file.path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		stat, err := f.Stat()
		if err != nil {
			return nil, err
		}
		return readSized(f, stat.Size())
	})
}

func readSized(r io.Reader, size int64) ([]byte, error) {
	if size > MaxFileSize {
		return nil, ErrTooLarge
	}
	data := make([]byte, size)
	_, err := io.ReadFull(r, data)
	return data, err
}

func (s *dirStore) links(folder node) ([]string, error) { return linksBelow(s, folder) }

func (s *dirStore) hash(n node) (plumbing.Hash, error) {
	return s.hashes.get(n.path, func() (plumbing.Hash, error) {
		if n.kind == kindFolder {
			return s.hashFolder(n)
		}
		data, err := s.content(n)
		if errors.Is(err, ErrTooLarge) {
			// Nothing can read its content, so nothing depends on it.
			data, err = []byte(err.Error()), nil
		}
		return plumbing.ComputeHash(plumbing.BlobObject, data), err
	})
}

// hashFolder builds the tree object that Git would, with no file marked executable.
func (s *dirStore) hashFolder(folder node) (plumbing.Hash, error) {
	entries, err := s.list(folder)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	modes := map[fs.FileMode]filemode.FileMode{kindFile: filemode.Regular, kindFolder: filemode.Dir, kindLink: filemode.Symlink}
	suffixes := map[fs.FileMode]string{kindFolder: "/"}
	entries = slices.SortedFunc(slices.Values(entries), func(a, b entry) int {
		return cmp.Compare(a.name+suffixes[a.kind], b.name+suffixes[b.kind])
	})
	var object bytes.Buffer
	for _, e := range entries {
		if modes[e.kind] == filemode.Empty {
			continue
		}
		id, err := s.hash(folder.child(e))
		if err != nil {
			return plumbing.ZeroHash, err
		}
		object.WriteString(strings.TrimLeft(modes[e.kind].String(), "0") + " " + e.name + "\x00")
		object.Write(id[:])
	}
	return plumbing.ComputeHash(plumbing.TreeObject, object.Bytes()), nil
}

// Checkout returns the top of the Git checkout that holds dir, and dir's path from there.
// Outside a checkout, dir is its own top.
func Checkout(dir string) (top, inside string, err error) {
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", "", withoutPath(err)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", "", err
	}
	for top = dir; ; top = filepath.Dir(top) {
		if _, err := os.Lstat(filepath.Join(top, ".git")); err == nil {
			inside, err = filepath.Rel(top, dir)
			return top, filepath.ToSlash(inside), err
		}
		if top == filepath.Dir(top) {
			return dir, ".", nil
		}
	}
}
