package siteconfig

import (
	"slices"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Defines reports whether a definition is a cluster of a SiteConfig.
func Defines(def render.Definition) bool {
	_, is := def.Format.(*definition)
	return is
}

// Standard returns what the built-in templates make of such a cluster and of each of its nodes, suppressed or not. It reads no file.
func Standard(def render.Definition) (objects []render.Object) {
	d := def.Format.(*definition)
	b := &builder{definition: d, report: &yamldoc.Report{}}
	for _, t := range builtins() {
		if !slices.Contains(nodeKinds, t.kind) {
			objects = append(objects, render.NewObject(b.fill(t, nil), d.at))
			continue
		}
		for i := range d.cluster.Nodes {
			objects = append(objects, render.NewObject(b.fill(t, &d.cluster.Nodes[i]), d.at))
		}
	}
	return objects
}
