package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	// MaxDepth is the deepest nesting of kustomizations.
	MaxDepth = 32
	// maxSteps bounds the entries and objects under one path.
	maxSteps = 400_000
	// A kustomization that changes objects is built once for each way to it. Overlays that share
	// their bases multiply the ways, so a few small files could otherwise stand for billions.
	maxBuildsEach, freeBuilds = 16, 100
	// maxMissing is how many entries of one kustomization may fail before it fails as a whole.
	maxMissing = 10_000
)

// extent is how much one path has yielded so far.
type extent struct {
	steps, layerVisits int
	layerFiles         map[string]bool
	// heaviest is the file that adds most to the load's weight.
	heaviest       string
	heaviestWeight int
}

// excess names the limit that was passed, if any.
func (e *extent) excess() string {
	switch {
	case e.steps > maxSteps:
		return fmt.Sprintf("%d entries and objects", maxSteps)
	case e.layerVisits > freeBuilds+maxBuildsEach*len(e.layerFiles):
		return fmt.Sprintf("%d builds for each of them", maxBuildsEach)
	default:
		return ""
	}
}

// scope is one visit to a folder.
type scope struct {
	parent *scope
	top    *top
	// listed is the folder's path as it was reached, and dir the same with links followed.
	listed, dir string
	depth       int
	component   bool
	// layer is the nearest kustomization that changes the objects here, if any.
	layer *layer
	// generating is the scope that lists this folder, or one above it, under generators.
	generating *scope
	// release is set if the scope stands for a chart's output.
	release *release
	// hasSites and hasSets tell what was found in and below it.
	hasSites, hasSets bool
}

func (s *scope) found(site, policies bool) {
	for ; s != nil; s = s.parent {
		s.hasSites, s.hasSets = s.hasSites || site, s.hasSets || policies
	}
}

// origin is the way by which a file was reached.
type origin struct {
	scope        *scope
	listed, file string
}

// visit is a file or folder with all that decides what it yields.
type visit struct {
	path, base, options string
	layer               *layer
}

func (l *load) walkTop(t *top) {
	definitions, plain, layers := len(l.definitions), len(l.plain), len(l.layers)
	weight, workingSet := l.weight, l.workingSet
	l.extent = extent{layerFiles: map[string]bool{}}
	l.reached[t.folder] = true
	s := &scope{top: t, listed: t.folder}
	var err error
	if s.dir, err = l.tree.Resolve(t.folder); err != nil {
		l.failAt(location{path: t.folder}, contract.Problem{File: t.folder, Cause: "the folder cannot be read: " + render.Reason(err)})
		return
	}
	l.walk(s, listing{})
	if !l.exhausted() {
		return
	}
	problem := l.tooHeavy()
	if l.excess() != "" {
		problem = contract.Problem{
			File: t.folder, Cause: "the kustomizations expand to more than the limit of " + l.excess(),
			Fix: "check for overlays that include each other's bases, or split the folder into several paths",
		}
	}
	for _, d := range l.definitions[definitions:] {
		delete(l.listed, d.file)
	}
	for _, o := range l.plain[plain:] {
		delete(l.listed, o.file)
	}
	l.definitions, l.plain = slices.Delete(l.definitions, definitions, len(l.definitions)), slices.Delete(l.plain, plain, len(l.plain))
	l.layers, l.weight, l.workingSet = slices.Delete(l.layers, layers, len(l.layers)), weight, workingSet
	l.failFolder(s, problem)
}

// exhausted reports whether the path in hand has passed a limit.
func (l *load) exhausted() bool { return l.weight > maxWeight || l.excess() != "" }

// walk reads a folder, which by lists.
func (l *load) walk(s *scope, by listing) {
	key := visit{path: s.dir, options: s.top.written, layer: s.layer}
	if s.generating != nil {
		key.base = s.generating.dir
	}
	// The order of components matters, and so does applying one twice.
	if l.visited[key] && !s.component {
		return
	}
	l.visited[key] = true
	k, problems := l.kustomizationIn(s.dir)
	switch {
	case len(problems) > 0:
		l.failFolder(s, problems...)
	case s.parent == nil && k == nil && l.isChart(s.dir):
		l.readChartPath(s)
	case s.parent == nil && (s.top.release != "" || len(s.top.values) > 0):
		const cause = "the path has options for a Helm chart, and the folder has a kustomization or no Chart.yaml"
		l.failFolder(s, contract.Problem{File: s.listed, Cause: cause, Fix: "remove release and values from it"})
	case k != nil:
		l.follow(s, k, by)
	case s.parent != nil && l.isChart(s.dir):
		l.failFolder(s, by.place().Problem("the folder "+yamldoc.Quote(by.path)+" is a Helm chart", "list it under helmCharts"))
	case s.parent != nil:
		cause := "the folder " + yamldoc.Quote(by.path) + " has no kustomization.yaml"
		l.failFolder(s, by.place().Problem(cause, "add one, or list the folder's files"))
	default:
		l.readOwnFiles(s)
	}
}

