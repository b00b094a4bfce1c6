// Package catalog turns a tree of files into units, each with a digest of all that its render reads, and tells what cannot be
// read from what is absent.
package catalog

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
)

// Catalog is what one tree defines. It is immutable, and safe for concurrent use.
type Catalog struct {
	loader *Loader
	repo   string
	tree   git.Tree
	paths  []string

	units []*Unit
	byID  map[contract.UnitID]*Unit
	// objects holds each plain object that belongs to a unit.
	objects  map[identity]*placedObject
	rollouts []*Rollout
	freezes  []freeze.File

	faults   []*fault
	faultsAt map[location][]*fault
	warnings []contract.Problem
	// reached holds each file and folder that was listed, whether or not it could be read.
	reached map[string]bool
	layers  []*layer
	batches []*batch
	dependencies

	policies func() *policyIndex
	// policyFaults are the faults that may hold policies.
	policyFaults func() []*fault
	budget       kustomize.Budget
	expires      time.Time
}

func newCatalog(loader *Loader, repo string, tree git.Tree, paths []string) *Catalog {
	c := &Catalog{
		loader: loader, repo: repo, tree: tree, paths: paths,
		faultsAt: map[location][]*fault{}, reached: map[string]bool{},
		dependencies: dependencies{map[string]*file{}, sets.New[string](), sets.New[identity]()},
	}
	c.policies, c.policyFaults = sync.OnceValue(c.indexPolicies), sync.OnceValue(c.findPolicyFaults)
	return c
}

// provisionalLife is how long a catalog stands with an error that may pass.
const provisionalLife = time.Minute

// expiry says when a load that has just ended may be repeated. Loading takes a tenth of the time at most.
func expiry(took time.Duration) time.Time { return time.Now().Add(max(provisionalLife, 10*took)) }

// Expired reports whether the tree should be loaded again, because a build has failed in a way that may pass.
func (c *Catalog) Expired() bool { return c.budget.Provisional() && time.Now().After(c.expires) }

// Units returns every unit, in the order of their ids.
func (c *Catalog) Units() []*Unit { return slices.Clone(c.units) }

// Unit returns the unit with the given id.
func (c *Catalog) Unit(id contract.UnitID) (*Unit, bool) {
	u, ok := c.byID[id]
	return u, ok
}

// Unreadable returns the errors of the files, kustomizations and paths that failed to load.
func (c *Catalog) Unreadable() []contract.Problem { return problemsOf(c.faults) }

// Warnings returns the warnings that belong to no unit, such as one for an object that is skipped.
func (c *Catalog) Warnings() []contract.Problem { return render.Distinct(c.warnings) }
