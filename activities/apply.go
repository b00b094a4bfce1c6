package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/install"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/watch"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// maxLabels keeps a summary small. A unit with more is adopted by name, and not by selector.
const maxLabels = 100

// Apply renders a revision and applies it. Both are one step, so that no manifest enters history.
func (u *Units) Apply(ctx context.Context, request wire.ApplyRequest) (wire.Applied, error) {
	defer keepAlive(ctx)()
	applied, began, err := u.apply(ctx, request)
	if err != nil {
		return wire.Applied{}, sorted(err)
	}
	applied.Problems = contract.ListedProblems(applied.Problems)
	applied.Watch.Needs = contract.Listed(applied.Watch.Needs)
	if applied.Watch.Policies && !request.Settled {
		u.tellRollouts(ctx, wire.SignalPolicies)
	}
	through := kube.Reader(u.Hub)
	if began {
		through = watch.AfterApply(ctx, u.Hub, applied.Watch)
	}
	if applied.Look, err = u.observe(ctx, through, applied.Watch); applied.Look.Labels == nil && request.Unit.Kind == contract.KindSite {
		applied.LabelsInGit = u.labelsInGit(ctx, request)
	}
	return applied, err
}

// labelsInGit lets a selector, and a role, reach a site before the hub has it. It returns nil in doubt.
func (u *Units) labelsInGit(ctx context.Context, request wire.ApplyRequest) map[string]string {
	if repo, err := u.repo(request.Revision.Repo); err == nil {
		if unit, _ := repo.Resolve(ctx, request.Unit, request.Revision); unit != nil {
			return watch.Selectable(unit.ClusterLabels(nil))
		}
	}
	return nil
}

// apply also reports whether it has begun a site's install.
func (u *Units) apply(ctx context.Context, request wire.ApplyRequest) (wire.Applied, bool, error) {
	prepared, rendered, err := u.prepare(ctx, request)
	applied := wire.Applied{Problems: rendered.Problems, Watch: wire.Watch{Unit: request.Unit, Operator: rendered.ByOperator()}}
	if err != nil || len(rendered.Problems) > 0 {
		applied.Refused = contract.AnyProvisional(rendered.Problems)
		// The fault may be the hub's: a template or an image set that is yet to arrive.
		for _, absent := range rendered.Absent {
			applied.Watch.Needs = append(applied.Watch.Needs, wire.Need{Object: absent})
		}
		if err == nil && request.Fallback {
			err = install.LeaveQueue(ctx, u.Hub, request.Unit)
		}
		return applied, false, err
	}
	changes, err := apply.Run(ctx, u.Hub, prepared)
	u.logChanges(request, changes)
	if err != nil {
		return applied, false, err
	}
	watched := applied.Watch
	watched.Queued, watched.Needs, watched.Footprint = changes.Queued > 0, changes.Needs, changes.Footprint
	watched.Shape = changes.Shape
	applied = bounded(changes.Applied)
	applied.Changes, applied.Watch = new(changes.Count()), watched
	hasPolicies := slices.ContainsFunc(rendered.Objects, func(o render.Object) bool { return o.Ref().ObjectKind == kube.Policy })
	applied.Watch.Policies = changes.TrackedBy == "" && hasPolicies
	applied.ImageBased = slices.ContainsFunc(rendered.Objects, install.IsImageBased)
	if !request.Settled {
		author, subject := u.Repos[request.Revision.Repo].Authorship(request.Revision.Commit)
		applied.Author, applied.Subject = contract.Clip(author), contract.Clip(subject)
	}
	return applied, changes.BeganInstall(request.Unit.Name), nil
}

// prepare renders a revision. What it returns can be applied only if the render has no problem.
func (u *Units) prepare(ctx context.Context, request wire.ApplyRequest) (prepared apply.Request, rendered ingit.Rendered, err error) {
	revision := request.Revision
	repo, err := u.repo(revision.Repo)
	if err != nil {
		return prepared, rendered, err
	}
	unit, err := repo.Resolve(ctx, request.Unit, revision)
	if unit == nil {
		cause := fmt.Sprintf("its definition at commit %.10s is no longer in Git", revision.Commit)
		rendered.Problems = []contract.Problem{{File: revision.Path, Cause: cause, Fix: "run `ztpflow sync`"}}
		return prepared, rendered, err
	}
	checkReads := repo.WatchReads()
	rendered, err = ingit.Render(ctx, unit, u.Hub)
	if err = cmp.Or(err, checkReads()); err != nil {
		return prepared, rendered, err
	}
	newest, err := repo.Newest(ctx, revision.Commit)
	return apply.Request{
		Owner: request.Owner, Repo: revision.Repo, Objects: rendered.Objects, Partial: revision.Partial, Synced: revision.At,
		Keeps: u.keeps(ctx, revision.Repo, newest), InGit: ingit.Defines(newest), LabelsInGit: ingit.Labels(newest),
		EnforcingInGit: ingit.Enforcing(newest), WasInstalled: request.WasInstalled, WasConfigured: request.WasConfigured,
		Prune: request.Prune, Accepted: request.Accepted, MaxEnforced: u.MaxEnforced, Renderer: rendered.Renderer,
		ReadFreezes: u.readFreezes,
		Formerly:    unit.Formerly(), SiteDefines: newest.SiteDefines, IsRollout: newest.IsRollout, RunsTALM: u.RunsTALM,
		AskOtherHubs: u.machineAsker(),
		DriftRule: apply.DriftRule{
			Settled: request.Settled, Contested: request.Contested, ReportOnly: u.ReportDrift && !request.Insist,
		},
	}, rendered, err
}

