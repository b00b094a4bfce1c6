package review

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
)

// HoldMoves corrects the reports of several hubs: a site that one loses and another gains is held, and neither is changed.
func HoldMoves(hubs []string, reports []Report) {
	for from := range reports {
		for _, site := range slices.Clone(reports[from].Sites) {
			arrives := func(u Unit) bool { return u.UnitID == site.UnitID && u.Change == Added }
			to := slices.IndexFunc(reports, func(r Report) bool { return slices.ContainsFunc(r.Sites, arrives) })
			if site.Change != Removed || to < 0 {
				continue
			}
			hold := Hold{site.UnitID, []string{message.WouldMove(site.Name, hubs[from], hubs[to])}}
			reports[from].holdInstead(site.UnitID, hold)
			reports[to].holdInstead(site.UnitID, hold)
		}
	}
}

func (r *Report) holdInstead(site contract.UnitID, hold Hold) {
	r.Sites = slices.DeleteFunc(r.Sites, func(u Unit) bool { return u.UnitID == site })
	r.Held = append(slices.DeleteFunc(r.Held, func(h Hold) bool { return h.UnitID == site }), hold)
}
