package catalog

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// identity is what makes two objects one on the hub. The API's version is no part of it.
type identity struct {
	group, kind, namespace, name string
}

func identityOf(ref contract.ObjectRef) identity {
	id := identity{groupOf(ref.APIVersion), ref.Kind, ref.Namespace, ref.Name}
	if id.isNamespace() {
		id.namespace = ""
	}
	return id
}

func (id identity) isNamespace() bool { return id.group == "" && id.kind == "Namespace" }

// home returns the namespace that the object is in, or is.
func (id identity) home() string {
	if id.isNamespace() {
		return id.name
	}
	return id.namespace
}

func (id identity) String() string {
	return contract.ObjectRef{ObjectKind: contract.ObjectKind{Kind: id.kind}, Namespace: id.namespace, Name: id.name}.String()
}

func groupOf(apiVersion string) string {
	if group, _, ok := strings.Cut(apiVersion, "/"); ok {
		return group
	}
	return ""
}

// plain is an object that goes to the hub as it is.
type plain struct {
	identity
	apiVersion string
	file       string
	line       int
	digest     string
	// local marks an object that is only there for kustomize to read.
	local bool
	// hub marks the hub's own ManagedCluster.
	hub bool
	// content is JSON, which takes a fraction of the memory of a map. With a generator there is none.
	content   []byte
	generator *generated
	// refusals are why the hub would not take it. They count only if no patch has changed it.
	refusals []contract.Problem
	// rollout is set if it describes one. It is then plain only until kustomize is done.
	rollout *rolloutfile.Rollout
	// preCaching is set for a PreCachingConfig, which stays plain unless a rollout reads it.
	preCaching *rolloutfile.PreCaching
	// freeze is like rollout, for a Freeze.
	freeze *freeze.File
}

type placedObject struct {
	*plain
	origin origin
	layer  *layer
}

func newPlain(o render.Object) *plain {
	content := render.JSON(o.Object)
	local := render.TextAt(o.Object, "metadata", "annotations", "config.kubernetes.io/local-config")
	return &plain{
		identity: identityOf(o.Ref()), apiVersion: o.GetAPIVersion(), file: o.File, line: o.Line,
		digest: render.Digest(string(content)), local: local != "" && local != "false", content: content, hub: isHub(o),
	}
}

func (p *plain) place() yamldoc.Place { return yamldoc.Place{File: p.file, Line: p.line} }

// object returns a fresh copy of a plain object.
func (c *Catalog) object(p *plain) (object render.Object, problems []contract.Problem) {
	if p.generator == nil {
		object = render.NewObject(render.FromJSON[render.Map](p.content), p.place())
	} else if object, problems = c.generate(p); len(problems) > 0 {
		return object, problems
	}
	if p.namespace != "" {
		// It may be the default one.
		object.SetNamespace(p.namespace)
	}
	return object, nil
}
