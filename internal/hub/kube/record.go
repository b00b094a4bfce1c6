package kube

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/wire"
)

// Record is a hub object cut down to what ztpflow reads, so that a fleet's worth fits in memory. Nobody may change one.
type Record struct {
	Kind                             contract.ObjectKind
	Namespace, Name, ResourceVersion string
	UID                              types.UID
	DeletionTimestamp                *metav1.Time
	Finalizers                       []string
	Labels, Annotations              map[string]string
	// Owner is the unit that the object belongs to, and zero if it is not ours.
	Owner contract.UnitID
	// FieldsHash stands for the fields that we own.
	FieldsHash string
	// OwnerUIDs are those of its ownerReferences. The hub collects the object once all of them are gone.
	OwnerUIDs []types.UID
	// Marked is true if the object has a unit's label, as it does even after a restore, and Tracked if it has another tool's.
	Marked, Tracked bool
	// Ledger is a ledger's content.
	Ledger *wire.Ledger
	*Details
}

// GetObjectMeta lets an informer file the record.
func (r *Record) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, UID: r.UID, ResourceVersion: r.ResourceVersion}
}

// noDetails is shared by the records that have none, which are about half of a hub's.
var noDetails = &Details{}

// Details are what only some kinds have.
type Details struct {
	// LabelsFromGit are the keys of a ManagedCluster that go when Git drops them.
	LabelsFromGit []string
	// AlwaysEnforces and Prunes are a Policy's, Selection is a placement's or a cluster set's, and Generation a placement's.
	AlwaysEnforces, Prunes bool
	Selection              *Selection
	Generation             int64
	// Shared is set for a placement or a binding by which a rollout enforces a policy on some of its sites.
	Shared *Shared
	// Instance is a ClusterInstance's, and ScaledDown is true for a Deployment with no replica.
	Instance   *Instance
	ScaledDown bool
	Templates
	Body
}

// Body is the union of the fields that we read, over detailedKinds.
type Body struct {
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
		AutomatedCleaningMode string `json:"automatedCleaningMode"`
		ExternallyProvisioned bool   `json:"externallyProvisioned"`
		// Policy
		Disabled          bool   `json:"disabled"`
		RemediationAction string `json:"remediationAction"`
		// PolicySet
		Policies []string `json:"policies"`
	} `json:"spec"`
	Status struct {
		Conditions []Condition `json:"conditions"`
		// AgentClusterInstall
		DebugInfo struct {
			State     string `json:"state"`
			StateInfo string `json:"stateInfo"`
		} `json:"debugInfo"`
		Progress struct {
			TotalPercentage *int `json:"totalPercentage"`
		} `json:"progress"`
		// BareMetalHost
		OperationalStatus string `json:"operationalStatus"`
		ErrorType         string `json:"errorType"`
		ErrorMessage      string `json:"errorMessage"`
		Provisioning      struct {
			State string `json:"state"`
		} `json:"provisioning"`
		// ManagedCluster
		Claims []struct {
			Name  string `json:"name"`
			Value string `json:"value"`
		} `json:"clusterClaims"`
		// Policy
		Compliant string           `json:"compliant"`
		Details   []TemplateStatus `json:"details"`
		Placement []PlacedBy       `json:"placement"`
		// Clusters comes last: a ClusterGroupUpgrade has another type under its key, at which decoding stops.
		Clusters []struct {
			Namespace string `json:"clusternamespace"`
		} `json:"status"`
	} `json:"status"`
	// PlacementBinding
	Subjects         []Subject `json:"subjects"`
	PlacementRef     Subject   `json:"placementRef"`
	SubFilter        string    `json:"subFilter"`
	BindingOverrides struct {
		RemediationAction string `json:"remediationAction"`
	} `json:"bindingOverrides"`
}

// PlacedBy is one binding that the hub has acted on for a policy.
type PlacedBy struct {
	Binding       string `json:"placementBinding"`
	PlacementRule string `json:"placementRule"`
}

