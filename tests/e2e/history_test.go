package e2e

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// pauseOnRecord pauses a site, and waits for the writes that put that in its ledger and its history.
func pauseOnRecord(t *testing.T, e h.Env, site h.Site) {
	t.Helper()
	e.Run(t, "site", "pause", site.Name).OK(t)
	h.Await(t, "the pause to be on record", func() error {
		events := historyOf(t, e, site)
		return h.Want(slices.ContainsFunc(events, func(e contract.Event) bool { return e.Command == contract.CommandPause }), events)
	})
}

func TestResetToBeforeADeprovisionDeletesNothingOfTheNextInstall(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "rewound"}
	id := site.ID().String()
	e.Ready(t, site)
	reset := resetPoint(t, e, site.ID())
	require.NoError(t, e.Temporal(t).SignalWorkflow(t.Context(), id, "", contract.CommandDeprovision, contract.Command{Confirm: site.Name}))
	e.Await(t, site.ID(), contract.Deprovisioned)
	e.Run(t, "site", "reprovision", site.Name, "--confirm", site.Name).OK(t)
	second := e.Await(t, site.ID(), contract.Ready).Incarnation

	mark := e.Proxy.Mark()
	reset()

	e.Await(t, site.ID(), contract.Ready, func(s contract.Status) bool {
		return s.Incarnation == second && s.Refusal != nil && s.Refusal.Command == contract.CommandDeprovision
	})
	e.Proxy.RequireNone(t, mark, h.Writes, h.About(site.Name), h.Not(h.OfHistory))
}

func TestSiteCarriesOnInANewRunOnceItsHistoryIsLong(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "long-lived"}
	id := site.ID().String()
	e.Ready(t, site)
	before := e.Status(t, site.ID())
	temporal := e.Temporal(t)
	run := func() string {
		described, err := temporal.DescribeWorkflowExecution(t.Context(), id, "")
		require.NoError(t, err)
		require.Less(t, described.GetWorkflowExecutionInfo().GetHistoryLength(), int64(2000))
		return described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	}
	for first := run(); run() == first; {
		for range 20 {
			require.NoError(t, temporal.SignalWorkflow(t.Context(), id, "", contract.SignalWake, nil))
		}
	}
	require.Equal(t, before, e.Await(t, site.ID(), contract.Ready))

	e.Hub.Fault(t, site.Name, "spoke", "offline")
	e.Await(t, site.ID(), contract.Ready, h.Says("waiting for ManagedCluster"))
	e.Hub.ClearFault(t, site.Name, "spoke")
}

func TestHistoryHoldsEachAcceptedCommandOnceHoweverTheyCross(t *testing.T) {
	t.Parallel()
	e := h.Start(t, h.Options{})
	sites := make([]h.Site, 3)
	for i := range sites {
		sites[i] = h.Site{Name: fmt.Sprint("crossed-", i)}
		e.Repo.Add(t, sites[i])
	}
	e.Ready(t, h.Site{Name: "bystander"})
	for _, site := range sites {
		e.Await(t, site.ID(), contract.Ready)
	}
	fleet := starter.NewClient(e.Temporal(t))
	names := []string{contract.CommandPause, contract.CommandRetry, contract.CommandResume, contract.CommandPause, contract.CommandReinstall}
	answers := make([][40]error, len(sites))
	var senders sync.WaitGroup
	// Temporal takes ten updates of one workflow at a time, and has the senders of any more start over.
	const atOnce = 8
	for s, site := range sites {
		for first := range atOnce {
			senders.Go(func() {
				for i := first; i < len(answers[s]); i += atOnce {
					command := contract.Command{Confirm: site.Name, Reason: fmt.Sprint(i)}
					_, answers[s][i] = fleet.Command(t.Context(), site.ID(), names[i%len(names)], command)
				}
			})
		}
	}
	senders.Wait()

	for s, site := range sites {
		var accepted, unanswered, listed []string
		for i, err := range answers[s] {
			switch command := fmt.Sprint(names[i%len(names)], " ", i); {
			case errors.As(err, new(*client.WorkflowUpdateServiceTimeoutOrCanceledError)):
				unanswered = append(unanswered, command)
			case !errors.Is(err, starter.ErrRefused):
				require.NoError(t, err)
				accepted = append(accepted, command)
			}
		}
		require.NotEmpty(t, accepted, site.Name)
		e.Run(t, "site", "resume", site.Name, "--reason", "last").OK(t)
		h.Await(t, "the last command to be on record", func() error {
			listed = nil
			for _, event := range historyOf(t, e, site) {
				if event.Type == contract.EventCommand {
					listed = append(listed, event.Command+" "+event.Reason)
				}
			}
			return h.Want(slices.Contains(listed, "resume last"), listed)
		})
		// On a slow machine the client gives up on some. Each of those was accepted once, or not at all.
		accepted = append(accepted, slices.DeleteFunc(unanswered, func(command string) bool { return !slices.Contains(listed, command) })...)
		require.ElementsMatch(t, append(accepted, "resume last"), listed, site.Name)
	}
}
