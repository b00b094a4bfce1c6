package starter

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter/internal/api"
)

// regions has a site in the north, one in the south, and one whose labels are unknown.
type regions struct{ fakeTemporal }

func siteIn(region string) *workflow.WorkflowExecutionInfo {
	run, summary := listedSite(region, contract.Ready), contract.Summary{UnitID: contract.Site(region), Phase: contract.Ready}
	if region != "unknown" {
		summary.Labels = map[string]string{"region": region}
	}
	run.Memo.Fields[contract.MemoStatus], run.Status = encoded(summary).GetPayloads()[0], enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	return run
}

func (f *regions) DescribeWorkflowExecution(ctx context.Context, id, run string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if site, ok := strings.CutPrefix(id, "site/"); ok {
		return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: siteIn(site)}, nil
	}
	return f.fakeTemporal.DescribeWorkflowExecution(ctx, id, run)
}

func asNorth(t *testing.T, role contract.Role, target, body string) (status int, answer, calls string) {
	fake, options := &regions{}, guardedOptions()
	fake.pages = [][]*workflow.WorkflowExecutionInfo{{siteIn("north"), siteIn("south"), siteIn("unknown")}}
	options.Authenticate = func(context.Context, string) (contract.Caller, error) {
		return contract.Caller{Name: "team", Grants: []contract.Grant{{Role: role, Selector: "region!=south"}}}, nil
	}
	status, answer = exchange(t, NewHandler(NewClient(fake), options), target, strings.NewReader(body), "Authorization: Bearer any")
	return status, answer, strings.Join(fake.recorded(), "\n")
}

func TestNoRouteReachesBeyondARegion(t *testing.T) {
	for _, route := range append((api.Server{}).Routes(), api.Route{Pattern: "GET /metrics"}) {
		named := wildcard.MatchString(route.Pattern)
		for _, name := range []string{"south", "unknown"} {
			target := wildcard.ReplaceAllString(route.Pattern, name)
			status, answer, calls := asNorth(t, contract.RoleDeprovision, target, "")
			switch path := strings.Split(route.Pattern+"//", "/")[3]; {
			case path == "openapi.json" || path == "repos" || path == "freezes" || strings.HasSuffix(target, "/runs") && path == "rollouts":
			case named || path == "hub" || path == "hubs" || strings.HasSuffix(target, "/metrics"):
				require.Equal(t, http.StatusForbidden, status, "%s: %s", target, answer)
				require.NotRegexp(t, "(?m)^(update|signal|execute)", calls, target)
			default:
				require.NotRegexp(t, `"(south|unknown)"`, answer, target)
			}
		}
	}
	_, answer, _ := asNorth(t, contract.RoleView, "GET /api/v1/sites", "")
	require.Contains(t, answer, `"north"`)
}

func TestWhatARegionsTeamMayDoToItsOwnSites(t *testing.T) {
	const rollout = `{"name":"r","policies":["p"],"maxConcurrency":1,`
	for _, c := range []struct {
		role         contract.Role
		target, body string
		status       int
		sent         string
	}{
		{contract.RoleOperate, "POST /api/v1/sites/north/pause", "", 200, "update site/north pause"},
		{contract.RoleView, "POST /api/v1/sites/north/pause", "", 403, ""},
		{contract.RoleReinstall, "POST /api/v1/sites/north/reinstall", `{"confirm":"north","reason":"new disk"}`, 200, "update site/north reinstall"},
		{contract.RoleReinstall, "POST /api/v1/sites/north/reinstall", `{"confirm":"north","reason":" "}`, 400, ""},
		{contract.RoleReinstall, "POST /api/v1/sites/north/approve-reinstall", `{"confirm":"north"}`, 400, ""},
		{contract.RoleReinstall, "POST /api/v1/sites/north/deprovision", `{"confirm":"north"}`, 403, ""},
		{contract.RoleDeprovision, "POST /api/v1/sites/north/deprovision", `{"confirm":"north","wipe":true}`, 400, ""},
		{contract.RoleReinstall, "POST /api/v1/upgrades/north/start", `{"to":"4.19.3","force":true}`, 403, ""},
		{contract.RoleOperate, "POST /api/v1/freezes/start", `{"reason":"storm"}`, 200, `"selectors":["region!=south"]`},
		{contract.RoleView, "POST /api/v1/rollouts/plan", rollout + `"selectors":["tier=a","tier=b"]}`, 200, `["tier=a,region!=south","tier=b,region!=south"]`},
		{contract.RoleOperate, "POST /api/v1/rollouts/plan", rollout + `"sites":["north","south"]}`, 403, ""},
		{contract.RoleOperate, "POST /api/v1/rollouts/start", rollout + `"sites":["north"],"upgrade":{"to":"4.19.3","force":true}}`, 403, ""},
		{contract.RoleReinstall, "POST /api/v1/rollouts/start", rollout + `"sites":["north"],"move":{"to":"south"}}`, 403, ""},
		{contract.RoleOperate, "POST /api/v1/rollouts/start", rollout + `"sites":["north"],"onStart":{"addLabels":{"region":"west"}}}`, 403, ""},
	} {
		status, answer, calls := asNorth(t, c.role, c.target, c.body)
		require.Equal(t, c.status, status, "%s %s: %s", c.target, c.body, answer)
		if require.Contains(t, calls, c.sent); c.sent == "" {
			require.NotRegexp(t, "(?m)^(update|signal|execute)", calls, c.target)
		}
	}
}
