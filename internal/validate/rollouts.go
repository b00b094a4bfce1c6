package validate

import (
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// rollouts returns their own problems, and warns of the sites and policies that they name and Git lacks.
// Those may come from other paths, so it says nothing of a kind of which there is none here.
func (f *fleet) rollouts() (problems []contract.Problem) {
	sites, policies, whole := map[string]bool{}, map[string]bool{}, len(f.catalog.Unreadable()) == 0
	for _, u := range f.everywhere {
		if u.ID.Kind == contract.KindSite {
			sites[u.ID.Name] = true
		} else if len(contract.Errors(u.problems)) > 0 {
			whole = false
		}
		for _, object := range u.made {
			if at := object.ref; at.APIVersion == render.PolicyAPI && at.Kind == "Policy" {
				policies[at.Name], policies[at.Namespace+"/"+at.Name] = true, true
			}
		}
	}
	for _, r := range f.catalog.Rollouts() {
		problems = append(problems, r.Problems...)
		check := func(what string, names []string, known map[string]bool) {
			missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return known[name] || len(known) == 0 || !whole })
			for _, name := range contract.Listed(missing) {
				fix := yamldoc.Suggest(name, slices.Collect(maps.Keys(known)), "check the name, or remove the rollout if it has ended")
				problems = append(problems, r.Warning("the rollout names the "+what+" "+yamldoc.Quote(name)+", which is not in Git", fix))
			}
		}
		check("site", slices.Concat(r.Request.Canaries, r.Request.Sites), sites)
		check("policy", r.Request.Policies, policies)
	}
	return problems
}
