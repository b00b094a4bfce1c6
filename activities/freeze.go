package activities

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// CommandFreezes carries out a command about freezes, if there is one, and returns them all.
func (r *Repos) CommandFreezes(ctx context.Context, order wire.FreezeOrder) (record contract.Freezes, err error) {
	defer keepAlive(ctx)()
	if order.Command != "" {
		record, err = r.obey(ctx, order)
	} else {
		var stored *store.Freezes
		stored, err = store.ReadFreezes(ctx, r.Hub)
		record = stored.Freezes
	}
	record.Freezes = record.Freezes[:min(len(record.Freezes), freeze.MaxListed)]
	return record, err
}

func (r *Repos) obey(ctx context.Context, order wire.FreezeOrder) (record contract.Freezes, err error) {
	if err := freeze.Check(order.FreezeInput); err != nil {
		return record, refusal(err.Error())
	}
	overrides := order.Command == contract.CommandOverrideFreeze
	var siteLabels []map[string]string
	if overrides {
		if siteLabels, err = r.labelsOfSite(ctx, order.Target); err != nil {
			return record, err
		}
	}
	event := contract.Event{
		At: order.At, Type: contract.EventCommand, Command: order.Command,
		By: order.By, SelfDeclared: order.SelfDeclared, Reason: order.Reason,
	}
	record, err = store.AmendFreezes(ctx, r.Hub, func(record *contract.Freezes) (err error) {
		isThis := func(e contract.Event) bool {
			return e.At.Equal(event.At) && e.Command == event.Command && e.By == event.By
		}
		if i := slices.IndexFunc(record.Events, isThis); i >= 0 {
			event = record.Events[i]
			return nil
		}
		if event.Text, err = freeze.Obey(record, order.FreezeInput, order.Sender(), time.Now().UTC(), siteLabels...); err != nil {
			return refusal(err.Error())
		}
		record.Events = append(record.Events, event)
		return nil
	})
	if err != nil {
		return record, err
	}
	if r.announceFreezes(ctx, event); overrides {
		err = store.RecordEvents(ctx, r.Hub, contract.Site(order.Target), []contract.Event{event})
	}
	return record, err
}

// labelsOfSite returns a site's labels on the hub and in Git, as far as it has them.
func (r *Repos) labelsOfSite(ctx context.Context, site string) (labelSets []map[string]string, err error) {
	ledger, err := store.ReadLedger(ctx, r.Hub, contract.Site(site))
	if err != nil {
		return nil, err
	}
	cluster, err := r.Hub.Get(ctx, kube.ClusterRef(site))
	switch {
	case kube.IgnoreMissingAPI(err) != nil:
		return nil, err
	case cluster != nil:
		labelSets = append(labelSets, cluster.Labels)
	case !ledger.Stored():
		return nil, refusal("there is no site named " + site + "; `ztpflow site list` has the names")
	}
	// An emergency must not wait for Git.
	if head, err := (&Units{r.Environment}).headCatalog(ctx, ledger.Repo); err == nil {
		if inGit := ingit.Labels(head)(site); inGit != nil {
			labelSets = append(labelSets, inGit)
		}
	}
	return labelSets, nil
}

// announceFreezes logs what has changed, and has each rollout choose its sites anew. One that is not reached asks again by itself.
func (e *Environment) announceFreezes(ctx context.Context, events ...contract.Event) {
	e.calendars.Forget("")
	for _, event := range events {
		e.Log.Info("audit", zap.String("event", string(event.Type)), zap.String("text", event.Text), zap.String("command", event.Command),
			zap.String("commit", event.Commit), zap.String("by", event.By), zap.Bool("selfDeclared", event.SelfDeclared),
			zap.String("reason", event.Reason))
	}
	if len(events) > 0 {
		e.tellRollouts(ctx, wire.SignalFreezes)
	}
}

// followFreezes writes a commit's freezes to the hub. It comes before anything else is told, and a commit that
// changes a freeze goes no further while the hub is out: what it holds could otherwise be applied first.
func (r *Repos) followFreezes(ctx context.Context, repo Repo, d wire.Dispatch, result *wire.Dispatched) error {
	head, err := repo.Catalog(ctx, d.Head)
	if err != nil {
		return err
	}
	result.Unreadable = contract.ListedProblems(slices.Concat(contract.Errors(head.FreezeProblems()), result.Unreadable))
	var base *catalog.Catalog
	var before []freeze.File
	if d.Base != "" {
		if base, err = repo.Catalog(ctx, d.Base); err == nil {
			before = base.Freezes()
		} else if !errors.Is(err, git.ErrUnknownCommit) {
			return err
		}
	}
	changed := !reflect.DeepEqual(before, head.Freezes())
	if !changed && !d.Audit && base != nil && slices.Equal(hazardsOf(base), hazardsOf(head)) {
		return nil
	}
	author, _ := repo.Authorship(d.Head)
	commit := freeze.Commit{Repo: d.Repo, ID: d.Head, Author: contract.ClipTo(author, 200), Files: head.Freezes(), Hides: head.MayHide}
	var events []contract.Event
	_, err = store.AmendFreezes(ctx, r.Hub, func(record *contract.Freezes) error {
		events = freeze.Follow(record, commit, time.Now().UTC())
		return nil
	})
	switch {
	case err == nil:
		r.announceFreezes(ctx, events...)
	case changed:
		return fmt.Errorf("record the commit's freezes on the hub: %w", err)
	default:
		result.AuditAgain = true
	}
	return nil
}

// hazardsOf returns all by which a catalog may hide a freeze.
func hazardsOf(c *catalog.Catalog) []contract.Problem {
	return slices.Concat(c.Unreadable(), c.Warnings())
}
