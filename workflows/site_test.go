package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

// livePhases are those of a site that has not been confirmed away.
var livePhases = []contract.Phase{
	contract.Pending, contract.Blocked, contract.Installing, contract.Configuring, contract.Ready, contract.Failed, contract.PendingDeprovision,
}

var teardownPhases = []contract.Phase{contract.Detaching, contract.Deleting, contract.Deprovisioned}

func inEach(t *testing.T, phases []contract.Phase, script func(*testing.T, *world, contract.Phase)) {
	for _, phase := range phases {
		t.Run(string(phase), func(t *testing.T) {
			onSite(t, func(w *world) {
				w.bringTo(phase)
				script(t, w, phase)
			})
		})
	}
}

func TestSiteGoesFromACommitToReady(t *testing.T) {
	onSite(t, func(w *world) {
		w.policies = []string{"first", "second"}
		w.push("v1")
		require.Equal(t, "commit1", w.is(contract.Installing, "waiting for the hosts").Commit)
		w.reach(wire.StageInstalling, "writing the image")
		w.is(contract.Installing, "writing the image")
		w.reach(wire.StageImporting, "waiting for the ManagedCluster")
		w.is(contract.Installing, "ManagedCluster")

		w.install.Version = "4.18.2"
		w.reach(wire.StageAvailable, "")
		for _, policy := range []string{"first", "second"} {
			w.is(contract.Configuring, policy)
			require.Equal(t, policy, w.enforced)
			w.policies = w.policies[1:]
			w.wake()
		}
		status := w.is(contract.Ready)
		require.Equal(t, "4.18.2", status.Version)
		require.False(t, status.Busy)
		require.Empty(t, w.enforced)
		require.True(t, w.install.Configured)
		require.Equal(t, 1, w.count("Apply"))
	})
}

func TestAParkedSiteCostsNothing(t *testing.T) {
	inEach(t, []contract.Phase{contract.Ready, contract.Failed, contract.PendingDeprovision, contract.Deprovisioned},
		func(t *testing.T, w *world, phase contract.Phase) {
			calls, timers := len(w.calls), 0
			w.env.SetOnTimerFiredListener(func(string) { timers++ })
			w.after(400 * 24 * time.Hour)
			require.Empty(t, w.since(calls))
			require.Zero(t, timers)
			require.False(t, w.is(phase).Stalled)
		})
}

func TestABlockedSiteGoesOnWhenItsPrerequisiteArrives(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Blocked)
		w.wake()
		w.is(contract.Blocked, "Secret oslo/pull")
		require.Equal(t, 1, w.count("Apply"), "a wake that brings nothing applies nothing")
		w.missing = ""
		w.wake()
		w.is(contract.Installing)
	})
}

func TestWhatTheHubRefusesIsTriedAgain(t *testing.T) {
	onSite(t, func(w *world) {
		w.missing, w.refuses = "the hub refuses SealedSecret oslo/bmc: forbidden", true
		w.push("v1")
		w.after(time.Hour)
		w.is(contract.Blocked, "forbidden")
		require.Less(t, w.count("Apply"), 25, "the attempts back off")
		w.missing = ""
		w.after(lastRefusedRetry + moment)
		w.is(contract.Installing)
	})
}

func TestADeadlineMarksAWaitStalledAndLateSuccessCounts(t *testing.T) {
	for phase, deadline := range map[contract.Phase]time.Duration{
		contract.Blocked: testDeadlines.Blocked, contract.Installing: testDeadlines.Install, contract.Configuring: testDeadlines.Policy,
		contract.Detaching: testDeadlines.Teardown, contract.Deleting: testDeadlines.Teardown,
	} {
		inEach(t, []contract.Phase{phase}, func(t *testing.T, w *world, phase contract.Phase) {
			since := w.status().WaitingSince
			require.False(t, since.IsZero())
			w.after(deadline - 2*moment)
			require.False(t, w.is(phase).Stalled)
			w.after(3 * moment)
			require.True(t, w.is(phase).Stalled)
			w.after(72 * time.Hour)
			require.Equal(t, since, w.is(phase).WaitingSince)

			w.missing, w.policies, w.stuck, w.install.Stage = "", nil, "", wire.StageAvailable
			w.wake()
			require.Contains(t, []contract.Phase{contract.Ready, contract.Deprovisioned}, w.status().Phase)
			require.False(t, w.status().Stalled)
		})
	}
}

