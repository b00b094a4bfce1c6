package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/contract"
)

// FieldManager is the name under which ztpflow applies.
const FieldManager = "ztpflow"

// PatchManager makes our partial writes. Under FieldManager they would disown everything else.
const PatchManager = "ztpflow-patch"

const (
	// KeyUnit is both a label, to list by, and an annotation with the unit's whole id.
	KeyUnit          = "ztpflow.io/unit"
	LabelIncarnation = "ztpflow.io/incarnation"
	AnnotationHash   = "ztpflow.io/hash"
)

// OurMarks are all the labels and annotations that an apply adds.
var OurMarks = [][]string{
	{"metadata", "labels", KeyUnit}, {"metadata", "labels", LabelIncarnation}, {"metadata", "annotations", KeyUnit},
	{"metadata", "annotations", AnnotationHash}, {"metadata", "annotations", AnnotationContent},
	{"metadata", "annotations", AnnotationOutdated},
}

// OwnerOf returns the unit that an object belongs to. The marks alone prove nothing, since the
// hub copies a policy's labels and annotations to its replicas.
func OwnerOf(object metav1.Object) (contract.UnitID, bool) {
	id, err := contract.ParseUnitID(object.GetAnnotations()[KeyUnit])
	if err != nil || object.GetLabels()[KeyUnit] != UnitLabel(id) || !slices.ContainsFunc(managersOf(object), isOurs) {
		return contract.UnitID{}, false
	}
	return id, true
}

// OurEntry returns the entry of managedFields that our applies have left, or nil.
func OurEntry(object metav1.Object) *metav1.ManagedFieldsEntry {
	for _, entry := range object.GetManagedFields() {
		if isOurs(entry) {
			return &entry
		}
	}
	return nil
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// managersOf is GetManagedFields for who wrote an object and how. That would encode the fields of a whole object anew at each call.
func managersOf(object metav1.Object) (entries []metav1.ManagedFieldsEntry) {
	whole, is := object.(*unstructured.Unstructured)
	if !is {
		return object.GetManagedFields()
	}
	for _, entry := range MapsAt(whole.Object, "metadata", "managedFields") {
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: StringAt(entry, "manager"), Subresource: StringAt(entry, "subresource"),
			Operation: metav1.ManagedFieldsOperationType(StringAt(entry, "operation")),
		})
	}
	return entries
}

// UnitLabel spells a unit's id as a label value that is also an object's name: "site.oslo-12".
func UnitLabel(id contract.UnitID) string {
	return SafeName(strings.ReplaceAll(id.String(), "/", "."), id.String())
}

const MaxNameLength = 63

// SafeName returns text if it is a valid name and spells id without ambiguity. Otherwise it
// returns what can be kept of text, with a hash of id.
func SafeName(text, id string) string {
	clean := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, text)
	plain := len(text) <= MaxNameLength && !strings.Contains(id, ".") && strings.ReplaceAll(text, ".", "-") == clean &&
		!slices.ContainsFunc(strings.Split(text, "."), func(part string) bool { return part == "" || strings.Trim(part, "-") != part })
	if plain {
		return text
	}
	hash := ShortHash(id)
	return clean[:min(len(clean), MaxNameLength-len(hash)-1)] + "-" + hash
}

func ShortHash(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// The labels and annotations of others that we read or set.
const (
	LabelDone       = "ztp-done"
	LabelRunning    = "ztp-running"
	LabelVersion    = "openshiftVersion"
	labelClusterSet = "cluster.open-cluster-management.io/clusterset"

	LabelRootPolicy = "policy.open-cluster-management.io/root-policy"
	AnnotationWave  = "ran.openshift.io/ztp-deploy-wave"
	AnnotationSoak  = "ran.openshift.io/soak-seconds"

	labelAgentHost         = "agent-install.openshift.io/bmh"
	AnnotationHostRole     = "bmac.agent-install.openshift.io/role"
	RoleWorker             = "worker"
	AnnotationDetached     = "baremetalhost.metal3.io/detached"
	AnnotationPaused       = "baremetalhost.metal3.io/paused"
	AnnotationKeepManaging = "bmac.agent-install.openshift.io/allow-provisioned-host-management"
	AnnotationRemoveNode   = "bmac.agent-install.openshift.io/remove-agent-and-node-on-delete"
	AnnotationDrainStatus  = "bmac.agent-install.openshift.io/drain-status"
	AnnotationDrainTimeout = "bmac.agent-install.openshift.io/drain-timeout"

	AnnotationProtectedDelete = "hive.openshift.io/protected-delete"
	AnnotationRetainNamespace = "open-cluster-management.io/retain-namespace"
	// RetainedForReinstall is the value of AnnotationRetainNamespace that a reinstall sets, and later removes.
	RetainedForReinstall = "ztpflow-reinstall"

	LabelArgoInstance      = "app.kubernetes.io/instance"
	AnnotationArgoTracking = "argocd.argoproj.io/tracking-id"
	LabelFluxName          = "kustomize.toolkit.fluxcd.io/name"
	LabelFluxNamespace     = "kustomize.toolkit.fluxcd.io/namespace"
	AnnotationLastApplied  = "kubectl.kubernetes.io/last-applied-configuration"
)

// A policy's status has no observedGeneration, and an edit does not clear it: the old Compliant
// stays until the spoke reports again. So each policy carries a hash of each of its templates,
// and marks of the verdicts that were given before those templates were written. The hub copies
// annotations with this prefix to the replicas even under copyPolicyMetadata: false.
const (
	AnnotationContent  = "policy.open-cluster-management.io/ztpflow-content"
	AnnotationOutdated = "policy.open-cluster-management.io/ztpflow-outdated"
)

// These mark the ConfigMaps in our own namespace that the cache watches.
const (
	LabelLedger = "ztpflow.io/ledger"
	LedgerKey   = "ledger.json"
	LabelTicket = "ztpflow.io/install-ticket"
)

// The verdicts of a policy.
const (
	Compliant    = "Compliant"
	NonCompliant = "NonCompliant"
)
