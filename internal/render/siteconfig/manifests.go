package siteconfig

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/gotemplate"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	defaultDirectory = "extra-manifest"
	// maxConfigMapSize is the API server's limit on a ConfigMap's data.
	maxConfigMapSize = 1 << 20
)

// manifestSources says where a cluster's extra manifests come from.
type manifestSources struct {
	at yamldoc.Place
	// searched tells whether searchPaths was given, even as an empty list.
	searched    bool
	searchPaths []named
	// added is extraManifestPath.
	added named
	// keepOnly tells whether filter lists the files to keep, or else those to remove.
	keepOnly bool
	filter   []named
}

func parseManifestSources(cluster yamldoc.Field, report *yamldoc.Report) manifestSources {
	f := cluster.Get("extraManifests")
	s := manifestSources{at: f.Place, searched: f.Get("searchPaths").Given()}
	for _, dir := range f.Get("searchPaths").Items() {
		s.searchPaths = append(s.searchPaths, nameOf(dir))
	}
	if !s.searched {
		s.added = nameOf(cluster.Get("extraManifestPath"))
	}
	mode, list, other := f.Get("filter", "inclusionDefault"), "exclude", "include"
	switch strings.ToLower(mode.Text()) {
	case "exclude":
		s.keepOnly, list, other = true, other, list
	case "include", "":
	default:
		report.OneOf(mode, "include", "exclude")
		return s
	}
	if wrong := f.Get("filter", other); len(wrong.Items()) > 0 {
		cause := "the list must be empty while inclusionDefault is " + other
		report.Error(wrong.Place, cause, "use the "+list+" list, or change inclusionDefault")
	}
	for _, file := range f.Get("filter", list).Items() {
		s.filter = append(s.filter, nameOf(file))
	}
	return s
}

func (s manifestSources) reads(in render.Inputs, reads *render.Reads) {
	dirs := slices.Clip(s.searchPaths)
	if s.added.name != "" {
		dirs = append(dirs, s.added)
	}
	for _, dir := range dirs {
		if path, ok := in.InRepo(dir.name); ok {
			reads.Add(path)
		}
	}
	if !s.searched {
		local, _ := in.InRepo(defaultDirectory)
		if reads.Add(local); local.Missing() {
			reads.Reference = append(reads.Reference, defaultDirectory)
		}
	}
}

// manifestSet maps a key of the ConfigMap to its manifest.
type manifestSet map[string]*manifest

// extraManifests returns the data of the cluster's ConfigMap.
func (b *builder) extraManifests() render.Map {
	dirs, complete := b.directories()
	set := b.searchedManifests(dirs)
	b.addWorkloadPartitioning(dirs, set)
	complete = b.addOwn(set) && complete
	if !complete {
		return render.Map{}
	}
	set = b.filter(set)
	for _, key := range render.SortedKeys(set) {
		if b.report.Add(set[key].problems...); set[key].text == "" {
			delete(set, key)
		}
	}
	if b.cluster.MergeDefaultMachineConfigs {
		b.mergeMachineConfigs(set)
	}
	data, size := make(render.Map, len(set)), 0
	for key, m := range set {
		data[key] = m.text
		size += len(m.text)
	}
	if b.budget.Spend(size, b.manifests.at, b.report) && size > maxConfigMapSize {
		cause := fmt.Sprintf("the extra manifests come to %d KiB, and the hub takes 1024 at most", size>>10)
		b.report.Warn(b.manifests.at, cause, "filter some out")
	}
	return data
}

// searchedManifests lets a later directory's file replace an earlier one's, and then runs the templates.
func (b *builder) searchedManifests(dirs []*directory) manifestSet {
	set, templates := manifestSet{}, manifestSet{}
	for _, dir := range dirs {
		for _, file := range dir.files {
			set[file.name] = file
		}
	}
	for name, file := range set {
		if file.template != nil {
			templates[name] = file
			delete(set, name)
		}
	}
	var work gotemplate.Work
	for _, name := range render.SortedKeys(templates) {
		b.runTemplate(templates[name], set, &work)
	}
	return set
}

