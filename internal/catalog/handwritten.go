package catalog

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// hubCluster is the name of the hub's own ManagedCluster, and the label that it has under any other name.
const hubCluster = "local-cluster"

func (id identity) isDeployment() bool {
	return id.group == "hive.openshift.io" && id.kind == "ClusterDeployment"
}

func (id identity) isManagedCluster() bool {
	return id.group == "cluster.open-cluster-management.io" && id.kind == "ManagedCluster"
}

func isHub(o render.Object) bool {
	return o.GetKind() == "ManagedCluster" && (o.GetName() == hubCluster || o.GetLabels()[hubCluster] == "true")
}

// makesSite reports whether the object stands for a cluster. The hub imports a ClusterDeployment only from the namespace of its name.
func (p *plain) makesSite() bool {
	return !p.local && (p.isDeployment() && p.name == p.namespace || p.isManagedCluster() && !p.hub)
}

// addHandWritten makes a site of each cluster that only plain objects define.
func (l *load) addHandWritten() {
	for _, object := range l.plain {
		if !object.makesSite() {
			continue
		}
		u, known := l.byID[contract.Site(object.name)]
		if !known {
			u = l.unit(contract.Site(object.name), object.file)
		}
		if len(u.definitions) == 0 && (!known || object.isDeployment()) {
			u.Path, u.formerly = object.file, contract.Resources(l.repo, object.origin.scope.top.folder)
		}
	}
	for _, f := range l.faults {
		if f.clues == nil {
			continue
		}
		// No one document shows that such a site is whole, and half of it must not be installed.
		for _, name := range render.Distinct(slices.Concat(f.clues.sites, f.clues.namespaces)) {
			if u, ok := l.byID[contract.Site(name)]; ok && u.isHandWritten() {
				u.Problems = append(u.Problems, contract.Errors(f.problems)...)
			}
		}
	}
}

func (u *Unit) isHandWritten() bool { return u.formerly != contract.UnitID{} }

// Formerly returns, for a hand-written site, the resources of its folder, to which an earlier release gave its objects.
func (u *Unit) Formerly() contract.UnitID { return u.formerly }

// siteOf returns the site that a plain object belongs to.
func (c *Catalog) siteOf(id identity) (*Unit, bool) {
	if id.isManagedCluster() {
		if u, ok := c.byID[contract.Site(id.name)]; ok && u.isHandWritten() {
			return u, true
		}
	}
	u, ok := c.byID[contract.Site(id.home())]
	return u, ok
}

// SiteDefines reports whether an object on the hub is one of a site's plain objects, or may be once that site's errors are mended.
func (c *Catalog) SiteDefines(ref contract.ObjectRef) bool {
	id := identityOf(ref)
	u, ok := c.siteOf(id)
	return ok && (len(u.Problems) > 0 || slices.ContainsFunc(u.objects, func(o *placedObject) bool {
		return o.group == id.group && o.kind == id.kind && o.name == id.name
	}))
}

// describe says of a hand-written site what a document says of any other. It has no Format.
func (u *Unit) describe() render.Definition {
	d := render.Definition{ID: u.ID, Digest: u.Digest, Problems: u.Problems}
	for _, p := range u.objects {
		if p.makesSite() && p.file == u.Path {
			d.Place = p.place()
		}
		if isHost := p.group == "metal3.io" && p.kind == "BareMetalHost"; !isHost && !p.isManagedCluster() {
			continue
		}
		object, _ := u.catalog.object(p.plain) // Only a generator can fail.
		if p.isManagedCluster() {
			d.Labels = object.GetLabels()
			continue
		}
		bmc, mac := p.place(), p.place()
		bmc.Field, mac.Field = "spec.bmc.address", "spec.bootMACAddress"
		host := render.Host{Name: p.name, BMC: render.Address{Value: render.TextAt(object.Object, "spec", "bmc", "address"), Place: bmc}}
		if address := render.TextAt(object.Object, "spec", "bootMACAddress"); address != "" {
			host.MACs = []render.Address{{Value: address, Place: mac}}
		}
		d.Hosts = append(d.Hosts, host)
	}
	return d
}