func TestAFailedSiteResumesIfTheHubRecovers(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Failed)
		w.command(contract.CommandRetry, contract.Command{})
		require.Equal(t, 2, w.count("Apply"))
		w.is(contract.Failed, "the disk is too slow")
		w.reach(wire.StageInstalling, "writing the image")
		w.is(contract.Installing)
	})
}

func TestANewRevisionInterruptsAnyWait(t *testing.T) {
	inEach(t, livePhases, func(t *testing.T, w *world, _ contract.Phase) {
		w.push("v2")
		require.Equal(t, "v2", w.applied)
		require.Equal(t, "v2", w.status().Digest)
		require.False(t, w.status().Busy)
	})
}

func TestARevisionThatArrivesDuringAnApplyIsAppliedToo(t *testing.T) {
	onSite(t, func(w *world) {
		w.slow["Apply"] = time.Minute
		w.push("v1")
		w.push("v2")
		w.after(time.Minute)
		require.True(t, w.status().Busy)
		w.after(time.Minute)
		require.Equal(t, "v2", w.applied)
		require.False(t, w.status().Busy)
	})
}

func TestALateOrRepeatedRevisionChangesNothing(t *testing.T) {
	onSite(t, func(w *world) {
		old, removal := w.revision("v1"), w.removal()
		w.after(time.Minute)
		w.push("v2")
		w.send(old)
		w.send(removal)
		w.push("v2")
		w.is(contract.Installing)
		require.Equal(t, "v2", w.applied)
		require.Equal(t, 1, w.count("Apply"))
	})
}

func TestASecondRepositoryIsRefusedUntilTheFirstLetsGo(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		other := func(r contract.Revision) contract.Revision { r.Repo = "lab"; return r }
		w.send(other(w.revision("theirs")))
		require.Contains(t, w.status().Refusal.Reason, "belongs to repository fleet")
		w.send(other(w.removal()))
		w.is(contract.Ready)
		require.Equal(t, "v1", w.applied)

		w.send(w.removal())
		w.send(other(w.revision("theirs")))
		require.Equal(t, "lab", w.is(contract.Ready).Repo)
	})
}

func TestABadOrUnreadableRevisionOnlyMakesASiteStale(t *testing.T) {
	phases := []contract.Phase{contract.Blocked, contract.Installing, contract.Configuring, contract.Ready, contract.Failed}
	inEach(t, phases, func(t *testing.T, w *world, phase contract.Phase) {
		for _, revision := range []func() contract.Revision{w.unreadable, func() contract.Revision { return w.revision(badDigest) }} {
			w.send(revision())
			status := w.is(phase)
			require.True(t, status.Stale)
			require.False(t, status.Busy)
			require.Equal(t, "oslo.yaml", status.Problems[0].File)
			require.Equal(t, "commit1", status.Commit)
		}
		w.push("v1")
		require.False(t, w.is(phase).Stale)
	})
}

func TestAStaleSiteGoesOnWithItsLastGoodRevision(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Blocked)
		w.push(badDigest)
		w.missing = ""
		w.wake()
		require.True(t, w.is(contract.Installing).Stale)
		require.Equal(t, "v1", w.applied)
	})
}

