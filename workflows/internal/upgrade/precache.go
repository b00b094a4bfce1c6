package upgrade

import (
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	verdicts "github.com/ztpflow/ztpflow/internal/upgrade"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/flow"
)

const removePreCache = "delete the pre-cache's job"

// preCacheSteps begin with the last version, whose image is the likelier to be unknown.
func (u *upgrader) preCacheSteps(direct func() bool) []step {
	return slices.Concat(u.pullSteps("to", u.request.To, nil), u.pullSteps("via", u.request.Via, direct))
}

// pullSteps pull the images of one version.
func (u *upgrader) pullSteps(name, version string, unless func() bool) []step {
	wanted := u.request.PreCache
	needless := func() bool {
		if wanted == nil || unless != nil && unless() {
			return true
		}
		// A cluster that is at the version may still lack other images. One on its way there is pulling already.
		others := len(wanted.Catalogs)+len(wanted.Images)+len(wanted.Policies) > 0 || wanted.Config != ""
		return version != "" && u.Begun == version && (!others || u.Status.Version != version)
	}
	return []step{
		{name + "/plan-pre-cache", contract.UpgradePreparing, wire.Query{Target: version}, u.planPreCache, needless},
		{name + "/pre-cache", contract.UpgradePreparing, wire.Query{}, u.preCache, func() bool { return u.PreCache == nil }},
	}
}

func (u *upgrader) planPreCache(ctx workflow.Context) error {
	var plan wire.PreCachePlan
	err := u.change(ctx, change{what: "list what to pre-cache", activity: flow.Upgrades.UpgradePlanPreCache, result: &plan})
	if err != nil {
		return err
	}
	if plan.Problem != "" {
		return preCacheFailed(plan.Problem)
	}
	u.PreCache = &plan
	return nil
}

func preCacheFailed(why string) error {
	return outcome{contract.UpgradeFailed, contract.Clip("the pre-cache failed, so the cluster was not upgraded: " + why)}
}

// preCache goes by what the cluster shows, so it also takes up a job that an earlier run of this upgrade started.
func (u *upgrader) preCache(ctx workflow.Context) error {
	u.forget()
	u.query.PreCache = wire.PreCacheRef{Upgrade: u.Status.ID, Digest: u.PreCache.Digest()}
	for {
		var job wire.PreCacheReading
		err := u.await(ctx, func(r wire.Reading) []verdicts.Wait {
			job, u.PreCaching = r.PreCache, u.PreCaching || r.PreCache.Present
			if job.Pulled() {
				u.noteFinish(ctx, contract.UpgradeOfStage, verdicts.PreCacheWait)
			}
			return u.deadlines.PreCache(job)
		})
		switch {
		case err != nil:
		case job.Pulled():
			return u.endPreCache(ctx, job)
		case job.State == wire.PreCacheFailed:
			err = preCacheFailed(job.Message)
		case job.State == wire.PreCacheLeftover:
			err = u.removePreCache(ctx)
		case u.PreCache.JobImage == "":
			err = preCacheFailed("the hub has no TALM to take the job's image from; name that image with --pre-cache-image")
		default:
			err = u.change(ctx, change{what: "start the pre-cache", activity: flow.Upgrades.UpgradeStartPreCache, before: func() {
				u.PreCaching = true
				u.keep("the images that were pulled stay")
			}})
		}
		if err != nil {
			return err
		}
	}
}

func (u *upgrader) endPreCache(ctx workflow.Context, job wire.PreCacheReading) error {
	if job.State == wire.PreCacheSucceeded {
		if err := u.change(ctx, change{what: "record the pre-cache", activity: flow.Upgrades.UpgradeRecordPreCache}); err != nil {
			return err
		}
	}
	if u.PreCaching {
		if err := u.removePreCache(ctx); err != nil {
			return err
		}
	}
	u.forget()
	u.PreCache = nil
	return nil
}

func (u *upgrader) removePreCache(ctx workflow.Context) error {
	err := u.change(ctx, change{what: removePreCache, activity: flow.Upgrades.UpgradeRemovePreCache})
	u.PreCaching = u.PreCaching && err != nil
	return err
}

// cleanUpPreCache leaves no privileged job behind, whatever the outcome. It returns what to add to the upgrade's last message.
func (u *upgrader) cleanUpPreCache(ctx workflow.Context) string {
	if !u.PreCaching {
		return ""
	}
	if err := u.insist(ctx, removePreCache, flow.Upgrades.UpgradeRemovePreCache, nil); err != nil {
		const warning = "; THE PRE-CACHE'S PRIVILEGED JOB MAY REMAIN: delete the cluster's namespace %s, or pre-cache again (%s)"
		return fmt.Sprintf(warning, verdicts.PreCacheNamespace, flow.CauseOf(err))
	}
	u.PreCaching = false
	return ""
}

// preCached is the last message of an upgrade that only pre-caches.
func (u *upgrader) preCached(ctx workflow.Context) string {
	if len(u.Kept) == 0 {
		return "the cluster has the images already"
	}
	return "the cluster has pulled the images, after " + workflow.Now(ctx).Sub(u.Status.Started).Round(time.Second).String()
}
