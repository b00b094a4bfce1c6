package workflows

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
	"github.com/ztpflow/ztpflow/workflows/internal/unit"
)

func TestADeprovisionInterruptsAnyWaitAndGoesInOrder(t *testing.T) {
	inEach(t, livePhases, func(t *testing.T, w *world, _ contract.Phase) {
		calls := len(w.calls)
		w.command(contract.CommandDeprovision, contract.Command{Confirm: "oslo", By: "ops", Reason: "lease ended"})
		record := w.is(contract.Deprovisioned, "keeps running").Deprovision
		require.Equal(t, []string{"Entomb", "Detach", "Delete", "Observe"}, w.since(calls))
		require.Equal(t, record, w.ledger.Tombstone)
		require.Equal(t, []string{"ops", "lease ended", "signal", "life1"}, []string{record.By, record.Reason, record.Via, record.Incarnation})
		require.NotEmpty(t, record.Commit)
		require.Empty(t, w.enforced)
	})
}

func TestAWrongOrMalformedConfirmationIsRefusedAndShown(t *testing.T) {
	raw := func(text string) any {
		return converter.NewRawValue(&commonpb.Payload{Metadata: map[string][]byte{"encoding": []byte("json/plain")}, Data: []byte(text)})
	}
	for reason, payload := range map[string]any{
		"is missing":             nil,
		`"bergen"`:               contract.Command{Confirm: "bergen"},
		`"Oslo"`:                 contract.Command{Confirm: "Oslo"},
		"is not delete, release": contract.Command{Confirm: "oslo", Mode: contract.ModeReinstall},
		"holds nothing":          contract.Command{Confirm: "oslo", Mode: contract.ModePrune},
		"bytes at most":          contract.Command{Confirm: "oslo", Reason: strings.Repeat("x", 2000)},
		"not a JSON object":      "oslo",
		`unknown field "mod"`:    json.RawMessage(`{"confirm":"oslo","mod":"release"}`),
		"cannot unmarshal":       json.RawMessage(`{"confirm":true}`),
		"invalid character":      raw(`{confirm: oslo}`),
		"more than one value":    raw(`{"confirm":"oslo"} {"mode":"release"}`),
	} {
		t.Run(reason, func(t *testing.T) {
			onSite(t, func(w *world) {
				w.bringTo(contract.Ready)
				require.ErrorContains(t, w.update(contract.CommandDeprovision, payload), reason)
				w.signal(contract.CommandDeprovision, payload)
				w.after(moment)
				require.Contains(t, w.is(contract.Ready).Refusal.Reason, reason)
				require.Nil(t, w.ledger.Tombstone)
			})
		})
	}
}

func TestATrailerConfirmsOnce(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		withTrailer := func() contract.Revision {
			removal := w.removal()
			removal.Trailer = &contract.Trailer{Commit: "abc", Author: "ops", Subject: "Close oslo"}
			return removal
		}
		w.send(withTrailer())
		record := w.is(contract.Deprovisioned).Deprovision
		require.Equal(t, []string{"trailer", "abc", "Close oslo"}, []string{record.Via, record.Commit, record.Reason})

		w.push("v1")
		w.command(contract.CommandReprovision, w.confirmation())
		w.send(withTrailer())
		w.is(contract.PendingDeprovision)
	})
}

func TestNothingIsAppliedAfterADeprovisionBegins(t *testing.T) {
	inEach(t, teardownPhases, func(t *testing.T, w *world, phase contract.Phase) {
		w.push("v2")
		w.command(contract.CommandRetry, contract.Command{})
		w.command(contract.CommandResume, contract.Command{})
		require.Error(t, w.update(contract.CommandPause, nil))
		require.NoError(t, w.update(contract.CommandDeprovision, w.confirmation()), "asking twice is harmless")
		require.False(t, w.is(phase).Busy)
		w.stuck = ""
		w.push("v3")
		w.is(contract.Deprovisioned, "only `reprovision`")
		require.Equal(t, 1, w.count("Apply"))
	})
}

func TestAStuckFinalizerIsNamed(t *testing.T) {
	inEach(t, teardownPhases[:2], func(t *testing.T, w *world, phase contract.Phase) {
		w.is(phase, "example.com/hold")
		require.ErrorContains(t, w.update(contract.CommandReprovision, nil), "only what is Deprovisioned")
	})
}

func TestATeardownFencesAnApplyInFlightAndWaitsForIt(t *testing.T) {
	onSite(t, func(w *world) {
		w.slow["Apply"] = 10 * time.Minute
		w.push("v1")
		w.continueAsNew(contract.CommandDeprovision, w.confirmation())
		w.after(moment)
		w.is(contract.Detaching, "already under way")
		require.NotNil(t, w.ledger.Tombstone)
		require.Zero(t, w.count("Detach"))
		w.after(10 * time.Minute)
		w.is(contract.Deprovisioned)
	})
}

func TestAWriteThatLandsAfterTheTeardownIsSweptUp(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Deprovisioned)
		w.late = true
		w.wake()
		require.False(t, w.late)
		w.is(contract.Deprovisioned)
	})
}

func TestATeardownOutlastsFailures(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.failing = map[string]int{"Entomb": 9, "Detach": 9, "Delete": 9}
		w.command(contract.CommandDeprovision, w.confirmation())
		w.is(contract.Detaching, "the hub is down")
		w.after(time.Hour)
		w.is(contract.Deprovisioned)
	})
}

