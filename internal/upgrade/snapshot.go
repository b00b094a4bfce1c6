// Package upgrade judges an OpenShift cluster's update. It is pure: a snapshot of the cluster goes
// in, and a verdict, preflight findings and the things still to wait for come out.
package upgrade

import (
	"cmp"
	"slices"
	"strings"
)

// The statuses of a condition. Unknown and missing are neither.
const (
	isTrue  = "True"
	isFalse = "False"
)

// PausedByAnnotation marks a pool that an upgrade paused. It is written with spec.paused in one
// patch, so that after any crash we still know which pools to unpause.
const PausedByAnnotation = "ztpflow.io/paused-for-upgrade"

// Snapshot is one reading of a cluster.
type Snapshot struct {
	ClusterVersion ClusterVersion
	Operators      []Operator
	Pools          []Pool
	// AdminGates and AdminAcks are the data of the ConfigMaps of those names, where they were read.
	AdminGates, AdminAcks map[string]string
}

// Metadata is the part of an object's metadata that we read.
type Metadata struct {
	Name            string            `json:"name"`
	Generation      int64             `json:"generation"`
	ResourceVersion string            `json:"resourceVersion"`
	Labels          map[string]string `json:"labels"`
	Annotations     map[string]string `json:"annotations"`
}

// Condition is one entry of status.conditions.
type Condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason"`
	Message            string `json:"message"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

// describe returns such as "Degraded=True: a member is down".
func (c Condition) describe() string {
	if c.Status == "" {
		return c.Type + " is not reported"
	}
	text := c.Type + "=" + c.Status
	if why := cmp.Or(c.Message, c.Reason); why != "" {
		text += ": " + why
	}
	return clip(text)
}

// Conditions are an object's conditions.
type Conditions []Condition

// Get returns the condition of a type. A missing one has an empty Status.
func (cs Conditions) Get(kind string) Condition {
	c, _ := first(cs, func(c Condition) bool { return c.Type == kind })
	c.Type = kind
	return c
}

// firstTrue returns the condition of the first of the types that holds.
func (cs Conditions) firstTrue(kinds ...string) (Condition, bool) {
	kind, found := first(kinds, func(kind string) bool { return cs.is(kind, isTrue) })
	return cs.Get(kind), found
}

func (cs Conditions) is(kind, status string) bool { return cs.Get(kind).Status == status }

// Release names an OpenShift release.
type Release struct {
	Version string `json:"version"`
	Image   string `json:"image"`
}

// DesiredUpdate is a request for an update. Every field is always written: a merge patch that left
// one out would keep the last request's.
type DesiredUpdate struct {
	Release
	Force bool `json:"force"`
}

// HistoryEntry is an update that has started.
type HistoryEntry struct {
	Release
	State string `json:"state"`
}

// ConditionalUpdate is an update with known risks.
type ConditionalUpdate struct {
	Release    Release    `json:"release"`
	Conditions Conditions `json:"conditions"`
}

// ClusterVersion is the object of that kind named "version".
type ClusterVersion struct {
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Channel       string        `json:"channel"`
		DesiredUpdate DesiredUpdate `json:"desiredUpdate"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64   `json:"observedGeneration"`
		Desired            Release `json:"desired"`
		// History is newest first.
		History            []HistoryEntry      `json:"history"`
		AvailableUpdates   []Release           `json:"availableUpdates"`
		ConditionalUpdates []ConditionalUpdate `json:"conditionalUpdates"`
		Conditions         Conditions          `json:"conditions"`
	} `json:"status"`
}

// RelatedObject is something that an operator says belongs to it.
type RelatedObject struct {
	Group    string `json:"group"`
	Resource string `json:"resource"`
	Name     string `json:"name"`
}

// OperandVersion is one entry of a ClusterOperator's status.versions.
type OperandVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Operator is a ClusterOperator.
type Operator struct {
	Metadata Metadata `json:"metadata"`
	Status   struct {
		Conditions     Conditions       `json:"conditions"`
		Versions       []OperandVersion `json:"versions"`
		RelatedObjects []RelatedObject  `json:"relatedObjects"`
	} `json:"status"`
}

// version is the entry named "operator". The others are Kubernetes versions and images.
func (o Operator) version() string {
	v, _ := first(o.Status.Versions, func(v OperandVersion) bool { return v.Name == "operator" })
	return v.Version
}

func (o Operator) degraded() bool       { return !o.Status.Conditions.is("Degraded", isFalse) }
func (o Operator) unavailable() bool    { return !o.Status.Conditions.is("Available", isTrue) }
func (o Operator) notUpgradeable() bool { return o.Status.Conditions.is("Upgradeable", isFalse) }

func (o Operator) at(target string) bool {
	return o.version() == target && !o.degraded() && !o.unavailable()
}

// Configuration names a rendered MachineConfig.
type Configuration struct {
	Name string `json:"name"`
}

// Pool is a MachineConfigPool.
type Pool struct {
	Metadata Metadata `json:"metadata"`
	Spec     struct {
		Paused        bool          `json:"paused"`
		Configuration Configuration `json:"configuration"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration  int64         `json:"observedGeneration"`
		Configuration       Configuration `json:"configuration"`
		MachineCount        int           `json:"machineCount"`
		UpdatedMachineCount int           `json:"updatedMachineCount"`
		Conditions          Conditions    `json:"conditions"`
	} `json:"status"`
}

// Required reports whether the control plane's update waits for the pool, as it does for an arbiter's.
func (p Pool) Required() bool {
	_, labelled := p.Metadata.Labels["operator.machineconfiguration.openshift.io/required-for-upgrade"]
	return labelled || p.Metadata.Name == "master"
}

// Held reports whether an upgrade paused the pool.
func (p Pool) Held() bool { return p.Metadata.Annotations[PausedByAnnotation] != "" }

func (p Pool) degraded() bool { return p.Status.Conditions.is("Degraded", isTrue) }

func (p Pool) pending() bool {
	return p.Status.ObservedGeneration < p.Metadata.Generation ||
		p.Status.Configuration != p.Spec.Configuration ||
		!p.Status.Conditions.is("Updated", isTrue) ||
		p.Status.UpdatedMachineCount != p.Status.MachineCount ||
		p.degraded()
}

// Operator returns the ClusterOperator of a name.
func (s Snapshot) Operator(name string) (Operator, bool) {
	return first(s.Operators, func(o Operator) bool { return o.Metadata.Name == name })
}

func first[T any](list []T, match func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(list, match); i >= 0 {
		return list[i], true
	}
	return item, false
}

// maxText bounds each piece of a cluster's text that we keep.
const maxText = 500

// clip returns text on one line, cut to maxText bytes.
func clip(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText-len("...")], "") + "..."
}
