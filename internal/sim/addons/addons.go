// Package addons plays what a spoke's klusterlet runs for the hub: the work agent, cluster-proxy and managed service accounts.
package addons

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/world"
)

const (
	addOnManager = "addon-manager"

	proxyAddOn   = "cluster-proxy"
	accountAddOn = "managed-serviceaccount"
	// addOnNamespace is where the add-ons run on a spoke.
	addOnNamespace = "open-cluster-management-agent-addon"

	// The add-ons are on while this ConfigMap exists, in which the sandbox then says how to reach the proxy. No site has its name.
	proxyNamespace, proxyConfigMap = world.RecordNamespace, "cluster-proxy.addon"
)

type addOn struct {
	engine.Meta `json:",inline"`
	Spec        struct{}    `json:"spec"`
	Status      addOnStatus `json:"status"`
}

type addOnStatus struct {
	Namespace  string           `json:"namespace,omitempty"`
	Conditions world.Conditions `json:"conditions,omitempty"`
}

type hub struct {
	*world.World
	addOns   *engine.Table[*addOn]
	accounts *engine.Table[*account]
	works    *engine.Table[*work]

	// deliveries has the *delivery of each ManifestWork, by its key.
	deliveries sync.Map
	// owned is shared by all hubs, and configs is nil unless there are several.
	owned   *ownership
	configs *engine.Table[*klusterletConfig]
}

// Register declares the tables and the controllers.
func Register(shared *world.Shared) {
	owned := &ownership{bySite: map[string]map[appliedWork][]*unstructured.Unstructured{}}
	shared.OnWipe(owned.forget)
	for _, w := range shared.Hubs {
		if h := register(w, owned); shared.Several() {
			h.registerImport()
		}
	}
	if shared.Several() {
		registerKlusterlets(shared, owned)
	}
}

func register(w *world.World, owned *ownership) *hub {
	h := &hub{
		World:    w,
		owned:    owned,
		addOns:   engine.NewTable[*addOn](w.Engine, kinds.ManagedClusterAddOn),
		accounts: engine.NewTable[*account](w.Engine, kinds.ManagedServiceAccount),
		works:    engine.NewTable[*work](w.Engine, kinds.ManifestWork),
	}
	clusters := engine.Control(w.ManagedClusters, addOnManager, h.reconcileAddOns)
	accounts := engine.Control(h.accounts, accountAddOn, h.reconcileAccount)
	works := engine.Control(h.works, workManager, h.reconcileWork)
	proxy := w.NewController(addOnManager, h.publishProxy)
	wake := func(site string) {
		clusters.Wake(engine.Key{Name: site})
		engine.WakeAll(accounts, h.accounts.In(site))
		engine.WakeAll(works, h.works.In(site))
	}
	w.OnTouch(wake)
	h.addOns.OnChange(func(c engine.Change[*addOn]) { wake(c.Latest.Namespace) })
	h.accounts.OnChange(func(c engine.Change[*account]) {
		if c.Removed && w.Manages(c.Latest.Namespace) {
			w.Spokes.RevokeTokens(c.Latest.Namespace, c.Latest.Name)
		}
	})
	w.ConfigMaps.OnChange(func(c engine.Change[*world.ConfigMap]) {
		if c.Latest.Key() == (engine.Key{Namespace: proxyNamespace, Name: proxyConfigMap}) {
			proxy.Wake(c.Latest.Key())
			engine.WakeAll(clusters, w.ManagedClusters.All())
		}
	})
	return h
}

func (h *hub) publishProxy(ctx context.Context, p *engine.Pass) error {
	url, authority := h.Spokes.Proxy()
	published := h.ConfigMaps.Get(p.Key.Namespace, p.Key.Name)
	if published == nil || published.Data["url"] == url && published.Data["ca.crt"] == string(authority) {
		return nil
	}
	return h.ConfigMaps.Patch(ctx, published, engine.Fields{"data": map[string]string{"url": url, "ca.crt": string(authority)}})
}

// connected reports whether a site's klusterlet hears the hub.
func (h *hub) connected(site string) bool {
	cluster := h.ManagedClusters.Get("", site)
	return cluster != nil && cluster.Status.Conditions.Holds(world.Available) && h.Running(site) && h.Heard(site) && !h.Rebooting(site)
}

// runs reports whether an add-on's agent is at work on a site.
func (h *hub) runs(site, name string) bool {
	return h.addOns.Get(site, name) != nil && h.connected(site) && !h.FaultNames(site, world.FaultAddOnDown, name)
}

func (h *hub) reconcileAddOns(ctx context.Context, _ *engine.Pass, cluster *world.ManagedCluster) error {
	site := cluster.Name
	enabled := h.ConfigMaps.Get(proxyNamespace, proxyConfigMap) != nil &&
		cluster.Status.Conditions.Holds(world.Joined) && !cluster.Deleting()
	if h.Manages(site) {
		h.Spokes.SetTunnel(site, h.runs(site, proxyAddOn))
	}
	for _, name := range []string{proxyAddOn, accountAddOn} {
		if err := h.reconcileAddOn(ctx, site, name, enabled && !h.FaultNames(site, world.FaultAddOnMissing, name)); err != nil {
			return err
		}
	}
	return nil
}

func (h *hub) reconcileAddOn(ctx context.Context, site, name string, wanted bool) error {
	switch installed := h.addOns.Get(site, name); {
	case installed == nil && wanted:
		return h.addOns.Put(ctx, &addOn{Meta: engine.Named(site, name)})
	case installed == nil:
		return nil
	case !wanted:
		return h.addOns.Delete(ctx, installed)
	default:
		available := world.Unknown("Available", "ManagedClusterAddOnLeaseUpdateStopped", "its agent has stopped updating its lease")
		if h.runs(site, name) {
			available = world.True("Available", "ManagedClusterAddOnLeaseUpdated", "its agent is available")
		}
		status := addOnStatus{Namespace: addOnNamespace, Conditions: installed.Status.Conditions.With(available)}
		return engine.SetStatus(ctx, h.addOns, installed, installed.Status, status)
	}
}
