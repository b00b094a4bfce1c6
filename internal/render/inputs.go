package render

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"path"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/memo"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Tree is a read-only tree of files. It follows symbolic links, and refuses those that leave it.
type Tree interface {
	fs.FS
	// Hash identifies the content of a file, or of a directory with all that is in it.
	Hash(path string) (string, error)
}

// Inputs is all that a render may read.
type Inputs struct {
	Repo Tree
	// Base is the directory, in Repo, of the kustomization that lists the definition.
	Base string
	// Reference holds extra-manifest and source-crs. It is nil if none was given.
	Reference Tree
	// Lookup finds a plain object among the inputs, which a render only reads. It may be nil.
	Lookup func(contract.ObjectRef) (Object, bool)
	// Unchecked makes it a warning that Lookup does not find a set of templates, since the hub may have it.
	Unchecked bool
	// Cache may be nil.
	Cache *Cache
	// Builder runs kustomize within what the commit may spend. With none, the render has a budget of its own.
	Builder Builder
}

// Builder runs the kustomize library.
type Builder interface {
	Documents(Build) ([]yamldoc.Document, error)
}

// Build is one run of the kustomize library, on the kustomization in a directory.
type Build struct {
	Tree fs.FS
	Dir  string
	// Key identifies all that the build reads.
	Key string
	// File is the user's file that asks for the build.
	File string
}

// Path is a file or a directory in the repository or in the reference.
type Path struct {
	tree      Tree
	name      string
	reference bool
}

// ReferenceFix says what to do when the reference directory is needed and was not given.
const ReferenceFix = "pass --reference with the directory that holds extra-manifest and source-crs"

// InRepo resolves a path that a user wrote, from the base directory. It returns false for one
// that is absolute or leaves the repository.
func (in Inputs) InRepo(written string) (Path, bool) {
	name := path.Join(".", in.Base, written)
	return Path{tree: in.Repo, name: name}, !path.IsAbs(written) && fs.ValidPath(name)
}

// InReference resolves a path from the top of the reference. It returns false if there is no
// reference, or the path leaves it.
func (in Inputs) InReference(written string) (Path, bool) {
	name := path.Clean(written)
	return Path{tree: in.Reference, name: name, reference: true}, in.Reference != nil && fs.ValidPath(name)
}

// Locate is InRepo that reports a path that leaves the repository.
func (in Inputs) Locate(written string, at yamldoc.Place, report *yamldoc.Report) (Path, bool) {
	p, ok := in.InRepo(written)
	if !ok {
		report.Error(at, yamldoc.Quote(written)+" is outside the repository", "give a path from the directory of the kustomization")
	}
	return p, ok
}

// Add records that a render depends on a path in the repository.
func (r *Reads) Add(p Path) { r.Repo = append(r.Repo, p.name) }

// Name returns the path from the top of its tree.
func (p Path) Name() string { return p.name }

// String returns the path as messages show it.
func (p Path) String() string {
	if p.reference {
		return "<reference>/" + p.name
	}
	return p.name
}

// Join returns a path below a directory.
func (p Path) Join(name string) Path {
	p.name = path.Join(p.name, name)
	return p
}

// Stat describes the path, with links followed.
func (p Path) Stat() (fs.FileInfo, error) { return fs.Stat(p.tree, p.name) }

// Missing tells whether nothing is there. A path that cannot be read is not missing.
func (p Path) Missing() bool {
	_, err := p.Stat()
	return errors.Is(err, fs.ErrNotExist)
}

// IsDir tells whether the path is a directory, or a link to one.
func (p Path) IsDir() bool {
	info, err := p.Stat()
	return err == nil && info.IsDir()
}

// List returns the names in a directory, sorted.
func (p Path) List() ([]string, error) {
	entries, err := fs.ReadDir(p.tree, p.name)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Read returns a file's content.
func (p Path) Read() ([]byte, error) { return fs.ReadFile(p.tree, p.name) }

// Resolve returns a path with its links resolved, if the tree has a method for that.
func Resolve(tree fs.FS, name string) (string, error) {
	if resolver, ok := tree.(interface{ Resolve(string) (string, error) }); ok {
		return resolver.Resolve(name)
	}
	return name, nil
}

// ReportUnreadable records that the path, which was named at some place, could not be read.
func (p Path) ReportUnreadable(r *yamldoc.Report, at yamldoc.Place, err error) {
	if errors.Is(err, fs.ErrNotExist) {
		siblings, _ := p.Join("..").List()
		r.Error(at, yamldoc.Quote(p.String())+" does not exist",
			yamldoc.Suggest(path.Base(p.name), siblings, "add it, or give its path from the directory of the kustomization"))
		return
	}
	r.Error(at, yamldoc.Quote(p.String())+" cannot be read: "+Reason(err), "correct the path")
}

// Reason returns why a path cannot be read, without the path.
func Reason(err error) string {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return yamldoc.Explain(err)
}

// File is a parsed YAML file. It is shared, and read-only.
type File struct {
	Documents []yamldoc.Document
	Problems  []contract.Problem
	// Size is roughly the bytes that one copy of the documents takes.
	Size int
}

// Load parses a file that was named at some place, and reports what is wrong with it.
func (in Inputs) Load(p Path, at yamldoc.Place, report *yamldoc.Report) (File, bool) {
	file, err := Derive(in.Cache, "documents", p, func() (File, int, error) {
		data, err := p.Read()
		if err != nil {
			return File{}, 0, err
		}
		var file File
		file.Documents, file.Problems = yamldoc.Parse(p.String(), data)
		for _, doc := range file.Documents {
			file.Size += doc.Top().Size()
		}
		return file, NodeFactor * file.Size, nil
	})
	if err != nil {
		p.ReportUnreadable(report, at, err)
		return File{}, false
	}
	report.Add(file.Problems...)
	return file, len(file.Problems) == 0
}

const (
	// cacheBudget holds a whole reference directory many times over.
	cacheBudget = 32 << 20
	// entryOverhead is charged for each entry, so that small ones are bounded too.
	entryOverhead = 256
	// NodeFactor is how many times its Field.Size a parsed document takes.
	NodeFactor = 5
)

// Cache keeps what renders derive from shared files, keyed by their content. The type of a value follows from its key.
type Cache = memo.Cache[string, any]

// NewCache returns an empty cache.
func NewCache() *Cache { return memo.New[string, any](cacheBudget) }

// Memo returns the value kept under a key, or else builds and keeps it. build also returns the value's size in bytes.
// An error is not kept, and a nil cache keeps nothing. The value is shared, and so read-only.
func Memo[T any](c *Cache, key string, build func() (T, int, error)) (T, error) {
	if c != nil {
		kept, _ := c.Get(key)
		if value, ok := kept.(T); ok {
			return value, nil
		}
	}
	value, size, err := build()
	size += len(key) + entryOverhead
	if c != nil && err == nil && size <= cacheBudget {
		c.Put(key, value, size)
	}
	return value, err
}

// Derive is Memo for a value that depends only on a path and on its content.
func Derive[T any](c *Cache, purpose string, p Path, build func() (T, int, error)) (T, error) {
	hash, err := p.tree.Hash(p.name)
	if err != nil {
		// Reading the path gives the better message.
		c = nil
	}
	return Memo(c, purpose+"\x00"+hash+"\x00"+p.String(), build)
}

// Digest identifies a list of texts.
func Digest(parts ...string) string {
	text := make([]byte, 0, 1024)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16])
}
