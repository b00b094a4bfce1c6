package siteconfig

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	generatedAnnotation = "ran.openshift.io/ztp-gitops-generated"
	inspectAnnotation   = "inspect.metal3.io"
	nodeLabelAnnotation = "bmac.agent-install.openshift.io.node-label"
	deprecationPrefix   = "ran.openshift.io/ztp-warning-field-deprecation-"

	// Hubs hold these texts today, so another wording would rewrite every site that has them.
	cpusetDeprecation = "cpuset will be deprecated after OCP 4.15, please use cpuPartitioningMode for OCP versions >= 4.14"
	pathDeprecation   = "extraManifestPath will be deprecated after OCP 4.15, " +
		"please use ExtraManifests.SearchPaths for OCP versions >= 4.14"
)

func (c *cluster) managedLabels() map[string]string {
	labels := render.DetectedLabels()
	maps.Copy(labels, c.ClusterLabels)
	return labels
}

// builder holds the state of one render.
type builder struct {
	*definition
	in     render.Inputs
	report *yamldoc.Report
	budget render.Budget
	// A template may serve one object of its kind and be ignored for another.
	used    map[named]bool
	ignored map[named]string
}

// planned yields each object that the cluster gets, as its built-in template and its node.
func (d *definition) planned() iter.Seq2[template, *node] {
	return func(yield func(template, *node) bool) {
		for _, t := range builtins() {
			if !slices.Contains(nodeKinds, t.kind) {
				if d.clusterGets(t) && !yield(t, nil) {
					return
				}
				continue
			}
			for i := range d.cluster.Nodes {
				if n := &d.cluster.Nodes[i]; d.nodeGets(t.kind, n) && !yield(t, n) {
					return
				}
			}
		}
	}
}

func (d *definition) clusterGets(t template) bool {
	return !slices.Contains(d.cluster.CrSuppression, t.kind) && (!t.siteData || (d.v2 && d.cluster.SiteConfigMap.Name != ""))
}

func (d *definition) nodeGets(kind string, n *node) bool {
	if slices.Contains(n.CrSuppression, kind) {
		return false
	}
	switch kind {
	case kindNetwork:
		_, templated := d.file(kind, n)
		return templated || len(n.NodeNetwork.Config) > 0 || len(n.NodeNetwork.Interfaces) > 0
	case kindFirmware:
		_, has := d.file(biosFile, n)
		return has
	default:
		return true
	}
}

// Reads implements render.Format.
func (d *definition) Reads(in render.Inputs) render.Reads {
	var reads render.Reads
	add := func(file named, ok bool) {
		if path, inside := in.InRepo(file.name); ok && inside {
			reads.Add(path)
		}
	}
	for t, n := range d.planned() {
		add(d.file(t.kind, n))
		switch {
		case t.kind == kindFirmware:
			add(d.file(biosFile, n))
		case t.kind == kindConfigMap && !t.siteData:
			d.manifests.reads(in, &reads)
		}
	}
	return reads
}

// Render implements render.Format.
func (d *definition) Render(in render.Inputs, report *yamldoc.Report) []render.Object {
	b := &builder{definition: d, in: in, report: report, used: map[named]bool{}, ignored: map[named]string{}}
	var objects []render.Object
	for builtin, n := range d.planned() {
		at := d.at
		if n != nil {
			at = n.at
		}
		if !b.budget.Spend(0, at, report) {
			return nil
		}
		content, t := b.instantiate(builtin, n)
		b.finish(content, t, n)
		// Each node's objects get a copy of the cluster's crAnnotations.
		b.budget.Spend(render.SizeOf(render.MapAt(content, "metadata", "annotations")), at, report)
		if render.TextAt(content, "metadata", "name") == "" {
			report.Error(at, "the "+t.kind+" would have no name", "give the node a hostName")
		}
		objects = append(objects, render.NewObject(content, at))
	}
	byLine := func(x, y named) int { return cmp.Or(x.at.Line-y.at.Line, cmp.Compare(x.at.Field, y.at.Field)) }
	for _, file := range slices.SortedFunc(maps.Keys(b.ignored), byLine) {
		if !b.used[file] {
			report.Warn(file.at, b.ignored[file], "give it the name and namespace of the object that it replaces")
		}
	}
	return objects
}

// finish does what a template cannot.
func (b *builder) finish(content render.Map, t template, n *node) {
	annotations := render.Ensure(content, "metadata", "annotations")
	for _, l := range b.levels(n) {
		if added, ok := l.CrAnnotations.Add[t.kind]; ok {
			render.AddMissing(annotations, added)
			break
		}
	}
	annotations[generatedAnnotation] = "{}"
	switch t.kind {
	case kindInstall:
		b.finishInstall(content, t)
	case kindConfigMap:
		b.finishConfigMap(content, t)
	case kindManaged:
		render.AddMissing(content, render.DetectedLabels(), "metadata", "labels")
	case kindFirmware:
		content["spec"] = render.Map{"settings": b.firmwareSettings(n)}
	case kindHost:
		finishHost(annotations, t, n)
	}
	for _, key := range render.SortedKeys(annotations) {
		switch value := annotations[key].(type) {
		case string:
		case nil:
			annotations[key] = ""
		case render.Map, []any:
			b.report.Error(t.source.Get("metadata", "annotations", key).Place, "the annotation is not text", "give it a single value")
		default:
			annotations[key] = fmt.Sprint(value)
		}
	}
}

func (b *builder) finishInstall(content render.Map, t template) {
	if slices.ContainsFunc(b.cluster.Nodes, func(n node) bool { return n.Cpuset != "" }) {
		render.Ensure(content, "metadata", "annotations")[deprecationPrefix+"cpuset"] = cpusetDeprecation
	}
	if b.cluster.accelerated() || (b.v2 && !t.source.Given()) {
		spec := render.Ensure(content, "spec")
		delete(spec, "manifestsConfigMapRef")
		spec["manifestsConfigMapRefs"] = render.FromJSON[[]any](render.JSON(b.cluster.ManifestsConfigMapRefs))
	}
}

func (b *builder) finishConfigMap(content render.Map, t template) {
	if b.cluster.ExtraManifestPath != "" {
		render.Ensure(content, "metadata", "annotations")[deprecationPrefix+"extraManifestPath"] = pathDeprecation
	}
	if !t.siteData {
		data := b.extraManifests()
		maps.Copy(data, render.MapAt(content, "data"))
		content["data"] = data
	}
}

func finishHost(annotations render.Map, t template, n *node) {
	name, _ := placeholder(render.TextAt(t.content, "metadata", "annotations", inspectAnnotation))
	if name != ".Node.IronicInspect" || n.IronicInspect != "disabled" {
		delete(annotations, inspectAnnotation)
	}
	if labels, ok := annotations[nodeLabelAnnotation].(render.Map); ok {
		delete(annotations, nodeLabelAnnotation)
		for key, value := range labels {
			annotations[nodeLabelAnnotation+"."+key] = value
		}
	}
}

func (b *builder) firmwareSettings(n *node) render.Map {
	file, _ := b.file(biosFile, n)
	var settings map[string]string
	if docs, _ := b.documents(file); len(docs) > 0 {
		yamldoc.Decoder{Report: b.report}.Decode(docs[0].Top(), &settings)
	}
	return render.TextMap(settings)
}
