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

// Clashes returns the sites that are under two hubs, the freezes and rollouts that differ between them, and the machines of two sites.
func Clashes(hubs []Hub) (problems []contract.Problem) {
	var catalogs catalog.Fleet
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
	if len(hubs) > 1 {
		for _, file := range catalogs.Freezes() {
			problems = append(problems, file.Problems...)
		}
		for _, file := range catalogs.Rollouts() {
			problems = append(problems, file.Problems...)
		}
	}
	return append(problems, SharedMachines(catalogs...)...)
}
