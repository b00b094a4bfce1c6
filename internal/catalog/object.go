package catalog

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// Object returns a copy of a plain object, if Git has it.
func (c *Catalog) Object(ref contract.ObjectRef) (render.Object, bool) {
	return c.lookup(nil, new([]contract.Problem))(ref)
}
