package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/starter/internal/fleet"
)

// File is an answer in another format than JSON, which the query parameter `format` asks for.
type File struct {
	Format, ContentType string
	write               func(w io.Writer, reply any, query url.Values) error
}

func asFile[Reply any](rt Route, format, contentType string, write func(io.Writer, Reply, url.Values) error) Route {
	rt.Query = append(slices.Clip(rt.Query), "format")
	rt.File = &File{format, contentType, func(w io.Writer, reply any, query url.Values) error { return write(w, reply.(Reply), query) }}
	return rt
}

func asCSV[Reply any](rt Route, write func(io.Writer, Reply, url.Values) error) Route {
	return asFile(rt, "csv", "text/csv; charset=utf-8", write)
}

func anyQuery[Reply any](write func(io.Writer, Reply) error) func(io.Writer, Reply, url.Values) error {
	return func(w io.Writer, reply Reply, _ url.Values) error { return write(w, reply) }
}

// serveFile sends nothing before the whole answer is there, since a file has no room for a late error.
func (rt Route) serveFile(w http.ResponseWriter, r *http.Request, state State) error {
	if format := r.URL.Query().Get("format"); format != rt.File.Format {
		return fleet.Errorf(fleet.ErrInvalid, "%.60q is not a format of this route; use json or %s", format, rt.File.Format)
	}
	reply, err := rt.answer(r, nil)
	if err != nil {
		return err
	}
	for _, outage := range state.Outages(r.Context()) {
		w.Header().Add(contract.HeaderOutages, outage.Key())
	}
	w.Header().Set("Content-Type", rt.File.ContentType)
	w.Header().Set("Content-Disposition", "attachment")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	_ = rt.File.write(w, reply, r.URL.Query()) // A failed write means that the caller has gone.
	return nil
}

// filters are the query parameters that narrow a list or a report.
var filters = []string{"phase", "hub", "selector", "state", "version"}

func filtersAnd(more ...string) []string { return slices.Concat(filters, more) }

func filterOf(kind contract.Kind, query url.Values) fleet.Filter {
	return fleet.Filter{
		Kind: kind, Phase: contract.Phase(query.Get("phase")), Hub: query.Get("hub"),
		Selector: query.Get("selector"), State: query.Get("state"), Version: query.Get("version"),
	}
}

func unitsCSV(w io.Writer, units []contract.Summary, query url.Values) error {
	return report.UnitsCSV(w, units, strings.FieldsFunc(query.Get("labels"), func(r rune) bool { return r == ',' }))
}

func reportRoutes(c *fleet.Client) []Route {
	versions := get("/reports/versions", "Say which site runs which version. In CSV, `labels` adds columns.",
		func(r *http.Request) (contract.VersionReport, error) {
			return c.ReportVersions(r.Context(), filterOf("", r.URL.Query()))
		}, filtersAnd("labels")...)
	compliance := get("/reports/compliance", "Say which cluster lacks which policy, of all sets or of `policyset`, and why.",
		func(r *http.Request) (contract.ComplianceReport, error) {
			var set contract.UnitID
			if name := r.URL.Query().Get("policyset"); name != "" {
				set = contract.UnitID{Kind: contract.KindPolicySet, Name: name}
			}
			return c.ReportCompliance(r.Context(), set, filterOf("", r.URL.Query()))
		}, filtersAnd("policyset")...)
	audit := get("/audit", "List who did what, `since` a span such as 30d, which is the default, or a time.",
		func(r *http.Request) (contract.Audit, error) { return readAudit(r.Context(), c, r.URL.Query()) },
		filtersAnd("since", "destructive")...)
	bundle := get("/sites/{name}/bundle", "Collect what a vendor needs to know of a site, with no secret in it.", byName(c.Bundle))
	return []Route{
		asCSV(versions, func(w io.Writer, v contract.VersionReport, query url.Values) error {
			return unitsCSV(w, v.Sites, query)
		}),
		asCSV(compliance.withoutTimeout(), anyQuery(report.ComplianceCSV)),
		asCSV(audit.withoutTimeout(), anyQuery(report.AuditCSV)),
		asFile(bundle.withoutTimeout(), "tar.gz", "application/gzip", anyQuery(report.Archive)),
	}
}

func readAudit(ctx context.Context, c *fleet.Client, query url.Values) (none contract.Audit, err error) {
	var request contract.AuditRequest
	if request.Since, err = report.ParseSince(cmp.Or(query.Get("since"), "30d"), time.Now().UTC()); err != nil {
		return none, fleet.Errorf(fleet.ErrInvalid, "since: %s", err)
	}
	if request.Destructive, err = strconv.ParseBool(query.Get("destructive")); err != nil && query.Has("destructive") {
		return none, fleet.Errorf(fleet.ErrInvalid, "destructive: give true or false")
	}
	return c.Audit(ctx, request, filterOf("", query))
}
