package catalog

import "github.com/ztpflow/ztpflow/internal/render"

// BoundPolicies returns the wanted ones of the enabled Policies that a binding names. It leaves out those that cannot be rendered.
func (c *Catalog) BoundPolicies(wanted func(namespace, name string) bool) (policies []render.Object) {
	index, seen := c.policies(), map[identity]bool{}
	for _, bound := range index.Bound() {
		id := policyID(bound)
		if seen[id] || !wanted(bound.Namespace, bound.Name) {
			continue
		}
		seen[id] = true
		if object, problems := c.policyObject(index.owners[bound.Outline], id); len(problems) == 0 {
			policies = append(policies, object)
		}
	}
	return policies
}
