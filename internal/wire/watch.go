package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/ztpflow/ztpflow/contract"
)

// Watch is what a unit looks at on the hub.
type Watch struct {
	Unit contract.UnitID `json:"unit"`
	// Needs are those of the unit's last apply.
	Needs []Need `json:"needs,omitempty"`
	// Footprint is what that apply left.
	Footprint Footprint `json:"footprint,omitzero"`
	// Queued is true for a site that waits for an install slot.
	Queued bool `json:"queued,omitempty"`
	// Operator is true for a site that the SiteConfig operator renders.
	Operator bool `json:"operator,omitempty"`
	// Shape is a site's.
	Shape Shape `json:"shape,omitempty"`
	// Policies is true for a set that has some.
	Policies bool `json:"policies,omitempty"`
	// Remains is true for a deleted site, which looks only for objects that came too late.
	Remains bool `json:"remains,omitempty"`
}

// Shape says which of a cluster's install and import Git defines.
type Shape string

// The shapes of a site.
const (
	ShapeWhole Shape = ""
	// ShapeUnimported has no ManagedCluster.
	ShapeUnimported Shape = "unimported"
	// ShapeImported has no install.
	ShapeImported Shape = "imported"
)

// Need is an object or an API, with the version of it that was not good enough.
type Need struct {
	Object contract.ObjectRef `json:"object"`
	// Version is empty if it was missing.
	Version string `json:"version,omitempty"`
}

// Footprint is what an apply left on the hub. Whoever changes or removes a field takes it from its
// manager, so the record of the fields that we own changes with any drift, and with nothing else.
// That record is metadata: no spec has to be watched or kept.
type Footprint struct {
	Digest string `json:"digest"`
	// Kinds are those of the unit's ledger.
	Kinds []contract.ObjectKind `json:"kinds,omitempty"`
	// Drifting are the objects whose drift was left. Its end shows in no record of ours.
	Drifting []Need `json:"drifting,omitempty"`
}

// Sighting is what a Watch shows at one moment.
type Sighting struct {
	// NeedsChanged is true if another apply may get further than the last.
	NeedsChanged bool `json:"needsChanged,omitempty"`
	// Drifted is true if somebody has changed or deleted what the last apply left.
	Drifted     bool        `json:"drifted,omitempty"`
	Install     Install     `json:"install,omitzero"`
	Hazards     Hazards     `json:"hazards,omitzero"`
	Propagation Propagation `json:"propagation,omitzero"`
	Remains     bool        `json:"remains,omitempty"`
	// Unrendered says what the SiteConfig operator has not made of the site's ClusterInstance, or why it would make nothing.
	Unrendered string `json:"unrendered,omitempty"`
	// Labels are those of a site's ManagedCluster, but for those that ACM keeps changing.
	Labels map[string]string `json:"labels,omitempty"`
	// Disputes name the unit's objects that another unit defines differently.
	Disputes []contract.Problem `json:"disputes,omitempty"`
}

// Fingerprint is equal for sightings that say the same. Memos store it, and a new value wakes every
// parked unit, so it names the fields that count: adding a field changes no fingerprint.
func (s Sighting) Fingerprint() string {
	hash, install := sha256.New(), s.Install
	add := func(format string, values ...any) { hash.Write(fmt.Appendf(nil, format+"\n", values...)) }
	add("%t %t %t %q", s.NeedsChanged, s.Drifted, s.Remains, s.Propagation.Waiting)
	add("%q %q %t %q %q", install.Stage, install.Message, install.Configured, install.Version, install.Joining)
	if c := s.Propagation.Compliance; c != nil {
		add("%d %d %q %q", c.Clusters, c.Compliant, c.NonCompliant, c.Unknown)
	}
	if h := s.Hazards; h.Protected || h.External || len(h.WipeAsked) > 0 {
		add("%t %t %q", h.Protected, h.External, h.WipeAsked)
	}
	if s.Unrendered != "" {
		add("unrendered %q", s.Unrendered)
	}
	if len(s.Labels) > 0 {
		add("labels %q", s.Labels)
	}
	for _, problem := range s.Disputes {
		add("%q", problem.Cause)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// Hazards are what a site's deprovision would run into.
type Hazards struct {
	// Protected is true if Hive would refuse to delete the ClusterDeployment.
	Protected bool `json:"protected,omitempty"`
	// External is true if a host is externally provisioned, and so cannot be wiped.
	External bool `json:"external,omitempty"`
	// WipeAsked are the hosts with an annotation that asks for a wipe when they are deleted.
	WipeAsked []string `json:"wipeAsked,omitempty"`
}

// Propagation is the verdict on a set's policies.
type Propagation struct {
	// Waiting names a policy that has not reached all its clusters. It is empty once all have.
	Waiting    string               `json:"waiting,omitempty"`
	Compliance *contract.Compliance `json:"compliance,omitempty"`
}

// Look is what a unit's watch showed, and how long the unit may wait for it to change.
type Look struct {
	Sighting
	Deadlines Deadlines `json:"deadlines"`
}

// Deadlines are the times after which a wait is marked stalled. They travel in results, so that
// a new setting reaches workflows that are already running.
type Deadlines struct {
	Blocked  time.Duration `json:"blocked"`
	Install  time.Duration `json:"install"`
	Policy   time.Duration `json:"policy"`
	Teardown time.Duration `json:"teardown"`
}

// Stage is how far a site's install has come.
type Stage string

// The stages of an install.
const (
	// StageAbsent has no ClusterDeployment.
	StageAbsent Stage = "absent"
	// StagePreparing lasts until the hosts have booted and passed the installer's checks.
	StagePreparing  Stage = "preparing"
	StageInstalling Stage = "installing"
	StageFailed     Stage = "failed"
	// StageImporting is installed, and not available to the hub.
	StageImporting Stage = "importing"
	StageAvailable Stage = "available"
	// StageUnimported is installed, and has no ManagedCluster in Git or on the hub.
	StageUnimported Stage = "unimported"
)

// Install is the verdict on a site's install.
type Install struct {
	Stage Stage `json:"stage"`
	// Message says what the install waits for, or why it failed, in the hub's own words.
	Message string `json:"message,omitempty"`
	// Configured is true if the cluster has the label ztp-done.
	Configured bool   `json:"configured,omitempty"`
	Version    string `json:"version,omitempty"`
	// Joining says which worker of an installed cluster has yet to join, and why.
	Joining string `json:"joining,omitempty"`
	// Trouble is set if what Message or Joining says will not pass by itself.
	Trouble contract.Trouble `json:"trouble,omitempty"`
}

// Installed reports whether the cluster exists, whether or not the hub hears from it.
func (i Install) Installed() bool {
	return i.Stage == StageImporting || i.Stage == StageAvailable || i.Stage == StageUnimported
}

// InstallWait asks to be told when a site no longer looks as it did.
type InstallWait struct {
	Watch Watch    `json:"watch"`
	Known Sighting `json:"known"`
}