type Subject struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

type TemplateStatus struct {
	TemplateMeta struct {
		Name string `json:"name"`
	} `json:"templateMeta"`
	Compliant string `json:"compliant"`
	// History is newest first.
	History []HistoryEntry `json:"history"`
}

type HistoryEntry struct {
	LastTimestamp string `json:"lastTimestamp"`
	Message       string `json:"message"`
	EventName     string `json:"eventName"`
}

// detailedKinds have a body. Of every other kind we watch only the metadata.
var detailedKinds = []contract.ObjectKind{
	ClusterDeployment, AgentClusterInstall, ImageClusterInstall, ClusterInstance,
	InfraEnv, Host, Agent, ManagedCluster, Policy, Binding, Namespace,
	PolicySet, Placement, PlacementRule, ClusterSet, ClusterGroupUpgrade,
}

// RecordOf cuts a whole object down, and RecordOfMetadata keeps only its metadata.
func RecordOf(kind contract.ObjectKind, object *unstructured.Unstructured) *Record {
	record := RecordOfMetadata(kind, object)
	record.Details = new(*record.Details)
	if slices.Contains(detailedKinds, kind) {
		// The hub validates these kinds. A field of another type stays zero, which is never success.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &record.Body)
		for i := range record.Status.Details {
			record.Status.Details[i].Trim()
		}
	}
	switch {
	case kind == Policy:
		// The root's action overrides those of its templates.
		templates := TemplatesOf(object)
		record.Prunes = slices.ContainsFunc(templates, TemplatePrunes)
		anyEnforces := slices.ContainsFunc(templates, templateEnforces)
		record.AlwaysEnforces = record.Enforces() || record.Spec.RemediationAction == "" && anyEnforces
		if record.Labels[LabelRootPolicy] != "" {
			record.Templates = templatesIn(object)
		}
	case kind == Placement || kind == PlacementRule:
		record.Selection, record.Shared, record.Generation = selectionOf(object), sharedOf(record, object), object.GetGeneration()
	case kind == Binding:
		record.Shared = sharedOf(record, object)
	case kind == ClusterSet:
		record.Selection = membersOf(object)
	case kind == ClusterInstance:
		record.Instance = instanceOf(object, record)
	case kind == Deployment:
		record.ScaledDown = ValueAt(object.Object, "spec", "replicas") == int64(0)
	case kind == ConfigMap && record.Namespace == contract.Namespace:
		// One that cannot be read stops its own unit, which says so.
		var ledger wire.Ledger
		if json.Unmarshal([]byte(StringAt(object.Object, "data", LedgerKey)), &ledger) == nil && ledger.Format <= wire.Format {
			record.Ledger = &ledger
		}
	}
	if reflect.ValueOf(record.Details).Elem().IsZero() {
		record.Details = noDetails
	}
	return record
}

// Trim keeps the newest entry and the newest violation, which shows a flap that was missed.
func (t *TemplateStatus) Trim() {
	if len(t.History) < 2 {
		return
	}
	kept := []HistoryEntry{t.History[0]}
	if i := slices.IndexFunc(t.History, HistoryEntry.Violation); i > 0 {
		kept = append(kept, t.History[i])
	}
	t.History = kept
}

func (e HistoryEntry) Violation() bool { return strings.HasPrefix(e.Message, NonCompliant) }

var keptAnnotations = []string{
	AnnotationWave, AnnotationSoak, AnnotationContent, AnnotationOutdated, AnnotationRetainNamespace, contract.KeyTimeZone,
	AnnotationHostRole, AnnotationDetached, AnnotationRemoveNode, AnnotationDrainStatus, AnnotationDrainTimeout,
	AnnotationPaused, AnnotationKeepManaging, AnnotationProtectedDelete,
}

