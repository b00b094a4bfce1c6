// Package world holds what the sandbox's controllers share: the hub's objects, the faults that were asked for, the spokes, and
// the record of what happened.
package world

import (
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/sim/engine"
	"github.com/ztpflow/ztpflow/internal/sim/kinds"
	"github.com/ztpflow/ztpflow/internal/sim/spokes"
)

// Shared is what all hubs have in common. A site of one name is the same cluster on each of them.
type Shared struct {
	Hubs   []*World
	Record *Record
	// Spokes is set by the caller, before the engines start.
	Spokes *spokes.Fleet

	wipeHandlers     []func(site string)
	running, reboots sync.Map
	klusterlets      klusterlets
}

// Several reports whether there is more than one hub.
func (s *Shared) Several() bool { return len(s.Hubs) > 1 }

// World is one hub and the spokes. A site is named by its namespace, which is also the name of its ManagedCluster.
type World struct {
	*engine.Engine
	*Shared
	Config *rest.Config

	Agents               *engine.Table[*Agent]
	AgentClusterInstalls *engine.Table[*AgentClusterInstall]
	ClusterDeployments   *engine.Table[*ClusterDeployment]
	ClusterImageSets     *engine.Table[*ClusterImageSet]
	ConfigMaps           *engine.Table[*ConfigMap]
	Hosts                *engine.Table[*Host]
	HostImages           *engine.Table[*engine.Meta]
	ImageClusterInstalls *engine.Table[*ImageClusterInstall]
	InfraEnvs            *engine.Table[*InfraEnv]
	ManagedClusters      *engine.Table[*ManagedCluster]
	Namespaces           *engine.Table[*engine.Meta]
	NMStateConfigs       *engine.Table[*NMStateConfig]
	Secrets              *engine.Table[*Secret]

	// PolicyManifests is as in spokes.Options.
	PolicyManifests func(site, version string) int
	// ApplyImport puts this hub's klusterlet manifests on a spoke, and reports whether it has them yet. A sole hub has none.
	ApplyImport func(site string) bool

	infraEnvsBySite  *engine.Index[*InfraEnv]
	imageInstallsFor *engine.Index[*ImageClusterInstall]
	siteHandlers     []func(site string)
}

// AddHub declares the tables of a site's objects on one more hub.
func (s *Shared) AddHub(e *engine.Engine, config *rest.Config) {
	w := &World{
		Shared:               s,
		Config:               config,
		Engine:               e,
		Agents:               engine.NewTable[*Agent](e, kinds.Agent),
		AgentClusterInstalls: engine.NewTable[*AgentClusterInstall](e, kinds.AgentClusterInstall),
		ClusterDeployments:   engine.NewTable[*ClusterDeployment](e, kinds.ClusterDeployment),
		ConfigMaps:           engine.NewTable[*ConfigMap](e, kinds.ConfigMap),
		Hosts:                engine.NewTable[*Host](e, kinds.BareMetalHost),
		HostImages:           engine.NewTable[*engine.Meta](e, kinds.PreprovisioningImage),
		ImageClusterInstalls: engine.NewTable[*ImageClusterInstall](e, kinds.ImageClusterInstall),
		InfraEnvs:            engine.NewTable[*InfraEnv](e, kinds.InfraEnv),
		ManagedClusters:      engine.NewTable[*ManagedCluster](e, kinds.ManagedCluster),
		Namespaces:           engine.NewTable[*engine.Meta](e, kinds.Namespace),
		NMStateConfigs:       engine.NewTable[*NMStateConfig](e, kinds.NMStateConfig),
		Secrets:              engine.NewTable[*Secret](e, kinds.Secret),
	}
	engine.NewTable[*engine.Meta](e, kinds.HostFirmwareSettings)
	engine.NewTable[*engine.Meta](e, kinds.KlusterletAddonConfig)
	w.infraEnvsBySite = w.InfraEnvs.Index(func(env *InfraEnv) []string { return []string{env.Site()} })
	w.imageInstallsFor = w.ImageClusterInstalls.Index(func(i *ImageClusterInstall) []string { return []string{i.Spec.Host.Namespace} })

	if s.Hubs = append(s.Hubs, w); s.Record == nil {
		s.Record = newRecord(w)
	}
	engine.Keep(w.Namespaces, "ztpsim", new(engine.Named("", RecordNamespace)))
	for _, table := range e.Tables() {
		table.OnAnyChange(func(c engine.Change[*engine.Meta]) {
			w.Record.observe(table.Kind(), c)
			w.warnOfUnknownFaults(c)
			w.Touch(namespaceOf(c.Latest))
		})
	}
	w.ClusterImageSets = engine.NewTable[*ClusterImageSet](e, kinds.ClusterImageSet)
	w.ClusterImageSets.OnChange(func(engine.Change[*ClusterImageSet]) {
		for _, cd := range w.ClusterDeployments.All() {
			w.Touch(cd.Namespace)
		}
	})
}

// namespaceOf takes a Namespace or a ManagedCluster to be in the namespace of its name.
func namespaceOf(m *engine.Meta) string {
	if m.Namespace == "" {
		return m.Name
	}
	return m.Namespace
}

// OnTouch adds a handler for a change to anything of a site. It is called for each namespace of the site.
func (w *World) OnTouch(handler func(namespace string)) {
	w.siteHandlers = append(w.siteHandlers, handler)
}

// Touch announces a change in a namespace, to every hub.
func (s *Shared) Touch(namespace string) {
	for _, w := range s.Hubs {
		for _, related := range w.Related(namespace) {
			for _, handler := range w.siteHandlers {
				handler(related)
			}
		}
	}
}

// Related returns a namespace, and those tied to it because a site's hosts may live outside the site's own.
func (w *World) Related(namespace string) []string {
	related := []string{namespace}
	add := func(name string) {
		if name != "" && !slices.Contains(related, name) {
			related = append(related, name)
		}
	}
	for _, env := range slices.Concat(w.InfraEnvs.In(namespace), w.infraEnvsBySite.Get(namespace)) {
		add(env.Namespace)
		add(env.Site())
	}
	for _, install := range slices.Concat(w.ImageClusterInstalls.In(namespace), w.imageInstallsFor.Get(namespace)) {
		add(install.Namespace)
		add(install.Spec.Host.Namespace)
	}
	return related
}

// SiteOf returns the site that a host belongs to.
func (w *World) SiteOf(host *Host) string {
	if env := w.InfraEnvOf(&host.Meta); env != nil {
		return env.Site()
	}
	for _, install := range w.imageInstallsFor.Get(host.Namespace) {
		if install.Spec.Host.Name == host.Name {
			return install.Namespace
		}
	}
	return host.Namespace
}

// InfraEnvOf returns the InfraEnv that a host or an Agent is labelled with, or nil.
func (w *World) InfraEnvOf(m *engine.Meta) *InfraEnv {
	return w.InfraEnvs.Get(m.Namespace, m.Labels[InfraEnvLabel])
}
