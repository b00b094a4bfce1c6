package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

func TestAnAbortReachesItsSitesAtOnceAndEndsWhenTheHubKnowsOfIt(t *testing.T) {
	f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 2})
	f.roll(func() {
		f.pass(time.Minute)
		f.hubDown = true
		f.command(contract.CommandAbort, contract.RolloutCommand{By: "kari"})
		f.pass(2 * time.Minute)
		require.Empty(t, f.underWay)
		f.is(contract.RolloutAborting, "to record that", "the hub does not answer")

		f.hubDown = false
		f.pass(2 * time.Minute)
		f.is(contract.RolloutAborted, "kari")
		require.Equal(t, contract.RolloutAborted, f.checkpoint.Ending)
		require.Equal(t, wire.Tally{Pending: 4, Failed: 2}, f.checkpoint.Board.Marks.Count())
	})
}

func TestARolloutDoesNotTakeItsOwnCheckpointForNews(t *testing.T) {
	f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 2})
	f.roll(func() {
		f.pass(time.Minute)
		f.failing = 2
		f.command(contract.CommandPause, none)
		paused := f.checkpoint
		require.True(t, paused.Paused)
		f.command(contract.CommandResume, none)
		f.send(wire.SignalCheckpoint, paused)
		f.pass(time.Minute)
		f.send(wire.SignalCheckpoint, paused)
		f.pass(time.Hour)
		require.Equal(t, "every site has succeeded", f.is(contract.RolloutCompleted).Message)
	})
}

// laterCheckpoint returns what the hub holds once a rollout of six sites has lived through a script.
func laterCheckpoint(t *testing.T, script func(*fleet)) (checkpoint wire.RolloutCheckpoint) {
	f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 2})
	f.roll(func() {
		f.pass(15 * time.Minute)
		script(f)
		f.pass(time.Hour)
		checkpoint = f.checkpoint
	})
	return checkpoint
}

func TestARestoredRolloutEndsAsItDid(t *testing.T) {
	for name, c := range map[string]struct {
		script    func(*fleet)
		replaced  bool
		outcome   contract.RolloutPhase
		succeeded int
	}{
		"aborted":   {script: func(f *fleet) { f.command(contract.CommandAbort, none) }, outcome: contract.RolloutAborted, succeeded: 2},
		"completed": {script: func(*fleet) {}, outcome: contract.RolloutCompleted, succeeded: 6},
		"replaced":  {script: func(*fleet) {}, replaced: true, outcome: contract.RolloutAborted},
	} {
		t.Run(name, func(t *testing.T) {
			known := laterCheckpoint(t, c.script)
			if c.replaced {
				known.ID += "0"
			}
			f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 2})
			f.roll(func() {
				f.pass(time.Minute)
				f.send(wire.SignalCheckpoint, known)
				f.pass(time.Hour)
				require.Equal(t, c.succeeded, f.is(c.outcome, "restored").Succeeded)
				require.Len(t, f.visits, 2)
				require.Equal(t, contract.SiteFailed, f.visits[siteName(0)][0].result, "the site was told to stop")
			})
		})
	}
}

func TestARestoredRolloutStaysPausedAndThenSkipsWhatWasDone(t *testing.T) {
	known := laterCheckpoint(t, func(f *fleet) { f.command(contract.CommandPause, none) })
	f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 2})
	f.roll(func() {
		f.pass(time.Minute)
		f.checkpoint = known
		f.send(wire.SignalCheckpoint, known)
		f.pass(time.Hour)
		require.Equal(t, 4, f.is(contract.RolloutPaused, "restored").Succeeded)

		f.command(contract.CommandResume, none)
		f.pass(time.Hour)
		require.NotContains(t, f.is(contract.RolloutCompleted).Message, "restored")
		require.Len(t, f.visits, 4)
	})
}

func TestAResumeCannotReviveARestoredRolloutThatWasAborted(t *testing.T) {
	known := laterCheckpoint(t, func(f *fleet) { f.command(contract.CommandAbort, none) })
	f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 2, Paused: true})
	f.roll(func() {
		f.pass(time.Minute)
		f.checkpoint = known
		f.command(contract.CommandResume, none)
		f.pass(time.Hour)
		f.is(contract.RolloutAborted, "restored")
		require.Empty(t, f.visits)
	})
}
