// Package siteconfig renders a SiteConfig: each of its clusters becomes the objects with which
// the hub's assisted installer builds it.
package siteconfig

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// The format's identity.
const (
	Kind = "SiteConfig"
	V1   = "ran.openshift.io/v1"
	V2   = "ran.openshift.io/v2"
)

// MaxClusters is the most clusters in one SiteConfig.
const MaxClusters = 5000

// maxRepeated bounds the problems of the shared part that every cluster after the first repeats.
const maxRepeated = 10

// definition is one cluster with the part of the SiteConfig that all its clusters share.
type definition struct {
	at yamldoc.Place
	v2 bool
	// site has this cluster alone, so that no cluster's render depends on another's.
	site      site
	cluster   *cluster
	manifests manifestSources
}

// Parse returns a definition for each cluster that has a name, valid or not. The problems are
// those that belong to none of them.
func Parse(doc yamldoc.Document) ([]render.Definition, []contract.Problem) {
	var shared, unowned yamldoc.Report
	top := doc.Top()
	common := parseSite(top, &shared)
	clusters := top.Get("spec", "clusters")
	items := clusters.Items()
	switch {
	case len(items) > MaxClusters:
		unowned.Error(clusters.Place, fmt.Sprintf("there are more than the limit of %d clusters", MaxClusters), "split the SiteConfig")
		return nil, unowned.Problems()
	case clusters.Given() && !clusters.IsList():
		unowned.Error(clusters.Place, "the value is not a list", `start each cluster with "- "`)
	case len(items) == 0:
		unowned.Warn(clusters.Place, "the SiteConfig has no cluster", "add one, or remove the file from its kustomization")
	}

	sharedDigest := yamldoc.Digest(top.Get("apiVersion"), top.Get("spec").Without("clusters"))
	inherited := shared.Problems()
	repeated := contract.Errors(inherited)
	repeated = repeated[:min(len(repeated), maxRepeated)]
	var defs []render.Definition
	for _, item := range items {
		var report yamldoc.Report
		report.Add(inherited...)
		def := define(parseCluster(item, common, doc.APIVersion == V2, &report), item, sharedDigest)
		if def.Problems = report.Problems(); def.ID.Name == "" {
			unowned.Add(def.Problems...)
			continue
		}
		defs, inherited = append(defs, def), repeated
	}
	if len(defs) == 0 {
		unowned.Add(inherited...)
	}
	refuseDuplicates(defs)
	return defs, unowned.Problems()
}

func parseSite(top yamldoc.Field, report *yamldoc.Report) site {
	decoder := yamldoc.Decoder{Report: report}
	var envelope struct {
		APIVersion yamldoc.Ignored `json:"apiVersion"`
		Kind       yamldoc.Ignored `json:"kind"`
		Metadata   yamldoc.Ignored `json:"metadata"`
		Spec       yamldoc.Ignored `json:"spec"`
	}
	decoder.Decode(top, &envelope)
	report.Require(top.Get("apiVersion"))
	report.OneOf(top.Get("apiVersion"), V1, V2)

	var s site
	spec := top.Get("spec")
	decoder.Decode(spec.Without("clusters"), &s)
	s.locate(spec, false, report)
	for _, f := range []yamldoc.Field{spec.Get("baseDomain"), spec.Get("pullSecretRef", "name")} {
		if !f.Given() {
			report.Warn(f.Place, "the field is missing, and the hub needs it", "give it a value")
		}
	}
	return s
}

func define(d *definition, f yamldoc.Field, sharedDigest string) render.Definition {
	digest := sha256.Sum256([]byte(sharedDigest + yamldoc.Digest(f)))
	return render.Definition{
		ID:     contract.Site(d.cluster.ClusterName),
		Place:  d.at,
		Digest: hex.EncodeToString(digest[:]),
		Labels: d.cluster.managedLabels(),
		Hosts:  render.HostsOf(f.Get("nodes")),
		Format: d,
	}
}

func refuseDuplicates(defs []render.Definition) {
	first := map[contract.UnitID]int{}
	refuse := func(def *render.Definition, other render.Definition) {
		cause := fmt.Sprintf("the cluster %s is also defined on line %d", yamldoc.Quote(def.ID.Name), other.Line)
		problem := def.Problem(cause, "rename or remove one of the two")
		problem.Mistake = "the site " + yamldoc.Quote(def.ID.Name)
		def.Problems = append(slices.Clip(def.Problems), problem)
	}
	for i := range defs {
		if j, duplicate := first[defs[i].ID]; duplicate {
			refuse(&defs[i], defs[j])
			refuse(&defs[j], defs[i])
		}
		first[defs[i].ID] = i
	}
}
