package starter

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
)

var oslo = contract.Status{Summary: contract.Summary{UnitID: contract.Site("oslo")}}

// lastCommand returns the payload of the last update.
func (f *fakeTemporal) lastCommand(t *testing.T) (payload contract.Command) {
	for _, call := range f.recorded() {
		if strings.HasPrefix(call, "update ") {
			require.NoError(t, json.Unmarshal([]byte(call[strings.Index(call, "{"):]), &payload))
		}
	}
	return payload
}

func TestTheAuthenticatedNameReplacesTheDeclaredOneAndIsVouchedFor(t *testing.T) {
	for _, c := range []struct {
		path, fields string
		terms        auth.Terms
	}{
		{"sites/oslo/pause", `"approval":"stale",`, auth.TermsFor("site/oslo", "pause", contract.Command{})},
		{"sites/oslo/deprovision", `"confirm":"oslo",`, auth.TermsForDestructive(oslo, "deprovision", contract.Command{Confirm: "oslo"})},
		{"upgrades/oslo/start", `"to":"4.19.3",`, auth.TermsFor("site/oslo", "upgrade", contract.UpgradeRequest{To: "4.19.3"})},
		{"upgrades/oslo/abort", "", auth.TermsFor("upgrade/oslo", "abort", contract.UpgradeCommand{})},
		{"rollouts/spring/set-concurrency", `"concurrency":5,`, auth.TermsFor("rollout/spring", "set-concurrency", contract.RolloutCommand{Concurrency: 5})},
	} {
		fake := &fakeTemporal{}
		status, body := exchange(t, fake.guardedAPI(), "POST /api/v1/"+c.path, strings.NewReader(`{`+c.fields+`"by":"the boss"}`), as(contract.RoleDeprovision))
		require.Equal(t, http.StatusOK, status, body)
		sent := fake.lastCommand(t)
		grant, err := auth.Keys{approvalKey}.Verify(sent.Approval, c.terms, time.Now())
		require.NoError(t, err, c.path)
		require.Equal(t, []string{"the-deprovision", "the-deprovision"}, []string{sent.By, grant.By}, c.path)
	}
}

func TestAnApprovalIsIssuedAndNothingIsSent(t *testing.T) {
	fake := &fakeTemporal{}
	status, body := exchange(t, fake.guardedAPI(), "POST /api/v1/sites/oslo/approve-remove-node", strings.NewReader(`{"confirm":"worker-2","reason":"retired"}`), as(contract.RoleDeprovision))
	require.Equal(t, http.StatusOK, status, body)
	require.Equal(t, []string{"query site/oslo status"}, fake.calls)

	var issued contract.Approval
	require.NoError(t, json.Unmarshal([]byte(body), &issued))
	require.Equal(t, []string{"site/oslo", "remove-node", "worker-2"}, []string{issued.Workflow, issued.Signal, issued.Payload.Confirm})
	keys, terms := auth.Keys{approvalKey}, auth.TermsForDestructive(oslo, "remove-node", issued.Payload)
	_, err := keys.Verify(issued.Payload.Approval, terms, issued.Expires.Add(-time.Second))
	require.NoError(t, err)
	_, err = keys.Verify(issued.Payload.Approval, terms, time.Now().Add(10*time.Minute))
	require.ErrorContains(t, err, "expired")
}

func TestNoApprovalWithoutACallerAKeyAndTheName(t *testing.T) {
	anonymous, keyless := guardedOptions(), guardedOptions()
	anonymous.Authenticate, keyless.ApprovalKeys = nil, nil
	for _, c := range []struct {
		options       HandlerOptions
		confirm, want string
	}{
		{anonymous, "oslo", "no authentication"},
		{keyless, "oslo", "no key"},
		{guardedOptions(), "", "is missing"},
		{guardedOptions(), "bergen", "not this unit's name"},
	} {
		fake := &fakeTemporal{}
		handler, body := NewHandler(NewClient(fake), c.options), `{"confirm":"`+c.confirm+`"}`
		_, answer := exchange(t, handler, "POST /api/v1/sites/oslo/approve-deprovision", strings.NewReader(body), as(contract.RoleDeprovision))
		require.Contains(t, answer, c.want)
		if c.confirm == "oslo" {
			exchange(t, handler, "POST /api/v1/sites/oslo/deprovision", strings.NewReader(body), as(contract.RoleDeprovision))
			require.Equal(t, "oslo", fake.lastCommand(t).Confirm)
			require.Empty(t, fake.lastCommand(t).Approval)
		}
	}
}

func TestARolloutIsStartedInTheAuthenticatedName(t *testing.T) {
	fake := &fakeTemporal{}
	status, body := exchange(t, fake.guardedAPI(), "POST /api/v1/rollouts/start", strings.NewReader(rolloutBody), as(contract.RoleOperate))
	require.Equal(t, http.StatusOK, status, body)
	var input contract.RolloutInput
	require.NoError(t, json.Unmarshal([]byte(fake.calls[0][strings.Index(fake.calls[0], "{"):]), &input))
	grant, err := auth.Keys{approvalKey}.Verify(input.Approval, auth.TermsFor("rollout/r", contract.WorkflowRollout, input.Request), time.Now())
	require.NoError(t, err)
	require.Equal(t, "the-operate", grant.By)
}
