// Package activities holds the steps that ztpflow's workflows take. Each one fetches what it
// needs, calls a package under internal, and returns a small verdict: never a manifest or a secret.
//
// Programs use the packages starter and contract. This one is exported for the worker.
package activities

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/pace"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Environment is what the activities of one hub work with.
type Environment struct {
	// Self is the hub that Hub leads to, and Hubs are all of the fleet's.
	Self      contract.Hub
	Hubs      *Hubs
	Hub       *kube.Client
	Temporal  client.Client
	Repos     map[string]Repo
	Reference *gitrepo.Reference
	Deadlines wire.Deadlines
	Watcher   Watcher
	Gate      *pace.Gate
	// CheckHub asks the hub now, and returns its outage or nil.
	CheckHub func(context.Context) *contract.Outage
	// ClusterProxy is that of spoke.Dialer.
	ClusterProxy spoke.Proxy
	// PreCacheImage is the JobImage of precache.Planner.
	PreCacheImage string
	// ReportDrift leaves what others change on the hub as it is.
	ReportDrift bool
	// MaxEnforced is that of apply.Request.
	MaxEnforced int
	// RunsTALM reports whether TALM configures new sites in our place.
	RunsTALM func(context.Context) (bool, error)
	Log      *zap.Logger

	calendars cached.TTL[freeze.Calendar]
	heads     cached.TTL[string]
	pins      cached.TTL[contract.Pin]
	published cached.TTL[publishedMachines]
	spanning  spanCache
	// catchingUp has, by repository, the function that tells its latest CatchUp of each head that is fetched.
	catchingUp sync.Map
}

// Repo is a repository that this worker follows.
type Repo struct {
	*gitrepo.Repo
	Poll time.Duration
	// Probe asks the remote whether it answers, and takes note of that.
	Probe func(context.Context) error
	// Fetched is told how each fetch went.
	Fetched func(ctx context.Context, began time.Time, err error)
}

// Fetch updates the mirror. After a server that hangs it is not tried again at once, so that the status names that.
func (r Repo) Fetch(ctx context.Context) (head string, err error) {
	began := time.Now()
	head, err = r.Repo.Fetch(ctx)
	if r.Fetched(ctx, began, err); errors.Is(err, git.ErrSilent) && activity.IsActivity(ctx) {
		return "", temporal.NewNonRetryableApplicationError(err.Error(), "Silent", nil)
	}
	return head, err
}

// Watcher wakes a parked unit when the hub no longer looks as the unit last saw it.
type Watcher interface {
	Expect(watch wire.Watch, fingerprint string)
	// Drop is for a unit that an activity is now watching for, or that has ended.
	Drop(unit contract.UnitID)
}

func (e *Environment) repo(name string) (Repo, error) {
	repo, ok := e.Repos[name]
	if !ok {
		return repo, fmt.Errorf("this worker follows no repository named %q; start it with that --name", name)
	}
	return repo, nil
}

func (e *Environment) logFor(unit contract.UnitID) *zap.Logger {
	return e.Log.With(zap.String(string(unit.Kind), unit.Name))
}

// sorted marks the errors that trying again cannot fix.
func sorted(err error) error {
	if errors.Is(err, store.ErrFenced) {
		return temporal.NewNonRetryableApplicationError(err.Error(), wire.ErrorFenced, nil)
	}
	return err
}

// refusal is the error of a request that cannot be carried out as it is.
func refusal(text string) error {
	return temporal.NewNonRetryableApplicationError(contract.Clip(text), contract.ErrorRefused, nil)
}
