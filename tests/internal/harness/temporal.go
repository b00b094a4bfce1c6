package harness

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/ztpflow/ztpflow/tests/need"
)

// Temporal returns a client of the server's Temporal, for what a person can do in its UI.
func (s *Stack) Temporal(t testing.TB) client.Client {
	t.Helper()
	c, err := client.Dial(s.temporalOptions())
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

// TemporalCLI runs Temporal's own command line against the server's Temporal.
func (s *Stack) TemporalCLI(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, nil, need.Program(t, "temporal"), append(args, "--address", s.TemporalAddress, "--namespace", s.TemporalNamespace)...)
}

// History returns the events of a workflow's latest run.
func (s *Stack) History(t testing.TB, workflowID string) []*history.HistoryEvent {
	t.Helper()
	events, err := eventsOf(t.Context(), s.Temporal(t), workflowID, "")
	require.NoError(t, err)
	return events
}

func (s *Stack) temporalOptions() client.Options {
	return client.Options{HostPort: s.TemporalAddress, Namespace: s.TemporalNamespace, Logger: slog.New(slog.DiscardHandler)}
}
