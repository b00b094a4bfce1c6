package git

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// ErrNotFastForward means that a commit is not known to be an ancestor of the head.
var ErrNotFastForward = errors.New("not a fast-forward")

// revisionPattern is a hash, or a prefix as short as Git accepts.
var revisionPattern = regexp.MustCompile(`^[0-9a-f]{4,40}$`)

// Contains reports whether revision, a full hash or a prefix of at least four digits, is head
// or an ancestor of it.
func (m *Mirror) Contains(head, revision string) (bool, error) {
	from, err := m.known(head)
	if err != nil {
		return false, err
	}
	if revision = strings.ToLower(revision); !revisionPattern.MatchString(revision) {
		return false, nil
	}
	found := false
	err = m.ancestors(from, func(id plumbing.Hash) bool {
		found = strings.HasPrefix(id.String(), revision)
		return !found
	})
	return found, err
}

// Log returns the commits that head has and base lacks, each after its parents.
func (m *Mirror) Log(base, head string) ([]Commit, error) {
	to, err := m.known(head)
	if err != nil {
		return nil, err
	}
	from, err := m.known(base)
	if errors.Is(err, ErrUnknownCommit) {
		return nil, fmt.Errorf("%w: %s", ErrNotFastForward, err.Error())
	}
	if err != nil {
		return nil, err
	}
	ids, err := m.between(from, to)
	if err != nil {
		return nil, err
	}
	commits := make([]Commit, len(ids))
	for i, id := range ids {
		if commits[i], err = m.Describe(id.String()); err != nil {
			return nil, err
		}
	}
	return commits, nil
}

func (m *Mirror) known(commit string) (plumbing.Hash, error) {
	_, err := m.commit(commit)
	return plumbing.NewHash(commit), err
}

// between orders the commits that head has and base lacks, each after its parents. It gives them with ErrNotFastForward too.
func (m *Mirror) between(base, head plumbing.Hash) ([]plumbing.Hash, error) {
	done := map[plumbing.Hash]bool{}
	if err := m.ancestors(base, func(id plumbing.Hash) bool { done[id] = true; return true }); err != nil {
		return nil, err
	}
	var ordered []plumbing.Hash
	reached := base == head
	for stack := []plumbing.Hash{head}; len(stack) > 0 && !done[head]; {
		id := stack[len(stack)-1]
		parents, err := m.parentsOf(id)
		if err != nil {
			return nil, err
		}
		reached = reached || slices.Contains(parents, base)
		if i := slices.IndexFunc(parents, func(p plumbing.Hash) bool { return !done[p] }); i >= 0 {
			stack = append(stack, parents[i])
			continue
		}
		done[id], ordered, stack = true, append(ordered, id), stack[:len(stack)-1]
	}
	if !reached {
		return ordered, fmt.Errorf("%w: %s is not an ancestor of %s", ErrNotFastForward, base, head)
	}
	return ordered, nil
}

// ancestors visits from and all behind it, nearest first, until visit returns false.
func (m *Mirror) ancestors(from plumbing.Hash, visit func(plumbing.Hash) bool) error {
	seen := map[plumbing.Hash]bool{from: true}
	for queue := []plumbing.Hash{from}; len(queue) > 0 && visit(queue[0]); queue = queue[1:] {
		parents, err := m.parentsOf(queue[0])
		if err != nil {
			return err
		}
		for _, p := range parents {
			if !seen[p] {
				seen[p] = true
				queue = append(queue, p)
			}
		}
	}
	return nil
}

// parentsOf gives no parents for a commit beyond the end of a shallow clone.
func (m *Mirror) parentsOf(id plumbing.Hash) ([]plumbing.Hash, error) {
	if parents, ok := m.objects.parents.Get(id); ok {
		return parents, nil
	}
	commit, err := m.objects.commit(id)
	if errors.Is(err, ErrUnknownCommit) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	m.objects.parents.Put(id, commit.ParentHashes, 1)
	return commit.ParentHashes, nil
}
