package catalog

import (
	"errors"
	"io/fs"

	"github.com/ztpflow/ztpflow/internal/git"
)

// Commit is a commit of a checkout's history, read in the same way as the checkout.
type Commit struct {
	Hash    string
	Catalog *Catalog
	// Later are the commits that HEAD has and this one lacks. Ancestor is true if HEAD is known to descend from it.
	Later    []git.Commit
	Ancestor bool
	// Clone must stay open for as long as units are rendered, and be asked afterwards whether it was whole.
	*git.Clone
}

// LoadCommit loads a revision of the checkout whose catalog is current. It parses only the files that differ.
func (c Checkout) LoadCommit(current *Catalog, revision string) (_ *Commit, err error) {
	top, _, err := git.Checkout(c.Dir)
	if err != nil {
		return nil, err
	}
	commit := &Commit{}
	if commit.Clone, err = git.OpenClone(top); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = commit.Close() // It only read.
		}
	}()
	if commit.Hash, err = commit.Resolve(revision); err != nil {
		return nil, err
	}
	if commit.Later, commit.Ancestor, err = commit.Since(commit.Hash); err != nil {
		return nil, err
	}
	tree, treeErr := commit.Tree(commit.Hash, ".")
	loader, loaderErr := c.loaderAt(commit, top, current.loader)
	if err := errors.Join(treeErr, loaderErr); err != nil {
		return nil, errors.Join(commit.Whole(), err)
	}
	commit.Catalog = loader.Load(current.repo, tree, current.paths)
	return commit, nil
}

// loaderAt gives a commit its own version of a reference directory that is kept in the repository.
func (c Checkout) loaderAt(commit *Commit, top string, current *Loader) (*Loader, error) {
	if c.Reference == "" {
		return current, nil
	}
	referenceTop, inside, err := git.Checkout(c.Reference)
	if err != nil || referenceTop != top {
		return current, err
	}
	reference, err := commit.Tree(commit.Hash, inside)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, git.ErrOutside) {
		return current, nil
	} else if err != nil {
		return nil, err
	}
	then, _ := reference.Hash(".")
	if now, _ := current.reference.Hash("."); then == now {
		return current, nil
	}
	return NewLoader(reference), nil
}
