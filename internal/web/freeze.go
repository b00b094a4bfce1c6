package web

import (
	"net/http"
	"net/url"

	"github.com/ztpflow/ztpflow/contract"
)

const freezesPath = "/freezes"

func freeze(on contract.Summary, page string) action {
	return action{
		Key: contract.CommandFreeze, Label: "Freeze", On: on, Role: contract.RoleOperate, Page: page, Route: "/freezes/start",
		Effect: "Nothing is installed, enforced or upgraded until the freeze ends. An update that a cluster has begun goes on.",
		Inputs: []input{{Name: "for", Label: "For how long", Hint: "such as 4h; empty for until it is ended"}}, NeedsReason: true,
		Line: "ztpflow freeze --reason WHY",
	}
}

func freezeSite(site contract.Summary) action {
	a, selector := freeze(site, pageOf(site.Kind, site.Name)), "name="+site.Name
	a.Payload, a.Then = payload(contract.FreezeRequest{Selectors: []string{selector}}), freezesPath
	a.Line += " --selector " + shellWord(selector)
	return a
}

func freezeActions(freezes []contract.Freeze) []action {
	start := freeze(contract.Summary{}, freezesPath)
	sites := input{Name: "selectors", Label: "Which sites", Hint: "such as region=north; empty for all", List: true}
	start.Inputs = append(start.Inputs, sites)
	actions := []action{start}
	for _, f := range freezes {
		// Only a commit ends a freeze from Git.
		if f.File == "" {
			actions = append(actions, action{
				Key: "end " + f.Name, Label: "End " + f.Name, Effect: "What the freeze has held goes ahead at once.",
				On: contract.Summary{UnitID: contract.UnitID{Kind: contract.CommandFreeze, Name: f.Name}}, Role: contract.RoleOperate,
				About: []string{f.Reason}, Page: freezesPath,
				Route: "/freezes/" + url.PathEscape(f.Name) + "/end", Line: "ztpflow freeze end " + shellWord(f.Name),
			})
		}
	}
	return actions
}

func (p *pages) freezesPage(r *http.Request) page {
	if opens(r) {
		p.freezes.Expire(struct{}{})
	}
	freezes := p.freezes.Get(r.Context(), struct{}{})
	if freezes.Absent {
		return onlyObserves()
	} else if !freezes.Known() {
		return failed(freezes.Err)
	}
	actions := freezeActions(freezes.Value.Freezes)
	if asked(r) != "" {
		return actionPage(r, freezesPath, "the fleet", actions)
	}
	return show("freezes", freezesPath, "Freezes", struct {
		contract.Freezes
		Offers offers
	}{freezes.Value, offersOf(r.Context(), actions)}).asOf(freezes.At, freezes.Err)
}