func TestReleaseLeavesTheSiteOnTheHub(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.command(contract.CommandDeprovision, contract.Command{Confirm: "oslo", Mode: contract.ModeRelease})
		w.is(contract.Deprovisioned, "released")
		require.ErrorContains(t, w.update(contract.CommandDeprovision, w.confirmation()), "mode release")
		require.Equal(t, "v1", w.applied)
		w.command(contract.CommandReprovision, w.confirmation())
		w.is(contract.Ready)
	})
}

func TestReprovisionStartsANewIncarnation(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.command(contract.CommandDeprovision, w.confirmation())
		w.command(contract.CommandReprovision, w.confirmation())
		status := w.is(contract.Installing)
		require.Equal(t, "life2", status.Incarnation)
		require.Nil(t, status.Deprovision)
	})
}

func TestANewWorkflowGoesByTheTombstoneOnTheHub(t *testing.T) {
	for _, finished := range []bool{false, true} {
		onSite(t, func(w *world) {
			w.reincarnate()
			w.ledger.Tombstone = &contract.Confirmation{Mode: contract.ModeDelete, By: "ops", Incarnation: "life1"}
			w.ledger.Finished = finished
			w.push("v1")
			require.Equal(t, "ops", w.is(contract.Deprovisioned).Deprovision.By)
			require.Zero(t, w.count("Apply"))
			require.Equal(t, !finished, w.count("Delete") > 0)
		})
	}
}

// A reset gives a run an old state and replays its signals, while the hub has moved on.
func TestAReplayedConfirmationDeletesNothingOfALaterIncarnation(t *testing.T) {
	t.Run("reset to before the confirmation", func(t *testing.T) {
		onSite(t, func(w *world) {
			w.bringTo(contract.Ready)
			w.reincarnate()
			w.command(contract.CommandDeprovision, w.confirmation())
			status := w.is(contract.Ready)
			require.Contains(t, status.Refusal.Reason, "earlier provisioning")
			require.Equal(t, "life2", status.Incarnation)
			require.Zero(t, w.count("Detach"))
		})
	})
	t.Run("reset to the start", func(t *testing.T) {
		onSite(t, func(w *world) {
			w.env.SignalWorkflowSkippingWorkflowTask(contract.SignalRevision, w.revision("v1"))
			w.command(contract.CommandDeprovision, w.confirmation())
			require.Contains(t, w.is(contract.Installing).Refusal.Reason, "ledger")
		})
	})
	t.Run("reset into the teardown", func(t *testing.T) {
		onSite(t, func(w *world) {
			w.bringTo(contract.Detaching)
			w.reincarnate()
			w.install = wire.Install{Stage: wire.StageAvailable, Configured: true}
			w.continueAsNew(contract.SignalWake, nil)
			w.after(moment)
			w.is(contract.Ready)
			require.Zero(t, w.count("Delete"))
		})
	})
}

func TestADeprovisionedUnitEndsOnlyOnceGitHasDroppedIt(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Deprovisioned)
		w.send(w.removal())
		w.after(unit.Retention - time.Hour)
		require.False(t, w.ended)
		w.after(2 * time.Hour)
		require.True(t, w.ended)
	})
}

func TestATeardownGoesOnIfItsLedgerIsLost(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Detaching)
		w.ledger.Tombstone, w.stuck = nil, ""
		w.wake()
		w.is(contract.Deprovisioned)
		require.Equal(t, 1, w.count("Apply"))
	})
}

func TestADeprovisionThatOvertookAStepStillContinuesAsNew(t *testing.T) {
	onSite(t, func(w *world) {
		w.slow["Apply"], w.failing["Entomb"] = time.Minute, 20
		w.push("v1")
		w.command(contract.CommandDeprovision, w.confirmation())
		w.after(time.Minute)
		w.continueAsNew(contract.SignalWake, nil)
		w.after(moment)
		require.Equal(t, 2, w.runs)
		w.after(time.Hour)
		w.is(contract.Deprovisioned)
	})
}

func TestAConfirmationMustAnswerWhatTheHostsAskFor(t *testing.T) {
	wipe := func(wipe bool) contract.Command { return contract.Command{Confirm: "oslo", Wipe: &wipe} }
	for why, c := range map[string]struct {
		hazards wire.Hazards
		command contract.Command
	}{
		"asks for a wipe of node1": {wire.Hazards{WipeAsked: []string{"node1"}}, contract.Command{Confirm: "oslo"}},
		"cannot wipe":              {wire.Hazards{External: true}, wipe(true)},
		"protected-delete":         {wire.Hazards{Protected: true}, wipe(false)},
		"mode delete takes wipe":   {command: contract.Command{Confirm: "oslo", Mode: contract.ModeRelease, Wipe: new(true)}},
	} {
		onSite(t, func(w *world) {
			w.bringTo(contract.Ready)
			w.hazards = c.hazards
			w.wake()
			require.ErrorContains(t, w.update(contract.CommandDeprovision, c.command), why)
			require.Nil(t, w.ledger.Tombstone)
		})
	}
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.stuck = contract.Detaching
		w.command(contract.CommandDeprovision, wipe(true))
		require.True(t, w.ledger.Tombstone.Wipe)
		require.ErrorContains(t, w.update(contract.CommandDeprovision, w.confirmation()), "--wipe=false")
		w.command(contract.CommandDeprovision, wipe(false))
		require.False(t, w.ledger.Tombstone.Wipe)
		require.ErrorContains(t, w.update(contract.CommandDeprovision, wipe(true)), "without a wipe")
	})
}