func RecordOfMetadata(kind contract.ObjectKind, object metav1.Object) *Record {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	record := &Record{
		Kind:              kind,
		Name:              object.GetName(),
		Namespace:         object.GetNamespace(),
		UID:               object.GetUID(),
		ResourceVersion:   object.GetResourceVersion(),
		DeletionTimestamp: object.GetDeletionTimestamp(),
		Finalizers:        object.GetFinalizers(),
		Annotations:       Pick(annotations, keptAnnotations...),
		Labels:            Pick(labels, LabelRootPolicy, labelAgentHost, LabelTicket),
		Details:           noDetails,
	}
	if kind == ManagedCluster {
		record.Labels, record.Details = labels, &Details{LabelsFromGit: labelsFromGit(object)}
	}
	record.Tracked = labels[LabelArgoInstance]+labels[LabelFluxName]+annotations[AnnotationArgoTracking] != "" ||
		labels[LabelArgoOwnInstance] != "" || WrittenByArgo(object)
	for _, owner := range object.GetOwnerReferences() {
		record.OwnerUIDs = append(record.OwnerUIDs, owner.UID)
	}
	record.Marked = labels[KeyUnit] != ""
	if owner, ours := OwnerOf(object); ours {
		record.Owner, record.FieldsHash = owner, fieldsHashOf(kind, object)
	}
	return record
}

func Pick(from map[string]string, keys ...string) (picked map[string]string) {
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
func (r *Record) Ref() contract.ObjectRef { return Ref(r.Kind, r.Namespace, r.Name) }

// Condition returns the zero condition if the object, or that condition of it, is missing.
func (r *Record) Condition(name string) Condition {
	if r != nil {
		if i := slices.IndexFunc(r.Status.Conditions, func(c Condition) bool { return c.Type == name }); i >= 0 {
			return r.Status.Conditions[i]
		}
	}
	return Condition{}
}

func (c Condition) IsTrue() bool { return c.Status == string(metav1.ConditionTrue) }

func (c Condition) IsFalse() bool { return c.Status == string(metav1.ConditionFalse) }

func ByName(a, b *Record) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
}

// Need returns the object's version, for a unit that waits for it to change.
func (r *Record) Need() wire.Need { return wire.Need{Object: r.Ref(), Version: r.ResourceVersion} }

// Configured reports whether a ManagedCluster has the label ztp-done.
func (r *Record) Configured() bool {
	_, done := r.Labels[LabelDone]
	return done
}

func (r *Record) Availability() Condition { return r.Condition("ManagedClusterConditionAvailable") }

// Retained reports whether a namespace is to outlive its cluster for good.
func (r *Record) Retained() bool {
	value, set := r.Annotations[AnnotationRetainNamespace]
	return set && value != RetainedForReinstall
}

// Annotated reports whether the object has one of keptAnnotations, with any value.
func (r *Record) Annotated(key string) bool {
	_, set := r.Annotations[key]
	return set
}

// DeleteProtected reports whether Hive refuses to delete a ClusterDeployment.
func (r *Record) DeleteProtected() bool {
	protected, _ := strconv.ParseBool(r.Annotations[AnnotationProtectedDelete])
	return protected
}

func (r *Record) Machine() wire.Machine {
	return wire.NewMachine(r.Spec.BMC.Address, r.Spec.BootMACAddress)
}

func (r *Record) IsAgentOf(host string) bool {
	name := r.Labels[labelAgentHost]
	return name == host || len(host) > MaxNameLength && name != "" && strings.HasPrefix(host, name)
}

// labelsFromGit returns the keys that we have applied, or that the SiteConfig operator has for us.
func labelsFromGit(cluster metav1.Object) (keys []string) {
	for _, entry := range cluster.GetManagedFields() {
		if entry.Manager == FieldManager || strings.HasPrefix(entry.Manager, "siteconfig") {
			keys = append(keys, FieldsOf(&entry).Keys("metadata", "labels")...)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return key == KeyUnit || key == LabelIncarnation })
}
