package activities

import (
	"context"

	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/bundle"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/sealed"
	"github.com/ztpflow/ztpflow/internal/spoke"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Report returns one page of a report. It fails for a hub that does not answer, whose cache must not pass for live.
func (u *Units) Report(ctx context.Context, request wire.ReportRequest) (wire.ReportPage, error) {
	defer keepAlive(ctx)()
	if outage := u.CheckHub(ctx); outage != nil {
		return wire.ReportPage{}, temporal.NewNonRetryableApplicationError(outage.String(), "Outage", nil)
	}
	switch {
	case request.Compliance != nil:
		return sealed.Page(request.Key, func(emit sealed.Emit[wire.SitePolicies]) error {
			return policy.OnEachSite(ctx, u.Hub.Cache, *request.Compliance, request.After,
				func(site wire.SitePolicies) bool { return emit(site.Site, site) })
		})
	case request.Audit != nil:
		return sealed.Page(request.Key, func(emit sealed.Emit[wire.UnitEvents]) error {
			return store.EachHistory(ctx, u.Hub, request.After, func(cursor string, found store.UnitHistory) bool {
				row := report.EventsOf(found.Unit, found.History, found.Err, *request.Audit)
				return len(row.Events) == 0 && row.Gap == "" || emit(cursor, row)
			})
		})
	default:
		return sealed.Page(request.Key, func(emit sealed.Emit[contract.BundleFile]) error {
			files, err := bundle.Collect(ctx, spoke.Dialer{Hub: u.Hub, Proxy: u.ClusterProxy, ReadOnly: true}, request.Bundle)
			for _, file := range files {
				if file.Name > request.After && !emit(file.Name, file) {
					break
				}
			}
			return err
		})
	}
}
