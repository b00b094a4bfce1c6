package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/inventory"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/ingit"
)

// Checkout is a repository at one commit.
type Checkout struct {
	Repo, Commit string
	Catalog      *catalog.Catalog
}

// observation compares checkouts with a hub.
type observation struct {
	hub *kube.Client

	mu    sync.Mutex
	units map[contract.UnitID]*contract.Status
	// defined has every object that a unit renders.
	defined map[contract.ObjectRef]bool
	// unsure is true if something could not be read or rendered, and may define more.
	unsure bool
}

// Observe says of each unit whether the hub has it as Git does, and lists the clusters and
// policies that only the hub has. It only reads, and so unlike Compare needs no right to write.
func Observe(ctx context.Context, target *kube.Client, checkouts []Checkout) ([]contract.Status, error) {
	o := &observation{hub: target, units: map[contract.UnitID]*contract.Status{}, defined: map[contract.ObjectRef]bool{}}
	group, comparing := errgroup.WithContext(ctx)
	group.SetLimit(parallelUnits)
	for _, checkout := range checkouts {
		for _, unit := range checkout.Catalog.Units() {
			group.Go(func() error { return o.compare(comparing, checkout, unit) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	o.unsure = o.unsure || slices.ContainsFunc(checkouts, func(c Checkout) bool { return len(c.Catalog.Unreadable()) > 0 })
	strays, err := inventory.Strays(ctx, target)
	if err != nil {
		return nil, err
	}
	for _, stray := range strays {
		o.add(stray)
	}
	var statuses []contract.Status
	for status := range maps.Values(o.units) {
		statuses = append(statuses, o.worded(*status))
	}
	slices.SortFunc(statuses, func(a, b contract.Status) int { return cmp.Compare(a.String(), b.String()) })
	return statuses, nil
}

func (o *observation) compare(ctx context.Context, checkout Checkout, unit *catalog.Unit) error {
	rendered, err := ingit.Render(ctx, unit, o.hub)
	if err != nil {
		return err
	}
	status := &contract.Status{Path: unit.Path, Problems: contract.ListedProblems(rendered.Problems), Summary: contract.Summary{
		UnitID: unit.ID, Repo: checkout.Repo, Commit: checkout.Commit, Digest: unit.Digest, Stale: len(rendered.Problems) > 0,
	}}
	if !status.Stale {
		compared, err := apply.Compare(ctx, o.hub, unit.ID, rendered.Objects)
		if err != nil {
			return fmt.Errorf("compare %s: %w", unit.ID, err)
		}
		status.Observation, status.TrackedBy = contract.OnlyInGit, compared.TrackedBy
		if compared.Found > 0 {
			status.Observation, status.Drift = contract.Identical, compared.Differences
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.units[unit.ID], o.unsure = status, o.unsure || status.Stale
	for _, object := range rendered.Objects {
		o.defined[object.Ref()] = true
	}
	// What the SiteConfig operator renders is defined by way of the ClusterInstance.
	o.defined[contract.ObjectRef{Namespace: unit.ID.Name}] = rendered.ByOperator()
	return nil
}

// add notes an object that no unit renders: as a difference of its site, or as a unit of its own.
func (o *observation) add(stray inventory.Stray) {
	status := o.units[stray.Unit]
	switch {
	case o.defined[stray.Object] || o.defined[contract.ObjectRef{Namespace: stray.Object.Namespace}] || status != nil && status.Stale:
		return
	case status == nil:
		status = &contract.Status{Summary: contract.Summary{UnitID: stray.Unit, Observation: contract.OnlyOnHub, Removed: true}}
		o.units[stray.Unit] = status
	case status.Observation == contract.OnlyInGit:
		status.Observation = contract.Differs
	}
	status.Drift = append(status.Drift, stray.Object.String()+" is only on the hub")
}

func (o *observation) worded(s contract.Status) contract.Status {
	s.Phase, s.Drifted, s.Drift = contract.Observed, len(s.Drift), contract.Listed(s.Drift)
	switch {
	case s.Stale:
		s.Message = "cannot be rendered: " + s.Problems[0].String()
	case s.Observation == contract.OnlyOnHub && o.unsure:
		s.Message = string(s.Observation) + ", unless a file that has errors defines it"
	case s.Observation == contract.OnlyOnHub || s.Drifted == 0:
		s.Message = string(s.Observation)
	default:
		s.Observation, s.Message = contract.Differs, "differs: "+s.Drift[0]
		if s.Drifted > 1 {
			s.Message += fmt.Sprintf(", and %d more", s.Drifted-1)
		}
	}
	return s
}
