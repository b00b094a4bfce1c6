package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestAnAcceptMustNameTheSiteAndTheOneThatItReplaces(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		require.ErrorContains(t, w.update(contract.CommandAccept, w.acceptance()), "holds no change")
		w.push(harmful)
		require.ErrorContains(t, w.update(contract.CommandAccept, nil), "confirmation is missing")
		require.ErrorContains(t, w.update(contract.CommandAccept, w.confirmation()), "--replaces bergen")
		require.ErrorContains(t, w.update(contract.CommandAccept, contract.Command{Confirm: "oslo", Replaces: []string{"bodo"}}), "--replaces bergen")
		require.Empty(t, w.harmed)

		w.command(contract.CommandAccept, w.acceptance())
		require.Equal(t, []string{harmful}, w.harmed)
		require.Empty(t, w.is(contract.Ready).Unaccepted)
		require.Contains(t, w.recorded[len(w.recorded)-1].Text, "accept of: it wipes a machine")
	})
}

func TestAnAcceptHoldsForNoLaterContent(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Ready)
		w.push(harmful + "1")
		w.failing["Apply"] = 1000
		w.command(contract.CommandAccept, w.acceptance())
		w.push(harmful + "2")
		require.ErrorContains(t, w.update(contract.CommandAccept, w.acceptance()), "has a newer definition")
		w.failing["Apply"] = 0
		w.after(2 * time.Minute)
		w.push(harmful + "1")
		require.NotEmpty(t, w.status().Unaccepted, "nor for the same content when it comes back")
		require.Empty(t, w.harmed)
	})
}

func TestAnApprovedAcceptHoldsOnlyForWhatWasHeldThen(t *testing.T) {
	onGuarded(t, contract.Site("oslo"), true, func(w *world) {
		w.bringTo(contract.Ready)
		w.push(harmful + "1")
		w.refusesCommand(contract.CommandAccept, w.acceptance(), "needs an approval")
		early := w.approved(contract.CommandAccept, w.acceptance())
		w.push(harmful + "2")
		w.refusesCommand(contract.CommandAccept, early, "what it holds back has changed")
		w.command(contract.CommandAccept, w.approved(contract.CommandAccept, w.acceptance()))
		require.Equal(t, []string{harmful + "2"}, w.harmed)
	})
}

func TestAReprovisionNeedsAConfirmation(t *testing.T) {
	onSite(t, func(w *world) {
		w.bringTo(contract.Deprovisioned)
		w.command(contract.CommandReprovision, contract.Command{})
		require.Contains(t, w.is(contract.Deprovisioned).Refusal.Reason, "confirmation is missing")
	})
}
