// Package web serves the pages: the fleet at a glance, and each site, upgrade, rollout and policy set.
//
// The pages only read. Their script sends a command to the API, so that there is one place that
// decides who may do what.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/starter"
)

// Units is the least that the pages need.
type Units interface {
	List(ctx context.Context, filter starter.Filter) ([]contract.Summary, error)
	Get(ctx context.Context, unit contract.UnitID) (contract.Status, error)
	Repo(ctx context.Context, repo string) (contract.RepoStatus, error)
	Outages(ctx context.Context) []contract.Outage
}

// Fleet is all that the pages read. A *starter.Client is one. Where a call returns
// starter.ErrNotFound, the pages leave that part out.
type Fleet interface {
	Units
	History(ctx context.Context, site string) (contract.History, error)
	Policies(ctx context.Context, site string) ([]contract.PolicyState, error)
	Preview(ctx context.Context, unit contract.UnitID, mode contract.Mode) (contract.Preview, error)
	ListUpgrades(ctx context.Context) ([]contract.UpgradeSummary, error)
	GetUpgrade(ctx context.Context, site string) (contract.UpgradeStatus, error)
	ListRollouts(ctx context.Context) ([]contract.RolloutStatus, error)
	GetRollout(ctx context.Context, name string) (contract.RolloutStatus, error)
	ReportRollout(ctx context.Context, name string) ([]contract.RolloutSite, error)
	ReportCompliance(ctx context.Context, set contract.UnitID, filter starter.Filter) (contract.ComplianceReport, error)
	Freezes(ctx context.Context) (contract.Freezes, error)
}

// Options configure the pages.
type Options struct {
	// Repos are the names of the repositories that the server follows.
	Repos []string
	// TemporalUI is the URL of the Temporal UI. Without it the pages link to no workflow.
	TemporalUI string
	// Namespace is Temporal's, and "default" unless set.
	Namespace string
	// Log may be nil.
	Log *zap.Logger
}

// How long an answer serves every page that is open.
const (
	// freshStatus is for a list or a query.
	freshStatus = 2 * time.Second
	// freshReport is for what takes a workflow to read, and changes with no sign of it in any status.
	freshReport = 15 * time.Second
	// freshRecord is for what takes a workflow to read, or a query for each of many.
	freshRecord = time.Minute
)

const (
	readTimeout = 30 * time.Second
	forgetAfter = 2 * time.Minute
)

// freshFor keeps a slow read, such as the list of a large fleet, to a fifth of the time.
func freshFor(fresh time.Duration) cached.Policy {
	return cached.Policy{
		Fresh: fresh, Retry: freshStatus, Rest: 4, Timeout: readTimeout,
		Wait: 300 * time.Millisecond, Keep: forgetAfter, Absent: starter.ErrNotFound,
	}
}

type pages struct {
	Options
	outages  func(context.Context) []contract.Outage
	overview func(context.Context) cached.Reading[*overview]
	units    *cached.Shared[contract.UnitID, contract.Status]
	repos    *cached.Shared[string, contract.RepoStatus]
	history  *cached.Shared[string, contract.History]
	policies *cached.Shared[string, []contract.PolicyState]
	previews *cached.Shared[contract.PreviewRequest, contract.Preview]
	verdicts *cached.Shared[contract.UnitID, contract.ComplianceReport]
	results  *cached.Shared[string, []contract.RolloutSite]
	freezes  *cached.Shared[struct{}, contract.Freezes]
	// slowUpgrades serves the pages that only mention an upgrade.
	upgrades, slowUpgrades *cached.Shared[string, contract.UpgradeStatus]
	upgradeList            func(context.Context) cached.Reading[[]contract.UpgradeSummary]
	rollouts               *cached.Shared[string, contract.RolloutStatus]
	rolloutList            func(context.Context) cached.Reading[[]contract.RolloutStatus]
}

