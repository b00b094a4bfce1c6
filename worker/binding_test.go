package worker

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
)

func TestARebindStopsAWorkerWhoseHubNoLongerAnswers(t *testing.T) {
	old := contract.HubIdentity{Server: "https://hub.example.com", UID: "old"}
	b := &binding{log: zap.NewNop()}
	b.set(&contract.HubBinding{HubIdentity: old})
	require.NoError(t, b.admit(t.Context(), old, nil))
	_, allowed := b.verdict(old.Server)
	require.True(t, allowed)

	b.set(&contract.HubBinding{HubIdentity: contract.HubIdentity{Server: "https://restored.example.com", UID: "new"}})
	_, allowed = b.verdict(old.Server)
	require.False(t, allowed)
}
