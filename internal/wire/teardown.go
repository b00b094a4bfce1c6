package wire

import (
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// TeardownState is where a teardown stands.
type TeardownState struct {
	// Phase is Detaching, Deleting or Deprovisioned.
	Phase contract.Phase `json:"phase"`
	// Step tells one wait from the next.
	Step    string `json:"step,omitempty"`
	Message string `json:"message,omitempty"`
	// Finalizers are those that Message names, with spaces between them, so that states can be compared.
	Finalizers string `json:"finalizers,omitempty"`
}

// TeardownWait asks for a teardown to go on until it no longer stands as it did.
type TeardownWait struct {
	Owner
	Known TeardownState `json:"known"`
}

// TeardownStep is where a teardown stands.
type TeardownStep struct {
	TeardownState
	Deadline time.Duration `json:"deadline"`
}

// Node is a site's host that Git no longer defines.
type Node struct {
	Name string `json:"name"`
	// UID binds a confirmation to this host, and to no later one of its name.
	UID    string `json:"uid"`
	Worker bool   `json:"worker,omitempty"`
	// Held is the entry of Applied.Held that is about this node.
	Held string `json:"held,omitempty"`
}

// NodeRemoval is the confirmed removal of a worker.
type NodeRemoval struct {
	Owner
	Node Node `json:"node"`
	// Withdrawn is true if Git defines the node again. That ends a removal that has not deleted anything yet.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// NodeWait asks for a node's removal to go on until it no longer stands as it did.
type NodeWait struct {
	NodeRemoval
	Known TeardownState `json:"known"`
}

// Forcing is a confirmed removal of finalizers.
type Forcing struct {
	Owner
	Finalizers []string `json:"finalizers"`
	// Node is set if it is a node's removal that hangs, and not the unit's teardown.
	Node *Node `json:"node,omitempty"`
}