func (l *load) follow(s *scope, k *kustomization, by listing) {
	if s.component && !k.component {
		l.failFolder(s, by.place().Problem(yamldoc.Quote(by.path)+" is not a Component", "list it under resources"))
		return
	}
	if by.section == generators && k.generates {
		l.warnings = append(l.warnings, by.place().Warning(yamldoc.Quote(by.path)+" has generators of its own", "list it under resources"))
		s.generating, s.layer = s.parent.generating, s.parent.layer
	}
	if k.changes != nil || s.component {
		l.layerVisits, l.layerFiles[k.file] = l.layerVisits+1, true
		if problems := l.addLayer(s, k); len(problems) > 0 {
			l.failFolder(s, problems...)
			return
		}
	}
	l.addGenerated(s, k)
	l.addReleases(s, k)
	faults := len(l.faults)
	for _, entry := range k.entries {
		if l.steps++; l.exhausted() {
			return
		}
		if len(l.faults)-faults > maxMissing {
			cause := fmt.Sprintf("more than %d entries failed, and the rest are not read", maxMissing)
			l.failFolder(s, entry.place().Problem(cause, "correct those first"))
			return
		}
		l.include(s, entry)
	}
}

// include reads one entry of a kustomization.
func (l *load) include(s *scope, entry listing) {
	from := origin{scope: s, listed: path.Join(s.dir, entry.path)}
	l.reached[from.listed] = true
	resolved, hash, err := l.tree.Find(from.listed)
	if from.file = from.listed; err == nil && resolved != from.listed {
		from.file, l.reached[resolved] = resolved, true
	}
	switch {
	case entry.refusal != nil:
		l.failEntry(from, entry, *entry.refusal)
	case err != nil:
		l.failEntry(from, entry, l.unreadable(entry, from.listed, err))
	case hash == "":
		l.descend(from, entry)
	case entry.section == components:
		l.failEntry(from, entry, entry.place().Problem(yamldoc.Quote(entry.path)+" is a file", "list the folder of the Component"))
	default:
		l.read(from, hash, entry)
	}
}

func (l *load) descend(from origin, entry listing) {
	s := from.scope
	for above := s; above != nil; above = above.parent {
		if above.dir == from.file {
			cause := yamldoc.Quote(entry.path) + " includes this kustomization, which makes a cycle"
			l.failEntry(from, entry, entry.place().Problem(cause, "remove one of the entries"))
			return
		}
	}
	if s.depth >= MaxDepth {
		cause := fmt.Sprintf("kustomizations are nested deeper than the limit of %d", MaxDepth)
		l.failEntry(from, entry, entry.place().Problem(cause, "flatten them"))
		return
	}
	below := &scope{parent: s, top: s.top, listed: from.listed, dir: from.file, depth: s.depth + 1}
	below.layer, below.generating, below.component = s.layer, s.generating, entry.section == components
	if entry.section == generators {
		// Such a folder yields the generators themselves, and its patches apply to those.
		below.generating, below.layer = s, nil
	}
	l.walk(below, entry)
}

func (l *load) unreadable(entry listing, name string, err error) contract.Problem {
	if !errors.Is(err, fs.ErrNotExist) {
		return entry.place().Problem(yamldoc.Quote(entry.path)+" cannot be read: "+render.Reason(err), "correct the path")
	}
	fix := "add it, or remove this line"
	// Suggesting costs a pass over the folder, which may be large and miss many files.
	if len(l.faults) < 20 {
		siblings, _ := l.tree.ReadDir(path.Dir(name))
		var unlisted []string
		for _, e := range siblings {
			if !l.reached[path.Join(path.Dir(name), e.Name())] && len(siblings) < 200 {
				unlisted = append(unlisted, e.Name())
			}
		}
		fix = yamldoc.Suggest(path.Base(name), unlisted, fix)
	}
	return entry.place().Problem(yamldoc.Quote(entry.path)+" does not exist", fix)
}

// readOwnFiles reads a folder that has no kustomization. It does not descend: archived sites,
// and manifests meant for spokes, lie below.
func (l *load) readOwnFiles(s *scope) {
	entries, err := l.tree.ReadDir(s.dir)
	if err != nil {
		l.failFolder(s, contract.Problem{File: s.listed, Cause: "the folder cannot be read: " + render.Reason(err)})
		return
	}
	if i := slices.IndexFunc(entries, resemblesKustomization); i >= 0 {
		// Reading every file would switch on the sites that it leaves out.
		l.failFolder(s, contract.Problem{
			File: path.Join(s.dir, entries[i].Name()), Cause: "this looks like a kustomization, but is misnamed or is a broken link",
			Fix: "make it a file named kustomization.yaml, or remove it",
		})
		return
	}
	found := false
	l.flat = append(l.flat, s)
	for _, e := range entries {
		at := yamldoc.Place{File: path.Join(s.dir, e.Name())}
		switch {
		case l.exhausted():
			return
		case e.IsDir() || isHidden(e):
		case isYAML(e.Name()):
			found = true
			l.include(s, listing{file: at.File, path: e.Name()})
		case path.Ext(e.Name()) == ".json":
			const cause = "the file is skipped: without a kustomization only .yaml and .yml files are read"
			l.warnings = append(l.warnings, at.Warning(cause, "list it in a kustomization.yaml"))
		}
	}
	if !found {
		l.failFolder(s, contract.Problem{
			File: s.listed, Cause: "the folder has neither a kustomization nor a YAML file",
			Fix: `check the path, or name the folders below it with --path; ` +
				`for an empty fleet, add a kustomization.yaml with "resources: []"`,
		})
	}
}

func resemblesKustomization(e fs.DirEntry) bool {
	name := strings.ToLower(e.Name())
	isNear := yamldoc.Suggest(name, kustomize.FileNames, "") != ""
	return !e.IsDir() && strings.HasPrefix(name, "kustom") && (isNear || strings.HasPrefix(name, "kustomize.y"))
}

func isYAML(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".yaml" || extension == ".yml"
}
