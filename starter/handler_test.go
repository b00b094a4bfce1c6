package starter

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
)

func TestRoutesReachTheirWorkflows(t *testing.T) {
	for _, c := range []struct{ target, body, call string }{
		{"GET /api/v1/sites?phase=ready", "", "list ExecutionStatus = 'Running' AND WorkflowType IN ('Site') AND ZtpPhase = 'Ready'"},
		{"GET /api/v1/policysets", "", "list ExecutionStatus = 'Running' AND WorkflowType IN ('PolicySet')"},
		{"GET /api/v1/sites/oslo", "", "query site/oslo status"},
		{"GET /api/v1/policysets/ns/common", "", "query policyset/ns/common status"},
		{"GET /api/v1/policysets/ns%2Fcommon", "", "query policyset/ns/common status"},
		{"GET /api/v1/resources/main/pause", "", "query resources/main/pause status"},
		{"POST /api/v1/resources/main/a/pause/resume", `{"by":"me"}`, `update resources/main/a/pause resume {"by":"me"}`},
		{"POST /api/v1/policysets/ns%2Fcommon/retry", "", `update policyset/ns/common retry {"by":"an API caller at 192.0.2.1:1234"}`},
		{"POST /api/v1/sites/oslo/deprovision", "\ufeff" + `{"confirm":"oslo","mode":"release","by":"me"}` + "\r\n", `update site/oslo deprovision {"confirm":"oslo","mode":"release","by":"me"}`},
		{"POST /api/v1/sites/oslo/preview", `{"confirm":"oslo"}`, `execute preview ztpflow Preview {"unit":{"kind":"site","name":"oslo"}}`},
		{"POST /api/v1/sync", `{"wait":true}`, `execute sync/main ztpflow Sync {"repo":"main","wait":true}`},
		{"GET /api/v1/repos", "", "query repo/main status"},
		{"GET /api/v1/repos/main", "", "query repo/main status"},
	} {
		fake := &fakeTemporal{}
		status, body := exchange(t, fake.api(), c.target, strings.NewReader(c.body))
		require.Equal(t, http.StatusOK, status, "%s: %s", c.target, body)
		require.Equal(t, c.call, fake.calls[len(fake.calls)-1])
	}
}

func TestEmptyListsAreArrays(t *testing.T) {
	handler := (&fakeTemporal{}).api()
	_, body := exchange(t, handler, "GET /api/v1/sites", nil)
	require.Equal(t, "[]", body)
	_, body = exchange(t, handler, "POST /api/v1/sites/oslo/preview", nil)
	require.JSONEq(t, `{"delete":[],"others":[]}`, body)
}

func TestBadRequestsNeverReachTemporal(t *testing.T) {
	const deprovision = "POST /api/v1/sites/oslo/deprovision"
	for _, c := range []struct {
		target, body string
		status       int
		want         string
	}{
		{deprovision, `{"confirm":"oslo","dryRun":true}`, 400, "unknown field"},
		{deprovision + "?dryRun=true", `{"confirm":"oslo"}`, 400, "no query parameter"},
		{deprovision, `{"confirm":12}`, 400, "cannot be a JSON number"},
		{deprovision, `{"confirm":"oslo"`, 400, "unexpected EOF"},
		{deprovision, `{"confirm":"oslo"}{}`, 400, "nothing after it"},
		{deprovision, `confirm=oslo`, 400, "must be a JSON object"},
		{deprovision, `null`, 400, "must be a JSON object"},
		{deprovision, `{"reason":"` + strings.Repeat("x", 64<<10) + `"}`, 413, "larger than 64 KiB"},
		{"POST /api/v1/policysets/ns/common/preview", `{"mode":"reinstall"}`, 400, "only a site"},
		{"POST /api/v1/sites/oslo/preview", `{"mode":"wipe"}`, 400, "is not a mode"},
		{"POST /api/v1/sites/oslo/revision", "", 404, "must end in a command"},
		{"POST /api/v1/sites/oslo", "", 404, "must end in a command"},
		{"GET /api/v1/sites?phase=Ready'%20OR%20'1'='1", "", 400, "is not a phase"},
		{"GET /api/v1/sites?phase=Ready&phase=Failed", "", 400, "more than once"},
		{"GET /api/v1/sites?fase=Ready", "", 400, "no query parameter"},
		{"GET /api/v1/sites/%ff", "", 400, "is not a name"},
		{"GET /api/v1/sites/a%00b", "", 400, "is not a name"},
		{"GET /api/v1/sites/" + strings.Repeat("x", 2000), "", 400, "is not a name"},
		{"POST /api/v1/sync", `{"revision":"HEAD"}`, 400, "is not a commit"},
		{"POST /api/v1/sync", `{"repo":"other"}`, 404, "use one of: main"},
		{"DELETE /api/v1/sites/oslo", "", 405, "takes only GET, HEAD"},
		{"GET /api/v1/sync", "", 405, "takes only POST"},
		{"GET /api/v2/sites", "", 404, "no such route"},
	} {
		fake := &fakeTemporal{}
		status, body := exchange(t, fake.api(), c.target, strings.NewReader(c.body))
		require.Equal(t, c.status, status, "%.80s: %s", c.target, body)
		require.Contains(t, body, c.want)
		require.Empty(t, fake.calls, c.target)
	}
}

