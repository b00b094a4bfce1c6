// Package gitrepo says what a repository's commits mean: whether they are trusted, what they define, and which units they change.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/signers"
)

// keptCatalogs covers a head, its base and the commits that units are still working on.
const keptCatalogs = 6

// Repo is one repository: a mirror of it, and the catalogs of its recent commits.
type Repo struct {
	name      string
	paths     []string
	mirror    *git.Mirror
	reference *Reference
	trust     Trust
	// hub names the one whose paths these are, and siblings are the repository as the other hubs read it.
	hub      string
	siblings []*Repo

	mu     sync.Mutex
	head   string
	recent []*loaded
}

type loaded struct {
	commit  string
	loader  *catalog.Loader
	catalog func() (*catalog.Catalog, error)
}

// Open opens the mirror of a repository below dir. It does not fetch.
func Open(dir, name string, remote git.Remote, paths []string, reference *Reference) (*Repo, error) {
	mirror, err := git.Open(filepath.Join(dir, url.PathEscape(name)+".git"), remote)
	if err != nil {
		return nil, fmt.Errorf("repository %s: %w", name, err)
	}
	return &Repo{name: name, paths: paths, mirror: mirror, reference: reference}, nil
}

// Fetch updates the mirror, and returns the branch's head. With signers it fails with
// signers.ErrUntrusted unless the head is signed, and follows the last one.
func (r *Repo) Fetch(ctx context.Context) (string, error) {
	last, err := r.mustFollow(ctx)
	if err != nil {
		return "", err
	}
	head, err := r.mirror.Fetch(ctx)
	if err == nil {
		err = r.advance(head, last)
	}
	if err != nil {
		return "", err
	}
	return head, nil
}

// advance makes a commit the newest, if it may be synced.
func (r *Repo) advance(commit, last string) error {
	if err := r.checkSignature(commit); err != nil {
		return err
	}
	if err := r.checkForward(last, commit); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.head = commit
	return nil
}

// Contains reports whether revision, a commit or a prefix of one, is head or an ancestor of it.
func (r *Repo) Contains(ctx context.Context, head, revision string) (bool, error) {
	if _, err := r.tree(ctx, head); err != nil {
		return false, err
	}
	return r.mirror.Contains(head, revision)
}

// tree fetches only if the mirror lacks the commit, as it may when another worker pinned it.
func (r *Repo) tree(ctx context.Context, commit string) (git.Tree, error) {
	tree, err := r.mirror.Tree(commit)
	if !errors.Is(err, git.ErrUnknownCommit) {
		return tree, err
	}
	if _, err := r.Fetch(ctx); errors.Is(err, signers.ErrUntrusted) {
		// The commit that another worker pinned is then the newest that counts, if it is signed itself.
		_ = r.advance(commit, "")
	} else if err != nil {
		return nil, err
	}
	return r.mirror.Tree(commit)
}

// Catalog returns the catalog of a commit, or git.ErrUnknownCommit. Callers share one load.
func (r *Repo) Catalog(ctx context.Context, commit string) (*catalog.Catalog, error) {
	loader := r.reference.loader()
	if entry := r.remember(commit, loader, nil); entry != nil {
		known, err := entry.catalog()
		if err == nil && !known.Expired() {
			return known, nil
		}
		r.forget(entry)
	}
	tree, err := r.tree(ctx, commit)
	if err != nil {
		return nil, err
	}
	return r.remember(commit, loader, tree).catalog()
}

// WatchReads is that of the mirror, for a render, which reads files that its catalog has not.
func (r *Repo) WatchReads() (check func() error) { return r.mirror.WatchReads() }

// load builds on the last catalog, if there is one. A damaged mirror is an error, and never an unreadable file.
func (r *Repo) load(loader *catalog.Loader, tree git.Tree, last *loaded) (*catalog.Catalog, error) {
	check := r.WatchReads()
	if last != nil && last.loader == loader {
		if before, err := last.catalog(); err == nil {
			return before.Next(tree), check()
		}
	}
	return loader.Load(r.name, tree, r.paths), check()
}

