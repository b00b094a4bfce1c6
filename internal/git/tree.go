// Package git mirrors a branch, and gives its commits, or a plain directory, as read-only trees that no path or link leads out of.
package git

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// MaxFileSize is the size of the largest file that a tree reads, in bytes.
const MaxFileSize = 32 << 20

// maxLinks is Linux's limit on the links followed for one path.
const maxLinks = 40

// The ways in which a path that exists can fail to be read.
var (
	ErrOutside   = errors.New("leads outside the repository")
	ErrLinkLoop  = errors.New("is a loop of symbolic links")
	ErrSubmodule = errors.New("is in a Git submodule, and submodules are not fetched")
	ErrTooLarge  = fmt.Errorf("is larger than %d MiB", MaxFileSize>>20)

	errIsFolder  = errors.New("is a folder")
	errNotFolder = errors.New("is not a folder")
	errSpecial   = errors.New("is not a regular file")
)

// Tree is an immutable set of files, safe for concurrent use. Symbolic links are followed
// inside it, and ReadDir describes a link by its target, unless it has none.
type Tree interface {
	fs.ReadFileFS
	fs.ReadDirFS
	fs.StatFS
	// Hash returns Git's hash of a file or folder. For a folder that holds symbolic links
	// it returns a hash that also covers their targets.
	Hash(path string) (string, error)
	// Resolve returns the path with every symbolic link followed.
	Resolve(path string) (string, error)
	// Find is Resolve and, for a file, Hash in one step. For a folder the hash is empty.
	Find(path string) (resolved, hash string, err error)
}

// The kinds of entry that Git has. A directory can also hold devices, pipes and sockets.
const (
	kindFile      fs.FileMode = 0
	kindFolder                = fs.ModeDir
	kindLink                  = fs.ModeSymlink
	kindSubmodule             = fs.ModeIrregular
)

type entry struct {
	name string
	kind fs.FileMode
	// id is known beforehand only in Git.
	id plumbing.Hash
}

// node is an entry, with its path free of links.
type node struct {
	entry
	path string
}

func (n node) child(e entry) node {
	if n.path == "." {
		return node{e, e.name}
	}
	return node{e, n.path + "/" + e.name}
}

// store is where a tree's content lies. It follows no links.
type store interface {
	// list returns a folder's entries by name. The caller does not change them.
	list(folder node) ([]entry, error)
	// read returns a copy of a file's content, or a link's target.
	read(file node) ([]byte, error)
	hash(n node) (plumbing.Hash, error)
	// links returns the relative paths of the links at any depth below a folder.
	links(folder node) ([]string, error)
}

type tree struct {
	store        store
	root         node
	folderHashes kept[string]
}

func newTree(s store, id plumbing.Hash) *tree {
	return &tree{store: s, root: node{entry{".", kindFolder, id}, "."}}
}

// find follows name to a file or folder.
func (t *tree) find(op, name string) (node, error) {
	if !fs.ValidPath(name) {
		if clean := path.Clean(name); path.IsAbs(name) || clean == ".." || strings.HasPrefix(clean, "../") {
			return node{}, failed(op, name, ErrOutside)
		}
		return node{}, failed(op, name, fs.ErrInvalid)
	}
	n, err := t.follow(name)
	return n, failed(op, name, err)
}

func (t *tree) follow(rest string) (node, error) {
	stack := append(make([]node, 0, 8), t.root)
	for links := 0; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			if stack = stack[:len(stack)-1]; len(stack) == 0 {
				return node{}, ErrOutside
			}
			continue
		}
		next, err := t.lookup(stack[len(stack)-1], part)
		if err != nil {
			return node{}, err
		}
		if next.kind != kindLink {
			stack = append(stack, next)
			continue
		}
		if links++; links > maxLinks {
			return node{}, ErrLinkLoop
		}
		target, err := t.store.read(next)
		if err != nil {
			return node{}, err
		}
		if path.IsAbs(string(target)) {
			return node{}, ErrOutside
		}
		rest = string(target) + "/" + rest
	}
	return stack[len(stack)-1], nil
}

func (t *tree) lookup(folder node, name string) (node, error) {
	if folder.kind != kindFolder {
		return node{}, fs.ErrNotExist
	}
	entries, err := t.store.list(folder)
	if err != nil {
		return node{}, err
	}
	i, ok := slices.BinarySearchFunc(entries, name, func(e entry, name string) int { return strings.Compare(e.name, name) })
	switch {
	case !ok:
		return node{}, fs.ErrNotExist
	case entries[i].kind == kindSubmodule:
		return node{}, ErrSubmodule
	case entries[i].kind&^(kindFolder|kindLink) != kindFile:
		return node{}, errSpecial
	}
	return folder.child(entries[i]), nil
}

func (t *tree) Resolve(name string) (string, error) {
	n, err := t.find("resolve", name)
	return n.path, err
}

func (t *tree) ReadFile(name string) ([]byte, error) {
	n, err := t.find("open", name)
	if err != nil {
		return nil, err
	}
	if n.kind == kindFolder {
		return nil, failed("read", name, errIsFolder)
	}
	data, err := t.store.read(n)
	if len(data) < maxLFSPointer && lfsPointer.Match(data) {
		data, err = nil, inLFS{}
	}
	return data, failed("read", name, err)
}

// lfsPointer matches what Git holds in place of a file in LFS, which is smaller than maxLFSPointer.
var lfsPointer = regexp.MustCompile(`^version https://git-lfs\.github\.com/spec/v1\r?\n(.*\n)*oid sha256:`)

const maxLFSPointer = 1024

// inLFS is an errors.ErrUnsupported, by which packages that know nothing of Git can tell it.
type inLFS struct{}

func (inLFS) Error() string { return "is stored in Git LFS, which is not fetched" }
func (inLFS) Unwrap() error { return errors.ErrUnsupported }

func (t *tree) Stat(name string) (fs.FileInfo, error) {
	n, err := t.find("stat", name)
	if err != nil {
		return nil, err
	}
	return info{path.Base(name), n, t.store}, nil
}

func (t *tree) ReadDir(name string) ([]fs.DirEntry, error) {
	folder, err := t.find("open", name)
	if err != nil {
		return nil, err
	}
	if folder.kind != kindFolder {
		return nil, failed("readdir", name, errNotFolder)
	}
	entries, err := t.store.list(folder)
	if err != nil {
		return nil, failed("readdir", name, err)
	}
	list := make([]fs.DirEntry, len(entries))
	for i, e := range entries {
		n := folder.child(e)
		if e.kind == kindLink {
			if target, err := t.follow(n.path); err == nil {
				n = target
			}
		}
		list[i] = fs.FileInfoToDirEntry(info{e.name, n, t.store})
	}
	return list, nil
}

func failed(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func (t *tree) Find(name string) (resolved, hash string, err error) {
	n, err := t.find("open", name)
	if err != nil || n.kind == kindFolder {
		return n.path, "", err
	}
	id, err := t.store.hash(n)
	return n.path, id.String(), failed("open", name, err)
}
