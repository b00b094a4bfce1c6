package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

// maxRolloutBody has room for contract.MaxRolloutNameBytes and the rest of a request.
const maxRolloutBody = 200 << 10

const view, operate, deprovision = contract.RoleView, contract.RoleOperate, contract.RoleDeprovision

// Routes returns every route that needs a role. An observer's routes are the same, but those that need Temporal refuse.
func (s Server) Routes() []Route {
	ofWorkflows := s.workflowRoutes()
	if s.Client == nil {
		for i := range ofWorkflows {
			ofWorkflows[i].answer = func(*http.Request, []byte) (any, error) { return nil, errObserving }
		}
	}
	return append(s.stateRoutes(), ofWorkflows...)
}

var errObserving = fleet.Errorf(fleet.ErrRefused,
	"this server only observes: it lists and shows units, whole and not by pages; for all else, start it without --observe")

func (s Server) stateRoutes() []Route {
	openAPI := sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON(s.OpenAPI) })
	routes := []Route{
		get("/openapi.json", "Read this description of the API.", func(*http.Request) (json.RawMessage, error) { return openAPI() }),
		get("/whoami", "Say who the caller is, and their role.",
			func(r *http.Request) (contract.Caller, error) { return auth.CallerOf(r.Context()), nil }),
		get("/outages", "List the parts that are out, each with since when. It needs no worker.",
			func(r *http.Request) ([]contract.Outage, error) { return s.State.Outages(r.Context()), nil }),
		get("/repos", "List the repositories.", plain(s.listRepos)),
		get("/repos/{name}", "Read a repository's status.", byName(s.getRepo)),
		post("/sync", operate, "Look at Git now. A sync that ran and failed is a 200 with `error` set.", byBody(s.sync)).withoutTimeout(),
	}
	for _, base := range unitBases {
		list := func(r *http.Request) ([]contract.Summary, error) {
			return s.State.List(r.Context(), filterOf(base.kind, r.URL.Query()))
		}
		routes = append(routes,
			asCSV(get(base.path, "List the units of this kind, sorted by name. It can be a moment behind their status.",
				list, filtersAnd("labels")...), unitsCSV),
			get(base.path+"/{name}", "Read a unit's status.", func(r *http.Request) (contract.Status, error) {
				return s.State.Get(r.Context(), contract.UnitID{Kind: base.kind, Name: nameIn(r)})
			}).forUnit(base.kind))
	}
	return routes
}

