package diff

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/message"
	"github.com/ztpflow/ztpflow/internal/validate"
)

// HoldMoves corrects the reports of several hubs: a site that one has and the checkout gives to another is held, and neither is changed.
func HoldMoves(hubs []validate.Hub, reports []Report) {
	for from := range reports {
		for i, site := range reports[from].Units {
			to := slices.IndexFunc(hubs, func(hub validate.Hub) bool { _, defined := hub.Catalog.Unit(site.UnitID); return defined })
			if !site.Removed || site.Kind != contract.KindSite || to < 0 {
				continue
			}
			held := Unit{UnitID: site.UnitID, Held: []string{message.WouldMove(site.Name, hubs[from].Name, hubs[to].Name)}}
			reports[from].Units[i] = held
			if j := slices.IndexFunc(reports[to].Units, func(u Unit) bool { return u.UnitID == site.UnitID }); j >= 0 {
				reports[to].Units[j] = held
			}
		}
	}
}
