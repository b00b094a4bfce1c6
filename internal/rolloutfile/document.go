package rolloutfile

import (
	"fmt"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/yamldoc"
)

const (
	// keyRunBy is the annotation that, set to "talm", keeps one of TALM's kinds a plain object.
	keyRunBy = "ztpflow.io/run-by"
	// keyApprovedBy is the annotation by which a commit signs off the canaries.
	keyApprovedBy = "ztpflow.io/approved-by"
	// leaveToTALM is the advice for a ClusterGroupUpgrade that ztpflow cannot run.
	leaveToTALM = "to leave it to TALM, give it the annotation " + keyRunBy + ": talm"
)

// Rollout is a document in a repository that describes a rollout.
type Rollout struct {
	// Request has only its name if any of the Problems is an error.
	Request    contract.RolloutRequest
	ApprovedBy string
	Problems   []contract.Problem

	config configRef
}

// Describes reports whether a document is meant as a rollout. That includes one with a typo in its kind or its group,
// which as a plain object would block its folder.
func Describes(doc yamldoc.Document) bool {
	near := func(written, right string) bool { return yamldoc.Suggest(written, []string{right}, "") != "" }
	group, _, _ := strings.Cut(doc.APIVersion, "/")
	is := func(kind, apiVersion string) bool {
		right, _, _ := strings.Cut(apiVersion, "/")
		return doc.Kind == kind && near(group, right) || group == right && near(doc.Kind, kind)
	}
	runBy := doc.Top().Get("metadata", "annotations", keyRunBy).Text()
	return is(ownKind, ownAPIVersion) || (is(talmKind, talmAPIVersion) || is(ibguKind, ibguAPIVersion)) && runBy != "talm"
}

// Read reads a document that Describes a rollout.
func Read(doc yamldoc.Document) Rollout {
	r, top := reader{inGit: true}, doc.Top()
	annotations := top.Get("metadata", "annotations")
	if r.read(top); doc.Kind == talmKind || doc.Kind == ibguKind {
		r.OneOf(annotations.Get(keyRunBy), "ztpflow", "talm")
	} else {
		r.OneOf(annotations.Get(keyRunBy), "ztpflow")
	}
	approvedBy := annotations.Get(keyApprovedBy)
	if approvedBy.Given() && !r.Failed() && !r.request.Approval {
		r.Warn(approvedBy.Place, "the rollout asks for no approval", "set spec.approval, or remove the annotation")
	}
	if r.Failed() {
		r.request = contract.RolloutRequest{Name: top.Get("metadata", "name").Text()}
	}
	return Rollout{r.request, contract.Clip(approvedBy.Text()), r.Problems(), r.config}
}

// Spec returns the spec of a document as JSON can hold it with no loss: 4.10 and 007 stay as they are written.
func Spec(doc yamldoc.Document) any { return asWritten(doc.Top().Get("spec")) }

func asWritten(f yamldoc.Field) any {
	switch value := f.Value().(type) {
	case map[string]any:
		for key, entry := range f.Entries() {
			value[key] = asWritten(entry)
		}
		return value
	case []any:
		items := []any{}
		for _, item := range f.Items() {
			items = append(items, asWritten(item))
		}
		return items
	case nil, bool:
		return value
	case int64:
		if fmt.Sprint(value) == f.Text() {
			return value
		}
	}
	return f.Text()
}
