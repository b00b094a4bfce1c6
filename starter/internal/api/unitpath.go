package api

import (
	"net/http"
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
