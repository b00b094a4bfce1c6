package activities

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/gitrollout"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// tellRolloutFiles signals the workflow of each rollout's file that a commit changes. It comes before the units are told,
// since a pause is urgent, and since a new site must not be taken for a live one.
func (r *Repos) tellRolloutFiles(ctx context.Context, repo Repo, d wire.Dispatch, result *wire.Dispatched) error {
	head, err := repo.Catalog(ctx, d.Head)
	if err != nil {
		return err
	}
	var base *catalog.Catalog
	if d.Base != "" {
		if base, err = repo.Catalog(ctx, d.Base); err != nil && !errors.Is(err, git.ErrUnknownCommit) {
			return err
		}
	}
	news := gitrollout.Changed(base, head)
	if d.Base == "" && len(news) > 0 {
		r.markNewFleet(ctx, head, news)
	}
	if d.Audit || base == nil || len(base.Unreadable()) > 0 {
		// A hub that is out of reach must not keep commits from their workflows.
		records, hubErr := store.FileRecords(ctx, r.Hub)
		audited, again := gitrollout.Audit(d.Repo, head, records)
		if result.AuditAgain = result.AuditAgain || again || hubErr != nil; hubErr == nil {
			maps.Copy(audited, news)
			news = audited
		}
	}
	for _, file := range head.Rollouts() {
		result.Units++
		result.Unreadable = contract.ListedProblems(slices.Concat(result.Unreadable, contract.Errors(file.Problems)))
	}
	options := client.StartWorkflowOptions{
		TaskQueue: contract.TaskQueue, StaticSummary: "Starts and steers the rollout that a file in Git describes.",
	}
	for name, n := range news {
		// A name that is no name cannot be an id, and is among the problems.
		problems := contract.RolloutRequest{Name: name}.Problems()
		if slices.ContainsFunc(problems, func(p contract.Problem) bool { return p.Field == "name" }) {
			continue
		}
		n.Repo, n.Name, n.Commit, n.At = d.Repo, name, d.Head, d.At
		id := wire.RolloutFileID(name)
		if _, err := r.Temporal.SignalWithStartWorkflow(ctx, id, wire.SignalFileNews, n, options, wire.WorkflowRolloutFile); err != nil {
			return err
		}
	}
	return nil
}

// markNewFleet lets a first sync start the rollouts whose sites have all yet to be installed. Those cannot have run before.
func (r *Repos) markNewFleet(ctx context.Context, head *catalog.Catalog, news gitrollout.News) {
	onHub, err := r.clustersOnHub(ctx)
	hold, holdErr := store.ReadInstallHold(ctx, r.Hub)
	if err = errors.Join(err, holdErr); err != nil {
		r.Log.Warn("the hub does not show which sites are new, so the first sync starts no rollout", zap.Error(err))
	}
	if err != nil || hold.Reason != "" {
		return
	}
	mayBeLive := func(site string) bool {
		_, known := onHub[site]
		unit, defined := head.Unit(contract.Site(site))
		if known || !defined {
			return true
		}
		// One with no host is only imported.
		definition, _ := unit.Definition()
		return len(definition.Hosts) == 0
	}
	all := withSitesInGit(onHub, head)
	for name, n := range news {
		request := head.Rollout(name).Request
		sites := append(all.Chosen(request), onHub.Chosen(contract.RolloutRequest{Selectors: request.Selectors})...)
		n.Merged = len(sites) > 0 && !slices.ContainsFunc(sites, mayBeLive)
		news[name] = n
	}
}

func (e *Environment) clustersOnHub(ctx context.Context) (gitrollout.Clusters, error) {
	listed, err := store.Clusters(ctx, e.Hub)
	clusters := gitrollout.Clusters{}
	for _, cluster := range listed {
		clusters[cluster.Name] = cluster.Labels
	}
	return clusters, err
}

func withSitesInGit(onHub gitrollout.Clusters, head *catalog.Catalog) gitrollout.Clusters {
	all, labelsOf := maps.Clone(onHub), ingit.Labels(head)
	for _, unit := range head.Units() {
		if unit.ID.Kind == contract.KindSite {
			all.With(unit.ID.Name, labelsOf(unit.ID.Name))
		}
	}
	return all
}

// awaitRolloutFiles adds to reasons why a rollout has not done as a commit says. The units have answered, so each looks again now.
func (r *Repos) awaitRolloutFiles(ctx context.Context, repo Repo, commit string, reasons dispatch.Reasons) error {
	head, err := repo.Catalog(ctx, commit)
	if err != nil {
		return err
	}
	for _, file := range head.Rollouts() {
		if !file.Valid() {
			continue
		}
		id := wire.RolloutFileID(file.Request.Name)
		run, err := visibility.Latest(ctx, r.Temporal, id)
		var status wire.FileStatus
		if visibility.Memo(run.GetMemo(), wire.MemoFile, &status); visibility.IsRunning(run) {
			if err = r.signalIfRunning(ctx, id, contract.SignalWake, nil); err == nil {
				status, err = askUntil(ctx, r.Environment, id, func(s wire.FileStatus) bool { return !s.Busy })
			}
		}
		if err != nil {
			return err
		}
		if status.Note != "" && (status.Commit == commit || !status.WaitingSince.IsZero()) {
			unit := contract.UnitID{Kind: contract.KindRollout, Name: file.Request.Name}
			reasons[unit] = contract.NotTaken{UnitID: unit, Reason: status.Note, Invalid: status.Invalid}
		}
	}
	return nil
}
