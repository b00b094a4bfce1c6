package hub

import (
	"context"
	"fmt"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const oneDefinition = "define it in one place"

func (a *applier) dispute(object render.Object, at contract.ObjectRef, owner *Ledger) {
	a.hold("%s belongs to %s, which defines it differently; %s", at, owner.Unit, oneDefinition)
	a.Problems = appendNew(a.Problems, contract.Problem{
		File: object.File, Line: object.Line, Fix: oneDefinition,
		Cause: fmt.Sprintf("%s is not written, since %s of repository %s owns it and defines it differently", at, owner.Unit, owner.Repo),
	})
	a.disputes = contract.Listed(appendNew(a.disputes, wire.Dispute{owner.Unit, at, contract.Clip(object.File), object.Line}))
}

func disputedOwners(r *Record) (owners []contract.UnitID) {
	if r.ledger != nil && r.ledger.Tombstone == nil {
		for _, d := range r.ledger.Disputes {
			owners = appendNew(owners, d.Owner)
		}
	}
	return owners
}

func disputeKeys(r *Record) (keys []string) {
	for _, owner := range disputedOwners(r) {
		keys = append(keys, owner.String())
	}
	return keys
}

// disputesWith returns the problems of a unit whose objects others define differently.
func (c *Cache) disputesWith(ctx context.Context, id contract.UnitID) (problems []contract.Problem, err error) {
	records, err := c.search(ctx, ledgers, indexDispute, id.String())
	for _, record := range records {
		for _, d := range record.ledger.Disputes {
			if d.Owner == id {
				problems = append(problems, contract.Problem{Fix: oneDefinition, Cause: fmt.Sprintf(
					"%s is defined differently by %s of repository %s (%s:%d), which is not written",
					d.Object, record.ledger.Unit, record.ledger.Repo, d.File, d.Line)})
			}
		}
	}
	return contract.ListedProblems(problems), err
}
