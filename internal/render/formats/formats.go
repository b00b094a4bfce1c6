// Package formats tells which format a document is in, and hands it to that format's package.
package formats

import (
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/clusterinstance"
	"github.com/ztpflow/ztpflow/internal/render/policygenerator"
	"github.com/ztpflow/ztpflow/internal/render/policygentemplate"
	"github.com/ztpflow/ztpflow/internal/render/siteconfig"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// Role is what a document is to a kustomization.
type Role int

// The roles of a document.
const (
	// Plain is an object that goes to the hub as it is.
	Plain Role = iota
	// Generator is a definition that is listed under generators.
	Generator
	// Instance is a definition that is listed under resources, since a hub can hold it too.
	Instance
)

type format struct {
	group string
	role  Role
	parse func(yamldoc.Document) ([]render.Definition, []contract.Problem)
}

var byKind = map[string]format{
	policygentemplate.Kind: {groupOf(policygentemplate.APIVersion), Generator, policygentemplate.Parse},
	clusterinstance.Kind:   {groupOf(clusterinstance.APIVersion), Instance, clusterinstance.Parse},
	policygenerator.Kind:   {groupOf(policygenerator.APIVersion), Generator, policygenerator.Parse},
	siteconfig.Kind:        {groupOf(siteconfig.V1), Generator, siteconfig.Parse},
}

func groupOf(apiVersion string) string {
	group, _, _ := strings.Cut(apiVersion, "/")
	return group
}

// Of returns a document's role. A known kind with an unknown version, or none, keeps its role,
// so that Parse can name its units and refuse them. So does a misspelt kind of the right group.
func Of(doc yamldoc.Document) Role {
	if f, ok := byKind[doc.Kind]; ok && (doc.APIVersion == "" || groupOf(doc.APIVersion) == f.group) {
		return f.role
	}
	for kind, f := range byKind {
		if groupOf(doc.APIVersion) == f.group && yamldoc.Suggest(doc.Kind, []string{kind}, "") != "" {
			return f.role
		}
	}
	return Plain
}

// Parse returns the units that a document defines, valid or not. The problems are those that
// belong to no unit: an error among them means that a unit's name could not be read.
func Parse(doc yamldoc.Document) ([]render.Definition, []contract.Problem) {
	f, ok := byKind[doc.Kind]
	if !ok {
		at := yamldoc.Place{File: doc.File, Line: doc.Line, Field: "kind"}
		fix := yamldoc.Suggest(doc.Kind, render.SortedKeys(byKind), "list the file under resources")
		return nil, []contract.Problem{at.Problem(yamldoc.Quote(doc.Kind)+" defines no site or policy set", fix)}
	}
	return f.parse(doc)
}
