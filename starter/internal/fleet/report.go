package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/auth"
	"github.com/ztpflow/ztpflow/internal/report"
	"github.com/ztpflow/ztpflow/internal/sealed"
	"github.com/ztpflow/ztpflow/internal/visibility"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// ReportVersions says which of the matching sites runs which version. Like List, it asks no hub.
func (c *Client) ReportVersions(ctx context.Context, filter Filter) (contract.VersionReport, error) {
	filter.Kind = contract.KindSite
	sites, err := c.List(ctx, filter)
	return report.Versions(slices.DeleteFunc(sites, func(s contract.Summary) bool { return s.Phase == contract.Deprovisioned })), err
}

// ReportCompliance says which of the matching clusters lacks which policy of a set, or of any if set is zero.
// A filter that narrows nothing also leaves the clusters that are not ztpflow's.
func (c *Client) ReportCompliance(ctx context.Context, set contract.UnitID, filter Filter) (none contract.ComplianceReport, err error) {
	if set != (contract.UnitID{}) {
		if _, err := c.Get(ctx, set); err != nil {
			return none, err
		}
	}
	matches, err := c.matching(ctx, filter)
	if err != nil {
		return none, err
	}
	at := time.Now().UTC()
	replies, gaps, err := readReports[wire.SitePolicies](OnHub(ctx, filter.Hub), c, wire.ReportRequest{Compliance: &set})
	var sites []report.SiteOnHub
	for _, r := range replies {
		for _, site := range r.value {
			if matches(contract.Site(site.Site)) {
				sites = append(sites, report.SiteOnHub{Hub: r.at.hub.Name, SitePolicies: site})
			}
		}
	}
	compliance := report.Compliance(sites)
	compliance.At, compliance.Gaps = at, gaps
	return compliance, err
}

// matching returns the test of whether a report has a unit. A filter that narrows the sites leaves nothing else.
func (c *Client) matching(ctx context.Context, filter Filter) (func(contract.UnitID) bool, error) {
	if filter == (Filter{Hub: filter.Hub}) && auth.ReachOf(ctx, contract.RoleView).Everywhere {
		return func(contract.UnitID) bool { return true }, nil
	}
	filter.Kind = contract.KindSite
	sites, err := c.List(ctx, filter)
	listed := map[contract.UnitID]bool{}
	for _, site := range sites {
		listed[site.UnitID] = true
	}
	return func(id contract.UnitID) bool { return listed[id] }, err
}

// readReports returns the rows of each hub that answers, and names the others. It fails if none does.
func readReports[Row any](ctx context.Context, c *Client, request wire.ReportRequest) (answered []reply[[]Row], gaps []string, err error) {
	hubs, err := c.atEach(ctx, everyHub)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range callEach(hubs, func(at *Client) ([]Row, error) { return readReport[Row](ctx, at, request) }) {
		if r.err == nil {
			answered = append(answered, r)
		} else {
			gaps, err = append(gaps, r.named().Error()), r.named()
		}
	}
	if len(answered) > 0 && ctx.Err() == nil {
		err = nil
	}
	return answered, gaps, err
}

func readReport[Row any](ctx context.Context, at *Client, request wire.ReportRequest) ([]Row, error) {
	for _, outage := range at.Outages(ctx) {
		if outage.Silences(at.hub.Name) {
			return nil, Errorf(ErrOutage, "%s", outage)
		}
	}
	rows, err := sealed.Read[Row](func(key []byte, after string) (wire.ReportPage, error) {
		request.Key, request.After = key, after
		return execute[wire.ReportPage](ctx, at, "report/", wire.WorkflowReport, request)
	})
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		err = Errorf(ErrOutage, "%s", failure.Message())
	}
	return rows, err
}

