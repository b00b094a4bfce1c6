package git

import (
	"context"
	"fmt"
	"slices"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// copyLocal reads a repository on this machine directly, because go-git's own transport for
// it runs the git program.
func (o origin) copyLocal(ctx context.Context, to *filesystem.Storage, last plumbing.Hash) (plumbing.Hash, error) {
	from := openLocal(o.endpoint.Path)
	defer func() { _ = from.Close() }() // It only read.
	repo, err := gogit.Open(from, nil)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	head, err := repo.Reference(o.reference(), true)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if head.Hash() == last {
		return last, nil
	}
	c := copier{from: repo.Storer, to: to, seen: map[plumbing.Hash]bool{}}
	commits, err := c.addHistory(ctx, head.Hash())
	if err != nil || commits == 0 {
		return head.Hash(), err
	}
	// The search for deltas pays only where there are several versions of a file.
	var window uint
	if commits > deltaWindow {
		window = deltaWindow
	}
	_, err = writePack(to, repo.Storer, c.missing, window)
	return head.Hash(), err
}

// copier finds the objects that a mirror lacks. What the mirror holds, it holds with all
// that lies below.
type copier struct {
	from    storage.Storer
	to      *filesystem.Storage
	seen    map[plumbing.Hash]bool
	missing []plumbing.Hash
}

func (c *copier) add(id plumbing.Hash) bool {
	if c.seen[id] {
		return false
	}
	c.seen[id] = true
	if c.to.HasEncodedObject(id) == nil {
		return false
	}
	c.missing = append(c.missing, id)
	return true
}

func (c *copier) addHistory(ctx context.Context, head plumbing.Hash) (commits int, err error) {
	shallow, err := c.from.Shallow()
	if err != nil {
		return 0, err
	}
	for queue := []plumbing.Hash{head}; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		if !c.add(queue[0]) {
			continue
		}
		commits++
		commit, err := object.GetCommit(c.from, queue[0])
		if err == nil {
			err = c.addTree(commit.TreeHash)
		}
		if err != nil {
			return 0, fmt.Errorf("commit %s: %w", queue[0], err)
		}
		if !slices.Contains(shallow, commit.Hash) {
			queue = append(queue, commit.ParentHashes...)
		}
	}
	return commits, ctx.Err()
}

func (c *copier) addTree(id plumbing.Hash) error {
	if !c.add(id) {
		return nil
	}
	folder, err := object.GetTree(c.from, id)
	if err != nil {
		return err
	}
	for _, e := range folder.Entries {
		if e.Mode == filemode.Dir {
			if err := c.addTree(e.Hash); err != nil {
				return err
			}
		} else if e.Mode != filemode.Submodule {
			c.add(e.Hash)
		}
	}
	return nil
}
