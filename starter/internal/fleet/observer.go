package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/join"
)

// Comparisons are what a server that only observes knows. A *worker.Observer has them.
type Comparisons interface {
	Units() []contract.Status
	Repos() []contract.RepoStatus
	Outages() []contract.Outage
	// Refresh fetches and compares now.
	Refresh(ctx context.Context)
	// Has reports whether a repository's compared commit is the revision, or comes after it.
	Has(ctx context.Context, repo contract.RepoStatus, revision string) (bool, error)
}

// Observer answers as a Client does, from comparisons and with no Temporal.
type Observer struct{ comparisons Comparisons }

// NewObserver returns an observer of the comparisons.
func NewObserver(comparisons Comparisons) *Observer { return &Observer{comparisons} }

// Outages returns the parts that are out now.
func (o *Observer) Outages(context.Context) []contract.Outage {
	return append([]contract.Outage{}, o.comparisons.Outages()...)
}

// List returns the matching units, sorted by kind and name.
func (o *Observer) List(ctx context.Context, filter Filter) ([]contract.Summary, error) {
	keep, err := filter.predicate(ctx)
	if _, invalid := filter.query(); invalid != nil || err != nil {
		return nil, cmp.Or(invalid, err)
	}
	list := []contract.Summary{}
	for _, unit := range o.comparisons.Units() {
		inPhase := filter.Phase == "" || strings.EqualFold(string(filter.Phase), string(unit.Phase))
		if inPhase && (filter.Kind == "" || filter.Kind == unit.Kind) && (filter.Hub == "" || filter.Hub == unit.Hub) {
			list = append(list, unit.Summary)
		}
	}
	return keep.of(filter.joined(withOutages(list, o.Outages(ctx)))), nil
}

// Get returns how one unit compares with the hub.
func (o *Observer) Get(ctx context.Context, unit contract.UnitID) (contract.Status, error) {
	var parts []contract.Status
	reach := auth.ReachOf(ctx, contract.RoleView)
	for _, status := range o.comparisons.Units() {
		if status.UnitID == unit && status.Hub == cmp.Or(chosenHub(ctx), status.Hub) && reach.Has(status.Summary) {
			status.Outages = affecting(status.Repo, status.Hub, o.Outages(ctx))
			parts = append(parts, status)
		}
	}
	if len(parts) > 0 {
		return join.Statuses(parts), nil
	}
	return contract.Status{}, Errorf(ErrNotFound, "%.200s is neither in Git nor on the hub", unit)
}

// Repo returns what the last comparison read of a repository.
func (o *Observer) Repo(ctx context.Context, name string) (contract.RepoStatus, error) {
	repos := o.comparisons.Repos()
	if i := slices.IndexFunc(repos, func(r contract.RepoStatus) bool { return r.Name == name }); i >= 0 {
		status := repos[i]
		status.Outages = affecting(name, "", o.Outages(ctx))
		return ownPartOf(ctx, status), nil
	}
	return contract.RepoStatus{}, Errorf(ErrNotFound, "the server follows no repository named %.60q", name)
}

// Sync compares now, and returns when that is done.
func (o *Observer) Sync(ctx context.Context, request contract.SyncRequest) (contract.SyncResult, error) {
	o.comparisons.Refresh(ctx)
	repo, err := o.Repo(ctx, request.Repo)
	result := contract.SyncResult{Repo: repo.Name, Commit: repo.Commit, Units: repo.Units, Error: repo.Error, Problems: repo.Problems}
	if repo.Error != "" {
		result.Outages = repo.Outages
	}
	if err != nil || ctx.Err() != nil {
		return result, cmp.Or(err, ctx.Err())
	}
	if request.Revision != "" && repo.Error == "" {
		has, err := o.comparisons.Has(ctx, repo, strings.ToLower(request.Revision))
		if err != nil || !has {
			result.Error = fmt.Sprintf("the branch does not hold the commit %.70s; push it first", request.Revision)
		}
	}
	return result, nil
}
