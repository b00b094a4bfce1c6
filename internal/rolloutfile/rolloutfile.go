// Package rolloutfile reads the file that describes a rollout: a Rollout of our own, or a
// ClusterGroupUpgrade or an ImageBasedGroupUpgrade as it was written for TALM.
package rolloutfile

import (
	"fmt"
	"slices"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	ownAPIVersion = "ztpflow.io/v1"
	ownKind       = "Rollout"
	kindFix       = "give one " + ownKind + ", " + talmKind + " or " + ibguKind
)

// Parse returns the request that a file describes. It is empty if any problem is not a warning.
func Parse(file string, data []byte) (contract.RolloutRequest, []contract.Problem) {
	docs, problems := yamldoc.Parse(file, data)
	if len(problems) > 0 {
		return contract.RolloutRequest{}, problems
	}
	var configs []yamldoc.Document
	if slices.ContainsFunc(docs, func(doc yamldoc.Document) bool { return doc.Kind == talmKind }) {
		configs = slices.DeleteFunc(slices.Clone(docs), func(doc yamldoc.Document) bool { return !IsPreCaching(doc) })
		docs = slices.DeleteFunc(docs, IsPreCaching)
	}
	var r reader
	switch len(docs) {
	case 0:
		r.Error(yamldoc.Place{File: file, Line: 1}, "the file is empty", kindFix)
	case 1:
		r.read(docs[0].Top())
	default:
		fix := kindFix + ", and start each rollout from a file of its own"
		r.Error(docs[1].Top().Place, fmt.Sprintf("the file holds %d documents", len(docs)), fix)
	}
	if r.Failed() {
		return contract.RolloutRequest{}, r.Problems()
	}
	whole := Rollout{Request: r.request, Problems: r.Problems(), config: r.config}.withConfigIn(docs[0], configs)
	if len(contract.Errors(whole.Problems)) > 0 {
		return contract.RolloutRequest{}, whole.Problems
	}
	return whole.Request, whole.Problems
}

// reader builds the request of one document.
type reader struct {
	yamldoc.Report
	request contract.RolloutRequest
	config  configRef
	// inGit is true for a document under a path, which TALM could be given instead.
	inGit bool
}

func (r *reader) read(top yamldoc.Field) {
	switch kind := top.Get("kind"); {
	case !r.Require(kind):
	case kind.Text() == ownKind:
		r.readOwn(top)
	case kind.Text() == talmKind:
		r.readTALM(top)
	case kind.Text() == ibguKind:
		r.readIBGU(top)
	default:
		fix := yamldoc.Suggest(kind.Text(), []string{ownKind, talmKind, ibguKind}, kindFix)
		r.Error(kind.Place, yamldoc.Quote(kind.Text())+" does not describe a rollout", fix)
	}
}

// decode fills target, and tells whether it is worth checking: a misspelt field would otherwise
// be reported a second time, as missing.
func decode[T any](r *reader, top yamldoc.Field, apiVersion string, target *T) bool {
	if version := top.Get("apiVersion"); r.Require(version) {
		r.OneOf(version, apiVersion)
	}
	r.Require(top.Get("metadata", "name"))
	yamldoc.Decoder{Report: &r.Report, Unknown: yamldoc.RefuseUnknown}.Decode(top, target)
	return !r.Failed()
}

// ownFile is a document of the kind Rollout.
type ownFile struct {
	APIVersion string                  `json:"apiVersion"`
	Kind       string                  `json:"kind"`
	Metadata   yamldoc.Metadata        `json:"metadata"`
	Spec       contract.RolloutRequest `json:"spec"`
}

func (r *reader) readOwn(top yamldoc.Field) {
	spec := top.Get("spec")
	if name := spec.Get("name"); name.Given() {
		r.Error(name.Place, "unknown field", "a rollout's name is metadata.name")
	}
	// Taken for absent, an empty window would let sites go down at any hour.
	for _, key := range []string{"window", "upgrade", "plan", "move"} {
		if field := spec.Get(key); !field.Given() && spec.Without(key).Len() < spec.Len() {
			r.Error(field.Place, "the field is empty", "indent its fields below it, or remove it")
		}
	}
	if confirm := spec.Get("confirm"); confirm.Given() {
		r.Error(confirm.Place, "a file cannot confirm", "remove it, and give `ztpflow rollout start` --confirm")
	}
	if move := spec.Get("move"); move.Given() && r.inGit {
		r.Error(move.Place, "a commit cannot move sites, since that needs a confirmation",
			"keep the file out of the paths, and use `ztpflow rollout start -f FILE --confirm NAME`")
	}
	var file ownFile
	if !decode(r, top, ownAPIVersion, &file) {
		return
	}
	r.request = file.Spec
	r.request.Name = file.Metadata.Name
	r.checkRequest(top, nil)
	for _, selector := range spec.Get("selectors").Items() {
		r.checkSelector(selector.Place, selector.Text())
	}
	for _, spread := range spec.Get("spread").Items() {
		if label := spread.Get("label"); label.Text() != "" {
			r.checkKey(label.Place, label.Text())
		}
	}
	r.checkTimeZone(spec.Get("window", "timeZone"))
	for _, marks := range []yamldoc.Field{spec.Get("onStart"), spec.Get("onSuccess")} {
		r.checkLabels(marks.Get("addLabels"))
		r.checkKeys(marks.Get("removeLabels"), marks.Get("addAnnotations"), marks.Get("removeAnnotations"))
	}
}
