package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// fromGit starts the rollout as its file's workflow does, and returns the function that commits an edit of the file.
func (f *fleet) fromGit() (commit func(edit func(*wire.Steering))) {
	origin, prepare := wire.OriginOf(f.request), f.prepare
	f.prepare = func() any {
		require.NoError(f.t, f.env.SetMemoOnStart(map[string]any{wire.MemoOrigin: origin}))
		return prepare()
	}
	return func(edit func(*wire.Steering)) {
		edit(&origin.Steering)
		f.signal(wire.SignalSteer, wire.Steer{Origin: origin, By: "kari@example.com"})
		f.pass(2 * time.Hour)
	}
}

func TestACommitChangesOnlyWhatItEdits(t *testing.T) {
	f := newFleet(t, 6, contract.RolloutRequest{MaxConcurrency: 1, Paused: true})
	f.fail(0)
	commit := f.fromGit()
	f.roll(func() {
		f.pass(time.Hour)
		f.signal(wire.SignalSteer, wire.Steer{Origin: wire.Origin{Content: "another"}})
		f.pass(time.Hour)
		require.Empty(t, f.visits)
		commit(func(s *wire.Steering) { s.Paused = false })
		f.is(contract.RolloutPaused, "the budget is 0")

		commit(func(s *wire.Steering) { s.Paused = true })
		commit(func(s *wire.Steering) { s.Paused = false })
		f.is(contract.RolloutPaused, "the budget is 0")

		f.command(contract.CommandPause, none)
		commit(func(s *wire.Steering) { s.Budget = "1" })
		require.Equal(t, 1, f.is(contract.RolloutPaused, "no site starts").Budget)
		require.Len(t, f.visits, 1)
		f.command(contract.CommandResume, none)
		f.pass(2 * time.Hour)
		require.Equal(t, 5, f.is(contract.RolloutFailed).Succeeded)
	})
}

func TestNoCommitGetsPastAFailedCanaryOrSignsOffInAdvance(t *testing.T) {
	for _, byOther := range []bool{false, true} {
		f := newFleet(t, 3, contract.RolloutRequest{MaxConcurrency: 1, Canaries: []string{siteName(0)}, Approval: true, ApprovalByOther: byOther})
		f.fail(0)
		commit := f.fromGit()
		f.roll(func() {
			f.pass(time.Hour)
			commit(func(s *wire.Steering) { s.Budget, s.ApprovedBy = "100%", "early" })
			require.NotNil(t, f.is(contract.RolloutPaused, "canary").Refusal)
			f.command(contract.CommandRetryFailed, none)
			commit(func(*wire.Steering) {})
			f.is(contract.RolloutAwaitingApproval)

			commit(func(s *wire.Steering) { s.ApprovedBy = "kari" })
			if byOther {
				require.Contains(t, f.is(contract.RolloutAwaitingApproval).Refusal.Reason, "rollout approve")
			} else {
				require.Contains(t, f.is(contract.RolloutCompleted).Approved.By, "kari@example.com")
			}
		})
	}
}
