package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/gitrollout"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Rollout is one that the merge starts, steers or pauses.
type Rollout struct {
	Name string `json:"name"`
	Path string `json:"path"`
	// Change is Changed if the rollout is replaced by another, and Steered if it goes on.
	Change   Change   `json:"change"`
	Paused   bool     `json:"paused"`
	Version  string   `json:"version,omitempty"`
	Policies []string `json:"policies,omitempty"`
	// Steps are those that it would take, if it does anything but a whole upgrade and policies.
	Steps []string `json:"steps,omitempty"`
	// Sites are in the order in which they are taken, by the labels in Git.
	Sites    []string `json:"sites"`
	Canaries []string `json:"canaries,omitempty"`
	// Steering says what a steered one is told.
	Steering []string `json:"steering,omitempty"`
}

// Steered is the Change of a rollout that keeps its content.
const Steered Change = "steered"

// Extended is the Change of a rollout whose plan has grown.
const Extended Change = "extended"

// rollouts also adds to the report's holds, and returns the errors of all rollouts.
func (c *comparison) rollouts(r *Report) (problems []contract.Problem) {
	r.Rollouts = []Rollout{}
	news, clusters := gitrollout.Changed(catalog.Fleet{c.base.Catalog}, catalog.Fleet{c.head}), gitrollout.Clusters{}
	for _, u := range c.units {
		if len(news) > 0 && u.id.Kind == contract.KindSite && u.is != nil {
			clusters[u.id.Name] = map[string]string{"ztp-done": "", contract.LabelHub: c.Hub}
			clusters.With(u.id.Name, u.is.labels)
		}
	}
	for _, file := range c.head.Rollouts() {
		problems = append(problems, file.Problems...)
	}
	for _, name := range slices.Sorted(maps.Keys(news)) {
		n, was, file := news[name], c.base.Catalog.Rollout(name), c.head.Rollout(name)
		shown := Rollout{Name: name, Change: Changed, Paused: n.Origin.Paused}
		switch before := gitrollout.OriginOf(was); {
		case n.Removed:
			shown.Change, shown.Paused, file = Removed, true, was
		case !file.Valid():
			continue
		case before.Content == "":
			shown.Change = Added
		case before.Content == n.Origin.Content:
			shown.Change, shown.Steering = Steered, steering(before.Steering, n.Origin.Steering)
		}
		request := file.Request
		if done := wire.StepsIn(request, gitrollout.OriginOf(was).Content); done > 0 {
			shown.Change, request.Plan = Extended, request.Plan[done:]
		}
		shown.Path, shown.Policies, shown.Canaries = file.File, request.Policies, request.Canaries
		if shown.Sites = append([]string{}, clusters.Chosen(request)...); request.Upgrade != nil {
			shown.Version, shown.Steps = request.Upgrade.To, request.StepNames()
		}
		r.Rollouts = append(r.Rollouts, shown)
		if why := gitrollout.TooWide(request, len(shown.Sites), c.MaxEnforced); why != "" && !n.Removed {
			r.Held = append(r.Held, Hold{contract.UnitID{Kind: contract.KindRollout, Name: name}, []string{why}})
		}
	}
	return problems
}

func steering(was, is wire.Steering) (told []string) {
	add := func(field string, before, after any) {
		if before != after {
			told = append(told, fmt.Sprintf("%s: %#v, was %#v", field, after, before))
		}
	}
	add("paused", was.Paused, is.Paused)
	add("maxConcurrency", was.Concurrency, is.Concurrency)
	add("failureBudget", was.Budget, is.Budget)
	add("abortOverBudget", was.AbortOverBudget, is.AbortOverBudget)
	add("approved by", was.ApprovedBy, is.ApprovedBy)
	return told
}

var rolloutWords = map[Change]string{
	Added: "starts", Changed: "is aborted if it runs, and starts anew",
	Extended: "goes on with its new steps, after the earlier ones",
	Steered:  "is steered", Removed: "is removed, which pauses it if it runs",
}

func (w wording) rollouts(rollouts []Rollout) (entries []entry) {
	for _, r := range rollouts {
		headline := w.quote(r.Name) + " " + rolloutWords[r.Change]
		if r.Paused && (r.Change == Added || r.Change == Changed) {
			headline += ", paused"
		}
		headline += ". Chooses " + w.someSites(r.Sites, "")
		if len(r.Canaries) > 0 {
			headline += ", first " + w.names(r.Canaries)
		}
		if len(r.Steps) > 0 {
			headline += ". Steps: " + strings.Join(r.Steps, ", ")
		}
		if r.Version != "" && (len(r.Steps) == 0 || slices.Contains(r.Steps, "upgrade")) {
			headline += ". Upgrades to " + w.quote(r.Version)
		}
		if len(r.Policies) > 0 {
			headline += ". Enforces " + w.names(r.Policies)
		}
		entries = append(entries, entry{headline: headline + ".", lines: r.Steering})
	}
	return entries
}
