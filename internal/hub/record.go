package hub

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ztpflow/ztpflow/contract"
)

// Record is a hub object cut down to what ztpflow reads, so that a fleet's worth fits in memory.
type Record struct {
	metav1.ObjectMeta
	kind contract.ObjectKind
	// owner is the unit that the object belongs to, and zero if it is not ours.
	owner contract.UnitID
	// imprint stands for the fields that we own, and tracked is true if another tool has marked the object.
	imprint string
	tracked bool
	// marked is true if the object has a unit's label, as it does even after a restore.
	marked bool
	// labelsFromGit are the keys of a ManagedCluster that go when Git drops them.
	labelsFromGit []string
	// alwaysEnforces and prunes are a Policy's, selection is a placement's, and ledger is what a ledger's ConfigMap holds.
	alwaysEnforces, prunes bool
	selection              *selection
	ledger                 *Ledger
	body
}

// body is the union of the fields that we read, over detailedKinds.
type body struct {
	Spec struct {
		// ClusterDeployment
		Installed         bool `json:"installed"`
		ClusterInstallRef struct {
			Kind string `json:"kind"`
			Name string `json:"name"`
		} `json:"clusterInstallRef"`
		// BareMetalHost
		BootMACAddress string `json:"bootMACAddress"`
		BMC            struct {
			Address string `json:"address"`
		} `json:"bmc"`
		// Policy
		Disabled          bool   `json:"disabled"`
		RemediationAction string `json:"remediationAction"`
		// PolicySet
		Policies []string `json:"policies"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
		// AgentClusterInstall
		DebugInfo struct {
			State     string `json:"state"`
			StateInfo string `json:"stateInfo"`
		} `json:"debugInfo"`
		Progress struct {
			TotalPercentage *int `json:"totalPercentage"`
		} `json:"progress"`
		// BareMetalHost
		ErrorType    string `json:"errorType"`
		ErrorMessage string `json:"errorMessage"`
		Provisioning struct {
			State string `json:"state"`
		} `json:"provisioning"`
		// Policy
		Compliant string           `json:"compliant"`
		Details   []templateStatus `json:"details"`
		Placement []struct {
			PlacementRule string `json:"placementRule"`
		} `json:"placement"`
		Clusters []struct {
			Namespace string `json:"clusternamespace"`
		} `json:"status"`
	} `json:"status"`
	// PlacementBinding
	Subjects         []subject `json:"subjects"`
	PlacementRef     subject   `json:"placementRef"`
	SubFilter        string    `json:"subFilter"`
	BindingOverrides struct {
		RemediationAction string `json:"remediationAction"`
	} `json:"bindingOverrides"`
}

type subject struct {
	APIGroup string `json:"apiGroup"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type templateStatus struct {
	TemplateMeta struct {
		Name string `json:"name"`
	} `json:"templateMeta"`
	Compliant string `json:"compliant"`
	// History is newest first.
	History []historyEntry `json:"history"`
}

type historyEntry struct {
	LastTimestamp string `json:"lastTimestamp"`
	Message       string `json:"message"`
	EventName     string `json:"eventName"`
}

// detailedKinds have a body. Of every other kind we watch only the metadata.
var detailedKinds = []contract.ObjectKind{
	kindClusterDeployment, kindAgentClusterInstall, kindImageClusterInstall, kindClusterInstance,
	kindInfraEnv, kindHost, kindAgent, kindManagedCluster, kindPolicy, kindBinding, kindNamespace,
	kindPolicySet, kindPlacement, kindPlacementRule,
}

func recordOf(kind contract.ObjectKind, object *unstructured.Unstructured) *Record {
	record := recordOfMetadata(kind, object)
	if slices.Contains(detailedKinds, kind) {
		// The hub validates these kinds. A field of another type stays zero, which is never success.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &record.body)
		for i := range record.Status.Details {
			record.Status.Details[i].trim()
		}
	}
	switch {
	case kind == kindPolicy:
		// The root's action overrides those of its templates.
		templates := templatesOf(object)
		record.prunes = slices.ContainsFunc(templates, templatePrunes)
		record.alwaysEnforces = record.enforces() || record.Spec.RemediationAction == "" && slices.ContainsFunc(templates, templateEnforces)
	case kind == kindPlacement || kind == kindPlacementRule:
		record.selection = selectionOf(object)
	case kind == kindConfigMap && record.Namespace == ledgerNamespace:
		// One that cannot be read stops its own unit, which says so.
		if record.ledger, _ = decodeLedger(object); record.ledger != nil {
			record.ledger.stored = nil
		}
	}
	return record
}

// trim keeps the newest entry and the newest violation, which shows a flap that was missed.
func (t *templateStatus) trim() {
	if len(t.History) < 2 {
		return
	}
	kept := []historyEntry{t.History[0]}
	if i := slices.IndexFunc(t.History, historyEntry.violation); i > 0 {
		kept = append(kept, t.History[i])
	}
	t.History = kept
}

func (e historyEntry) violation() bool { return strings.HasPrefix(e.Message, nonCompliant) }

var keptAnnotations = []string{
	annotationWave, annotationSoak, annotationContent, annotationOutdated, annotationRetainNamespace, contract.KeyTimeZone,
	annotationHostRole, annotationDetached, annotationRemoveNode, annotationDrainStatus, annotationDrainTimeout,
}

func recordOfMetadata(kind contract.ObjectKind, object metav1.Object) *Record {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	record := &Record{kind: kind, ObjectMeta: metav1.ObjectMeta{
		Name:              object.GetName(),
		Namespace:         object.GetNamespace(),
		UID:               object.GetUID(),
		ResourceVersion:   object.GetResourceVersion(),
		DeletionTimestamp: object.GetDeletionTimestamp(),
		Finalizers:        object.GetFinalizers(),
		Annotations:       pick(annotations, keptAnnotations...),
		Labels:            pick(labels, labelRootPolicy, labelAgentHost, labelTicket),
	}}
	if kind == kindManagedCluster {
		record.Labels, record.labelsFromGit = labels, labelsFromGit(object)
	}
	record.tracked = labels[labelArgoInstance]+labels[labelFluxName]+annotations[annotationArgoTracking] != ""
	record.marked = labels[keyUnit] != ""
	if owner, ours := ownerOf(object); ours {
		record.owner, record.imprint = owner, imprintOf(kind, object)
	}
	return record
}

func pick(from map[string]string, keys ...string) map[string]string {
	var picked map[string]string
	for _, key := range keys {
		if value, ok := from[key]; ok {
			if picked == nil {
				picked = map[string]string{}
			}
			picked[key] = value
		}
	}
	return picked
}

// Ref returns the object's identity.
func (r *Record) Ref() contract.ObjectRef { return ref(r.kind, r.Namespace, r.Name) }

// condition returns the zero condition if the object, or that condition of it, is missing.
func (r *Record) condition(name string) condition {
	if r != nil {
		if i := slices.IndexFunc(r.Status.Conditions, func(c condition) bool { return c.Type == name }); i >= 0 {
			return r.Status.Conditions[i]
		}
	}
	return condition{}
}

func (c condition) isTrue() bool  { return c.Status == string(metav1.ConditionTrue) }
func (c condition) isFalse() bool { return c.Status == string(metav1.ConditionFalse) }

func byName(a, b *Record) int {
	return strings.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)
}
