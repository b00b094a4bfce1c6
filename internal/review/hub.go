package review

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/hub/apply"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// hub is the kube.Contents of a hub on which one commit is applied, and all its sites are Ready.
type hub struct {
	repo   string
	owners map[key]*tenant
	// byLabel has the tenants by their kube.UnitLabel, which also names their ledgers.
	byLabel     map[string]*tenant
	inNamespace map[string][]key
	// unplaced has, by a key without names, each kind of which either commit has an object in no namespace.
	unplaced map[key]bool
}

// tenant is a unit on that hub.
type tenant struct {
	*version
	// dropped are its objects that the next commit defines in no unit.
	dropped []contract.ObjectRef
	// applied is nil unless the next commit changes the unit, and then tells which of its objects are applied again.
	applied func(key) bool
	// kept has what the version has kept, and all renders it again for the rest.
	kept, all func() map[key]render.Object
}

func ownerOf(id contract.UnitID) wire.Owner { return wire.Owner{Unit: id, Incarnation: "review"} }

// newHub takes the function that picks the commit.
func (c *comparison) newHub(in func(*unit) *version) *hub {
	h := &hub{c.Repo, map[key]*tenant{}, map[string]*tenant{}, map[string][]key{}, map[key]bool{}}
	for _, u := range c.units {
		v := in(u)
		if v == nil {
			continue
		}
		t := &tenant{version: v, kept: sync.OnceValue(func() map[key]render.Object { return byKey(v.kept) })}
		t.all = sync.OnceValue(func() map[key]render.Object {
			objects, _ := v.render()
			return byKey(objects)
		})
		h.byLabel[kube.UnitLabel(u.id)] = t
		for _, at := range v.refs {
			k := keyOf(at)
			h.owners[k], h.inNamespace[k.namespace] = t, append(h.inNamespace[k.namespace], k)
			h.noteScope(k)
		}
	}
	return h
}

func (h *hub) noteScope(k key) {
	if k.namespace == "" {
		h.unplaced[key{group: k.group, kind: k.kind}] = true
	}
}

// expect tells the hub what the next commit does. An object that only moves to another unit is taken over, and not dropped.
func (h *hub) expect(units []*unit) {
	added := map[key]bool{}
	for _, u := range units {
		for i := 0; u.is != nil && u.is != u.was && i < len(u.is.refs); i++ {
			added[keyOf(u.is.refs[i])] = true
			h.noteScope(keyOf(u.is.refs[i]))
		}
	}
	for _, u := range units {
		if u.was == nil || len(u.objects) == 0 {
			continue
		}
		t := h.byLabel[kube.UnitLabel(u.id)]
		t.applied = func(k key) bool { return u.differs[k] || u.reshaped }
		for _, o := range u.objects {
			if o.Change == Removed && !added[keyOf(o.ObjectRef)] {
				t.dropped = append(t.dropped, o.ObjectRef)
			}
		}
	}
}

func byKey(objects []render.Object) map[key]render.Object {
	found := make(map[key]render.Object, len(objects))
	for _, o := range objects {
		found[keyOf(o.Ref())] = o
	}
	return found
}

// Namespaced implements kube.Contents.
func (h *hub) Namespaced(kind contract.ObjectKind) bool {
	k := key{group: kube.GroupOf(kind), kind: kind.Kind}
	scope := render.ScopeOf(k.group, k.kind)
	return scope == render.Namespaced || scope == render.UnknownScope && !h.unplaced[k]
}

// Get implements kube.Contents.
func (h *hub) Get(at contract.ObjectRef) *unstructured.Unstructured {
	switch object := h.object(keyOf(at), false); {
	case at.ObjectKind == kube.ConfigMap && at.Namespace == contract.Namespace:
		return h.ledger(at)
	case object == nil && at.ObjectKind == kube.Namespace && len(h.inNamespace[at.Name]) > 0:
		return kube.NewObject(at)
	default:
		return object
	}
}

func (h *hub) object(k key, withFields bool) *unstructured.Unstructured {
	t := h.owners[k]
	if t == nil {
		return nil
	}
	rendered, found := t.kept()[k]
	if !found {
		if rendered, found = t.all()[k]; !found {
			return nil
		}
	}
	object := apply.InService(ownerOf(t.ID), rendered, withFields || t.applied != nil && t.applied(k))
	object.SetNamespace(k.namespace)
	return object
}

func (h *hub) ledger(at contract.ObjectRef) *unstructured.Unstructured {
	t := h.byLabel[at.Name]
	if t == nil {
		return nil
	}
	site := t.ID.Kind == contract.KindSite
	ledger := wire.Ledger{Format: wire.Format, Owner: ownerOf(t.ID), Repo: h.repo}
	ledger.Reached = wire.Reached{Installed: site, Configured: site}
	for _, dropped := range t.dropped {
		ledger.Kinds = kube.AppendNew(ledger.Kinds, dropped.ObjectKind)
	}
	if t.byOperator {
		ledger.Renderer = wire.RendererOperator
	} else if t.IsClusterInstance() {
		ledger.Renderer = wire.RendererZtpflow
	}
	object := kube.NewObject(at)
	object.Object["data"] = render.Map{kube.LedgerKey: string(render.JSON(ledger))}
	return object
}

// List implements kube.Contents. Of a unit's objects it gives only the dropped ones, so that an apply can be handed just those
// that change. Across namespaces it knows only fleetKinds.
func (h *hub) List(kind contract.ObjectKind, namespace, unitLabel string) (objects []*unstructured.Unstructured) {
	group := kube.GroupOf(kind)
	add := func(k key) {
		if k.group != group || k.kind != kind.Kind {
			return
		}
		// The fleet's future labels follow from which of them we own.
		if object := h.object(k, kind == kube.ManagedCluster); object != nil {
			objects = append(objects, object)
		}
	}
	switch {
	case unitLabel != "":
		for i, t := 0, h.byLabel[unitLabel]; t != nil && i < len(t.dropped); i++ {
			add(keyOf(t.dropped[i]))
		}
	case namespace != "":
		for _, k := range h.inNamespace[namespace] {
			add(k)
		}
	case slices.Contains(fleetKinds, kind):
		for k := range h.owners {
			add(k)
		}
	}
	return objects
}