func (s Server) workflowRoutes() []Route {
	c := fleet.Guarded{Client: s.Client}
	routes := []Route{
		get("/units", "List one page of units, of 100 unless `limit` is set. `page` is the `next` of the page before.",
			s.listPage, filtersAnd("kind", "limit", "page")...),
		get("/sites/{name}/history", "List a site's commits, phases, upgrades and confirmations.", byName(c.History)),
		post("/sites/{name}/move/check", view, "Say what a move would copy, and what is in its way. It changes nothing.", c.CheckMove),
		get("/sites/{name}/policies", "List the policies on a site, in wave order, with their verdicts.", byName(c.Policies)),

		get("/hub", "Say which hub the fleet is bound to, and which hubs its workers refuse.", plain(c.Hub)).onHub(),
		get("/hubs", "List the hubs, each with its binding and its outages.", plain(c.Hubs)),
		post("/hubs/{name}/remove", deprovision, "Forget a hub that has no worker and no site. `confirm` is its name.", c.RemoveHub),
		post("/hub/rebind", deprovision, "Bind the fleet to a restored hub that a worker refuses. `confirm` is its UID.",
			byBody(c.Rebind)),

		get("/freezes", "List the freezes in force and to come, their overrides, and the latest changes.", plain(c.Freezes)),
		post("/freezes/start", operate, "Freeze sites at once.", byBody(c.Freeze)),
		post("/freezes/{name}/end", operate, "End a freeze that is not in Git.", c.EndFreeze),
		post("/sites/{name}/"+contract.CommandOverrideFreeze, deprovision, "Let a site out of the freezes that hold it now, for a time.",
			c.OverrideFreeze),

		get("/upgrades", "List the upgrades that are running.", plain(c.ListUpgrades)),
		get("/upgrades/{site}", "Read the status of a site's latest upgrade, or of the one whose id is `run`.",
			func(r *http.Request) (contract.UpgradeStatus, error) {
				return c.GetUpgradeRun(r.Context(), nameIn(r), r.URL.Query().Get("run"))
			}, "run"),
		get("/upgrades/{site}/runs", "List a site's upgrades, the newest first.", byName(c.UpgradeRuns)),
		post("/upgrades/{site}/check", view, "Run the preflight checks. It changes nothing.", c.CheckUpgrade),
		post("/upgrades/{site}/start", operate, "Start an upgrade.", c.StartUpgrade),

		get("/rollouts", "List the latest rollout of each name.", plain(c.ListRollouts)),
		get("/rollouts/{name}", "Read a rollout's status.", byName(c.GetRollout)),
		get("/rollouts/{name}/runs", "List the rollouts of a name, the newest first.", byName(c.RolloutRuns)),
		get("/rollouts/{name}/report", "List the result of every site of the latest rollout, or of the one that `run` names.",
			func(r *http.Request) ([]contract.RolloutSite, error) {
				return c.ReportRolloutRun(r.Context(), nameIn(r), r.URL.Query().Get("run"))
			}, "run").withoutTimeout(),
		post("/rollouts/plan", view, "Say what a rollout would do. It changes nothing.", byBody(c.PlanRollout)).
			withBodyUpTo(maxRolloutBody).withoutTimeout(),
		post("/rollouts/start", operate, "Start a rollout. One that moves sites or forces an upgrade needs the role `deprovision`.",
			byBody(c.StartRollout)).withBodyUpTo(maxRolloutBody),
	}
	routes = append(routes, reportRoutes(c.Client)...)
	for _, verb := range fleet.UpgradeCommands {
		routes = append(routes, post("/upgrades/{site}/"+verb, operate, "Give a running upgrade the command `"+verb+"`.",
			func(ctx context.Context, site string, command contract.UpgradeCommand) (contract.UpgradeStatus, error) {
				return c.CommandUpgrade(ctx, site, verb, command)
			}))
	}
	for _, action := range fleet.UpgradeActions {
		summary := "Give a site's image-based upgrade, running or ended, the action `" + string(action) + "`."
		routes = append(routes, post("/upgrades/{site}/"+string(action), operate, summary,
			func(ctx context.Context, site string, request contract.UpgradeRequest) (contract.UpgradeStatus, error) {
				if request.Action = cmp.Or(request.Action, action); request.Action != action {
					return contract.UpgradeStatus{}, fleet.Errorf(fleet.ErrInvalid, "action: this route is for %s", action)
				}
				return c.ActOnUpgrade(ctx, site, request)
			}))
	}
	for _, verb := range fleet.RolloutCommands {
		routes = append(routes, post("/rollouts/{name}/"+verb, operate, "Give a running rollout the command `"+verb+"`.",
			func(ctx context.Context, name string, command contract.RolloutCommand) (contract.RolloutStatus, error) {
				return c.CommandRollout(ctx, name, verb, command)
			}))
	}
	for _, base := range unitBases {
		for _, route := range unitCommandRoutes(c.Client, base.path+"/{name}/", base.kind) {
			routes = append(routes, route.forUnit(base.kind))
		}
	}
	return routes
}

