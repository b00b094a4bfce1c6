package upgrade

import (
	"cmp"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
)

// ConditionGate returns why a gate on an operator's condition is closed, or "" if it holds.
func (s Snapshot) ConditionGate(gate contract.UpgradeGate) string {
	o, exists := s.Operator(gate.Operator)
	switch c := o.Status.Conditions.Get(gate.Condition); {
	case !exists:
		return "the cluster has no operator " + gate.Operator
	case c.Status != cmp.Or(gate.Status, isTrue):
		return c.describe()
	default:
		return ""
	}
}

// API is a type of object, as far as a gate or a log names it. One of Resource and Kind is set.
type API struct {
	Group, Version, Resource, Kind string
}

// ParseAPI reads "<resource>.<group>[/<version>]".
func ParseAPI(text string) API {
	var api API
	text, api.Version, _ = strings.Cut(text, "/")
	api.Resource, api.Group, _ = strings.Cut(text, ".")
	return api
}
