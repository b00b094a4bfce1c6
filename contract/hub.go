package contract

import "time"

// Namespace is ztpflow's own on the hub. It holds the ledgers, and nothing from Git is applied to it.
const Namespace = "ztpflow"

// HubIdentity tells one hub from another.
type HubIdentity struct {
	// Server is the address of its API. It may change, and is only for people.
	Server string `json:"server"`
	// UID is that of its namespace kube-system.
	UID string `json:"uid"`
}

func (h HubIdentity) String() string { return h.Server + " (UID " + h.UID + ")" }

// HubBinding is the hub that a Temporal namespace serves.
type HubBinding struct {
	HubIdentity
	Since time.Time `json:"since"`
	// By and Reason are those of a rebind.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// HubStatus says which hub is served, and which are refused.
type HubStatus struct {
	// Bound is missing until a worker has accepted a hub.
	Bound *HubBinding `json:"bound,omitempty"`
	// Refused are the other hubs that running workers' kubeconfigs lead to.
	Refused []HubIdentity `json:"refused,omitempty"`
}

// RebindRequest moves a fleet to a hub that was restored from its own.
type RebindRequest struct {
	// Confirm is the UID of one of HubStatus.Refused.
	Confirm string `json:"confirm"`
	Reason  string `json:"reason,omitempty"`
	// By counts only on a server with no authentication.
	By string `json:"by,omitempty"`
}
