package gitrepo

import (
	"context"
	"errors"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git"
)

// maxWitnesses bounds the old commits that a sync loads. What is forgotten beyond it stays stale
// until an audit finds no unreadable file.
const maxWitnesses = 8

// Plan is what a commit says about every unit that it defines, or that earlier ones did.
type Plan struct {
	Revisions map[contract.UnitID]contract.Revision
	// Witnesses are the earlier commits that show what the unreadable files last defined.
	Witnesses []string
	// Unreadable are the files that cannot be read.
	Unreadable []contract.Problem
	// Warnings are about what belongs to no unit, and is passed over.
	Warnings []contract.Problem
	// Units counts those that the commit defines.
	Units int
	// Lost is true if an earlier commit is gone, so that Revisions may lack some units.
	Lost bool

	template contract.Revision
	others   []hubCatalog
}

// Plan compares a commit with earlier ones, oldest first: the last plan's witnesses and its commit.
func (r *Repo) Plan(ctx context.Context, commit string, earlier []string) (*Plan, error) {
	head, err := r.Catalog(ctx, commit)
	if err != nil {
		return nil, err
	}
	units := head.Units()
	plan := &Plan{
		Revisions:  make(map[contract.UnitID]contract.Revision, len(units)),
		Unreadable: contract.Errors(head.Unreadable()),
		Warnings:   head.Warnings(),
		Units:      len(units),
		template:   contract.Revision{Repo: r.name, Commit: commit},
	}
	for _, unit := range units {
		revision := plan.template
		revision.Path, revision.Digest = unit.Path, unit.Digest
		revision.Partial = unit.Incomplete()
		plan.Revisions[unit.ID] = revision
	}
	for _, old := range earlier {
		before, err := r.Catalog(ctx, old)
		if errors.Is(err, git.ErrUnknownCommit) {
			plan.Lost = true
		} else if err != nil {
			return nil, err
		} else if plan.markAbsent(head, before) {
			plan.Witnesses = append(plan.Witnesses, old)
		}
	}
	plan.Witnesses = plan.Witnesses[max(0, len(plan.Witnesses)-maxWitnesses):]
	return plan, r.compareHubs(ctx, plan)
}

// missing comes before the errors of files that never held the unit, which would otherwise seem to be its own.
var missing = contract.Problem{
	Cause: "it is missing from Git, but may have moved into a file that cannot be read",
	Fix:   "once that file is mended, it is found there or counts as removed",
}

// markAbsent marks each unit of an earlier catalog that is gone, or is hidden by an unreadable file.
// It reports whether that catalog showed a hidden one that no earlier catalog did.
func (p *Plan) markAbsent(head, before *catalog.Catalog) (witness bool) {
	for _, old := range before.Units() {
		revision, known := p.Revisions[old.ID]
		if !known {
			revision = p.template
		}
		// A policy set that can only be one document is whole wherever it is present.
		if revision.Digest == "" || old.ID.Kind != contract.KindPolicySet || old.MayHaveMembers() {
			problems := contract.ListedProblems(contract.Errors(head.Hiding(old)))
			if len(problems) > 0 && len(revision.Problems) == 0 && head.Lacks(old) {
				problems = slices.Insert(problems, 0, missing)
			}
			for _, problem := range problems {
				if !slices.Contains(revision.Problems, problem) && len(revision.Problems) < contract.MaxListed {
					revision.Problems, revision.Partial, witness = append(revision.Problems, problem), true, true
				}
			}
		}
		revision.Removed = revision.Digest == "" && len(revision.Problems) == 0
		p.Revisions[old.ID] = revision
	}
	return witness
}

// Unknown returns the revision for a unit that none of the plan's commits defines. While any file
// is unreadable, nothing shows that the unit is not in it.
func (p *Plan) Unknown(id contract.UnitID) contract.Revision {
	revision := p.template
	revision.Problems = contract.ListedProblems(p.Unreadable)
	revision.Partial = len(revision.Problems) > 0
	if revision.Removed = !revision.Partial; revision.Removed {
		revision.MovedTo, _ = p.elsewhere(id)
	}
	return revision
}