// directories reads the search paths, or else the default directory, and tells whether it could.
func (b *builder) directories() ([]*directory, bool) {
	s := b.manifests
	if !s.searched {
		return b.standardDirectory()
	}
	var dirs []*directory
	for _, written := range s.searchPaths {
		if path, ok := b.in.Locate(written.name, written.at, b.report); ok {
			if dir := b.readDirectory(path, written.at, true); dir != nil {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs, len(dirs) == len(s.searchPaths)
}

func (b *builder) standardDirectory() ([]*directory, bool) {
	s := b.manifests
	path, _ := b.in.InRepo(defaultDirectory)
	reference, hasReference := b.in.InReference(defaultDirectory)
	switch {
	case !path.Missing():
		if hasReference {
			b.report.Warn(yamldoc.Place{File: path.String()}, "this directory is used in place of the reference's extra manifests",
				"name it in extraManifests.searchPaths if that is meant, or else rename it")
		}
	case hasReference && !reference.Missing():
		path = reference
	case s.keepOnly && len(s.filter) == 0:
		return nil, true
	default:
		b.report.Error(s.at, "the cluster needs the reference's "+defaultDirectory+" directory",
			render.ReferenceFix+", or set extraManifests.searchPaths")
		return nil, false
	}
	if dir := b.readDirectory(path, s.at, true); dir != nil {
		return []*directory{dir}, true
	}
	return nil, false
}

func (b *builder) runTemplate(file *manifest, set manifestSet, work *gotemplate.Work) {
	var roles []string
	for _, n := range b.cluster.Nodes {
		roles = append(roles, n.pool())
	}
	for _, role := range render.Distinct(roles) {
		out, err := file.template.Run(struct {
			Role string
			Data *cluster
		}{role, b.cluster}, work)
		if err != nil {
			b.report.Add(templateProblem(file.path, err))
			return
		}
		if !b.budget.Spend(len(out), b.manifests.at, b.report) {
			return
		}
		if strings.TrimSpace(string(out)) != "" {
			set[role+"-"+strings.TrimSuffix(file.name, templateSuffix)] = b.stampOutput(file.path, string(out))
		}
	}
}

// addWorkloadPartitioning is how releases before 4.14 kept management work on a node's cpuset.
func (b *builder) addWorkloadPartitioning(dirs []*directory, set manifestSet) {
	var workload *render.Path
	for _, dir := range dirs {
		if dir.hasWorkload {
			workload = new(dir.path.Join(workloadDirectory))
		}
	}
	for i := range b.cluster.Nodes {
		n := &b.cluster.Nodes[i]
		if n.Cpuset == "" {
			continue
		}
		if workload == nil || b.cluster.ClusterType != singleNode {
			b.report.Warn(n.cpusetAt, "the field has no effect without one master and a workload directory among the extra manifests",
				"set cpuPartitioningMode to AllNodes on the cluster")
			continue
		}
		encoded := func(name string) string {
			text := b.substitute(b.readText(workload.Join(name), n.cpusetAt), "$cpuset", n.Cpuset)
			return base64.StdEncoding.EncodeToString([]byte(text))
		}
		file := workload.Join("03-workload-partitioning.yaml")
		text := b.substitute(b.readText(file, n.cpusetAt), "$mcp", n.pool())
		text = b.substitute(b.substitute(text, "$crio", encoded("crio.conf")), "$k8s", encoded("kubelet.conf"))
		set["03-"+n.pool()+"-workload-partitioning.yaml"] = b.stampOutput(file.String(), text)
	}
}

func (b *builder) substitute(text, variable, value string) string {
	if !b.budget.Spend(len(text)+strings.Count(text, variable)*len(value), b.manifests.at, b.report) {
		return ""
	}
	return strings.ReplaceAll(text, variable, value)
}

func (b *builder) readText(path render.Path, at yamldoc.Place) string {
	data, err := path.Read()
	if err != nil {
		path.ReportUnreadable(b.report, at, err)
	}
	text, problems := yamldoc.Text(path.String(), data)
	b.report.Add(problems...)
	return string(text)
}

// addOwn adds the files under extraManifestPath, and tells whether it could read them.
func (b *builder) addOwn(set manifestSet) bool {
	added := b.manifests.added
	if added.name == "" {
		return true
	}
	path, ok := b.in.Locate(added.name, added.at, b.report)
	if !ok {
		return false
	}
	dir := b.readDirectory(path, added.at, false)
	if dir == nil {
		return false
	}
	for _, file := range dir.files {
		if other, clash := set[file.name]; clash {
			b.report.Error(added.at, yamldoc.Quote(file.path)+" has the name of "+yamldoc.Quote(other.path),
				"rename it, or replace the other through extraManifests.searchPaths")
		}
		set[file.name] = file
	}
	return true
}

func (b *builder) filter(set manifestSet) manifestSet {
	listed := manifestSet{}
	for _, file := range b.manifests.filter {
		if m, ok := set[file.name]; ok {
			listed[file.name] = m
		} else if !b.report.Full() {
			b.report.Error(file.at, yamldoc.Quote(file.name)+" is not among the extra manifests",
				yamldoc.Suggest(file.name, render.SortedKeys(set), "remove it from the filter"))
		}
	}
	if b.manifests.keepOnly {
		return listed
	}
	for key := range listed {
		delete(set, key)
	}
	return set
}
