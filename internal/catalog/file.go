package catalog

import (
	"regexp"
	"strings"
	"sync/atomic"

	"golang.org/x/text/unicode/norm"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/freeze"
	"github.com/ztpflow/ztpflow/internal/render"
	"github.com/ztpflow/ztpflow/internal/render/clusterinstance"
	"github.com/ztpflow/ztpflow/internal/render/formats"
	"github.com/ztpflow/ztpflow/internal/render/helm"
	"github.com/ztpflow/ztpflow/internal/rolloutfile"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const hookAnnotation = "argocd.argoproj.io/hook"

// file is a parsed file of definitions and plain objects.
type file struct {
	definitions []*definition
	objects     []*plain
	problems    []contract.Problem
	// clues are set for a file with an error.
	clues *clues
	// bytes is the file's length, and weight roughly what its content takes with every alias expanded.
	bytes, weight int
}

func (f *file) size() int { return entrySize + max(4*f.bytes, f.weight) }

// definition is a site or a policy set.
type definition struct {
	render.Definition
	kind, documentName string
	// document is the position of its document in the file, and line where that starts.
	document, line int
	// instance is a ClusterInstance as a hub takes it, in JSON.
	instance []byte
	// manifest holds its document in the place of a file, if a chart gave it.
	manifest *helm.Manifest
	// trace is from the last load that held it.
	trace atomic.Pointer[trace]
}

func parseManifests(name string, data []byte) *file {
	docs, problems := yamldoc.Parse(name, data)
	if len(problems) == 0 && len(docs) == 0 {
		problems = append(problems, yamldoc.Place{File: name}.Warning("the file defines nothing", "remove it"))
	}
	return newFile(data, docs, problems)
}

func newFile(data []byte, docs []yamldoc.Document, problems []contract.Problem) *file {
	f := &file{bytes: len(data), problems: problems}
	if len(contract.Errors(problems)) > 0 {
		// Even the documents before a syntax error may have been cut short by it.
		docs = nil
	}
	for i, doc := range unlist(docs) {
		f.add(doc, i)
	}
	if len(contract.Errors(f.problems)) > 0 {
		f.clues = cluesIn(data)
	}
	return f
}

// unlist replaces each List, as kubectl get prints one, by its items.
func unlist(docs []yamldoc.Document) []yamldoc.Document {
	var flat []yamldoc.Document
	for _, doc := range docs {
		items := doc.Top().Get("items")
		if !strings.HasSuffix(doc.Kind, "List") || !items.IsListOfMaps() {
			flat = append(flat, doc)
			continue
		}
		for _, item := range items.Items() {
			flat = append(flat, unlist([]yamldoc.Document{item.Document()})...)
		}
	}
	return flat
}

func (f *file) add(doc yamldoc.Document, position int) {
	role := formats.Of(doc)
	if role == formats.Plain {
		f.addObject(doc)
		return
	}
	defined, problems := formats.Parse(doc)
	f.problems = append(f.problems, problems...)
	// Most of a document's size is the overhead of its nodes, which a definition does not keep.
	f.weight += doc.Top().Size() / 4
	for _, d := range defined {
		def := &definition{Definition: d, kind: doc.Kind, documentName: doc.Name, document: position, line: doc.Line}
		if role == formats.Instance {
			def.instance = instanceJSON(doc)
			f.weight += len(def.instance)
		}
		f.definitions = append(f.definitions, def)
	}
}

// instanceJSON returns a ClusterInstance as a hub takes it.
func instanceJSON(doc yamldoc.Document) []byte {
	object, problems := clusterinstance.Object(doc)
	if len(problems) > 0 {
		// Only a hub that takes the instance itself needs its metadata, and that render refuses it.
		return []byte("{}")
	}
	return render.JSON(object.Object)
}

func (f *file) addObject(doc yamldoc.Document) {
	top := doc.Top()
	annotations := top.Get("metadata", "annotations")
	if problem, mistyped := mistypedFormat(doc); mistyped {
		f.problems = append(f.problems, problem)
		return
	}
	switch hook := annotations.Get(hookAnnotation); {
	case hook.Given():
		cause := "this " + yamldoc.Quote(doc.Kind) + " is an Argo CD hook, and is not applied"
		f.problems = append(f.problems, hook.Warning(cause, "remove it"))
	case annotations.Get("config.kubernetes.io/function").Given(), annotations.Get("config.k8s.io/function").Given():
		f.problems = append(f.problems, pluginProblem(top.Get("kind").Place, doc.Kind))
	case top.Get("sops", "mac").Given():
		const cause = "the object is encrypted with SOPS, which ztpflow does not decrypt"
		f.problems = append(f.problems, top.Get("sops").Problem(cause, "use a SealedSecret or an ExternalSecret"))
	default:
		object, problems := render.ObjectOf(doc)
		if f.problems = append(f.problems, problems...); len(contract.Errors(problems)) == 0 {
			var rollout *rolloutfile.Rollout
			if rolloutfile.Describes(doc) {
				// Kustomize gets it as JSON, and its output is read anew.
				rollout, object.Object["spec"] = new(rolloutfile.Read(doc)), rolloutfile.Spec(doc)
			}
			p := newPlain(object)
			p.refusals, p.rollout = render.DataProblems(doc), rollout
			if rolloutfile.IsPreCaching(doc) {
				p.preCaching = new(rolloutfile.ReadPreCaching(doc))
			}
			if rollout == nil && freeze.Describes(doc) {
				p.freeze = new(freeze.Read(doc))
			}
			f.objects, f.weight = append(f.objects, p), f.weight+len(p.content)
		}
	}
}

// formatGroups holds the API group of each format's kind.
var formatGroups = map[string]string{
	"SiteConfig":        "ran.openshift.io",
	"PolicyGenTemplate": "ran.openshift.io",
	"PolicyGenerator":   render.PolicyGroup,
	"ClusterInstance":   "siteconfig.open-cluster-management.io",
}

// mistypedFormat finds a definition with a typo in its kind or group. As a plain object it
// would make its unit look removed.
func mistypedFormat(doc yamldoc.Document) (contract.Problem, bool) {
	// Some keyboards type full-width letters.
	group, written := groupOf(norm.NFKC.String(doc.APIVersion)), norm.NFKC.String(doc.Kind)
	for kind, want := range formatGroups {
		switch {
		case doc.Kind == kind && (yamldoc.Suggest(group, []string{want}, "") != "" || hubGroup.MatchString(group)):
			cause := yamldoc.Quote(doc.APIVersion) + " is not an API of " + kind
			return doc.Top().Get("apiVersion").Problem(cause, "use a version of the group "+want), true
		case group == want && written != "" && yamldoc.Suggest(written, []string{kind}, "") != "":
			fix := yamldoc.Suggest(written, []string{kind}, "")
			return doc.Top().Get("kind").Problem("there is no kind "+yamldoc.Quote(doc.Kind), fix), true
		}
	}
	return contract.Problem{}, false
}

// hubGroup matches the API groups that a hub is known to serve. Under generators, any other
// kind is taken for a kustomize plugin.
var hubGroup = regexp.MustCompile(`^$|^(apps|batch)$|` +
	`(^|\.)(k8s\.io|openshift\.io|open-cluster-management\.io|metal3\.io|coreos\.com|bitnami\.com|external-secrets\.io)$`)

func pluginProblem(at yamldoc.Place, kind string) contract.Problem {
	return at.Problem("the kustomize plugin "+yamldoc.Quote(kind)+" is not supported: ztpflow runs no program",
		"commit its output, or list the file under resources if it is an object for the hub")
}
