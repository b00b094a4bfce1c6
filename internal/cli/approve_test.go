package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
)

func TestApprovePrintsOnlyThePayload(t *testing.T) {
	issued := contract.Approval{Workflow: "policyset/ns/common", Signal: "deprovision", Payload: contract.Command{Confirm: "ns/common", Approval: "abc"}}
	posted := fakeServer(t, fakeScript{
		"POST /policysets/ns%2Fcommon/approve-deprovision": {issued},
		"POST /sites/oslo/approve-accept":                  {issued},
		"POST /sites/oslo/approve-reinstall":               {fakeError{http.StatusForbidden, "this needs the role deprovision"}},
	})
	got := execute(t, "approve", "deprovision", "policyset/ns/common", "--confirm", "ns/common", "--mode", "prune")
	require.Equal(t, `{"confirm":"ns/common","approval":"abc"}`+"\n", got.stdout, got.stderr)
	require.Equal(t, exitDone, execute(t, "approve", "accept", "oslo", "--confirm", "oslo", "--replaces", "bergen").status)
	require.Equal(t, []string{`{"confirm":"ns/common","mode":"prune"}`, `{"confirm":"oslo","replaces":["bergen"]}`}, posted())

	for args, want := range map[string]string{
		"pause oslo --confirm oslo":                         "use one of deprovision, reprovision, force, accept, reinstall, remove-node, move",
		"reinstall policyset/ns/common --confirm ns/common": "not a destructive command of a policy set",
		"deprovision ns/common --confirm ns/common":         "an id such as policyset/",
		"reprovision oslo --confirm oslo --replaces bergen": "--replaces is only for accept",
		"deprovision oslo":                                  "--confirm is missing",
		"force oslo --confirm oslo":                         "force needs --finalizer",
		"reinstall oslo --confirm oslo --mode release":      "--mode is only for deprovision",
		"reinstall oslo --confirm oslo":                     "needs the role deprovision",
	} {
		got := execute(t, strings.Fields("approve "+args)...)
		require.Contains(t, got.stderr, want)
		require.Empty(t, got.stdout)
		require.NotZero(t, got.status)
	}
}