func unitCommandRoutes(c *fleet.Client, path string, kind contract.Kind) []Route {
	routes := []Route{post(path+previewCommand, view, "List what a deprovision in the given mode would delete. It changes nothing.",
		func(ctx context.Context, name string, command contract.Command) (contract.Preview, error) {
			return c.Preview(ctx, contract.UnitID{Kind: kind, Name: name}, command.Mode)
		})}
	for _, verb := range kind.Commands() {
		role := contract.RoleFor(verb)
		if contract.Destructive(verb) {
			summary := "Issue an approval of `" + verb + "`, to send as a signal. It changes nothing."
			routes = append(routes, post(path+"approve-"+verb, role, summary,
				func(ctx context.Context, name string, command contract.Command) (contract.Approval, error) {
					return fleet.Approve(ctx, c, contract.UnitID{Kind: kind, Name: name}, verb, command)
				}))
		}
		if slices.Contains(contract.DryRunCommands, verb) {
			summary := "Say what `" + verb + "` would do, or why it would be refused. It changes nothing."
			routes = append(routes, post(path+"dry-run-"+verb, view, summary,
				func(ctx context.Context, name string, command contract.Command) (contract.DryRun, error) {
					return c.DryRun(ctx, contract.UnitID{Kind: kind, Name: name}, verb, command)
				}))
		}
		routes = append(routes, post(path+verb, role, "Give a unit the command `"+verb+"`.",
			func(ctx context.Context, name string, command contract.Command) (contract.Status, error) {
				return c.Command(ctx, contract.UnitID{Kind: kind, Name: name}, verb, command)
			}))
	}
	return routes
}

func (s Server) listPage(r *http.Request) (contract.Page, error) {
	query := r.URL.Query()
	limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "100")) // What is not a number is refused as 0.
	return s.Client.ListPage(r.Context(), filterOf(contract.Kind(query.Get("kind")), query), limit, query.Get("page"))
}

func (s Server) listRepos(ctx context.Context) ([]contract.RepoStatus, error) {
	list := []contract.RepoStatus{}
	for _, name := range slices.Sorted(slices.Values(s.Repos)) {
		status, err := s.State.Repo(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("repository %s: %w", name, err)
		}
		list = append(list, status)
	}
	return list, nil
}

func (s Server) getRepo(ctx context.Context, name string) (status contract.RepoStatus, err error) {
	if name, err = s.resolveRepo(name); err != nil {
		return status, err
	}
	return s.State.Repo(ctx, name)
}

func (s Server) sync(ctx context.Context, request contract.SyncRequest) (result contract.SyncResult, err error) {
	if request.Repo, err = s.resolveRepo(request.Repo); err != nil {
		return result, err
	}
	return s.State.Sync(ctx, request)
}

func (s Server) resolveRepo(name string) (string, error) {
	switch known := strings.Join(s.Repos, ", "); {
	case name == "" && len(s.Repos) == 1:
		return s.Repos[0], nil
	case name == "":
		return "", fleet.Errorf(fleet.ErrInvalid, "name the repository: one of %s", known)
	case !slices.Contains(s.Repos, name):
		return "", fleet.Errorf(fleet.ErrNotFound, "the server follows no repository named %.60q; use one of: %s", name, known)
	}
	return name, nil
}

// previewCommand is the dry run of a deprovision. It is a route of its own and not a flag, so
// that no slip can turn it into the real thing. The same goes for an approval.
const previewCommand = "preview"

var unitBases = []struct {
	path string
	kind contract.Kind
}{
	{"/sites", contract.KindSite},
	{"/policysets", contract.KindPolicySet},
	{"/resources", contract.KindResources},
}

// unitPath returns what follows the kind in the path of a unit's route, still escaped.
func unitPath(r *http.Request) (kind contract.Kind, rest string, ok bool) {
	for _, base := range unitBases {
		if rest, ok := strings.CutPrefix(r.URL.EscapedPath(), "/api/v1"+base.path+"/"); ok {
			return base.kind, rest, true
		}
	}
	return "", "", false
}

// joinUnitName escapes the slashes in a unit's name, so that the mux sees one segment. A site's
// name has none, and the command of a POST is whatever follows the last one.
func joinUnitName(r *http.Request) *http.Request {
	kind, rest, ok := unitPath(r)
	if !ok || kind == contract.KindSite {
		return r
	}
	slashes := strings.Count(rest, "/")
	if r.Method == http.MethodPost {
		slashes = max(0, slashes-1)
	}
	r = r.Clone(r.Context())
	r.URL.RawPath = strings.TrimSuffix(r.URL.EscapedPath(), rest) + strings.Replace(rest, "/", "%2F", slashes)
	return r
}
