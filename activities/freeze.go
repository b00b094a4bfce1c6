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
	"github.com/ztpflow/ztpflow/internal/health"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// CommandFreezes carries out a command about freezes, if there is one, and returns them all.
func (r *Repos) CommandFreezes(ctx context.Context, order wire.FreezeOrder) (contract.Freezes, error) {
	defer keepAlive(ctx)()
	if order.Command == "" {
		return r.listFreezes(ctx)
	}
	if err := freeze.Check(order.FreezeInput); err != nil {
		return contract.Freezes{}, refusal(err.Error())
	}
	obey := r.obeyForAll
	if r.Self.Name == "" || order.Command == contract.CommandOverrideFreeze {
		obey = r.obeyOnHub
	}
	event, err := obey(ctx, order)
	if err != nil {
		return contract.Freezes{}, err
	}
	r.announceFreezes(ctx, event)
	return r.listFreezes(ctx)
}

// obeying returns the change that an order makes to a record, which sets event. To make it again changes nothing.
func obeying(order wire.FreezeOrder, event *contract.Event, siteLabels ...map[string]string) func(*freeze.Record) error {
	return func(record *freeze.Record) (err error) {
		isThis := func(e contract.Event) bool {
			return e.At.Equal(order.At) && e.Command == order.Command && e.By == order.By
		}
		if i := slices.IndexFunc(record.Events, isThis); i >= 0 {
			*event = record.Events[i]
			return nil
		}
		*event = contract.Event{
			At: order.At, Type: contract.EventCommand, Command: order.Command,
			By: order.By, SelfDeclared: order.SelfDeclared, Reason: order.Reason,
		}
		if event.Text, err = record.Obey(order.FreezeInput, order.Sender(), time.Now().UTC(), siteLabels...); err != nil {
			return refusal(err.Error())
		}
		record.Events = append(record.Events, *event)
		return nil
	}
}

// obeyForAll writes to the shared record, which each hub reads before it changes a site.
func (r *Repos) obeyForAll(ctx context.Context, order wire.FreezeOrder) (event contract.Event, err error) {
	var known contract.Freezes
	// After a restore only the hubs may know the freeze. A new one waits for none of them.
	if order.Command == contract.CommandEndFreeze {
		if known, err = r.listFreezes(ctx); err != nil {
			return event, err
		}
	}
	_, err = health.AmendFreezes(ctx, r.Temporal, func(shared *freeze.Record) error {
		shared.Borrowed = known.Freezes
		err := obeying(order, &event)(shared)
		shared.Borrowed = nil
		return err
	})
	return event, err
}

// obeyOnHub is for a fleet of one hub, and for an override. That stays on the site's hub, where no question can put one.
func (r *Repos) obeyOnHub(ctx context.Context, order wire.FreezeOrder) (event contract.Event, err error) {
	overrides := order.Command == contract.CommandOverrideFreeze
	var siteLabels []map[string]string
	if overrides {
		if err := r.prepareOverride(ctx, order.Target); err != nil {
			return event, err
		}
		if siteLabels, err = r.labelsOfSite(ctx, order.Target); err != nil {
			return event, err
		}
	}
	stored, err := store.AmendFreezes(ctx, r.Hub, obeying(order, &event, siteLabels...))
	switch {
	case err != nil:
	case overrides:
		err = store.RecordEvents(ctx, r.Hub, contract.Site(order.Target), []contract.Event{event})
	default:
		// A hub that is added later must find it, even while this one is down.
		_, err = r.shareFreezes(ctx, stored.Record)
	}
	return event, err
}

// prepareOverride makes sure that this is the site's hub, and that it has every freeze.
func (r *Repos) prepareOverride(ctx context.Context, site string) error {
	if r.Self.Name == "" {
		return nil
	}
	run, err := visibility.Latest(ctx, r.Temporal, contract.Site(site).String())
	switch queue := run.GetTaskQueue(); {
	case err != nil:
		return err
	case run == nil:
		return refusal("there is no site named " + site + "; `ztpflow site list` has the names")
	case queue != r.Self.TaskQueue():
		return refusal("an override goes to the site's own hub; start it on the task queue " + queue)
	}
	if err := r.Hubs.checkHeard(ctx, r.Self); err != nil {
		return err
	}
	_, err = r.readFreezes(ctx)
	return err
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

// followFreezes writes a commit's freezes to the hub, under whichever hub's paths they lie. It comes before anything else is told,
// and a commit that changes a freeze goes no further while the hub is out: what it holds could otherwise be applied first.
func (r *Repos) followFreezes(ctx context.Context, repo Repo, d wire.Dispatch, result *wire.Dispatched) error {
	base, head, err := repo.baseAndHead(ctx, d)
	if err != nil {
		return err
	}
	files := head.Freezes()
	for _, file := range slices.Backward(files) {
		result.Unreadable = contract.ListedProblems(slices.Concat(contract.Errors(file.Problems), result.Unreadable))
	}
	changed := !reflect.DeepEqual(base.Freezes(), files)
	if !changed && !d.Audit && base != nil && slices.Equal(hazardsOf(base), hazardsOf(head)) {
		return nil
	}
	author, _ := repo.Authorship(d.Head)
	commit := freeze.Commit{Repo: d.Repo, ID: d.Head, Author: contract.ClipTo(author, 200), Files: files, Hides: head.MayHide}
	if err := r.lendFreezes(ctx, commit); err != nil {
		return err
	}
	var events []contract.Event
	_, err = store.AmendFreezes(ctx, r.Hub, func(record *freeze.Record) error {
		if events = freeze.Follow(&record.Freezes, commit, time.Now().UTC()); len(files) > 0 {
			record.Hub = r.Self.Name
		}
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

// lendFreezes shares a commit's freezes with the hubs that do not read its repository, or have yet to.
func (r *Repos) lendFreezes(ctx context.Context, commit freeze.Commit) error {
	if r.Self.Name == "" {
		return nil
	}
	_, err := health.AmendFreezes(ctx, r.Temporal, func(shared *freeze.Record) error {
		commands := shared.Events
		freeze.Follow(&shared.Freezes, commit, time.Now().UTC())
		shared.Events = commands
		return nil
	})
	return err
}

// baseAndHead returns both commits as every hub reads them. base is nil if it is not known.
func (r Repo) baseAndHead(ctx context.Context, d wire.Dispatch) (base, head catalog.Fleet, err error) {
	if head, err = r.Fleet(ctx, d.Head); err != nil || d.Base == "" {
		return nil, head, err
	}
	if base, err = r.Fleet(ctx, d.Base); errors.Is(err, git.ErrUnknownCommit) {
		err = nil
	}
	return base, head, err
}

// hazardsOf returns all by which a commit may hide a freeze.
func hazardsOf(commit catalog.Fleet) (hazards []contract.Problem) {
	for _, c := range commit {
		hazards = slices.Concat(hazards, c.Unreadable(), c.Warnings())
	}
	return hazards
}
