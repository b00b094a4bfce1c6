package validate

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/catalog"
	"github.com/ztpflow/ztpflow/internal/render"
)

// RenderSome is Render for some sites, which the errors of other units do not stop. With no sites it is Render.
func RenderSome(c *catalog.Catalog, sites []*catalog.Unit) (objects []render.Object, problems []contract.Problem) {
	if len(sites) == 0 {
		return Render(c)
	}
	for _, site := range sites {
		own, found := site.Render(catalog.RenderOptions{})
		objects, problems = append(objects, own...), slices.Concat(problems, found, site.Unreadable())
	}
	if problems = sorted(problems); len(contract.Errors(problems)) > 0 {
		return nil, problems
	}
	return objects, problems
}
