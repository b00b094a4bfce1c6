package dispatch

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestASiteThatIsBeingReinstalledIsNotCalledDeprovisioned(t *testing.T) {
	reason := ReasonNotTaken(contract.Status{Deprovision: &contract.Confirmation{Mode: contract.ModeReinstall}}, "").Reason
	require.Contains(t, reason, "reinstall")
	require.NotContains(t, reason, "deprovisioned")
}
