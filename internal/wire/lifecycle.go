package wire

import "time"

// Lifecycle is the verdict on a site's Lifecycle Agent.
type Lifecycle struct {
	State LifecycleState `json:"state"`
	// Message is the agent's word on the stage in hand. After a failure it is the cause.
	Message string `json:"message,omitempty"`
	// Version is that of the agent's seed, and Pivoted is true while the cluster runs it.
	Version string `json:"version,omitempty"`
	Pivoted bool   `json:"pivoted,omitempty"`
	// Other is true if the agent is at work on another upgrade than the request's.
	Other bool `json:"other,omitempty"`
	// Next are the stages that the agent would take now. They follow State late.
	Next []string `json:"next,omitempty"`
	// RollsBack is false if the automatic rollback of a failed upgrade is switched off.
	RollsBack bool `json:"rollsBack,omitempty"`
}

// LifecycleState is an ImageBasedUpgrade's stage, and how that stands.
type LifecycleState string

// The states. The first two also pass by after a reboot.
const (
	LifecycleAbsent         LifecycleState = "absent"
	LifecycleStarting       LifecycleState = "starting"
	LifecycleIdle           LifecycleState = "idle"
	LifecyclePreparing      LifecycleState = "preparing"
	LifecyclePrepared       LifecycleState = "prepared"
	LifecyclePrepFailed     LifecycleState = "prep-failed"
	LifecyclePivoting       LifecycleState = "pivoting"
	LifecycleUpgraded       LifecycleState = "upgraded"
	LifecycleUpgradeFailed  LifecycleState = "upgrade-failed"
	LifecycleRollingBack    LifecycleState = "rolling-back"
	LifecycleRolledBack     LifecycleState = "rolled-back"
	LifecycleRollbackFailed LifecycleState = "rollback-failed"
	LifecycleCleaning       LifecycleState = "cleaning"
	LifecycleCleanupFailed  LifecycleState = "cleanup-failed"
)

// ImageState is the part of an UpgradeState that only an image-based upgrade has.
type ImageState struct {
	// Cleared is true once preflight has passed, and Changed once the agent may have been asked for something.
	Cleared bool `json:"cleared,omitempty"`
	Changed bool `json:"changed,omitempty"`
	// Arrived is true if the cluster had the target already, and the agent nothing to do with it.
	Arrived bool `json:"arrived,omitempty"`
	// ImportHeld is true while the ManagedCluster may have ztpflow's disable-auto-import.
	ImportHeld bool `json:"importHeld,omitempty"`
	// PivotedAt is when the cluster was first seen on the new system.
	PivotedAt time.Time `json:"pivotedAt,omitzero"`
	// RollingBack is true once the steps of a rollback have replaced those of the upgrade.
	RollingBack bool `json:"rollingBack,omitempty"`
	// Last is from the last reading that had an answer.
	Last Lifecycle `json:"last,omitzero"`
}

// Soak is a completed image-based upgrade that its site is to finalize.
type Soak struct {
	Version string    `json:"version"`
	Until   time.Time `json:"until"`
}
