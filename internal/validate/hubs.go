package validate

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/git/gitrepo"
)

// Hub is what a checkout defines for one hub.
type Hub struct {
	Name    string
	Catalog *catalog.Catalog
}

// Clashes returns the sites that are under two hubs, and the machines of two sites on whichever hubs.
func Clashes(hubs []Hub) (problems []contract.Problem) {
	var catalogs []*catalog.Catalog
	for i, hub := range hubs {
		catalogs = append(catalogs, hub.Catalog)
		for _, earlier := range hubs[:i] {
			for _, site := range hub.Catalog.Units() {
				if first, twice := earlier.Catalog.Unit(site.ID); twice && site.ID.Kind == contract.KindSite {
					problems = append(problems, gitrepo.SiteTwice(site.ID.Name, site.Path, hub.Name, first.Path, earlier.Name))
				}
			}
		}
	}
	return append(problems, SharedMachines(catalogs...)...)
}
