package validate

import (
	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// noNamespace refuses a generated object that lacks the namespace that it needs. The catalog has left out any plain one.
func noNamespace(o render.Object) []contract.Problem {
	if o.GetNamespace() != "" || render.ScopeOf(o.GroupVersionKind().Group, o.GetKind()) != render.Namespaced {
		return nil
	}
	return []contract.Problem{render.NoNamespace(o.GetKind(), o.GetName(), o.Place())}
}