// Audit lists who did what across the fleet, or to the matching sites. It reads the histories on the hubs,
// so it has the units whose workflows ended long ago.
func (c *Client) Audit(ctx context.Context, request contract.AuditRequest, filter Filter) (audit contract.Audit, err error) {
	matches, err := c.matching(ctx, filter)
	if err != nil {
		return audit, err
	}
	replies, gaps, err := readReports[wire.UnitEvents](OnHub(ctx, filter.Hub), c, wire.ReportRequest{Audit: &request})
	if err != nil {
		return audit, err
	}
	for _, r := range replies {
		for _, unit := range r.value {
			for _, event := range unit.Events {
				audit.Events = append(audit.Events, contract.AuditEvent{UnitID: unit.Unit, Hub: r.at.hub.Name, Event: event})
			}
			if unit.Gap != "" && matches(unit.Unit) {
				audit.Gaps = append(audit.Gaps, unit.Gap)
			}
		}
	}
	others, err := c.fleetEvents(ctx)
	if err != nil {
		gaps = append(gaps, "the rollouts, freezes and rebinds may be incomplete: "+err.Error())
	}
	audit.Events = slices.DeleteFunc(append(audit.Events, others...), func(e contract.AuditEvent) bool {
		return !report.Asks(request, e.Event) || !matches(e.UnitID)
	})
	audit.Events, audit.Gaps = report.InOrder(audit.Events), append(gaps, contract.Listed(audit.Gaps)...)
	return audit, ctx.Err()
}

// fleetEvents are those that belong to no unit.
func (c *Client) fleetEvents(ctx context.Context) (events []contract.AuditEvent, err error) {
	rollouts := fmt.Sprintf("WorkflowType = '%s' AND ExecutionStatus != 'ContinuedAsNew'", contract.WorkflowRollout)
	listErr := visibility.List(ctx, c.temporal, rollouts, func(run visibility.Run) error {
		var status contract.RolloutStatus
		if visibility.Memo(run.GetMemo(), contract.MemoStatus, &status) {
			status.Run = strconv.FormatInt(status.Started.UnixMilli(), 10)
			events = append(events, report.OfRollout(status)...)
		}
		return nil
	})
	freezes, freezesErr := c.Freezes(ctx)
	for _, event := range freezes.Events {
		events = append(events, contract.AuditEvent{UnitID: contract.UnitID{Kind: "freeze"}, Event: event})
	}
	hubs, err := c.Hubs(ctx)
	for _, hub := range hubs {
		if bound := hub.Bound; bound != nil && bound.By != "" {
			by, selfDeclared := strings.CutSuffix(bound.By, contract.SelfDeclaredMark)
			id := contract.UnitID{Kind: "hub", Name: hub.Name}
			events = append(events, contract.AuditEvent{UnitID: id, Hub: hub.Name, Event: contract.Event{
				At: bound.Since, Type: contract.EventCommand, Command: "rebind", Text: "rebind to " + bound.String(),
				By: by, SelfDeclared: selfDeclared, Reason: bound.Reason,
			}})
		}
	}
	return events, errors.Join(listErr, freezesErr, err)
}

// Bundle collects what a vendor needs to know of a site. What cannot be read is a gap, and no error.
func (c *Client) Bundle(ctx context.Context, site string) (contract.Bundle, error) {
	bundle := contract.Bundle{Site: site, At: time.Now().UTC()}
	status, err := c.Get(ctx, contract.Site(site))
	if err != nil {
		return bundle, err
	}
	addJSON(&bundle, "status.json", status, nil)
	if upgrade, err := c.GetUpgrade(ctx, site); !errors.Is(err, ErrNotFound) {
		addJSON(&bundle, "upgrade.json", upgrade, err)
	}
	at, err := c.atSite(ctx, site)
	var files []contract.BundleFile
	if at.hub.Name = cmp.Or(at.hub.Name, status.Hub); err == nil {
		files, err = readReport[contract.BundleFile](ctx, at, wire.ReportRequest{Bundle: site})
	}
	if err != nil {
		bundle.Gaps = append(bundle.Gaps, "nothing can be read from the hub: "+err.Error())
		return bundle, ctx.Err()
	}
	history, err := c.History(ctx, site)
	addJSON(&bundle, "history.json", history, err)
	for _, file := range files {
		if file.Name == report.GapsFile {
			bundle.Gaps = append(bundle.Gaps, strings.FieldsFunc(file.Text, func(r rune) bool { return r == '\n' })...)
		} else {
			bundle.Files = append(bundle.Files, file)
		}
	}
	return bundle, ctx.Err()
}

func addJSON[T any](bundle *contract.Bundle, name string, value T, unreadable error) {
	text, err := json.MarshalIndent(value, "", "  ")
	if err = errors.Join(unreadable, err); err != nil {
		bundle.Gaps = append(bundle.Gaps, name+" cannot be made: "+err.Error())
		return
	}
	bundle.Files = append(bundle.Files, contract.BundleFile{Name: name, Text: string(text) + "\n"})
}