// keeps asks each owner's own repository. A unit keeps all it has unless that can be read whole.
func (u *Units) keeps(ctx context.Context, own string, newest *catalog.Catalog) func(string, contract.UnitID, contract.ObjectRef) bool {
	rules := map[string]func(contract.UnitID, contract.ObjectRef) bool{own: ingit.Keeps(newest)}
	return func(repo string, owner contract.UnitID, object contract.ObjectRef) bool {
		if _, asked := rules[repo]; !asked {
			rules[repo] = nil
			if head, err := u.headCatalog(ctx, repo); err == nil && len(head.Unreadable()) == 0 {
				rules[repo] = ingit.Keeps(head)
			}
		}
		return rules[repo] == nil || rules[repo](owner, object)
	}
}

func (u *Units) headCatalog(ctx context.Context, name string) (*catalog.Catalog, error) {
	repo, err := u.repo(name)
	if err != nil {
		return nil, err
	}
	head, err := u.pinnedHead(ctx, name, true)
	if err != nil {
		return nil, err
	}
	return repo.Catalog(ctx, head)
}

// bounded cuts a result to what a history can hold.
func bounded(a wire.Applied) wire.Applied {
	a.HeldBack, a.Drifted = len(a.Held), len(a.Drift)
	for _, texts := range []*[]string{&a.Waiting, &a.Held, &a.Unaccepted, &a.Reverted, &a.Drift} {
		*texts = clipped(*texts)
	}
	a.Nodes, a.TrackedBy = contract.Listed(a.Nodes), contract.Clip(a.TrackedBy)
	a.Machines = a.Machines[:min(len(a.Machines), maxMachineHashes)]
	if len(a.Labels) > maxLabels {
		a.Labels = nil
	}
	return a
}

func clipped(texts []string) (listed []string) {
	for _, text := range contract.Listed(texts) {
		listed = append(listed, contract.Clip(text))
	}
	return listed
}

func (u *Units) logChanges(request wire.ApplyRequest, changes *apply.ChangeSet) {
	if changes == nil {
		return
	}
	log := u.logFor(request.Unit).With(zap.String("repo", request.Revision.Repo), zap.String("commit", request.Revision.Commit))
	for _, entry := range changes.Entries {
		if entry.Action == apply.Deleted {
			log.Info("deleted, since Git no longer defines it", zap.Stringer("object", entry.Object))
		} else if entry.Action != apply.Unchanged {
			log.Debug(string(entry.Action), zap.Stringer("object", entry.Object))
		}
	}
	for _, drift := range changes.Reverted {
		log.Info("drift reverted", zap.String("drift", drift))
	}
	if count := changes.Count(); count.Created+count.Configured > 0 {
		log.Info("applied", zap.Int("created", count.Created), zap.Int("configured", count.Configured),
			zap.Int("unchanged", count.Unchanged), zap.Int("skipped", count.Skipped))
	}
}

// Adopt takes the objects of a revision over from the tool that tracks them.
func (u *Units) Adopt(ctx context.Context, request wire.ApplyRequest) (wire.Adopted, error) {
	defer keepAlive(ctx)()
	return u.adopt(ctx, request, apply.Adopt)
}

func (u *Units) adopt(
	ctx context.Context, request wire.ApplyRequest, adopt func(context.Context, *kube.Client, apply.Request) (wire.Adopted, error),
) (wire.Adopted, error) {
	prepared, rendered, err := u.prepare(ctx, request)
	if err != nil {
		return wire.Adopted{}, err
	}
	if len(rendered.Problems) > 0 {
		return wire.Adopted{Refusal: contract.Clip("it cannot be rendered: " + rendered.Problems[0].String())}, nil
	}
	adoption, err := adopt(ctx, u.Hub, prepared)
	adoption.Refusal, adoption.Pending = contract.Clip(adoption.Refusal), clipped(adoption.Pending)
	return adoption, sorted(err)
}
