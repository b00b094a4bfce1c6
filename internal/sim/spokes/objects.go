package spokes

import (
	"slices"
	"time"
)

// The product reads these objects into types of its own. Sharing them would hide a wrong field name.

type header struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
}

func (h *header) head() *header { return h }

// object is anything that a spoke serves.
type object interface{ head() *header }

type metadata struct {
	Name              string            `json:"name"`
	Namespace         string            `json:"namespace,omitempty"`
	UID               string            `json:"uid,omitempty"`
	Generation        int64             `json:"generation,omitempty"`
	ResourceVersion   string            `json:"resourceVersion,omitempty"`
	CreationTimestamp string            `json:"creationTimestamp"`
	Labels            map[string]string `json:"labels,omitempty"`
	Annotations       map[string]string `json:"annotations,omitempty"`
}

func newHeader(of api, namespace, name string) header {
	return header{of.groupVersion, of.kind, metadata{Name: name, Namespace: namespace, Generation: 1, CreationTimestamp: now()}}
}

func now() string { return time.Now().UTC().Format(time.RFC3339) }

type condition struct {
	Type               string `json:"type"`
	Status             string `json:"status"`
	Reason             string `json:"reason,omitempty"`
	Message            string `json:"message,omitempty"`
	LastTransitionTime string `json:"lastTransitionTime"`
}

type conditions []condition

func (cs *conditions) set(kind string, holds bool, reason, message string) {
	status := "False"
	if holds {
		status = "True"
	}
	cs.put(condition{Type: kind, Status: status, Reason: reason, Message: message})
}

func (cs *conditions) put(next condition) {
	next.LastTransitionTime = now()
	for i, old := range *cs {
		if old.Type == next.Type {
			if old.Status == next.Status {
				next.LastTransitionTime = old.LastTransitionTime
			}
			(*cs)[i] = next
			return
		}
	}
	*cs = append(*cs, next)
}

func (cs *conditions) remove(kind string) {
	*cs = slices.DeleteFunc(*cs, func(c condition) bool { return c.Type == kind })
}

type clusterVersion struct {
	header
	Spec struct {
		ClusterID     string         `json:"clusterID"`
		Channel       string         `json:"channel,omitempty"`
		Upstream      string         `json:"upstream,omitempty"`
		DesiredUpdate *desiredUpdate `json:"desiredUpdate,omitempty"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64               `json:"observedGeneration"`
		VersionHash        string              `json:"versionHash"`
		Desired            release             `json:"desired"`
		History            []historyEntry      `json:"history"`
		AvailableUpdates   []release           `json:"availableUpdates"`
		ConditionalUpdates []conditionalUpdate `json:"conditionalUpdates,omitempty"`
		Conditions         conditions          `json:"conditions"`
	} `json:"status"`
}

type release struct {
	Version string `json:"version"`
	Image   string `json:"image"`
}

type desiredUpdate struct {
	release
	Force        bool   `json:"force"`
	Architecture string `json:"architecture,omitempty"`
}

type historyEntry struct {
	release
	State          string  `json:"state"`
	StartedTime    string  `json:"startedTime"`
	CompletionTime *string `json:"completionTime"`
	Verified       bool    `json:"verified"`
	AcceptedRisks  string  `json:"acceptedRisks,omitempty"`
}

type conditionalUpdate struct {
	Release    release    `json:"release"`
	Risks      []risk     `json:"risks"`
	Conditions conditions `json:"conditions"`
}

type risk struct {
	Name          string         `json:"name"`
	Message       string         `json:"message"`
	URL           string         `json:"url"`
	MatchingRules []matchingRule `json:"matchingRules"`
}

type matchingRule struct {
	Type string `json:"type"`
}

type clusterOperator struct {
	header
	Spec   struct{} `json:"spec"`
	Status struct {
		Conditions     conditions       `json:"conditions,omitempty"`
		Versions       []operandVersion `json:"versions,omitempty"`
		RelatedObjects []relatedObject  `json:"relatedObjects,omitempty"`
	} `json:"status"`
}

type operandVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

type relatedObject struct {
	Group    string `json:"group"`
	Resource string `json:"resource"`
	Name     string `json:"name"`
}

type reference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

type machineConfigPool struct {
	header
	Spec struct {
		Paused        bool      `json:"paused"`
		Configuration reference `json:"configuration"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration  int64      `json:"observedGeneration"`
		Configuration       reference  `json:"configuration"`
		MachineCount        int        `json:"machineCount"`
		UpdatedMachineCount int        `json:"updatedMachineCount"`
		Conditions          conditions `json:"conditions"`
	} `json:"status"`
}

type configMap struct {
	header
	Data map[string]string `json:"data,omitempty"`
}

type pod struct {
	header
	Spec struct {
		Containers []container `json:"containers"`
	} `json:"spec"`
}

type container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}