func (r *Repo) forget(entry *loaded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent = slices.DeleteFunc(r.recent, func(l *loaded) bool { return l == entry })
}

// remember returns the commit's entry as the most recent. It makes one only if given the tree.
func (r *Repo) remember(commit string, loader *catalog.Loader, tree git.Tree) *loaded {
	r.mu.Lock()
	defer r.mu.Unlock()
	var entry *loaded
	if i := slices.IndexFunc(r.recent, func(l *loaded) bool { return l.commit == commit && l.loader == loader }); i >= 0 {
		entry = r.recent[i]
		r.recent = slices.Delete(r.recent, i, i+1)
	} else if tree == nil {
		return nil
	} else {
		var last *loaded
		if len(r.recent) > 0 {
			last = r.recent[0]
		}
		entry = &loaded{commit, loader, sync.OnceValues(func() (*catalog.Catalog, error) { return r.load(loader, tree, last) })}
	}
	r.recent = slices.Insert(r.recent[:min(len(r.recent), keptCatalogs-1)], 0, entry)
	return entry
}

// Newest returns the catalog of the last head that this worker fetched, or else of fallback.
func (r *Repo) Newest(ctx context.Context, fallback string) (*catalog.Catalog, error) {
	r.mu.Lock()
	head := r.head
	r.mu.Unlock()
	if head != "" {
		return r.Catalog(ctx, head)
	}
	newest, err := r.signedCatalog(ctx, fallback)
	if errors.Is(err, signers.ErrUntrusted) {
		// The fallback may be from before signatures were asked for.
		if head, err = r.Fetch(ctx); err == nil {
			return r.Catalog(ctx, head)
		}
	}
	return newest, err
}

// Resolve finds the definition that a revision refers to. The head serves wherever the unit is
// the same there, which spares loading an old commit and survives a force-push. It returns nil
// if the definition is not to be had any more.
func (r *Repo) Resolve(ctx context.Context, id contract.UnitID, revision contract.Revision) (*catalog.Unit, error) {
	atHead := func() (*catalog.Unit, error) {
		newest, err := r.Newest(ctx, revision.Commit)
		if errors.Is(err, git.ErrUnknownCommit) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		if unit, ok := newest.Unit(id); ok && unit.Digest == revision.Digest && unit.Path == revision.Path {
			return unit, nil
		}
		return nil, nil
	}
	if unit, err := atHead(); unit != nil || err != nil {
		return unit, err
	}
	pinned, err := r.signedCatalog(ctx, revision.Commit)
	if errors.Is(err, git.ErrUnknownCommit) || errors.Is(err, signers.ErrUntrusted) {
		return atHead()
	} else if err != nil {
		return nil, err
	}
	unit, _ := pinned.Unit(id)
	return unit, nil
}

// Authorship returns who made a commit and its subject. Both are empty if a force-push took it away.
func (r *Repo) Authorship(commit string) (author, subject string) {
	described, _ := r.mirror.Describe(commit)
	return described.Author, described.Subject
}

// Reference is the directory of extra manifests and source CRs that all repositories share.
type Reference struct {
	dir string

	mu      sync.Mutex
	hash    string
	current *catalog.Loader
}

// OpenReference reads the reference directory. With an empty dir there is none.
func OpenReference(dir string) (*Reference, error) {
	r := &Reference{dir: dir, current: catalog.NewLoader(nil)}
	_, err := r.Reload()
	return r, err
}

// Reload reads the directory again, and returns its hash.
func (r *Reference) Reload() (string, error) {
	if r.dir == "" {
		return "", nil
	}
	tree, err := git.Dir(r.dir)
	if err != nil {
		return "", fmt.Errorf("the reference directory: %w", err)
	}
	hash, err := tree.Hash(".")
	if err != nil {
		return "", fmt.Errorf("the reference directory: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if hash != r.hash {
		r.hash, r.current = hash, catalog.NewLoader(tree)
	}
	return hash, nil
}

func (r *Reference) loader() *catalog.Loader {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}
