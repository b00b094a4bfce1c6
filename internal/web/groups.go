package web

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// maxGrouped is how many sites a group names, unless the URL asks for all of that group.
const maxGrouped = 12

// group is the sites of which one thing is true.
type group struct {
	ID             string
	State          *state
	Label, Message string
	Count          int
	Sites          []string
}

// grouper makes the groups of one page. It is the id of the one to show whole.
type grouper string

func grouperOf(r *http.Request) grouper { return grouper(r.URL.Query().Get("all")) }

func (whole grouper) group(within string, s *state, label, message string, sites []string) group {
	g := group{idOf(within, label, message), s, label, message, len(sites), sites}
	if g.ID != string(whole) {
		g.Sites = sites[:min(len(sites), maxGrouped)]
	}
	return g
}

// idOf is the same for the same texts, and can stand in a URL.
func idOf(texts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(texts, "\x00")))
	return fmt.Sprintf("%x", sum[:6])
}

// policyView is one policy of a set, on all its clusters.
type policyView struct {
	Name                string
	Compliant, Clusters int
	Groups              []group
}

// policies puts those first that most clusters lack.
func (whole grouper) policies(report contract.ComplianceReport) (views []policyView) {
	for _, policy := range report.Policies {
		v := policyView{Name: policy.Namespace + "/" + policy.Name, Compliant: len(policy.Compliant), Clusters: len(policy.Compliant)}
		for _, violation := range policy.Violations {
			label := "No verdict"
			if violation.Verdict == contract.VerdictNonCompliant {
				label = "Not compliant"
			}
			v.Clusters += len(violation.Sites)
			v.Groups = append(v.Groups, whole.group(v.Name, verdictState(violation.Verdict), label, violation.Message, violation.Sites))
		}
		if v.Compliant > 0 {
			v.Groups = append(v.Groups, whole.group(v.Name, stateReady, "Compliant", "", policy.Compliant))
		}
		views = append(views, v)
	}
	slices.SortStableFunc(views, func(a, b policyView) int { return cmp.Compare(b.Clusters-b.Compliant, a.Clusters-a.Compliant) })
	return views
}

// results are in the order in which a rollout's page lists them.
var results = []struct {
	contract.SiteResult
	*state
}{
	{contract.SiteFailed, stateFailed}, {contract.SiteStalled, stateStalled}, {contract.SiteSkipped, statePaused},
	{contract.SiteRunning, stateWorking}, {contract.SitePending, stateGone}, {contract.SiteSucceeded, stateReady},
}

// results groups a rollout's sites by their result and its cause.
func (whole grouper) results(within string, sites []contract.RolloutSite) (groups []group) {
	for _, result := range results {
		var causes []string
		byCause := map[string][]string{}
		for _, site := range sites {
			if site.Result != result.SiteResult {
				continue
			}
			if byCause[site.Cause] == nil {
				causes = append(causes, site.Cause)
			}
			byCause[site.Cause] = append(byCause[site.Cause], site.Name)
		}
		for _, cause := range causes {
			groups = append(groups, whole.group(within, result.state, sentence(string(result.SiteResult)), cause, byCause[cause]))
		}
	}
	return groups
}
