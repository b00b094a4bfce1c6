package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/ztpflow/ztpflow/contract"
)

// Reach is where a caller has one role.
type Reach struct {
	// Everywhere is true if the role holds for the whole fleet. Otherwise it holds on the sites that match any of Selectors.
	Everywhere bool
	Selectors  []string

	caller   contract.Caller
	role     contract.Role
	matchers []labels.Selector
}

// ReachOf returns where the caller of a context has a role. Whoever uses the Go client, and so has no caller, has every role.
func ReachOf(ctx context.Context, role contract.Role) Reach {
	r, known := ctx.Value(callerKey{}).(request)
	reach := ReachFor(r.caller, role)
	reach.Everywhere = reach.Everywhere || !known
	return reach
}

// ReachFor returns where a caller has a role.
func ReachFor(caller contract.Caller, role contract.Role) Reach {
	reach := Reach{Everywhere: caller.Role.Includes(role), caller: caller, role: role}
	for _, grant := range caller.Grants {
		if matcher, err := labels.Parse(grant.Selector); err == nil && !matcher.Empty() && grant.Role.Includes(role) && !reach.Everywhere {
			reach.Selectors, reach.matchers = append(reach.Selectors, grant.Selector), append(reach.matchers, matcher)
		}
	}
	return reach
}

// Anywhere reports whether the role holds on anything.
func (r Reach) Anywhere() bool { return r.Everywhere || len(r.Selectors) > 0 }

// Has reports whether the role holds on a unit. A grant is for sites only, and for none whose labels are unknown:
// a selector such as region!=south would match that.
func (r Reach) Has(unit contract.Summary) bool {
	return r.Everywhere || unit.Kind == contract.KindSite && len(unit.Labels) > 0 &&
		slices.ContainsFunc(r.matchers, func(m labels.Selector) bool { return m.Matches(labels.Set(unit.Labels)) })
}

// Narrow returns selectors of which a site matches one only if it matches one of those given, and the role holds on it.
func (r Reach) Narrow(selectors []string) (narrowed []string) {
	if r.Everywhere {
		return selectors
	}
	for _, selector := range selectors {
		for _, own := range r.Selectors {
			narrowed = append(narrowed, strings.TrimPrefix(strings.TrimSpace(selector)+","+own, ","))
		}
	}
	return narrowed
}

// Lacking words the refusal of something that lies beyond the reach, such as "site oslo-12".
func (r Reach) Lacking(what string) string {
	return fmt.Sprintf("%s has %s, and this needs the role %s on %s; ask for it", r.caller.Name, RolesOf(r.caller), r.role, what)
}

// RolesOf words a caller's roles.
func RolesOf(caller contract.Caller) string {
	var roles []string
	if caller.Role != "" {
		roles = append(roles, "the role "+string(caller.Role))
	}
	for _, grant := range caller.Grants {
		roles = append(roles, fmt.Sprintf("the role %s on the sites with %s", grant.Role, grant.Selector))
	}
	if len(roles) == 0 {
		return "no role"
	}
	return strings.Join(roles, " and ")
}

// DecidingLabels returns the keys on which a caller's grants depend. To change one on a site could gain them a role there.
func DecidingLabels(caller contract.Caller) (keys []string) {
	for _, grant := range caller.Grants {
		requirements, _ := labels.ParseToRequirements(grant.Selector)
		for _, requirement := range requirements {
			keys = append(keys, requirement.Key())
		}
	}
	return keys
}
