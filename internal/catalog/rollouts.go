package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Rollout is a Rollout, or one of TALM's kinds, under a path. It never goes to the hub. It is read-only.
type Rollout struct {
	rolloutfile.Rollout
	yamldoc.Place
	// Object is what it would be on the hub.
	Object contract.ObjectRef

	object *placedObject
}

// Valid reports whether it has no error.
func (r *Rollout) Valid() bool { return len(contract.Errors(r.Problems)) == 0 }

// gatherRollouts takes the rollouts out of the plain objects, once kustomize has had its say.
func (l *load) gatherRollouts() {
	byName := map[string]*Rollout{}
	l.plain = slices.DeleteFunc(l.plain, func(o *placedObject) bool {
		if o.rollout == nil || o.local {
			return false
		}
		switch first := byName[o.name]; {
		case first == nil:
			r := &Rollout{Rollout: *o.rollout, Place: o.place(), object: o}
			r.Object = contract.ObjectRef{ObjectKind: contract.ObjectKind{APIVersion: o.apiVersion, Kind: o.kind}, Name: o.name}
			if r.Object.Namespace = o.namespace; o.namespace == "" {
				r.Object.Namespace = o.origin.scope.defaultNamespace()
			}
			byName[o.name], l.rollouts = r, append(l.rollouts, r)
		case first.object.digest != o.digest:
			twice := definedTwice("the rollout "+yamldoc.Quote(o.name), first.Place, o.place())
			first.Problems = render.Distinct(slices.Concat(first.Problems, twice))
			first.Request = contract.RolloutRequest{Name: o.name}
		}
		return true
	})
	slices.SortFunc(l.rollouts, func(a, b *Rollout) int { return strings.Compare(a.Request.Name, b.Request.Name) })
	l.gatherPreCaching()
}

// gatherPreCaching reads each PreCachingConfig into the rollouts that name it. It then stays off the hub, which may have no such kind.
func (l *load) gatherPreCaching() {
	read := map[*placedObject]bool{}
	for _, r := range l.rollouts {
		namespace, name := r.PreCachingRef()
		if name == "" {
			continue
		}
		namespace = cmp.Or(namespace, r.Object.Namespace, "default")
		var first *placedObject
		var config *rolloutfile.PreCaching
		for _, o := range l.plain {
			if o.preCaching == nil || o.name != name || cmp.Or(o.namespace, o.origin.scope.defaultNamespace(), "default") != namespace {
				continue
			}
			if read[o] = !o.preCaching.ForTALM; first == nil {
				first, config = o, o.preCaching
			} else if first.digest != o.digest {
				r.Problems = slices.Concat(r.Problems, definedTwice("the PreCachingConfig "+yamldoc.Quote(name), first.place(), o.place()))
			}
		}
		r.Rollout = r.WithPreCaching(config, namespace)
	}
	l.plain = slices.DeleteFunc(l.plain, func(o *placedObject) bool { return read[o] })
}

// Rollouts returns every rollout, by name.
func (c *Catalog) Rollouts() []*Rollout { return slices.Clone(c.rollouts) }

// Rollout returns nil if there is none of that name.
func (c *Catalog) Rollout(name string) *Rollout {
	byName := func(r *Rollout, name string) int { return strings.Compare(r.Request.Name, name) }
	i, found := slices.BinarySearchFunc(c.rollouts, name, byName)
	if !found {
		return nil
	}
	return c.rollouts[i]
}

// IsRollout reports whether an object on the hub is, in Git, a rollout.
func (c *Catalog) IsRollout(ref contract.ObjectRef) bool {
	r := c.Rollout(ref.Name)
	return r != nil && identityOf(r.Object) == identityOf(ref)
}

// Hides reports whether what this catalog cannot read may hold a rollout of another.
func (c *Catalog) Hides(other *Catalog, r *Rollout) bool {
	return len(contract.Errors(c.Hiding(&Unit{catalog: other, objects: []*placedObject{r.object}}))) > 0
}

// SameFile reports whether two catalogs have the same bytes at a path.
func (c *Catalog) SameFile(other *Catalog, name string) bool {
	own, err := c.tree.Hash(name)
	others, otherErr := other.tree.Hash(name)
	return err == nil && otherErr == nil && own == others
}
