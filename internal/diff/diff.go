// Package diff says what a checkout would do to a hub. It takes the same path as a real apply,
// with every write a server-side dry run.
package diff

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/catalog/placement"
	"github.com/ztpflow/ztpflow/internal/dispatch"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/store"
	"github.com/ztpflow/ztpflow/internal/ingit"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/validate"
)

const parallelUnits = 8

// Report is what a checkout would do.
type Report struct {
	// Units are those for which something would happen, or would be held.
	Units     []Unit `json:"units"`
	Unchanged int    `json:"unchanged"`
	// Problems are the checkout's errors.
	Problems []contract.Problem `json:"problems"`
}

// Unit is what would happen to one unit.
type Unit struct {
	contract.UnitID
	Objects []Object `json:"objects,omitempty"`
	// Waiting is what the unit would wait for, and Held the changes that would not be made.
	Waiting []string `json:"waiting,omitempty"`
	Held    []string `json:"held,omitempty"`
	// Removed is true for a unit that the hub has and the checkout does not. It would be held.
	Removed bool `json:"removed,omitempty"`
	// PoliciesAdded and PoliciesRemoved follow from a change to a site's labels.
	PoliciesAdded   []string `json:"policiesAdded,omitempty"`
	PoliciesRemoved []string `json:"policiesRemoved,omitempty"`

	problems []contract.Problem
}

// Object is one that would be created, configured or deleted.
type Object struct {
	contract.ObjectRef
	Action apply.Action        `json:"action"`
	Fields []apply.FieldChange `json:"fields,omitempty"`
}

type comparison struct {
	hub         *kube.Client
	repo        string
	checkout    *catalog.Catalog
	maxEnforced int
	// pretended are the objects that resources would create, and that other units may need.
	pretended map[contract.ObjectRef]bool
}

// Compare compares the checkout of the named repository with a hub. It changes nothing.
// maxEnforced is that of apply.Request.
func Compare(ctx context.Context, target *kube.Client, repo string, checkout *catalog.Catalog, maxEnforced int) (Report, error) {
	c := &comparison{target, repo, checkout, maxEnforced, map[contract.ObjectRef]bool{}}
	units, err := c.defined(ctx)
	if err != nil {
		return Report{}, err
	}
	removed, err := c.removed(ctx)
	report := Report{Units: []Unit{}, Problems: slices.Concat(checkout.Unreadable(), contract.Errors(validate.SharedMachines(checkout)))}
	for _, unit := range append(units, removed...) {
		report.Problems = append(report.Problems, unit.problems...)
		if len(unit.Objects)+len(unit.Waiting)+len(unit.Held) > 0 {
			report.Units = append(report.Units, unit)
		} else if len(unit.problems) == 0 {
			report.Unchanged++
		}
	}
	report.Problems = append([]contract.Problem{}, render.Distinct(report.Problems)...)
	slices.SortFunc(report.Units, func(a, b Unit) int { return cmp.Compare(a.String(), b.String()) })
	return report, err
}

// defined takes resources first, since they hold the namespaces and image sets of the others.
func (c *comparison) defined(ctx context.Context) (units []Unit, err error) {
	defined := c.checkout.Units()
	units = make([]Unit, len(defined))
	for i, unit := range defined {
		if unit.ID.Kind != contract.KindResources {
			continue
		}
		if units[i], err = c.unit(ctx, unit); err != nil {
			return nil, err
		}
		for _, object := range units[i].Objects {
			c.pretended[object.ObjectRef] = object.Action == apply.Created
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelUnits)
	for i, unit := range defined {
		if unit.ID.Kind != contract.KindResources {
			group.Go(func() (err error) {
				units[i], err = c.unit(ctx, unit)
				return err
			})
		}
	}
	return units, group.Wait()
}

func (c *comparison) unit(ctx context.Context, defined *catalog.Unit) (Unit, error) {
	unit := Unit{UnitID: defined.ID}
	ledger, err := store.ReadLedger(ctx, c.hub, defined.ID)
	if err != nil {
		return unit, err
	}
	if ledger.Tombstone != nil {
		unit.Held = []string{dispatch.NotAppliedAfter(ledger.Tombstone)}
		return unit, nil
	}
	rendered, err := ingit.Render(ctx, defined, c.hub)
	if unit.problems = rendered.Problems; err != nil || len(unit.problems) > 0 {
		return unit, err
	}
	keeps := ingit.Keeps(c.checkout)
	changes, err := apply.Run(ctx, c.hub, apply.Request{
		Owner: ledger.Owner, Repo: c.repo, Objects: rendered.Objects, Synced: time.Now(), MaxEnforced: c.maxEnforced,
		Renderer: rendered.Renderer, Formerly: defined.Formerly(), SiteDefines: c.checkout.SiteDefines, IsRollout: c.checkout.IsRollout,
		InGit: ingit.Defines(c.checkout), LabelsInGit: ingit.Labels(c.checkout), EnforcingInGit: ingit.Enforcing(c.checkout),
		Keeps: func(repo string, owner contract.UnitID, object contract.ObjectRef) bool {
			return repo != c.repo || keeps(owner, object)
		},
		Partial: defined.Incomplete() || defined.ID.Kind == contract.KindSite && len(c.checkout.Unreadable()) > 0,
		DryRun:  true, Pretended: c.pretended,
		OnWrite: func(before, after *unstructured.Unstructured) { c.written(&unit, before, after) },
	})
	if err != nil {
		return unit, err
	}
	for _, entry := range changes.Entries {
		if entry.Action == apply.Deleted {
			unit.Objects = append(unit.Objects, Object{ObjectRef: entry.Object, Action: apply.Deleted})
		}
	}
	unit.Waiting, unit.Held, unit.problems = without(changes.Waiting, changes.Held), changes.Held, changes.Problems
	return unit, nil
}

func (c *comparison) written(unit *Unit, before, after *unstructured.Unstructured) {
	object := Object{ObjectRef: render.Object{Unstructured: after}.Ref(), Action: apply.Created}
	if before != nil {
		object.Action, object.Fields = apply.Configured, apply.Diff(before, after)
	}
	if before == nil || len(object.Fields) > 0 {
		unit.Objects = append(unit.Objects, object)
	}
	if object.Kind == "ManagedCluster" {
		had, has := c.policiesOf(before), c.policiesOf(after)
		unit.PoliciesAdded, unit.PoliciesRemoved = without(has, had), without(had, has)
	}
}

func (c *comparison) policiesOf(cluster *unstructured.Unstructured) (names []string) {
	if cluster == nil {
		return nil
	}
	policies, _ := c.checkout.PoliciesFor(placement.Cluster{Name: cluster.GetName(), Labels: cluster.GetLabels()})
	for _, policy := range policies {
		names = append(names, policy.Object.GetNamespace()+"/"+policy.Object.GetName())
	}
	return names
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}

func (c *comparison) removed(ctx context.Context) (units []Unit, err error) {
	ledgers, err := store.Ledgers(ctx, c.hub)
	for _, ledger := range ledgers {
		if _, defined := c.checkout.Unit(ledger.Unit); defined || ledger.Repo != c.repo || ledger.Tombstone != nil {
			continue
		}
		held := "it is gone from the checkout; nothing is deleted until a deprovision is confirmed"
		sure := len(c.checkout.Unreadable()) == 0
		if !sure {
			held = "it is gone from the checkout, or lies in a file that cannot be read; nothing is deleted"
		}
		units = append(units, Unit{UnitID: ledger.Unit, Removed: sure, Held: []string{held}})
	}
	return units, err
}
