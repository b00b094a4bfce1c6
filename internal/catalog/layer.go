package catalog

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/kustomize"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

// layer is one visit to a kustomization that changes the objects below it. The library is
// slow on long lists, so it is given only these, and only the objects that must be built together.
type layer struct {
	scope *scope
	file  string
	// parent is the next layer above, and children the next below, components included.
	parent   *layer
	children []*layer

	fields  render.Map
	patches []patch
	// reach and digest cover its components too, once the walk is over.
	reach  reach
	digest string

	// failure is why it cannot be built: one of its components failed to load.
	failure *fault
	// context holds the objects at and below it, if it is the highest layer that reaches beyond one.
	context *batch
}

var renames = regexp.MustCompile(`/metadata/name\b`)

// addLayer makes a kustomization the layer of its scope, or returns why it cannot be built.
func (l *load) addLayer(s *scope, k *kustomization) (problems []contract.Problem) {
	y := &layer{scope: s, file: k.file, parent: s.layer}
	if c := k.changes; c != nil {
		y.fields, y.reach = c.fields, c.reach
		parts := []string{c.digest}
		size := 0
		for _, p := range c.patches {
			resolved, failed := l.resolvePatch(s.dir, p)
			y.patches, problems = append(y.patches, resolved...), append(problems, failed...)
			for _, part := range resolved {
				size += patchWeight + len(part.Patch)
			}
			if size > yamldoc.MaxFileSize {
				cause := fmt.Sprintf("with this patch those of the kustomization pass the limit of %d MiB", yamldoc.MaxFileSize>>20)
				return append(problems, p.at.Problem(cause, "move some to other kustomizations"))
			}
		}
		l.addWeight(k.file, patchWeight*len(y.patches))
		for _, p := range y.patches {
			if parts = append(parts, jsonOf(p)); p.Options["allowNameChange"] || renames.MatchString(p.Patch) {
				y.reach = max(y.reach, reachNames)
			}
		}
		for _, file := range c.files {
			name, hash, failed := l.locate(s.dir, file)
			if parts, problems = append(parts, hash), append(problems, failed...); file.plugins && len(failed) == 0 {
				parts = append(parts, l.hashPluginFiles(s.dir, name)...)
			}
		}
		y.digest = render.Digest(parts...)
	}
	if len(problems) > 0 {
		return problems
	}
	if y.parent != nil {
		y.parent.children = append(y.parent.children, y)
	}
	s.layer, l.layers = y, append(l.layers, y)
	return nil
}

// hashPluginFiles covers the files that the transformers in a file name. The build reports any error.
func (l *load) hashPluginFiles(dir, name string) (hashes []string) {
	if known, ok := l.pluginHashes[[2]string{dir, name}]; ok {
		return known
	}
	defer func() { l.pluginHashes[[2]string{dir, name}] = hashes }()
	data, _ := l.tree.ReadFile(name)
	docs, _ := yamldoc.Parse(name, data)
	for _, doc := range docs {
		for _, file := range filesIn("", doc.Top()) {
			_, hash, _ := l.locate(dir, file)
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// failComponent records that a component of a scope failed. Its objects must not go out half changed.
func (l *load) failComponent(s *scope, f *fault) {
	for ; s.component; s = s.parent {
		s.layer.failure = f
	}
	s.layer.failure = f
	for _, where := range []location{{path: s.listed}, {path: s.dir}} {
		l.faultsAt[where] = append(l.faultsAt[where], f)
	}
}

// foldComponents makes each layer's reach and digest cover its components.
func (l *load) foldComponents() {
	for _, y := range slices.Backward(l.layers) {
		if y.scope.component {
			y.parent.reach = max(y.parent.reach, y.reach)
			y.parent.digest = render.Digest(y.parent.digest, y.digest)
		}
	}
}

// referringGroups hold the kinds whose references by name kustomize keeps up to date.
var referringGroups = []string{
	"", "apps", "batch", "autoscaling", "rbac.authorization.k8s.io", "networking.k8s.io", "storage.k8s.io",
	"admissionregistration.k8s.io", "apiregistration.k8s.io",
}

func (id identity) mayRefer() bool {
	return slices.Contains(referringGroups, id.group) && !slices.Contains([]string{"Namespace", "Secret", "ConfigMap"}, id.kind)
}

// joinReferences puts one layer over all of a folder where an object may refer to another that is
// renamed in a different build, as a Job does to a generated Secret in the folder beside it.
func (l *load) joinReferences() {
	renaming := map[*top][]*layer{}
	for _, y := range l.layers {
		if t := y.scope.top; y.scope.generating == nil && !slices.Contains(renaming[t][:min(2, len(renaming[t]))], y.whole()) &&
			slices.ContainsFunc(changingFields, func(name string) bool { return reaches[name] == reachNames && y.fields[name] != nil }) {
			renaming[t] = append(renaming[t], y.whole())
		}
	}
	joints := map[*top]*layer{}
	for _, o := range l.plain {
		s := o.origin.scope
		builds := renaming[s.top]
		if len(builds) == 0 || !o.mayRefer() || len(builds) == 1 && builds[0] == o.layer.whole() {
			continue
		}
		if joints[s.top] == nil {
			for s.parent != nil {
				s = s.parent
			}
			joints[s.top] = &layer{scope: s, file: path.Join(s.dir, kustomize.FileNames[0]), reach: reachNames}
		}
		o.layer = cmp.Or(o.layer, joints[s.top])
	}
	for _, y := range l.layers {
		if joint := joints[y.scope.top]; joint != nil && y.parent == nil && y.scope.generating == nil {
			y.parent, joint.children = joint, append(joint.children, y)
		}
	}
}

// whole returns the highest layer at or above y whose objects must be built together, or nil.
func (y *layer) whole() (highest *layer) {
	for ; y != nil; y = y.parent {
		if y.reach > reachOne {
			highest = y
		}
	}
	return highest
}

func (y *layer) anyAbove(has func(*layer) bool) bool {
	return y != nil && (has(y) || y.parent.anyAbove(has))
}

// firstFailure returns the failure of the nearest layer at or above y that has one, or nil.
func (y *layer) firstFailure() *fault {
	if y == nil {
		return nil
	}
	if y.failure != nil {
		return y.failure
	}
	return y.parent.firstFailure()
}

// needsContext tells whether other objects can change what becomes of an object in this layer.
func (y *layer) needsContext() bool {
	return y.anyAbove(func(y *layer) bool { return y.reach == reachAll })
}

func (y *layer) mayMovePlacements() bool {
	return y.anyAbove(func(y *layer) bool {
		return y.reach == reachAll || len(y.patches) > 0 || y.fields["patchesJson6902"] != nil ||
			slices.ContainsFunc(y.children, func(below *layer) bool { return below.scope.component })
	})
}

// digestAbove covers all that can change a generated object in this layer, which may be nil.
func (y *layer) digestAbove() string {
	if y == nil {
		return ""
	}
	digest := render.Digest(y.digest, strconv.FormatBool(y.failure != nil), y.parent.digestAbove())
	if y.context != nil && y.context.needed {
		return render.Digest(digest, y.context.digest)
	}
	return digest
}
