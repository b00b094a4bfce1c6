package workflows

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	// upgradeLongestBackoff separates the attempts at a change that keeps failing.
	upgradeLongestBackoff = 2 * time.Minute
	// upgradeCleanUpPatience is how long an abort tries each change. It outlasts a single node's reboot.
	upgradeCleanUpPatience = 15 * time.Minute
)

// upgradeChange is one change to the cluster. Its functions may be nil.
type upgradeChange struct {
	what string
	// activity takes an activities.UpgradeChange.
	activity any
	// ready returns what must happen first.
	ready    func(wire.Reading) []upgrade.Wait
	needless func() bool
	// before records that the change is about to be tried.
	before func()
}

// upgradeAsShortWork sets the options of one attempt. With no heartbeat, the activity's context ends
// when Temporal gives it up, so it cannot change the cluster after an abort has cleaned up.
func upgradeAsShortWork(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: contract.TaskQueue, StartToCloseTimeout: 30 * time.Second,
		RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1}, Summary: summaryLine(summary),
	})
}

// change makes a change once the upgrade is not paused, and tries until it is made.
func (u *upgrader) change(ctx workflow.Context, c upgradeChange) error {
	for backoff := time.Second; ; {
		if err := u.interruption(ctx); err != nil {
			return err
		}
		if c.ready != nil {
			if err := u.await(ctx, c.ready); err != nil {
				return err
			}
		}
		if c.needless != nil && c.needless() {
			return nil
		}
		u.forget()
		var retry time.Time
		if u.Status.Paused {
			u.Clocks = nil
			u.show(ctx, nil)
			u.Status.Message = "paused; on `resume` it will " + c.what
		} else {
			if c.before != nil {
				c.before()
			}
			if u.attempt(ctx, c.what, c.activity, nil) == nil {
				return nil
			}
			retry, backoff = workflow.Now(ctx).Add(backoff), min(2*backoff, upgradeLongestBackoff)
		}
		u.publish(ctx)
		if err := u.rest(ctx, retry); err != nil {
			return err
		}
	}
}

// attempt runs a change's activity once, and shows a failure as a wait.
func (u *upgrader) attempt(ctx workflow.Context, what string, activity, result any) error {
	if u.Clocks.Find(contract.UpgradeOfCluster, upgradeChangeWait) < 0 {
		u.Status.Message = "about to " + what
		u.publish(ctx)
	}
	input := wire.UpgradeChange{
		ID: u.Status.ID, Site: u.Status.Site, Request: u.request,
		Target: cmp.Or(u.query.Target, u.Status.Target), Subscription: u.query.Subscription, Pauses: u.Pauses,
	}
	if u.Begun == "" {
		input.Operation = u.operation
	}
	err := workflow.ExecuteActivity(upgradeAsShortWork(ctx, u.told()+what), activity, input).Get(ctx, result)
	if err != nil {
		u.show(ctx, u.deadlines.Cluster(upgradeChangeWait, fmt.Sprintf("cannot %s: %s", what, causeOf(err))))
	} else {
		u.stopClock(contract.UpgradeOfCluster, upgradeChangeWait)
		u.show(ctx, nil)
	}
	return err
}

// cleanUp withdraws the request and unpauses the pools, and returns a true account of the cluster.
func (u *upgrader) cleanUp(ctx workflow.Context, end upgradeEnd) string {
	u.enter(ctx, contract.UpgradeAborting)
	u.forget()
	u.diagnosis = nil
	u.show(ctx, nil)
	account := []string{end.message}
	if end.outcome == contract.UpgradeAborted {
		account = append(account, u.withdraw(ctx)...)
	}
	if u.holdsPools() {
		if err := u.insist(ctx, "unpause the pools", upgrades.UpgradeReleasePools, nil); err != nil {
			account = append(account, fmt.Sprintf("POOLS MAY STILL BE PAUSED: unpause those with the annotation %s, or start another upgrade (%s)", upgrade.PausedByAnnotation, causeOf(err)))
		} else {
			u.Holding, u.Status.PausedPools = false, nil
			account = append(account, "the pools are unpaused")
		}
	}
	return strings.Join(append(account, u.Kept...), "; ")
}

func (u *upgrader) withdraw(ctx workflow.Context) (account []string) {
	if u.Requested != "" && u.Requested != u.Begun {
		u.query.Target = u.Requested
		var started bool
		switch err := u.insist(ctx, "withdraw the request for "+u.Requested, upgrades.UpgradeWithdraw, &started); {
		case err != nil:
			account = append(account, fmt.Sprintf("the request for %s COULD NOT BE WITHDRAWN, and the cluster may act on it (%s)", u.Requested, causeOf(err)))
		case started:
			u.Begun = u.Requested
		default:
			account = append(account, "the request for "+u.Requested+" had not started, and is withdrawn")
		}
	}
	switch {
	case u.Begun == "" && u.Requested == "":
		return []string{"no update had been requested"}
	case u.Begun == "":
		return account
	case u.Begun == u.Status.Version:
		return append(account, "the control plane has reached "+u.Begun+", which cannot be undone")
	default:
		return append(account, "the update to "+u.Begun+" has started and cannot be undone: the cluster carries on with it, unwatched")
	}
}

// insist tries a change of the clean-up for a bounded time, since the site stays held meanwhile.
func (u *upgrader) insist(ctx workflow.Context, what string, activity, result any) error {
	defer u.stopClock(contract.UpgradeOfCluster, upgradeChangeWait)
	giveUp := workflow.Now(ctx).Add(upgradeCleanUpPatience)
	for backoff := time.Second; ; backoff = min(2*backoff, upgradeLongestBackoff) {
		err := u.attempt(ctx, what, activity, result)
		u.inbox.drain()
		if err == nil || workflow.Now(ctx).After(giveUp) {
			return err
		}
		u.publish(ctx)
		if err := workflow.Sleep(ctx, backoff); err != nil {
			return err
		}
	}
}
