package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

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

// WipeAsked leaves the choice of a wipe without a default.
func (v deprovisionView) WipeAsked() bool {
	return slices.ContainsFunc(v.Preview.Value.Machines, func(m contract.MachinePreview) bool { return m.WipeAsked })
}

func (p *pages) deprovisionPage(r *http.Request) page {
	mode := contract.Mode(cmp.Or(r.URL.Query().Get("mode"), string(contract.ModeDelete)))
	if mode != contract.ModeDelete && mode != contract.ModeRelease {
		cause := fmt.Sprintf("%.60q is not a mode of deprovision.", mode)
		return failure(http.StatusBadRequest, "Not a mode", cause, "Use delete or release.")
	}
	site := p.units.Get(r.Context(), contract.Site(r.PathValue("name")))
	if !site.Known() {
		return failed(site.Err)
	}
	if site.Value.Phase == contract.Observed {
		return failure(http.StatusNotFound, "This server only observes", "It changes nothing on the hub.",
			"Deprovision from a server that runs without --observe.")
	}
	if !mayDeprovision(r) {
		return failure(http.StatusForbidden, "Not allowed", "This needs the role deprovision.", "Ask for it, or use another token.")
	}
	preview := p.previews.GetFresh(r.Context(), contract.PreviewRequest{Unit: site.Value.UnitID, Mode: mode})
	view := deprovisionView{site.Value, mode, preview}
	shown := show("deprovision", "/", "Deprovision "+view.Name, view).asOf(site.At, site.Err)
	shown.Still = true
	return shown
}