func TestRemovalFromGitDeletesNothing(t *testing.T) {
	phases := []contract.Phase{contract.Blocked, contract.Installing, contract.Configuring, contract.Ready, contract.Failed}
	inEach(t, phases, func(t *testing.T, w *world, phase contract.Phase) {
		w.send(w.removal())
		w.after(90 * 24 * time.Hour)
		w.is(contract.PendingDeprovision, "--confirm oslo")
		require.Empty(t, w.enforced)
		w.send(w.unreadable())
		w.is(contract.PendingDeprovision)

		w.push("v1")
		w.is(phase)
		require.Zero(t, w.count("Entomb")+w.count("Detach")+w.count("Delete"))
	})
}

func TestARemovedUnitWithNothingOnTheHubJustEnds(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Pending)
		w.send(w.removal())
		require.True(t, w.ended)
		require.Nil(t, w.ledger.Tombstone)
	})
}

func TestAPausedSiteChangesNothingUntilResumed(t *testing.T) {
	inEach(t, livePhases, func(t *testing.T, w *world, _ contract.Phase) {
		require.NoError(t, w.update(contract.CommandPause, contract.Command{}))
		w.after(moment)
		require.Empty(t, w.enforced)
		calls := len(w.calls)
		w.missing = ""
		w.push("v2")
		w.wake()
		require.ErrorContains(t, w.update(contract.CommandRetry, nil), "paused")
		require.NotContains(t, w.since(calls), "Apply")
		require.Empty(t, w.enforced)
		require.True(t, w.status().Paused)
		require.False(t, w.status().Busy)

		w.signal(contract.CommandResume, nil)
		w.after(moment)
		require.Equal(t, "v2", w.applied)
	})
}

func TestPauseAndResumeThatArriveTogetherAreTakenByTurns(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.env.SignalWorkflowSkippingWorkflowTask(contract.CommandPause, nil)
		w.command(contract.CommandResume, contract.Command{})
		require.False(t, w.status().Paused)

		w.command(contract.CommandPause, contract.Command{})
		w.env.SignalWorkflowSkippingWorkflowTask(contract.CommandResume, nil)
		w.command(contract.CommandPause, contract.Command{})
		require.True(t, w.status().Paused)
	})
}

func TestAFailingStepIsNamedAndNeverDropped(t *testing.T) {
	for _, activity := range []string{"Enrol", "Apply", "Observe", "AwaitPolicies", "Enforce", "MarkConfigured"} {
		t.Run(activity, func(t *testing.T) {
			onSite(t, func(w *world) {
				w.failing[activity], w.install.Stage = 100, wire.StageAvailable
				if activity == "Enforce" {
					w.policies = []string{"first"}
				}
				w.push("v1")
				w.wake()
				require.Contains(t, w.status().Message, "the hub is down")
				w.after(3 * time.Hour)
				require.Zero(t, w.failing[activity])
				w.policies = nil
				w.wake()
				require.Empty(t, w.is(contract.Ready).Error)
			})
		})
	}
}

func TestAReadySiteStaysReadyAndEnforcesNothing(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		calls := len(w.calls)
		w.policies, w.install.Configured = []string{"edited"}, false
		w.reach(wire.StageImporting, "the lease has lapsed")
		w.is(contract.Ready, "the lease has lapsed")
		w.missing = "Secret oslo/pull does not exist"
		w.push("v2")
		require.Equal(t, []string{w.missing}, w.is(contract.Ready).Held)
		require.NotContains(t, w.since(calls), "Enforce")
	})
}

func TestAClusterWithZtpDoneIsReadyWithNothingEnforced(t *testing.T) {
	onSite(t, func(w *world) {
		w.policies, w.missing = []string{"first"}, "ClusterImageSet old does not exist"
		w.install = wire.Install{Stage: wire.StageImporting, Configured: true}
		w.push("v1")
		w.is(contract.Ready)
		require.Equal(t, []string{"Enrol", "Apply"}, w.calls)
	})
}

func TestZtpDoneFromSomebodyElseEndsEnforcement(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Configuring)
		w.install.Configured = true
		w.wake()
		w.is(contract.Ready)
		require.Empty(t, w.enforced)
	})
}

