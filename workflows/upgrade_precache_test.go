package workflows

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

const (
	preCachedUpgrade = `{"to":"4.19.3","preCache":{}}`
	preCacheOnly     = `{"to":"4.19.3","action":"prepare","preCache":{}}`
)

// hasPreCacheJob reports whether the spoke has the namespace of any pre-cache.
func (w *upgradeWorld) hasPreCacheJob() bool {
	reading, err := w.client.Read(context.Background(), wire.Query{Target: "4.19.3", PreCache: wire.PreCacheRef{Digest: "none"}})
	require.NoError(w.t, err)
	return reading.PreCache.Present
}

func TestAPreCacheShowsItsProgressAndIsNotRepeatedByTheUpgrade(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeSingleNode, "pre-cache", "hold")
	w.upgrade(preCacheOnly, func() {
		w.after(time.Hour)
		require.False(t, w.is(contract.UpgradePreparing, "waiting on stage pre-cache: pulling image 20 of 180").Stalled)
		w.continueAsNew("nothing-listens", nil)
		w.after(4 * time.Hour)
		require.Equal(t, []string{"pre-cache"}, w.is(contract.UpgradePreparing).Stuck)
		w.fault("pre-cache", "")
		w.after(time.Hour)
		s := w.is(contract.UpgradePrepared, "the cluster has pulled the images")
		require.Equal(t, "pre-cache", s.Finished[0].Name)
		require.False(t, s.Unchanged)
		require.Equal(t, 1, w.count("UpgradeStartPreCache"))
	})
	require.False(t, w.hasPreCacheJob())
	require.Equal(t, contract.UpgradeStateIdle, w.cluster("4.19.3").Report.State)

	w.fault("pre-cache", "no-space")
	w.upgrade(preCacheOnly, func() {
		w.after(time.Minute)
		require.True(t, w.is(contract.UpgradePrepared, "has the images already").Unchanged)
	})
	w.upgrade(`{"to":"4.19.3","preCache":{"images":["app:1"]}}`, func() {
		w.after(time.Hour)
		w.is(contract.UpgradeFailed, "lacks disk space")
	})
	w.upgrade(preCachedUpgrade, func() {
		w.after(upgradeRun)
		w.is(contract.UpgradeCompleted)
	})
	w.upgrade(`{"to":"4.19.3","action":"prepare","preCache":{"exclude":["aws"]}}`, func() {
		w.after(time.Minute)
		w.is(contract.UpgradePrepared, "has the images already")
	})
}

func TestASiteWhosePreCacheFailsIsNotUpgradedAndKeepsNoJob(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct{ fault, request string }{
		"12 GiB are free below the kubelet's threshold of 85%, and 35 are required": {"no-space", preCachedUpgrade},

		"62 GiB are free":                      {"", `{"to":"4.19.3","preCache":{"space":"70GiB"}}`},
		"content:7 could not be pulled":        {"pull", preCachedUpgrade},
		"had not finished after 5m0s":          {"", `{"to":"4.19.3","preCache":{},"deadlines":{"prepare":"5m"}}`},
		"had not finished after 20m0s":         {"job-image", `{"to":"4.19.3","preCache":{},"deadlines":{"prepare":"20m"}}`},
		"present channel does not list 4.20.2": {"", `{"to":"4.20.2","via":"4.19.3","channel":"eus-4.20","preCache":{}}`},
	} {
		w := newUpgradeWorld(t, upgradeSingleNode)
		w.fault("pre-cache", c.fault)
		w.upgrade(c.request, func() {
			w.after(time.Hour)
			status, err := json.Marshal(w.is(contract.UpgradeFailed, "the pre-cache failed, so the cluster was not upgraded", want))
			require.NoError(t, err)
			require.NotContains(t, string(status), "sandbox-token")
			require.Zero(t, w.count("UpgradeRequestUpdate")+w.count("UpgradeSetChannel"))
		})
		require.False(t, w.hasPreCacheJob(), want)
	}
}

