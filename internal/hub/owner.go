package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ztpflow/ztpflow/contract"
)

// FieldManager is the name under which ztpflow applies.
const FieldManager = "ztpflow"

// patchManager makes our partial writes. Under FieldManager they would disown everything else.
const patchManager = "ztpflow-patch"

const (
	// keyUnit is both a label, to list by, and an annotation with the unit's whole id.
	keyUnit          = "ztpflow.io/unit"
	labelIncarnation = "ztpflow.io/incarnation"
	annotationHash   = "ztpflow.io/hash"
)

// ourMarks are all the labels and annotations that an apply adds.
var ourMarks = [][]string{
	{"metadata", "labels", keyUnit}, {"metadata", "labels", labelIncarnation}, {"metadata", "annotations", keyUnit},
	{"metadata", "annotations", annotationHash}, {"metadata", "annotations", annotationContent}, {"metadata", "annotations", annotationOutdated},
}

// ownerOf returns the unit that an object belongs to. The marks alone prove nothing, since the
// hub copies a policy's labels and annotations to its replicas.
func ownerOf(object metav1.Object) (contract.UnitID, bool) {
	id, err := contract.ParseUnitID(object.GetAnnotations()[keyUnit])
	if err != nil || object.GetLabels()[keyUnit] != unitLabel(id) || ourEntry(object) == nil {
		return contract.UnitID{}, false
	}
	return id, true
}

func ourEntry(object metav1.Object) *metav1.ManagedFieldsEntry {
	entries := object.GetManagedFields()
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == FieldManager && e.Operation == metav1.ManagedFieldsOperationApply
	})
	if i < 0 {
		return nil
	}
	return &entries[i]
}

func unitSelector(id contract.UnitID) string { return keyUnit + "=" + unitLabel(id) }

// unitLabel spells a unit's id as a label value that is also an object's name: "site.oslo-12".
func unitLabel(id contract.UnitID) string {
	return safeName(strings.ReplaceAll(id.String(), "/", "."), id.String())
}

const maxNameLength = 63

// safeName returns text if it is a valid name and spells id without ambiguity. Otherwise it
// returns what can be kept of text, with a hash of id.
func safeName(text, id string) string {
	clean := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, text)
	plain := len(text) <= maxNameLength && !strings.Contains(id, ".") && strings.ReplaceAll(text, ".", "-") == clean &&
		!slices.ContainsFunc(strings.Split(text, "."), func(part string) bool { return part == "" || strings.Trim(part, "-") != part })
	if plain {
		return text
	}
	hash := shortHash(id)
	return clean[:min(len(clean), maxNameLength-len(hash)-1)] + "-" + hash
}

func shortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}
