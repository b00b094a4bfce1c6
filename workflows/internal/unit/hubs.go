package unit

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

// hear keeps what another hub's paths say of a site.
func (u *Unit) hear(r contract.Revision) {
	d := &u.Desired
	if u.ID.Kind != contract.KindSite || r.Repo == "" {
		return
	}
	to, defined := d.MoveTo(), d.DefinedElsewhere() != nil
	if d.Hear(r); d.Removed && u.job != JobTearDown && (to != d.MoveTo() || defined != (d.DefinedElsewhere() != nil)) {
		d.Applies++
		u.StartOver()
	}
}

// definedTwice returns the problem of a site that two repositories give to two hubs. Within one, the revision has it.
func definedTwice(site string, d *wire.Desired) []contract.Problem {
	other := d.DefinedElsewhere()
	if other == nil || other.Repo == d.Revision.Repo || d.Revision.Digest == "" {
		return nil
	}
	return []contract.Problem{{
		File: d.Path, Fix: "a site has one hub; leave it under the paths of only one",
		Cause: fmt.Sprintf("site %s is under hub %s, and in %s of repository %s also under hub %s",
			site, d.Revision.Hub.Name, other.Path, other.Repo, other.Hub.Name),
	}}
}

// relocate ends the run, for one on the hub that has the site. What is unrecorded goes into the history there.
func (u *Unit) relocate(ctx workflow.Context) (workflow.Context, error) {
	if err := u.Inbox.Settle(ctx); err != nil {
		return nil, err
	}
	home := *u.Observed.Home
	u.Relocate(flow.RunsOn(ctx), home)
	return workflow.WithWorkflowTaskQueue(ctx, home.TaskQueue()), u.publish(ctx)
}

// askGit spares a site that has come from another hub the wait for this one's next audit.
func (u *Unit) askGit(ctx workflow.Context) error {
	revision, err := Work(ctx, u, "Read this hub's paths in Git", flow.Units.ReadRevision, u.ID)
	if err == nil && u.Desired.Revision.Repo == "" {
		u.Desired.Take(revision)
	}
	return err
}

// Attend runs an activity that writes and waits. Once outdated holds, it has the activity end and waits for that too.
func Attend[In, Out any](ctx workflow.Context, u *Unit, activity flow.Activity[In, Out], in In, outdated func() bool) (none Out, _ error) {
	running, cancel := workflow.WithCancel(ctx)
	future := workflow.ExecuteActivity(flow.AsMove(running, u.message()), activity, in)
	u.Observed.Fingerprint = ""
	if err := u.await(ctx, time.Time{}, u.publish, func() bool { return future.IsReady() || outdated() }); err != nil {
		return none, err
	}
	if future.IsReady() {
		return resultOf[Out](ctx, u, u.job, future)
	}
	cancel()
	if err := u.Await(ctx, future); err != nil {
		return none, err
	}
	return none, ErrSuperseded
}
