package activities

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/gitrollout"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// tellRolloutFiles signals the workflow of each rollout's file that a commit changes. It comes before the units are told,
// since a pause is urgent, and since a new site must not be taken for a live one.
func (r *Repos) tellRolloutFiles(ctx context.Context, repo Repo, d wire.Dispatch, result *wire.Dispatched) error {
	base, head, err := repo.baseAndHead(ctx, d)
	if err != nil {
		return err
	}
	own, err := repo.Catalog(ctx, d.Head)
	if err != nil {
		return err
	}
	news := gitrollout.Changed(base, head)
	if d.Base == "" && len(news) > 0 {
		r.markNewFleet(ctx, d, head, news)
	}
	if d.Audit || base == nil || !base.Readable() {
		// A hub that is out of reach must not keep commits from their workflows.
		records, hubErr := store.FileRecords(ctx, r.Hub)
		audited, again := gitrollout.Audit(d.Repo, head, records)
		if result.AuditAgain = result.AuditAgain || again || hubErr != nil; hubErr == nil {
			maps.Copy(audited, news)
			news = audited
		}
	}
	for _, file := range own.Rollouts() {
		result.Units++
		problems := contract.Errors(head.Rollout(file.Request.Name).Problems)
		result.Unreadable = contract.ListedProblems(slices.Concat(result.Unreadable, problems))
	}
	options := client.StartWorkflowOptions{
		TaskQueue: r.acrossHubs().TaskQueue(), StaticSummary: "Starts and steers the rollout that a file in Git describes.",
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
// Of several hubs, the first to ask does so before any has told a unit.
func (r *Repos) markNewFleet(ctx context.Context, d wire.Dispatch, head catalog.Fleet, news gitrollout.News) {
	for name, n := range news {
		request, silent := head.Rollout(name).Request, silence{}
		replies, err := askNovelty.askAll(ctx, r.Hubs, silent, noveltyQuery{d.Repo, d.Head, request})
		if err == nil && len(silent) > 0 {
			err = silent.first()
		}
		if err != nil {
			r.Log.Warn("the hub does not show which sites are new, so the first sync starts no rollout", zap.Error(err))
			return
		}
		var all novelty
		for _, reply := range replies {
			all = novelty{all.Named + reply.Answer.Named, all.Selected + reply.Answer.Selected, all.MayBeLive || reply.Answer.MayBeLive}
		}
		n.Merged = !all.MayBeLive && all.Named == len(namedSites(request)) && all.Named+all.Selected > 0
		news[name] = n
	}
}

var askNovelty = newQuestion("novelty", listingTime, (*Environment).findNovelty)

type noveltyQuery struct {
	Repo    string                  `json:"repo"`
	Commit  string                  `json:"commit"`
	Request contract.RolloutRequest `json:"request"`
}

// novelty counts the sites of one hub that a request chooses, and says whether any may have been installed.
type novelty struct {
	Named     int  `json:"named,omitempty"`
	Selected  int  `json:"selected,omitempty"`
	MayBeLive bool `json:"mayBeLive,omitempty"`
}

type listedClusters struct {
	commit   string
	at       time.Time
	clusters gitrollout.Clusters
}

func (e *Environment) findNovelty(ctx context.Context, q noveltyQuery) (found novelty, _ error) {
	// A first sync may find hundreds of files.
	kept := e.spanning.firstSync.Load()
	if kept == nil || kept.commit != q.Commit || time.Since(kept.at) > answerTime {
		clusters, err := e.clustersOnHub(ctx)
		if err != nil {
			return found, err
		}
		kept = &listedClusters{q.Commit, time.Now(), clusters}
		e.spanning.firstSync.Store(kept)
	}
	onHub := kept.clusters
	hold, err := store.ReadInstallHold(ctx, e.Hub)
	if err != nil {
		return found, err
	}
	named := namedSites(q.Request)
	found.MayBeLive = hold.Reason != "" ||
		slices.ContainsFunc(onHub.Chosen(q.Request), func(site string) bool { return onHub[site] != nil })
	repo, reads := e.Repos[q.Repo]
	if !reads || found.MayBeLive {
		return found, nil
	}
	head, err := repo.Catalog(ctx, q.Commit)
	if err != nil {
		return found, err
	}
	for _, site := range e.withSitesInGit(onHub, head).Chosen(q.Request) {
		unit, defined := head.Unit(contract.Site(site))
		if !defined {
			continue
		} else if named.Has(site) {
			found.Named++
		} else {
			found.Selected++
		}
		// One with no host is only imported.
		definition, _ := unit.Definition()
		found.MayBeLive = found.MayBeLive || onHub[site] != nil || len(definition.Hosts) == 0
	}
	return found, nil
}

func (e *Environment) clustersOnHub(ctx context.Context) (gitrollout.Clusters, error) {
	listed, err := e.clusters(ctx)
	clusters := gitrollout.Clusters{}
	for _, cluster := range listed {
		clusters[cluster.Name] = labels.Merge(cluster.Labels, nil)
	}
	return clusters, err
}

func (e *Environment) withSitesInGit(onHub gitrollout.Clusters, head *catalog.Catalog) gitrollout.Clusters {
	all, labelsOf := maps.Clone(onHub), ingit.Labels(head)
	for _, unit := range head.Units() {
		if unit.ID.Kind == contract.KindSite {
			if all.With(unit.ID.Name, labelsOf(unit.ID.Name)); e.Self.Name != "" {
				all[unit.ID.Name][contract.LabelHub] = e.Self.Name
			}
		}
	}
	return all
}

// awaitRolloutFiles adds to reasons why a rollout has not done as a commit says. The units have answered, so each looks again now.
func (r *Repos) awaitRolloutFiles(ctx context.Context, repo Repo, commit string, reasons dispatch.Reasons) error {
	head, err := repo.Fleet(ctx, commit)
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
