package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
)

type deprovisionView struct {
	contract.Status
	Mode    contract.Mode
	Preview cached.Reading[contract.Preview]
	Form    form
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
	site := p.units.GetFresh(r.Context(), contract.Site(r.PathValue("name")))
	if !site.Known() {
		return failed(site.Err)
	}
	if site.Value.Phase == contract.Observed {
		return onlyObserves()
	}
	f, refusal := formOf(r.Context(), unitActions(site.Value), contract.CommandDeprovision, site.Value.Name)
	if refusal != nil {
		return *refusal
	}
	f.Payload, f.Line = payload(contract.Command{Mode: mode}), f.Line+" --mode "+string(mode)
	if mode == contract.ModeRelease {
		f.Label = "Release"
	}
	preview := p.previews.GetFresh(r.Context(), contract.PreviewRequest{Unit: site.Value.UnitID, Mode: mode})
	view := deprovisionView{site.Value, mode, explained(preview, site.Value.Outages), f}
	shown := show("deprovision", "/", "Deprovision "+view.Name, view).asOf(site.At, site.Err)
	shown.Still = true
	return shown
}