func TestTemporalsErrorsHaveTheirStatus(t *testing.T) {
	for want, err := range map[int]error{
		404: serviceerror.NewNotFound("gone"),
		503: serviceerror.NewUnavailable("down"),
		504: context.DeadlineExceeded,
		500: errors.New("odd"),
	} {
		for _, target := range []string{"GET /api/v1/sites/oslo", "POST /api/v1/sites/oslo/pause", "POST /api/v1/sync"} {
			status, body := exchange(t, (&fakeTemporal{err: err}).api(), target, nil)
			require.Equal(t, want, status, "%s: %s", target, body)
		}
	}
}

func TestOnlyARefusalIsAConflictAndIsSignalled(t *testing.T) {
	fake := &fakeTemporal{updateErr: temporal.NewApplicationError("wrong name", contract.ErrorRefused)}
	status, body := exchange(t, fake.api(), "POST /api/v1/sites/oslo/deprovision", nil)
	require.Equal(t, http.StatusConflict, status)
	require.JSONEq(t, `{"error":"wrong name"}`, body)
	require.Contains(t, fake.calls[1], `signal site/oslo refused {"command":"deprovision","reason":"wrong name"`)

	fake = &fakeTemporal{updateErr: temporal.NewApplicationError("broken", "Other")}
	status, _ = exchange(t, fake.api(), "POST /api/v1/sites/oslo/deprovision", nil)
	require.Equal(t, http.StatusInternalServerError, status)
	require.Len(t, fake.calls, 1)
}

func TestOtherSitesAndHostNamesAreRefused(t *testing.T) {
	for header, want := range map[string]int{
		"Host: localhost:9000":          200,
		"Host: [::1]:8080":              200,
		"Origin: http://127.0.0.1:8080": 200,
		"Sec-Fetch-Site: none":          200,
		"Host: rebound.example.com":     403,
		"Host: localhost.example.com":   403,
		"Host: 127.0.0.1.example.com":   403,
		"Host: 0.0.0.0:8080":            403,
		"Origin: https://example.com":   403,
		"Origin: http://127.0.0.1:3000": 403,
		"Origin: null":                  403,
		"Sec-Fetch-Site: cross-site":    403,
		"Sec-Fetch-Site: same-site":     403,
	} {
		for _, target := range []string{"GET /api/v1/sites", "POST /api/v1/sites/oslo/pause"} {
			fake := &fakeTemporal{}
			status, _ := exchange(t, fake.api(), target, nil, header)
			require.Equal(t, want, status, "%s with %s", target, header)
			require.Equal(t, want == 200, len(fake.calls) > 0)
		}
	}
}

func TestWebhookHandlerServesNoRouteOfTheAPI(t *testing.T) {
	handler := NewWebhookHandler(NewClient(&fakeTemporal{}), HandlerOptions{Repos: []string{"main"}})
	for target, want := range map[string]int{
		"GET /healthz": 200, "GET /readyz": 200,
		"GET /api/v1/sites": 404, "POST /api/v1/sites/oslo/pause": 404, "POST /api/v1/sync": 404,
	} {
		status, _ := exchange(t, handler, target, nil, "Host: ztpflow.example.com")
		require.Equal(t, want, status, target)
	}
}

func TestWithoutItsRepoWorkflowAServerIsAliveButNotReady(t *testing.T) {
	handler := (&fakeTemporal{err: serviceerror.NewNotFound("gone")}).api()
	status, _ := exchange(t, handler, "GET /healthz", nil)
	require.Equal(t, http.StatusOK, status)
	status, _ = exchange(t, handler, "GET /readyz", nil)
	require.Equal(t, http.StatusServiceUnavailable, status)
}

// busyTemporal lets its first query time out.
type busyTemporal struct{ *fakeTemporal }

func (b busyTemporal) QueryWorkflow(ctx context.Context, id, run, query string, _ ...any) (converter.EncodedValue, error) {
	first := len(b.recorded()) == 0
	answer, err := b.fakeTemporal.QueryWorkflow(ctx, id, run, query)
	if first {
		return nil, serviceerror.NewDeadlineExceeded("no answer yet")
	}
	return answer, err
}

func TestAnOperationThatIsSlowToAnswerIsAskedAgain(t *testing.T) {
	rollout, err := NewClient(busyTemporal{&fakeTemporal{}}).GetRollout(t.Context(), "spring")
	require.NoError(t, err)
	require.Equal(t, "from the workflow", rollout.Message)
	upgrade, err := NewClient(busyTemporal{&fakeTemporal{}}).GetUpgrade(t.Context(), "oslo")
	require.NoError(t, err)
	require.Equal(t, "from the workflow", upgrade.Message)
}
