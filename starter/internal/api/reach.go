package api

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

// narrowing are the routes whose answer, or effect, keeps to the sites on which the caller has the role.
var narrowing = []string{
	"/openapi.json", "/whoami", "/outages", "/repos", "/repos/{name}", "/sync", "/sites", "/policysets", "/resources", "/units",
	"/upgrades", "/reports/versions", "/reports/compliance", "/audit", "/freezes", "/freezes/start", "/freezes/{name}/end",
}

// forSomeSites returns a route that a caller with a role on only some sites may use, or false if it needs one on the whole fleet.
func (s Server) forSomeSites(rt Route) (Route, bool) {
	_, path, _ := strings.Cut(rt.Pattern, " /api/v1")
	ofOneSite := strings.HasPrefix(path, "/sites/{name}") || strings.HasPrefix(path, "/upgrades/{site}")
	// An observer has only Get, which checks for itself.
	if answer := rt.answer; ofOneSite && s.Client != nil {
		rt.answer = func(r *http.Request, body []byte) (any, error) {
			if err := (fleet.Guarded{Client: s.Client}).CheckUnit(r.Context(), contract.Site(nameIn(r)), rt.Role); err != nil {
				return nil, err
			}
			return answer(r, body)
		}
	}
	return rt, ofOneSite || strings.HasPrefix(path, "/rollouts") || slices.Contains(narrowing, path)
}
