package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// freezeGuard holds what would install a frozen site, or have a policy act on one. No acceptance gets past it.
type freezeGuard struct {
	*applier
	// record is read once, and only by an apply that would act on a site.
	record *store.Freezes
	// actedOn are the sites of the change that the limit on policies has last judged.
	actedOn map[string]bool
}

// holds says why a change to some sites must wait, or "", and has the unit applied again when that may have changed.
func (g *freezeGuard) holds(ctx context.Context, sites ...string) (why string, err error) {
	if len(sites) == 0 {
		return "", nil
	}
	if g.record == nil {
		if g.ReadFreezes != nil {
			g.record, err = g.ReadFreezes(ctx)
		} else {
			g.record, err = store.ReadFreezes(ctx, g.hub)
		}
		if err != nil {
			g.record = nil
			return "", err
		}
	}
	calendar, now, frozen := g.record.Calendar(), time.Now(), 0
	for i := 0; i < len(sites) && !calendar.Empty(); i++ {
		span, err := g.spanOf(ctx, calendar, sites[i], now)
		if err != nil {
			return "", err
		} else if span == nil {
			continue
		}
		if frozen++; frozen == 1 {
			why = fmt.Sprintf("%s is held by %s", sites[i], span)
		}
		if !span.To.IsZero() && (g.Thaws.IsZero() || span.To.Before(g.Thaws)) {
			g.Thaws = span.To
		}
	}
	if frozen > 1 {
		why += fmt.Sprintf(", and %d more are frozen", frozen-1)
	}
	if frozen > 0 {
		g.Unsettled, g.Needs = true, kube.AppendNew(g.Needs, g.record.Need())
	}
	return why, nil
}

// spanOf goes by the labels on the hub and by those in Git, either of which may be the newer.
func (g *freezeGuard) spanOf(ctx context.Context, calendar freeze.Calendar, site string, now time.Time) (*freeze.Span, error) {
	cluster, err := g.hub.Cache.Get(ctx, kube.ClusterRef(site))
	var labelSets []map[string]string
	if cluster != nil {
		labelSets = append(labelSets, cluster.Labels)
	}
	switch own := indexOf(g.Objects, kube.ClusterRef(site)); {
	case cluster == nil && own >= 0:
		labelSets = append(labelSets, g.Objects[own].GetLabels())
	case g.LabelsInGit == nil:
	case cluster == nil:
		labelSets = append(labelSets, g.LabelsInGit(site))
	default:
		labelSets = append(labelSets, g.limit.FutureLabels(cluster))
	}
	return calendar.Of(site, labelSets...).At(now), kube.IgnoreMissingAPI(err)
}

// noteActedOn is the limit's ActsOn.
func (g *freezeGuard) noteActedOn(site string) {
	if g.actedOn == nil {
		g.actedOn = map[string]bool{}
	}
	g.actedOn[site] = true
}

// holdsJudged is holds for the change that the limit has just judged.
func (g *freezeGuard) holdsJudged(ctx context.Context) (string, error) {
	defer clear(g.actedOn)
	return g.holds(ctx, slices.Sorted(maps.Keys(g.actedOn))...)
}

// holdsPolicies reports whether the change to the unit's policies must wait.
func (g *freezeGuard) holdsPolicies(ctx context.Context) (bool, error) {
	why, err := g.holdsJudged(ctx)
	if why != "" {
		g.wait("the change to an always-enforcing policy waits, since " + why)
	}
	return why != "" || err != nil, err
}

// holdsLabels reports whether the change to a cluster's labels must wait.
func (g *freezeGuard) holdsLabels(ctx context.Context) (bool, error) {
	why, err := g.holdsJudged(ctx)
	if why != "" {
		g.hold("the change of labels would have an always-enforcing policy act, and waits, since %s", why)
	}
	return why != "" || err != nil, err
}

// holdsInstall reports whether a site's install, or its import, must wait. One that has begun goes on.
func (g *freezeGuard) holdsInstall(ctx context.Context, installing []render.Object) (bool, error) {
	for _, object := range installing {
		if at := object.Ref(); at.ObjectKind == kube.ClusterInstance {
			if _, err := g.currentRecord(ctx, at); err != nil {
				return false, err
			}
		}
	}
	begun := siteApplier{g.applier}.started() || g.Shape == wire.ShapeImported && g.seen[kube.ClusterRef(g.Unit.Name)] != nil
	if begun || len(installing) == 0 {
		return false, nil
	}
	why, err := g.holds(ctx, g.Unit.Name)
	if why != "" {
		g.wait("the install waits, since " + why)
	}
	return why != "", err
}

// holdsHost is holdsNode for any object of a running cluster, of which only a new host installs something.
func (g *freezeGuard) holdsHost(ctx context.Context, at contract.ObjectRef) (bool, error) {
	if at.ObjectKind != kube.Host {
		return false, nil
	}
	if live, err := g.currentRecord(ctx, at); live != nil || err != nil {
		return false, err
	}
	return g.holdsNode(ctx, at.Name)
}

// holdsNode reports whether a new node of a running cluster must wait.
func (g *freezeGuard) holdsNode(ctx context.Context, node string) (bool, error) {
	why, err := g.holds(ctx, g.Unit.Name)
	if why != "" {
		g.hold("the install of node %s waits, since %s", node, why)
	}
	return why != "", err
}

func (g *freezeGuard) wait(why string) { g.Waiting, g.Frozen = kube.AppendNew(g.Waiting, why), true }

// keepOutNewNodes leaves a frozen cluster's new nodes out of its ClusterInstance.
func (e instanceEdit) keepOutNewNodes(ctx context.Context) error {
	var kept []any
	nodes := e.nodes()
	for _, node := range nodes {
		if node.was == nil {
			if held, err := e.freezes.holdsNode(ctx, kube.StringAt(node.wants, "hostName")); err != nil {
				return err
			} else if held {
				continue
			}
		}
		kept = append(kept, node.wants)
	}
	if len(kept) < len(nodes) {
		e.cluster.wants["nodes"] = kept
	}
	return nil
}
