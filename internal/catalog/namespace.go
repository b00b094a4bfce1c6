package catalog

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
)

// settleNamespaces gives the default namespace to each plain object that has none, once kustomize has had its say.
// One that needs a namespace and gets none is left out.
func (l *load) settleNamespaces() {
	defined := l.definedScopes()
	l.plain = slices.DeleteFunc(l.plain, func(o *placedObject) bool {
		if o.namespace != "" || o.local {
			return false
		}
		scope := render.ScopeOf(o.group, o.kind)
		if scope == render.UnknownScope {
			scope = defined[[2]string{o.group, o.kind}]
		}
		switch namespace := o.origin.scope.defaultNamespace(); {
		case scope == render.ClusterWide:
		case namespace != "":
			// The hub's client drops it again if the kind turns out to be cluster-wide.
			settled := *o.plain
			settled.namespace, settled.digest = namespace, render.Digest(o.digest, namespace)
			o.plain = &settled
		case scope == render.Namespaced:
			problems := []contract.Problem{render.NoNamespace(o.kind, o.name, o.place())}
			l.fail(&fault{problems: problems, clues: &clues{policies: isPolicyKind(o.identity)}}, location{path: o.origin.listed})
			return true
		}
		return false
	})
}

// definedScopes returns, by group and kind, the scope that each CustomResourceDefinition in the tree gives.
func (l *load) definedScopes() map[[2]string]render.Scope {
	scopes := map[[2]string]render.Scope{}
	for _, o := range l.plain {
		if o.kind != "CustomResourceDefinition" {
			continue
		}
		l.shared.Insert(o.identity)
		spec := render.FromJSON[customResourceDefinition](o.content).Spec
		scope := map[string]render.Scope{"Namespaced": render.Namespaced, "Cluster": render.ClusterWide}[spec.Scope]
		scopes[[2]string{spec.Group, spec.Names.Kind}] = scope
	}
	return scopes
}

type customResourceDefinition struct {
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
	} `json:"spec"`
}

func (s *scope) defaultNamespace() string {
	if s.release != nil {
		return s.release.Namespace
	}
	return s.top.namespace
}

// settleGenerated gives the default namespace to what a definition rendered, such as a PolicyGenTemplate's plain CRs.
func settleGenerated(def *placedDefinition, objects []render.Object) {
	namespace := def.scope.defaultNamespace()
	if namespace == "" {
		return
	}
	for _, o := range objects {
		if o.GetNamespace() == "" && render.ScopeOf(groupOf(o.GetAPIVersion()), o.GetKind()) == render.Namespaced {
			o.SetNamespace(namespace)
		}
	}
}
