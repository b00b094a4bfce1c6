package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func withCanary(request contract.RolloutRequest) contract.RolloutRequest {
	request.MaxConcurrency, request.Canaries, request.Approval = 2, []string{siteName(0)}, true
	return request
}

func TestAnEditAfterTheCanariesMeansCanariesAgain(t *testing.T) {
	for name, notice := range map[string]func(*fleet){
		"told":     func(f *fleet) { f.send(wire.SignalPolicies, nil) },
		"not told": func(f *fleet) { f.command(contract.CommandApprove, none) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, 5, withCanary(contract.RolloutRequest{}))
			f.roll(func() {
				f.pass(time.Hour)
				f.content = "b"
				notice(f)
				f.pass(time.Hour)
				f.is(contract.RolloutPaused, "ztp/p has changed between the commits commit-a and commit-b", "canaries first")
				require.Len(t, f.visits, 1)

				f.continueAsNew(contract.CommandResume, nil)
				f.pass(time.Hour)
				require.Equal(t, f.pin(), f.is(contract.RolloutAwaitingApproval).Policies)
				require.Len(t, f.visits, 1)
				require.Len(t, f.visits[siteName(0)], 2)
				f.command(contract.CommandApprove, none)
				f.pass(time.Hour)
				f.is(contract.RolloutCompleted)
			})
		})
	}
}

func TestARevertedEditNeedsNoCanariesAgain(t *testing.T) {
	f := newFleet(t, 3, withCanary(contract.RolloutRequest{}))
	f.roll(func() {
		f.pass(time.Hour)
		for _, f.content = range []string{"b", "a"} {
			f.send(wire.SignalPolicies, nil)
			f.pass(time.Minute)
		}
		require.Equal(t, contract.ReasonRolloutPaused, f.is(contract.RolloutPaused).Reason)
		f.command(contract.CommandResume, none)
		f.pass(time.Hour)
		f.is(contract.RolloutAwaitingApproval)
		require.Len(t, f.visits[siteName(0)], 1)
	})
}

func TestASuccessWithTheEarlierContentDoesNotCount(t *testing.T) {
	f := newFleet(t, 4, contract.RolloutRequest{MaxConcurrency: 2})
	f.roll(func() {
		f.pass(15 * time.Minute)
		f.content = "b"
		f.send(wire.SignalPolicies, nil)
		f.pass(time.Minute)
		f.command(contract.CommandResume, none)
		f.pass(2 * time.Hour)
		f.is(contract.RolloutCompleted)
		for site, visits := range f.visits {
			require.Equal(t, f.pin().Digest(), visits[len(visits)-1].pin, site)
		}
	})
}

func TestASkippedSiteIsNotTouchedAndASkippedCanaryProvesNothing(t *testing.T) {
	f := newFleet(t, 4, withCanary(contract.RolloutRequest{}))
	f.unplaced = []string{siteName(0), siteName(2)}
	f.roll(func() {
		f.pass(time.Hour)
		f.is(contract.RolloutPaused, "a canary was skipped")
		f.command(contract.CommandResume, none)
		f.is(contract.RolloutAwaitingApproval, "1 of the canaries did not succeed")
		f.command(contract.CommandApprove, none)
		f.pass(time.Hour)
		status := f.is(contract.RolloutCompleted, "2 succeeded, and 2 skipped")
		require.Equal(t, []contract.RolloutCause{{Cause: "have no policy", Sites: 2, Example: siteName(0)}}, status.Causes)
		require.Len(t, f.visits, 2)
	})
}

func TestTheHeadlineAndTheExampleAreThoseOfNow(t *testing.T) {
	f := newFleet(t, 3, contract.RolloutRequest{MaxConcurrency: 2, SiteTimeout: "100h"})
	f.behave = func(site string, _ int) (time.Duration, contract.SiteResult) {
		return map[string]time.Duration{siteName(0): 10 * time.Hour, siteName(1): 20 * time.Hour, siteName(2): 5 * time.Hour}[site], contract.SiteStalled
	}
	f.roll(func() {
		f.pass(90 * time.Minute)
		require.NotContains(t, f.is(contract.RolloutPaused, "1 site has failed or stalled").Message, "retry-failed")
		f.pass(time.Hour)
		require.Equal(t, siteName(0), f.is(contract.RolloutPaused, "2 sites have").Causes[0].Example)
		f.pass(10 * time.Hour)
		want := contract.RolloutCause{Cause: "stalled on storage", Sites: 1, Example: siteName(1), Message: "no quorum at " + siteName(1)}
		require.Equal(t, want, f.is(contract.RolloutPaused, "1 site has").Causes[0])
		f.pass(10 * time.Hour)
		f.is(contract.RolloutPaused, "have recovered")

		f.command(contract.CommandResume, none)
		f.pass(time.Hour)
		f.is(contract.RolloutRolling, "the 1 stalled")
		f.pass(5 * time.Hour)
		f.is(contract.RolloutCompleted)
	})
}

func TestTheStarterCannotGiveAnApprovalThatNeedsAnother(t *testing.T) {
	f := newFleet(t, 2, withCanary(contract.RolloutRequest{ApprovalByOther: true, By: "kari"}))
	f.roll(func() {
		f.pass(time.Hour)
		for _, by := range []string{"", "kari", " Kari ", "kari" + contract.SelfDeclaredMark} {
			require.ErrorContains(t, f.update(contract.CommandApprove, contract.RolloutCommand{By: by}), "someone", by)
			f.command(contract.CommandApprove, contract.RolloutCommand{By: by})
			f.is(contract.RolloutAwaitingApproval, "someone other")
		}
		require.NoError(t, f.update(contract.CommandApprove, contract.RolloutCommand{By: "ola", Reason: "looks fine"}))
		f.pass(time.Hour)
		approved := f.is(contract.RolloutCompleted).Approved
		require.Equal(t, []string{"ola" + contract.SelfDeclaredMark, "looks fine"}, []string{approved.By, approved.Reason})
	})
}

func TestASiteThatIsStillUpgradingAtAnAbortIsNotStalled(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.upgrade = contract.OperationReport{Result: contract.SiteRunning}
		op := w.operate("one", contract.OperationSteps{Upgrade: &contract.UpgradeRequest{To: "4.19.3"}})
		op.Cancel, w.upgrade.Finishing = true, true
		w.signal(contract.SignalOperation, op)
		w.after(2 * time.Hour)
		require.Equal(t, []contract.OperationReport{{ID: "one", Result: contract.SiteRunning, Finishing: true}}, w.reports)
	})
}