func TestAnInstalledSiteWhoseObjectsVanishIsNotInstalledAgain(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.reach(wire.StageAbsent, "ClusterDeployment oslo/oslo does not exist")
		w.push("v2")
		w.is(contract.Blocked, "ClusterDeployment")
	})
}

func TestContinueAsNewKeepsThePhaseAndItsClock(t *testing.T) {
	inEach(t, append(livePhases, teardownPhases...), func(t *testing.T, w *world, _ contract.Phase) {
		before, applies := w.status(), w.count("Apply")
		w.continueAsNew(contract.SignalWake, nil)
		w.after(moment)
		require.Equal(t, 2, w.runs)
		require.Equal(t, before, w.status())
		require.Equal(t, applies, w.count("Apply"))
	})
}

func TestContinueAsNewLosesNoPendingSignal(t *testing.T) {
	inEach(t, livePhases, func(t *testing.T, w *world, _ contract.Phase) {
		w.env.SignalWorkflowSkippingWorkflowTask(contract.CommandDeprovision, contract.Command{Confirm: "bergen"})
		w.continueAsNew(contract.SignalRevision, w.revision("v2"))
		w.after(moment)
		require.Equal(t, "v2", w.applied)
		require.Contains(t, w.status().Refusal.Reason, "bergen")

		w.env.SignalWorkflowSkippingWorkflowTask(contract.SignalRevision, w.revision("v3"))
		w.continueAsNew(contract.CommandDeprovision, w.confirmation())
		w.after(moment)
		w.is(contract.Deprovisioned)
		require.Equal(t, 3, w.runs)
	})
}

func TestCancellingASiteDeletesNothing(t *testing.T) {
	inEach(t, livePhases, func(t *testing.T, w *world, _ contract.Phase) {
		calls := len(w.calls)
		w.env.CancelWorkflow()
		w.after(moment)
		require.True(t, w.ended)
		require.Empty(t, w.since(calls))
	})
}

func TestAnUpgradeAndADeprovisionExcludeEachOther(t *testing.T) {
	request := contract.UpgradeRequest{To: "4.19.3"}
	onSite(t, func(w *world) {
		w.bringTo(contract.Installing)
		require.ErrorContains(t, w.update(contract.CommandUpgrade, request), "only a Ready site")
		w.reach(wire.StageAvailable, "")
		require.NoError(t, w.update(contract.CommandUpgrade, request))
		w.after(moment)
		w.continueAsNew(contract.SignalUpgradeEnded, contract.UpgradeEnded{ID: "an earlier one"})
		w.after(moment)
		require.Equal(t, 1, w.count(contract.WorkflowUpgrade))
		require.ErrorContains(t, w.update(contract.CommandUpgrade, request), "already being upgraded")
		require.ErrorContains(t, w.update(contract.CommandDeprovision, w.confirmation()), "upgrade abort")

		w.signal(contract.SignalUpgradeEnded, contract.UpgradeEnded{ID: w.status().Upgrade})
		w.after(moment)
		w.stuck = contract.Detaching
		require.NoError(t, w.update(contract.CommandDeprovision, w.confirmation()))
		require.ErrorContains(t, w.update(contract.CommandUpgrade, request), "Detaching")
	})
}

func TestUsersTextStaysTextOnTheWorkflowsPage(t *testing.T) {
	page := unit.Details(contract.Status{Summary: contract.Summary{Phase: contract.Failed, Message: "[x](https://a.example) <b>\n# *y*"}}, "")
	require.Contains(t, page, `\[x\](https\://a.example) \<b\> \# \*y\*`)
}

func TestWhatTheHubRefusesOfAReadySiteIsTriedAgain(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.missing, w.refuses = "the hub refuses Secret oslo/extra: forbidden", true
		w.push("v2")
		w.missing = ""
		w.after(lastRefusedRetry + moment)
		require.Empty(t, w.is(contract.Ready).Held)
	})
}
