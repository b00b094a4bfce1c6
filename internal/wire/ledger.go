package wire

import (
	"slices"

	"github.com/ztpflow/ztpflow/contract"
)

// Owner is one provisioning of a unit.
type Owner struct {
	Unit        contract.UnitID `json:"unit"`
	Incarnation string          `json:"incarnation"`
}

// Ledger is what the hub remembers of a unit, in a ConfigMap that outlives the unit's workflow
// and Temporal's database. Once it has a Tombstone, nothing of the unit is applied.
type Ledger struct {
	Format int `json:"format"`
	Owner
	Repo string `json:"repo"`
	// Kinds are those that the unit has applied, beyond the usual ones.
	Kinds     []contract.ObjectKind  `json:"kinds,omitempty"`
	Tombstone *contract.Confirmation `json:"tombstone,omitempty"`
	// Finished is true once the teardown has run to its end.
	Finished bool `json:"finished,omitempty"`
	// Wiped are the hosts that the teardown has handed to metal3 for a wipe.
	Wiped []string `json:"wiped,omitempty"`
	// Paused keeps a pause through the loss of the workflow.
	Paused bool `json:"paused,omitempty"`
	// Succeeded is true once a hand-written site has taken the place of the resources of its folder.
	Succeeded bool `json:"succeeded,omitempty"`
	// LastVersion is what a site ran before its last teardown, or the lower one that was confirmed. No install goes below it.
	LastVersion string `json:"lastVersion,omitempty"`
	Reached
	Claims
	// Replaced identifies what units of other hubs left running, and the unit was accepted to install over.
	Replaced []string `json:"replaced,omitempty"`
	Rendering
	// InstallHeld says why the unit gets no new host until that is accepted. InstallAccepted
	// identifies the hub's install hold for which it was.
	InstallHeld     string    `json:"installHeld,omitempty"`
	InstallAccepted string    `json:"installAccepted,omitempty"`
	Disputes        []Dispute `json:"disputes,omitempty"`
	// Dropped changes with the objects that the unit has and no longer defines, and so wakes a unit that waits for one.
	Dropped string `json:"dropped,omitempty"`
	// Enforced is the placement through which a policy was last enforced on the site. It is written first, so that a
	// withdrawal need neither trust a cache nor search the hub.
	Enforced contract.ObjectRef `json:"enforced,omitzero"`
	// Move is the site's latest, on both of its hubs. Only the old hub's says how far it has come.
	Move *contract.Move `json:"move,omitempty"`
}

// Admits reports whether the owner may write: it is this incarnation, and no deprovision or move has begun.
func (l *Ledger) Admits(owner Owner) bool {
	return l.Tombstone == nil && l.Incarnation == owner.Incarnation && !l.Move.UnderWay()
}

// Reached is what a site has come to. It tells an object that was deleted from under a running
// machine from one that has yet to be created.
type Reached struct {
	Installed  bool `json:"installed,omitempty"`
	Configured bool `json:"configured,omitempty"`
	// Inherited is true for a cluster that was running as part of resources. It counts as configured without the label ztp-done.
	Inherited bool `json:"inherited,omitempty"`
	// Workers are those in Git that have had a host.
	Workers []string `json:"workers,omitempty"`
}

// Claims are the machines that a unit holds, whether or not the hub has a host for them.
type Claims struct {
	// Machines are those that its hosts name, or are about to.
	Machines []Machine `json:"machines,omitempty"`
	// LeftRunning are those on which its cluster ran when their host went, in any incarnation.
	LeftRunning []Machine `json:"leftRunning,omitempty"`
}

// Hashes returns those of the Keys of every machine.
func (c Claims) Hashes() (hashes []string) {
	for _, m := range slices.Concat(c.Machines, c.LeftRunning) {
		hashes = append(hashes, Hashes(m.Keys()...)...)
	}
	return hashes
}

// Without returns the claims on other machines.
func (c Claims) Without(m Machine) Claims {
	return Claims{slices.DeleteFunc(slices.Clone(c.Machines), m.Is), slices.DeleteFunc(slices.Clone(c.LeftRunning), m.Is)}
}

// Dispute is an object that a unit defines differently from its owner. It lies in that unit's
// ledger, where the owner sees it with no write to the object.
type Dispute struct {
	Owner  contract.UnitID    `json:"owner"`
	Object contract.ObjectRef `json:"object"`
	File   string             `json:"file,omitempty"`
	Line   int                `json:"line,omitempty"`
}

// Claim is a unit as its workflow knows it.
type Claim struct {
	Owner
	Repo string `json:"repo"`
	// From is the hub that a site's last run was on, if that was another.
	From *contract.Hub `json:"from,omitempty"`
}

// Enrolment is what outlives a unit's workflow.
type Enrolment struct {
	*Ledger
	// Home, if set, is the other hub that has the site. There is then no ledger.
	Home *contract.Hub `json:"home,omitempty"`
	// Upgrade is the id of an upgrade that an earlier workflow of the site started, and that still runs.
	Upgrade string `json:"upgrade,omitempty"`
}

// TombstoneRequest is a confirmed deprovision of a unit.
type TombstoneRequest struct {
	Claim
	Confirmation contract.Confirmation `json:"confirmation"`
	// Version is what a site was last seen to run.
	Version string `json:"version,omitempty"`
	// Revision is what a reinstall would install.
	Revision contract.Revision `json:"revision,omitzero"`
}

// HistoryRequest is what has happened to a unit since it last said.
type HistoryRequest struct {
	Owner
	Events []contract.Event `json:"events"`
	// Paused is set if the events include a pause or its end.
	Paused *bool `json:"paused,omitempty"`
}