// New serves the pages. It checks no caller: mount it behind the API's access control.
func New(fleet Fleet, options Options) http.Handler {
	options.Log, options.Namespace = cmp.Or(options.Log, zap.NewNop()), cmp.Or(options.Namespace, "default")
	status, report, record := freshFor(freshStatus), freshFor(freshReport), freshFor(freshRecord)
	p := &pages{
		Options: options, outages: fleet.Outages,
		units: cached.Share(status, fleet.Get), repos: cached.Share(status, fleet.Repo),
		history: cached.Share(record, fleet.History), policies: cached.Share(report, fleet.Policies),
		upgrades: cached.Share(status, fleet.GetUpgrade), slowUpgrades: cached.Share(record, fleet.GetUpgrade),
		rollouts:    cached.Share(status, fleet.GetRollout),
		upgradeList: cached.ShareOne(status, fleet.ListUpgrades), rolloutList: cached.ShareOne(status, fleet.ListRollouts),
		previews: cached.Share(status, func(ctx context.Context, r contract.PreviewRequest) (contract.Preview, error) {
			return fleet.Preview(ctx, r.Unit, r.Mode)
		}),
		verdicts: cached.Share(report, func(ctx context.Context, set contract.UnitID) (contract.ComplianceReport, error) {
			return fleet.ReportCompliance(ctx, set, starter.Filter{})
		}),
		results: cached.Share(report, fleet.ReportRollout),
		freezes: cached.Share(report, func(ctx context.Context, _ struct{}) (contract.Freezes, error) { return fleet.Freezes(ctx) }),
	}
	p.overview = cached.ShareOne(status, func(ctx context.Context) (*overview, error) { return p.survey(ctx, fleet) })

	mux := http.NewServeMux()
	for pattern, build := range map[string]func(*http.Request) page{
		"GET /{$}":                      p.fleetPage,
		"GET /sites/{name}":             p.unitPage(contract.KindSite),
		"GET /sites/{name}/deprovision": p.deprovisionPage,
		"GET /policysets":               p.setsPage,
		"GET /policysets/{name...}":     p.unitPage(contract.KindPolicySet),
		"GET /resources/{name...}":      p.unitPage(contract.KindResources),
		"GET /upgrades":                 p.upgradesPage,
		"GET /upgrades/{site}":          p.upgradePage,
		"GET /rollouts":                 p.rolloutsPage,
		"GET /rollouts/{name}":          p.rolloutPage,
		"GET " + freezesPath:            p.freezesPage,
		"GET /":                         noSuchPage,
	} {
		mux.HandleFunc(pattern, p.serve(build))
	}
	mux.Handle("GET /sites", http.RedirectHandler("/#sites", http.StatusFound))
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	return mux
}

// current reads a page's subject. A form is never made from an answer that has expired, and no page from one that
// the caller may no longer have.
func current[K comparable, V any](r *http.Request, from *cached.Shared[K, V], key K) cached.Reading[V] {
	get := from.Get
	if asked(r) != "" {
		get = from.GetFresh
	}
	reading := get(r.Context(), key)
	if errors.Is(reading.Err, starter.ErrForbidden) {
		return cached.Reading[V]{Err: reading.Err}
	}
	return reading
}

// opens tells a browser that opens a page from the page's own updates.
func opens(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

// readAside reads what a page can do without, and reads it again whenever the page is opened.
func readAside[K comparable, V any](r *http.Request, from *cached.Shared[K, V], key K, version string) cached.Reading[V] {
	if opens(r) {
		from.Expire(key)
	}
	ctx, cancel := context.WithTimeout(r.Context(), asideTimeout)
	defer cancel()
	return from.GetAt(ctx, key, version)
}

// workflowURL is that of a workflow's latest run in the Temporal UI, or "".
func (p *pages) workflowURL(id string) string {
	if p.TemporalUI == "" {
		return ""
	}
	return strings.TrimSuffix(p.TemporalUI, "/") + "/namespaces/" + url.PathEscape(p.Namespace) + "/workflows/" + url.PathEscape(id)
}

// pageOf returns the path of the page of a unit, an upgrade or a rollout.
func pageOf(kind contract.Kind, name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i] = url.PathEscape(part)
	}
	return "/" + strings.TrimSuffix(string(kind), "s") + "s/" + strings.Join(parts, "/")
}

// Observing returns the fleet of a server that only observes, and so has nothing but its units.
func Observing(units Units) Fleet { return observing{units} }

type observing struct{ Units }

var errObserving = fmt.Errorf("%w: this server only observes", starter.ErrNotFound)

func (observing) History(context.Context, string) (contract.History, error) {
	return contract.History{}, errObserving
}

func (observing) Policies(context.Context, string) ([]contract.PolicyState, error) {
	return nil, errObserving
}

func (observing) Preview(context.Context, contract.UnitID, contract.Mode) (contract.Preview, error) {
	return contract.Preview{}, errObserving
}

func (observing) ListUpgrades(context.Context) ([]contract.UpgradeSummary, error) {
	return nil, errObserving
}

func (observing) GetUpgrade(context.Context, string) (contract.UpgradeStatus, error) {
	return contract.UpgradeStatus{}, errObserving
}

func (observing) ListRollouts(context.Context) ([]contract.RolloutStatus, error) {
	return nil, errObserving
}

func (observing) GetRollout(context.Context, string) (contract.RolloutStatus, error) {
	return contract.RolloutStatus{}, errObserving
}

func (observing) ReportRollout(context.Context, string) ([]contract.RolloutSite, error) {
	return nil, errObserving
}

func (observing) ReportCompliance(context.Context, contract.UnitID, starter.Filter) (contract.ComplianceReport, error) {
	return contract.ComplianceReport{}, errObserving
}

func (observing) Freezes(context.Context) (contract.Freezes, error) {
	return contract.Freezes{}, errObserving
}
