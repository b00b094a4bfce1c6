package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const (
	// longestBackoff separates the attempts at a change that keeps failing.
	longestBackoff = 2 * time.Minute
	// cleanUpTimeout is how long an abort tries each change. It outlasts a single node's reboot.
	cleanUpTimeout = 15 * time.Minute
)

// change is one change to the cluster. Its functions may be nil.
type change struct {
	what string
	// activity takes a wire.UpgradeChange.
	activity any
	// result, if set, points to where its result goes.
	result any
	// ready returns what must happen first.
	ready    func(wire.Reading) []verdicts.Wait
	needless func() bool
	// before records that the change is about to be tried.
	before func()
}

// change makes a change once the upgrade is not paused, and tries until it is made.
func (u *upgrader) change(ctx workflow.Context, c change) error {
	var backoff flow.Backoff
	for {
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
			u.say(contract.ReasonUpgradePaused, "change", c.what)
		} else {
			if c.before != nil {
				c.before()
			}
			err := u.attempt(ctx, c.what, c.activity, c.result)
			if err == nil {
				return nil
			}
			if flow.IsOfType(err, wire.ErrorFrozen) {
				u.Clocks = nil
				u.show(ctx, nil)
				u.say(contract.ReasonFrozen, "detail", flow.CauseOf(err), "change", c.what)
			}
			retry = workflow.Now(ctx).Add(backoff.Next(c.what, longestBackoff))
		}
		u.publish(ctx)
		if err := u.rest(ctx, retry); err != nil {
			return err
		}
	}
}

// attempt runs a change's activity once, and shows a failure as a wait.
func (u *upgrader) attempt(ctx workflow.Context, what string, activity, result any) error {
	if u.Clocks.Find(contract.UpgradeOfCluster, changeWait) < 0 {
		u.say(contract.ReasonChangingCluster, "change", what)
		u.publish(ctx)
	}
	input := wire.UpgradeChange{
		ID: u.Status.ID, Site: u.Status.Site, Request: u.request, PreCache: u.PreCache,
		Target: cmp.Or(u.query.Target, u.Status.Target), Subscription: u.query.Subscription, Pauses: u.Pauses,
	}
	harmless := []contract.UpgradePhase{contract.UpgradePreparing, contract.UpgradeRollingBack, contract.UpgradeFinalizing}
	input.PassesFreeze = !u.request.Disrupts() || slices.Contains(harmless, u.Status.Phase)
	if u.Begun != u.request.To || u.request.Action != "" {
		input.Operation, input.Deadline = u.operation, u.until
	}
	err := workflow.ExecuteActivity(flow.AsAttempt(ctx, u.lateFinishes()+what), activity, input).Get(ctx, result)
	if err != nil {
		u.show(ctx, u.deadlines.Cluster(changeWait, fmt.Sprintf("cannot %s: %s", what, flow.CauseOf(err))))
	} else {
		u.stopClock(contract.UpgradeOfCluster, changeWait)
		u.show(ctx, nil)
	}
	return err
}

// cleanUp withdraws the request and unpauses the pools, and returns a true account of the cluster.
func (u *upgrader) cleanUp(ctx workflow.Context, end outcome) string {
	u.enter(ctx, contract.UpgradeAborting)
	u.forget()
	u.diagnosis = nil
	u.show(ctx, nil)
	account := []string{end.message}
	if end.phase == contract.UpgradeAborted {
		account = append(account, u.withdraw(ctx)...)
	}
	if u.holdsPools() {
		if err := u.insist(ctx, "unpause the pools", flow.Upgrades.UpgradeReleasePools, nil); err != nil {
			const warning = "POOLS MAY STILL BE PAUSED: unpause those with the annotation %s, or start another upgrade (%s)"
			account = append(account, fmt.Sprintf(warning, verdicts.PausedByAnnotation, flow.CauseOf(err)))
		} else {
			u.Holding, u.Status.PausedPools = false, nil
			account = append(account, "the pools are unpaused")
		}
	}
	return strings.Join(append(account, u.Kept...), "; ")
}

func (u *upgrader) withdraw(ctx workflow.Context) (account []string) {
	if u.request.ImageBased() {
		return []string{u.stopAgent(ctx)}
	}
	if u.Requested != "" && u.Requested != u.Begun {
		u.query.Target = u.Requested
		var started bool
		switch err := u.insist(ctx, "withdraw the request for "+u.Requested, flow.Upgrades.UpgradeWithdraw, &started); {
		case err != nil:
			const warning = "the request for %s COULD NOT BE WITHDRAWN, and the cluster may act on it (%s)"
			account = append(account, fmt.Sprintf(warning, u.Requested, flow.CauseOf(err)))
		case started:
			u.Begun = u.Requested
		default:
			account = append(account, "the request for "+u.Requested+" had not started, and is withdrawn")
		}
	}
	switch {
	case u.Begun == "" && u.Requested == "", u.request.Action == contract.UpgradeActionPrepare:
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
	defer u.stopClock(contract.UpgradeOfCluster, changeWait)
	giveUp := workflow.Now(ctx).Add(cleanUpTimeout)
	var backoff flow.Backoff
	for {
		err := u.attempt(ctx, what, activity, result)
		u.inbox.Drain()
		if err == nil || workflow.Now(ctx).After(giveUp) {
			return err
		}
		u.publish(ctx)
		if err := workflow.Sleep(ctx, backoff.Next(what, longestBackoff)); err != nil {
			return err
		}
	}
}
