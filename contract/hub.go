package contract

import (
	"strings"
	"time"
)

// Namespace is ztpflow's own on the hub. It holds the ledgers, and nothing from Git is applied to it.
const Namespace = "ztpflow"

// Hub is one of a fleet's hubs. The zero value is the only hub of a server that names none.
type Hub struct {
	Name string `json:"name,omitempty"`
	// Added is true for every hub but the fleet's first, whose task queues and workflow ids do not have its name.
	Added bool `json:"added,omitempty"`
}

// AnyHub has the task queues of what spans several hubs, such as a rollout. Every worker of such a fleet polls them.
var AnyHub = Hub{Name: "*", Added: true}

// TaskQueue returns that of the hub's workflows.
func (h Hub) TaskQueue() string { return TaskQueue + h.suffix() }

// WaitTaskQueue returns that of their waits.
func (h Hub) WaitTaskQueue() string { return WaitTaskQueue + h.suffix() }

func (h Hub) suffix() string {
	if !h.Added {
		return ""
	}
	return "@" + h.Name
}

// HubOfQueue returns the hub that a task queue belongs to. The first hub comes without its name.
func HubOfQueue(queue string) Hub {
	_, name, added := strings.Cut(queue, "@")
	return Hub{name, added}
}

// Is reports whether both are the same hub, even if one is the first from before it had a name.
func (h Hub) Is(other Hub) bool { return h.suffix() == other.suffix() }

const hubPrefix = "hub/"

// WorkflowID returns the id of a workflow of which each hub has its own, such as "hub/south/repo/default".
func (h Hub) WorkflowID(id string) string {
	if !h.Added {
		return id
	}
	return hubPrefix + h.Name + "/" + id
}

// WithoutHub is the inverse of Hub.WorkflowID.
func WithoutHub(workflowID string) string {
	if rest, added := strings.CutPrefix(workflowID, hubPrefix); added {
		_, workflowID, _ = strings.Cut(rest, "/")
	}
	return workflowID
}

// UnitWorkflowID returns the id of a unit's workflow on the hub. A site has the same on every hub.
func (h Hub) UnitWorkflowID(unit UnitID) string {
	if unit.Kind == KindSite {
		return unit.String()
	}
	return h.WorkflowID(unit.String())
}

// RepoWorkflowID returns the id of the workflow that follows a repository for the hub.
func (h Hub) RepoWorkflowID(repo string) string { return h.WorkflowID(RepoWorkflowID(repo)) }

// FleetHub is a hub with the names of the repositories that it reads.
type FleetHub struct {
	Hub
	Repos []string `json:"repos"`
}

// HubIdentity tells one hub from another.
type HubIdentity struct {
	// Server is the address of its API. It may change, and is only for people.
	Server string `json:"server"`
	// UID is that of its namespace kube-system.
	UID string `json:"uid"`
}

func (h HubIdentity) String() string { return h.Server + " (UID " + h.UID + ")" }

// HubBinding is the cluster that one of a fleet's hubs must be.
type HubBinding struct {
	HubIdentity
	Since time.Time `json:"since"`
	// By and Reason are those of a rebind.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// HubStatus says which hub is served, and which are refused.
type HubStatus struct {
	// Name is empty on a server that names no hubs.
	Name string `json:"name,omitempty"`
	// Bound is missing until a worker has accepted a hub.
	Bound *HubBinding `json:"bound,omitempty"`
	// Refused are the other hubs that running workers' kubeconfigs lead to.
	Refused []HubIdentity `json:"refused,omitempty"`
	// Outages are those of this hub alone.
	Outages []Outage `json:"outages,omitempty"`
}

// RebindRequest moves a fleet to a hub that was restored from its own.
type RebindRequest struct {
	// Confirm is the UID of one of HubStatus.Refused.
	Confirm string `json:"confirm"`
	// Hub is needed only if several hubs refuse that one.
	Hub    string `json:"hub,omitempty"`
	Reason string `json:"reason,omitempty"`
	// By counts only on a server with no authentication.
	By string `json:"by,omitempty"`
}