func TestAPreCacheNeedsASingleNode(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeWithWorkers)
	w.upgrade(preCachedUpgrade, func() {
		w.after(time.Minute)
		w.is(contract.UpgradeFailed, "the cluster has 5")
	})
}

func TestEachReleaseOfTwoHopsIsPreCachedBeforeTheFirstChange(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeSingleNode)
	w.lost = "UpgradeStartPreCache"
	w.upgrade(`{"to":"4.20.2","image":"release:4.20.2","force":true,"via":"4.19.3","action":"prepare","preCache":{}}`, func() {
		w.after(time.Hour)
		w.is(contract.UpgradePrepared)
		require.Equal(t, 2, w.count("UpgradeRecordPreCache"))
	})
	require.False(t, w.hasPreCacheJob())
}

func TestAnAbortedPreCacheIsDeletedOrSaysThatItRemainsAndTheNextOneDeletesIt(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeSingleNode, "pre-cache", "job-image")
	w.upgrade(preCachedUpgrade, func() {
		w.after(5 * time.Minute)
		w.is(contract.UpgradePreparing, "its pod has not started: ImagePullBackOff")
		w.signal(contract.CommandAbort, nil)
		w.after(time.Minute)
		w.is(contract.UpgradeAborted, "no update had been requested; the images that were pulled stay")
	})
	require.False(t, w.hasPreCacheJob())

	w.fault("pre-cache", "hold")
	w.upgrade(`{"to":"4.18.6","preCache":{}}`, func() {
		w.after(time.Hour)
		w.offline(true)
		w.signal(contract.CommandAbort, nil)
		w.after(time.Hour)
		w.is(contract.UpgradeAborted, "PRIVILEGED JOB MAY REMAIN: delete the cluster's namespace ztpflow-pre-cache")
	})
	w.offline(false)
	w.fault("pre-cache", "")
	require.True(t, w.hasPreCacheJob())

	// A real namespace takes a while to go.
	leaving := true
	w.tamper = func(_ wire.Query, r *wire.Reading) {
		if leaving && r.PreCache.State == wire.PreCacheAbsent {
			r.PreCache.State, r.Fingerprint.Stage = wire.PreCacheLeaving, "leaving"
		}
	}
	w.upgrade(preCacheOnly, func() {
		w.after(time.Hour)
		w.is(contract.UpgradePreparing, "stalled: the namespace of an earlier pre-cache is still being deleted")
		leaving = false
		w.touch()
		w.after(time.Hour)
		w.is(contract.UpgradePrepared, "has pulled")
	})
	require.False(t, w.hasPreCacheJob())
}

func TestAPreCacheByPoliciesNeedsNoVersionButAnImageForItsJob(t *testing.T) {
	t.Parallel()
	w := newUpgradeWorld(t, upgradeSingleNode, "not-upgradeable", "storage")
	plan := wire.PreCachePlan{Catalogs: []string{"index:1"}, Operators: []string{"ptp:stable"}}
	w.play = playing(w.play, "UpgradePlanPreCache", &plan)
	const request = `{"action":"prepare","preCache":{"policies":["operators"]}}`
	w.upgrade(request, func() {
		w.after(time.Minute)
		w.is(contract.UpgradeFailed, "name that image with --pre-cache-image")
	})
	plan.JobImage = "talm/pre-cache:1"
	w.upgrade(request, func() {
		w.after(time.Hour)
		s := w.is(contract.UpgradePrepared, "has pulled")
		require.Empty(t, s.Findings)
		require.Equal(t, "4.18.5", s.Target)
	})
}

type player = func(ctx workflow.Context, name string, input []byte) (any, error)

// playing gives one activity a result of the test's own.
func playing(others player, activity string, result any) player {
	return func(ctx workflow.Context, name string, input []byte) (any, error) {
		if name == activity {
			return result, nil
		}
		return others(ctx, name, input)
	}
}
