package join

import (
	"cmp"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// Syncs joins the results of the hubs that read a repository. A set counts once for each hub.
func Syncs(results []contract.SyncResult) (all contract.SyncResult) {
	if len(results) == 1 {
		return results[0]
	}
	var moved string
	for _, r := range results {
		if r.Commit != "" && all.Commit != "" && r.Commit != all.Commit {
			moved = "the branch has moved, and the hubs are at different commits; sync again"
		}
		all.Repo, all.Commit, all.Error = r.Repo, cmp.Or(all.Commit, r.Commit), cmp.Or(all.Error, r.Error)
		all.Problems, all.Outages = distinct(all.Problems, r.Problems), distinct(all.Outages, r.Outages)
		listed := len(all.NotTaken)
		all.NotTaken = distinct(all.NotTaken, r.NotTaken)
		all.NotTakenCount += len(all.NotTaken) - listed + r.NotTakenCount - len(r.NotTaken)
		all.Units += r.Units
	}
	invalid := slices.DeleteFunc(slices.Clone(all.NotTaken), func(unit contract.NotTaken) bool { return !unit.Invalid })
	all.NotTaken = contract.Listed(distinct(invalid, all.NotTaken))
	all.Error, all.Problems = cmp.Or(all.Error, moved), contract.ListedProblems(all.Problems)
	return all
}

// Repos joins the statuses of a repository on its hubs. Its commit and its time are those of the hub that was synced longest ago.
func Repos(statuses []contract.RepoStatus) contract.RepoStatus {
	if len(statuses) == 1 {
		return statuses[0]
	}
	all := slices.MinFunc(statuses, func(a, b contract.RepoStatus) int { return a.SyncedAt.Compare(b.SyncedAt) })
	all.Units, all.Backlog = 0, 0
	for _, s := range statuses {
		all.Units, all.Backlog = all.Units+s.Units, all.Backlog+s.Backlog
		all.Error, all.Problems = cmp.Or(all.Error, s.Error), distinct(all.Problems, s.Problems)
	}
	all.Problems = contract.ListedProblems(all.Problems)
	return all
}
