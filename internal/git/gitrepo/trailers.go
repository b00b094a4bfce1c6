package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/signers"
)

const (
	trailerKey = "Deprovision"
	// maxTrailers keeps one sync from confirming the loss of a fleet.
	maxTrailers = 10
)

// Trailers are the deprovisions that the commits of one sync ask for.
type Trailers struct {
	Confirmed map[contract.UnitID]contract.Trailer
	// Refused says why each of the others does not count.
	Refused map[contract.UnitID]string
}

// Deprovisions returns the sites that a commit's trailers name.
func Deprovisions(commit git.Commit) []string { return commit.WithoutFooter().Trailers(trailerKey) }

// Trailers judges the trailers between the last synced commit and a plan's. None is read on a
// first sync or after a force-push, when old commits would confirm all over again.
func (r *Repo) Trailers(ctx context.Context, base string, plan *Plan) (Trailers, error) {
	found := Trailers{map[contract.UnitID]contract.Trailer{}, map[contract.UnitID]string{}}
	if base == "" || base == plan.template.Commit {
		return found, nil
	}
	commits, err := r.mirror.Log(base, plan.template.Commit)
	if errors.Is(err, git.ErrNotFastForward) {
		return found, nil
	} else if err != nil {
		return found, err
	}
	named := map[string]bool{}
	for _, commit := range commits {
		for _, name := range Deprovisions(commit) {
			named[name] = true
		}
	}
	tooMany := fmt.Sprintf("one sync may confirm at most %d sites, and its commits name %d", maxTrailers, len(named))
	for _, commit := range commits {
		// A line that is no trailer may be an example, so it is named only if its site has left Git.
		for _, name := range commit.Mentions(trailerKey) {
			if !named[name] && plan.Revisions[contract.Site(name)].Removed {
				found.refuse(commit, name, "it must be in the message's last paragraph, with only trailers beside it")
			}
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(Deprovisions(commit)))) {
			site, why := contract.Site(name), tooMany
			if len(named) <= maxTrailers {
				if why, err = r.whyRefused(ctx, commit, site, plan); err != nil {
					return found, err
				}
			}
			if why == "" {
				author, subject := contract.Clip(commit.Author), contract.Clip(commit.Subject)
				found.Confirmed[site] = contract.Trailer{Commit: commit.Hash, Author: author, Subject: subject}
			} else {
				found.refuse(commit, name, why)
			}
		}
	}
	// A merge may repeat the trailer of the commit that it brings.
	for site := range found.Confirmed {
		delete(found.Refused, site)
	}
	return found, nil
}

func (t Trailers) refuse(commit git.Commit, site, why string) {
	refusal := fmt.Sprintf("the trailer %q of commit %.10s does not count: %s", trailerKey+": "+site, commit.Hash, why)
	t.Refused[contract.Site(site)] = contract.Clip(refusal)
}

// whyRefused says why a commit's trailer for a site does not count, or "" if it does.
func (r *Repo) whyRefused(ctx context.Context, commit git.Commit, site contract.UnitID, plan *Plan) (string, error) {
	const notRemoved = "that commit does not remove a site of that name"
	if r.trust.RequireApproval {
		return auth.NoTrailers, nil
	}
	// A signed head vouches for its files, and not for what the commits below it say.
	if err := r.checkSignature(commit.Hash); errors.Is(err, signers.ErrUntrusted) {
		return "that commit is not signed by a listed key", nil
	} else if err != nil {
		return "", err
	}
	if len(commit.Parents) == 0 {
		return notRemoved, nil
	}
	step, err := r.Plan(ctx, commit.Hash, commit.Parents[:1])
	if err != nil {
		return "", err
	}
	atHead, known := plan.Revisions[site]
	if !known {
		atHead = plan.Unknown(site)
	}
	switch there := step.Revisions[site]; {
	case there.Digest == "" && there.Partial:
		return "the site may still be defined in what cannot be read: " + firstError(there), nil
	case !there.Removed:
		return notRemoved, nil
	case atHead.Digest != "":
		return "the site is back in Git", nil
	case !atHead.Removed:
		return "the site may still be defined in what cannot be read: " + firstError(atHead), nil
	default:
		return "", nil
	}
}

// firstError is that of a file which may hide the unit.
func firstError(revision contract.Revision) string {
	if revision.Problems[0] == missing {
		return revision.Problems[1].String()
	}
	return revision.Problems[0].String()
}
