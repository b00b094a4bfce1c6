package starter

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// previewCommand is the dry run of a deprovision. It is a route of its own and not a flag, so
// that no slip can turn it into the real thing. The same goes for an approval.
const previewCommand = "preview"

var unitBases = []struct {
	path string
	kind contract.Kind
}{
	{"/api/v1/sites", contract.KindSite},
	{"/api/v1/policysets", contract.KindPolicySet},
	{"/api/v1/resources", contract.KindResources},
}

func init() {
	for _, base := range unitBases {
		addUnitRoutes(base.path, base.kind)
	}
	add(get("/api/v1/units", "List one page of units, of 100 unless `limit` is set. `page` is the `next` of the page before.",
		func(c *Client, r *http.Request) (contract.Page, error) {
			query := r.URL.Query()
			// What is not a number is refused as 0.
			limit, _ := strconv.Atoi(cmp.Or(query.Get("limit"), "100"))
			return c.ListPage(r.Context(), Filter{Kind: contract.Kind(query.Get("kind")), Phase: contract.Phase(query.Get("phase"))}, limit, query.Get("page"))
		}).withQuery("kind", "phase", "limit", "page"))
}

func addUnitRoutes(base string, kind contract.Kind) {
	unit := func(r *http.Request) contract.UnitID { return contract.UnitID{Kind: kind, Name: r.PathValue("name")} }
	add(
		get(base, "List the units of this kind, sorted by name. It can be a moment behind their status.",
			func(c *Client, r *http.Request) ([]contract.Summary, error) {
				return c.List(r.Context(), Filter{Kind: kind, Phase: contract.Phase(r.URL.Query().Get("phase"))})
			}).withQuery("phase"),
		get(base+"/{name}", "Read a unit's status.", func(c *Client, r *http.Request) (contract.Status, error) {
			return c.Get(r.Context(), unit(r))
		}),
		post(base+"/{name}/"+previewCommand, contract.RoleView, "List what a deprovision in the given mode would delete. It changes nothing.",
			func(c *Client, r *http.Request, command contract.Command) (contract.Preview, error) {
				return c.Preview(r.Context(), unit(r), command.Mode)
			}),
	)
	for _, name := range kind.Commands() {
		add(post(base+"/{name}/"+name, roleFor(name), "Give a unit the command `"+name+"`.",
			func(c *Client, r *http.Request, command contract.Command) (contract.Status, error) {
				command.By = whoAsks(r, command.By)
				return c.Command(r.Context(), unit(r), name, command)
			}))
		if contract.Destructive(name) {
			add(post(base+"/{name}/approve-"+name, contract.RoleDeprovision, "Issue an approval of `"+name+"`, to send as a signal. It changes nothing.",
				func(c *Client, r *http.Request, command contract.Command) (contract.Approval, error) {
					return c.approve(r.Context(), unit(r), name, command)
				}))
		}
	}
}

func roleFor(command string) contract.Role {
	if contract.Destructive(command) {
		return contract.RoleDeprovision
	}
	return contract.RoleOperate
}

// unitPath returns what follows the kind in the path of a unit's route, still escaped.
func unitPath(r *http.Request) (kind contract.Kind, rest string, ok bool) {
	for _, base := range unitBases {
		if rest, ok := strings.CutPrefix(r.URL.EscapedPath(), base.path+"/"); ok {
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

func writeNoCommand(w http.ResponseWriter, kind contract.Kind) {
	writeError(w, http.StatusNotFound, "the path must end in a command: one of "+strings.Join(kind.Commands(), ", ")+", "+previewCommand)
}
