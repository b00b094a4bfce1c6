package web

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/cached"
)

func mayDeprovision(r *http.Request) bool {
	return auth.CallerOf(r.Context()).Role.Includes(contract.RoleDeprovision)
}

type deprovisionView struct {
	contract.Status
	Mode    contract.Mode
	Preview cached.Reading[contract.Preview]
}

func (p *pages) deprovisionPage(r *http.Request) page {
	mode := contract.Mode(cmp.Or(r.URL.Query().Get("mode"), string(contract.ModeDelete)))
	if mode != contract.ModeDelete && mode != contract.ModeRelease {
		return failure{"Not a mode", fmt.Sprintf("%.60q is not a mode of a site's deprovision.", mode), "Use delete or release."}.page(http.StatusBadRequest)
	}
	site := p.units.Get(r.Context(), contract.Site(r.PathValue("name")))
	if !site.Known() {
		return failed(site.Err)
	}
	if site.Value.Phase == contract.Observed {
		return failure{"This server only observes", "It changes nothing on the hub.", "Deprovision from a server that runs without --observe."}.page(http.StatusNotFound)
	}
	if !mayDeprovision(r) {
		return failure{"Not allowed", "This needs the role deprovision.", "Ask for it, or sign in with another token."}.page(http.StatusForbidden)
	}
	view := deprovisionView{site.Value, mode, p.previews.GetFresh(r.Context(), contract.PreviewRequest{Unit: site.Value.UnitID, Mode: mode})}
	shown := show("deprovision", "/", "Deprovision "+view.Name, view).asOf(site.At, site.Err)
	shown.Still = true
	return shown
}
