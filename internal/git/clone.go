package git

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// Clone is the history of a checkout on this machine, read where it lies. Nothing is written to it.
type Clone struct{ history *Mirror }

// OpenClone takes the top of a checkout, which may be a linked worktree or a submodule.
func OpenClone(top string) (*Clone, error) {
	dir := filepath.Join(top, ".git")
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("%s is not in a Git checkout", top)
	}
	o := newObjects(dir)
	o.storage = openLocal(top)
	return &Clone{&Mirror{objects: o}}, nil
}

// openLocal reads a bare repository, or the top of a checkout, with the objects that it borrows through alternates.
func openLocal(top string) *filesystem.Storage {
	dir := filepath.Join(top, ".git")
	if _, err := os.Stat(dir); err != nil {
		dir = top
	}
	dir = pointedAt(dir, "gitdir:", dir)
	files := dotgit.NewRepositoryFilesystem(osfs.New(dir), osfs.New(pointedAt(filepath.Join(dir, "commondir"), "", dir)))
	options := filesystem.Options{KeepDescriptors: true, AlternatesFS: osfs.New("/")}
	return filesystem.NewStorageWithOptions(files, cache.NewObjectLRU(16*cache.MiByte), options)
}

// pointedAt returns the folder that a file names after a prefix, or otherwise if there is no such file.
func pointedAt(file, prefix, otherwise string) string {
	text, err := os.ReadFile(file)
	if err != nil {
		return otherwise
	}
	dir := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(filepath.Dir(file), dir)
}

// Close releases the clone's open files.
func (c *Clone) Close() error { return c.history.Close() }

// revisionParts are a name and the steps to an ancestor. go-git passes over what else Git allows, and would find another commit.
var revisionParts = regexp.MustCompile(`^([^~^:{}\s]+)((?:[~^]\d*)*)$`)

// Resolve returns the full hash of a branch, a tag or a hash, each with any ~N and ^N after it.
func (c *Clone) Resolve(revision string) (commit string, err error) {
	parts := revisionParts.FindStringSubmatch(revision)
	if parts == nil || strings.Contains(revision, "..") {
		return "", fmt.Errorf("%q is not a branch, a tag or a hash; `git rev-parse` makes a hash of it", revision)
	}
	err = c.history.objects.use(func(s *filesystem.Storage) error {
		start := hashOfName(s, parts[1])
		if start == "" {
			return ErrUnknownCommit
		}
		id, err := (&gogit.Repository{Storer: s}).ResolveRevision(plumbing.Revision(start + parts[2]))
		if err != nil {
			return ErrUnknownCommit
		}
		commit = id.String()
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("%w %q; check the name and fetch it, as a shallow clone may lack it", ErrUnknownCommit, revision)
	}
	return commit, nil
}

// hashOfName prefers a reference to the start of a hash, as Git does and go-git does not. It returns "" for neither.
func hashOfName(s *filesystem.Storage, name string) string {
	for _, rule := range plumbing.RefRevParseRules {
		if ref, err := storer.ResolveReference(s, plumbing.ReferenceName(fmt.Sprintf(rule, name))); err == nil && !ref.Hash().IsZero() {
			return ref.Hash().String()
		}
	}
	return revisionPattern.FindString(strings.ToLower(name))
}

// Tree returns a folder of a commit, as a tree of its own.
func (c *Clone) Tree(commit, folder string) (Tree, error) {
	found, err := c.history.commit(commit)
	if err != nil {
		return nil, err
	}
	n, err := newTree(c.history.objects, found.TreeHash).find("open", folder)
	if err != nil {
		return nil, err
	}
	if n.kind != kindFolder {
		return nil, failed("open", folder, errNotFolder)
	}
	return newTree(c.history.objects, n.id), nil
}

// Since returns the commits that HEAD has and base lacks, and whether base is known to be among HEAD's ancestors.
func (c *Clone) Since(base string) (commits []Commit, ancestor bool, err error) {
	head, err := c.Resolve("HEAD")
	if err != nil {
		return nil, false, err
	}
	ids, err := c.history.between(plumbing.NewHash(base), plumbing.NewHash(head))
	if ancestor = err == nil; !ancestor && !errors.Is(err, ErrNotFastForward) {
		return nil, false, err
	}
	for _, id := range ids {
		// A shallow clone names parents that it lacks.
		if commit, err := c.history.Describe(id.String()); err == nil {
			commits = append(commits, commit)
		}
	}
	return commits, ancestor, nil
}

// Whole fails if any read has met an object that the clone lacks. What was made of its trees then says nothing.
func (c *Clone) Whole() error {
	if c.history.objects.damaged.Load() {
		return errors.New("the checkout lacks some files of that commit; clone it without --filter, or run `git fsck`")
	}
	return nil
}
