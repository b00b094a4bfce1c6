package gitrepo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git/signers"
)

// Trust narrows what a repository's commits may do. The zero value trusts them all.
type Trust struct {
	// SignersFile lists the keys of which one must have signed a commit. It is read at every check.
	SignersFile string
	// RequireApproval means that no trailer counts.
	RequireApproval bool
	// LastHead, if set, returns the last head that any worker took, or "". Where it has none, this process's own counts.
	LastHead func(context.Context) (string, error)
}

// Restrict must be called before the repository is used. It fails if the signers cannot be read.
func (r *Repo) Restrict(trust Trust) error {
	if r.trust = trust; trust.SignersFile == "" {
		return nil
	}
	if _, err := signers.Read(trust.SignersFile); err != nil {
		return fmt.Errorf("repository %s: %w", r.name, err)
	}
	return nil
}

// checkSignature fails with signers.ErrUntrusted for a commit that may not be synced.
func (r *Repo) checkSignature(commit string) error {
	if r.trust.SignersFile == "" {
		return nil
	}
	listed, err := signers.Read(r.trust.SignersFile)
	if err != nil {
		return err
	}
	signed, signature, err := r.mirror.Signature(commit)
	if err != nil {
		return err
	}
	if err := listed.Verify(signed, signature); err != nil {
		return fmt.Errorf("commit %.10s is %w; review it, and push a commit on top that a listed key signs", commit, err)
	}
	return nil
}

// replacesKey is the trailer by which a head confirms that it drops the commit last synced.
const replacesKey = "Replaces"

// rewoundError is a head that does not follow the commit last synced.
type rewoundError struct{ synced, head string }

func (e rewoundError) Error() string {
	return fmt.Sprintf("the branch was force-pushed: its head %.10s does not follow %.10s, the last commit synced; "+
		"push that commit back or, to drop it, push a signed commit whose message ends in the trailer \"%s: %s\"",
		e.head, e.synced, replacesKey, e.synced)
}

func (rewoundError) Unwrap() error { return signers.ErrUntrusted }

// mustFollow returns the commit that the next head must follow, or "" if any will do.
func (r *Repo) mustFollow(ctx context.Context) (last string, err error) {
	if r.trust.SignersFile == "" {
		return "", nil
	}
	if r.trust.LastHead != nil {
		last, err = r.trust.LastHead(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(last, r.head), err
}

// checkForward refuses a force-push, since an old commit keeps its signature and anyone who may push can bring it back.
func (r *Repo) checkForward(synced, head string) error {
	if synced == "" {
		return nil
	}
	if follows, err := r.mirror.Contains(head, synced); follows || err != nil {
		return err
	}
	commit, err := r.mirror.Describe(head)
	if err != nil || slices.Contains(commit.Trailers(replacesKey), synced) {
		return err
	}
	return rewoundError{synced, head}
}

// signedCatalog is for a commit that a revision names. The mirror holds unsigned commits too,
// and anyone who may signal a workflow can name one.
func (r *Repo) signedCatalog(ctx context.Context, commit string) (*catalog.Catalog, error) {
	if r.trust.SignersFile != "" {
		if _, err := r.tree(ctx, commit); err != nil {
			return nil, err
		}
		if err := r.checkSignature(commit); err != nil {
			return nil, err
		}
	}
	return r.Catalog(ctx, commit)
}
