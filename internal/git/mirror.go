package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// fetchTimeout ends a fetch that keeps moving, if its caller set no earlier deadline.
const fetchTimeout = time.Hour

// ErrUnknownCommit means that the mirror does not hold a commit: it was not fetched yet, or
// a force-push took it away.
var ErrUnknownCommit = errors.New("unknown commit")

// Mirror is a local copy of one branch, with its history. On disk it is a folder of packs and
// the hash of the last head, each put in place by a rename, so a kill leaves it whole. One
// process owns the folder. A Mirror is safe for concurrent use, and reads never wait for the network.
type Mirror struct {
	dir     string
	origin  origin
	objects *objects
	// fetching is a lock that a context can give up on.
	fetching chan struct{}
	// silence is how long the server may send nothing.
	silence time.Duration
}

// Open returns the mirror of r in dir, which it creates, or empties if it is corrupt. It does
// not reach the remote.
func Open(dir string, r Remote) (*Mirror, error) {
	from, err := parseRemote(r)
	if err != nil {
		return nil, err
	}
	m := &Mirror{dir: dir, origin: from, objects: newObjects(dir), fetching: make(chan struct{}, 1), silence: longestSilence}
	if err := os.MkdirAll(m.packDir(), 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the Git mirror: %w", err)
	}
	if m.verifyPacks() != nil {
		if err := m.empty(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Close releases the mirror's open files. Reading it again opens them anew.
func (m *Mirror) Close() error { return m.objects.reopen(func() error { return nil }) }

// Fetch brings the mirror up to date, and returns the head of the branch.
func (m *Mirror) Fetch(ctx context.Context) (head string, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	select {
	case m.fetching <- struct{}{}:
		defer func() { <-m.fetching }()
	case <-ctx.Done():
		return "", m.origin.explain(ctx.Err())
	}
	from, err := m.origin.withToken()
	if err != nil {
		return "", from.explain(err)
	}
	id, err := m.update(ctx, from)
	if errors.Is(err, errDamaged) {
		id, err = m.update(ctx, from)
	}
	if err != nil {
		return "", from.explain(err)
	}
	return id.String(), nil
}

func (m *Mirror) update(ctx context.Context, from origin) (plumbing.Hash, error) {
	last := m.lastHead()
	if m.objects.damaged.Load() {
		if err := m.empty(); err != nil {
			return plumbing.ZeroHash, err
		}
		last = plumbing.ZeroHash
	}
	head, err := m.download(ctx, from, last)
	if err != nil || head == last {
		return head, err
	}
	if err := m.compact(); err != nil {
		return head, fmt.Errorf("cannot compact the mirror: %w", err)
	}
	if err := m.readable(head); err != nil {
		m.objects.damaged.Store(true)
		return head, fmt.Errorf("%w: %s", errDamaged, err.Error())
	}
	if err := os.WriteFile(m.headFile()+".new", []byte(head.String()), 0o600); err != nil {
		return head, err
	}
	return head, os.Rename(m.headFile()+".new", m.headFile())
}

// download adds a pack with what the mirror lacks. It has a storage of its own, so that no read waits for it.
func (m *Mirror) download(ctx context.Context, from origin, last plumbing.Hash) (head plumbing.Hash, err error) {
	err = catchPanic(func() (err error) {
		storage := openStorage(m.dir)
		defer func() { _ = storage.Close() }()
		head, err = from.download(ctx, storage, last, m.silence)
		return err
	})
	if err == nil {
		return head, nil
	}
	// Each attempt would otherwise leave a part of a pack, and may have failed for want of room.
	_ = m.removeLeftovers()
	if ctx.Err() != nil {
		return head, ctx.Err()
	}
	if m.verifyAll(".idx") != nil {
		m.objects.damaged.Store(true)
		return head, errDamaged
	}
	return head, err
}

// lastHead returns the head of the last fetch, or zero if the mirror cannot show it.
func (m *Mirror) lastHead() plumbing.Hash {
	text, err := os.ReadFile(m.headFile())
	if err != nil {
		return plumbing.ZeroHash
	}
	head := plumbing.NewHash(string(text))
	if m.readable(head) != nil {
		m.objects.damaged.Store(true)
	}
	return head
}

func (m *Mirror) readable(head plumbing.Hash) error {
	commit, err := m.objects.commit(head)
	if err != nil {
		return err
	}
	_, err = m.objects.list(node{entry: entry{id: commit.TreeHash}})
	return err
}

func (m *Mirror) empty() error {
	err := m.objects.reopen(func() error {
		if err := errors.Join(os.RemoveAll(m.headFile()), os.RemoveAll(m.packDir())); err != nil {
			return err
		}
		m.objects.damaged.Store(false)
		return os.MkdirAll(m.packDir(), 0o700)
	})
	if err != nil {
		return fmt.Errorf("cannot rebuild the Git mirror: %w", err)
	}
	return nil
}

// Tree returns the files of a commit, given by its full hash.
func (m *Mirror) Tree(commit string) (Tree, error) {
	c, err := m.commit(commit)
	if err != nil {
		return nil, err
	}
	return newTree(m.objects, c.TreeHash), nil
}

// commit finds a commit by its full hash, or fails with ErrUnknownCommit.
func (m *Mirror) commit(hash string) (*object.Commit, error) {
	if !plumbing.IsHash(hash) {
		return nil, fmt.Errorf("%w: %q is not a full hash", ErrUnknownCommit, hash)
	}
	return m.objects.commit(plumbing.NewHash(hash))
}

func (m *Mirror) headFile() string { return filepath.Join(m.dir, "head") }
func (m *Mirror) packDir() string  { return filepath.Join(m.dir, "objects", "pack") }
