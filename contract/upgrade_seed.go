package contract

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"
)

// UpgradeAction is the part of an upgrade that a request asks for. The empty one is the whole upgrade, which skips a
// preparation that the cluster already has.
type UpgradeAction string

// The actions. The last three act on the image-based upgrade that the cluster has. They need neither To nor Seed, and
// with To they refuse an upgrade to another version.
const (
	// UpgradeActionPrepare does only what can precede the window.
	UpgradeActionPrepare UpgradeAction = "prepare"
	// UpgradeActionRollback reboots into the system from before the pivot.
	UpgradeActionRollback UpgradeAction = "rollback"
	// UpgradeActionFinalize deletes the other system after a completed upgrade or rollback. That ends the way back.
	UpgradeActionFinalize UpgradeAction = "finalize"
	// UpgradeActionDiscard deletes a preparation, or what a failure or an automatic rollback left.
	UpgradeActionDiscard UpgradeAction = "discard"
)

// Follows reports whether the action acts on an earlier upgrade, and so takes no cluster towards a new version.
func (a UpgradeAction) Follows() bool {
	return a == UpgradeActionRollback || a == UpgradeActionFinalize || a == UpgradeActionDiscard
}

// NeedsConfirmation reports whether a command for the action must name its site.
func (a UpgradeAction) NeedsConfirmation() bool {
	return a == UpgradeActionRollback || a == UpgradeActionFinalize
}

// UpgradeSeed makes an upgrade image-based: the site's Lifecycle Agent unpacks the seed, and reboots into it.
//
// An object is named as "<namespace>/<name>". If the hub has it, it is sent to the site. Otherwise the site must have it.
type UpgradeSeed struct {
	// Image is the seed image, whose version is the request's To.
	Image string `json:"image"`
	// PullSecret is the Secret for Image. On the site it is in openshift-lifecycle-agent, and a bare name is looked for only there.
	PullSecret string `json:"pullSecret,omitempty"`
	// Backups are ConfigMaps with Velero Backups and Restores. One of those must be the klusterlet's.
	Backups []string `json:"backups,omitempty"`
	// ExtraManifests are ConfigMaps with objects to apply after the pivot.
	ExtraManifests []string `json:"extraManifests,omitempty"`
	// Annotations go on the ImageBasedUpgrade. Each key must contain lca.openshift.io.
	Annotations map[string]string `json:"annotations,omitempty"`
	// AgentTimeout is how long after the reboot the Lifecycle Agent rolls back by itself. Its own default is 30m.
	AgentTimeout string `json:"agentTimeout,omitempty"`
	// RollbackAfter, if set, asks for a rollback unless the operators are healthy that long after the cluster is back.
	RollbackAfter string `json:"rollbackAfter,omitempty"`
	// FinalizeAfter, if set, is the soak: a healthy cluster is finalized that long after the upgrade has completed.
	FinalizeAfter string `json:"finalizeAfter,omitempty"`
}

// ImageBased reports whether the request is for the site's Lifecycle Agent.
func (r UpgradeRequest) ImageBased() bool { return r.Seed != nil || r.Action.Follows() }

// Goal returns the outcome of an upgrade that has done what the request asks.
func (r UpgradeRequest) Goal() UpgradePhase {
	switch r.Action {
	case UpgradeActionPrepare:
		return UpgradePrepared
	case UpgradeActionRollback:
		return UpgradeRolledBack
	default:
		return UpgradeCompleted
	}
}

// Succeeded reports whether the upgrade has done what its request asks. One that was rolled back on its way has not.
func (s UpgradeStatus) Succeeded() bool { return s.Phase == s.Request.Goal() }

// UpgradeStage is a stage of the Lifecycle Agent that has begun: Prep, Upgrade, Rollback or Idle.
type UpgradeStage struct {
	Name  string            `json:"name"`
	State UpgradeStageState `json:"state"`
	// Message is the agent's own.
	Message string `json:"message,omitempty"`
}

// UpgradeStageState is how a stage stands.
type UpgradeStageState string

// The states of a stage.
const (
	UpgradeStageRunning   UpgradeStageState = "running"
	UpgradeStageCompleted UpgradeStageState = "completed"
	UpgradeStageFailed    UpgradeStageState = "failed"
)

const (
	upgradeNamespace = `[a-z0-9]([a-z0-9-]*[a-z0-9])?`
	upgradeObject    = `[a-z0-9]([a-z0-9.-]*[a-z0-9])?`
)

var (
	upgradeConfigMap  = regexp.MustCompile(`^` + upgradeNamespace + `/` + upgradeObject + `$`)
	upgradeSecret     = regexp.MustCompile(`^(` + upgradeNamespace + `/)?` + upgradeObject + `$`)
	upgradeAnnotation = regexp.MustCompile(`^([a-z0-9-]+\.)*lca\.openshift\.io/[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?$`)
)

func (f *upgradeFaults) action(r UpgradeRequest) {
	switch {
	case r.Action != "" && r.Action != UpgradeActionPrepare && !r.Action.Follows():
		f.add("action", "%.60q is not prepare, rollback, finalize or discard", r.Action)
	case r.Action == UpgradeActionPrepare && r.Seed == nil && r.PreCache == nil:
		f.add("action", "there is nothing to prepare without a seed or a preCache")
	}
	if len(r.Confirm) > upgradeMaxName {
		f.add("confirm", "is longer than %d bytes", upgradeMaxName)
	}
	if !r.ImageBased() {
		return
	}
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"image", r.Image != ""}, {"via", r.Via != ""}, {"viaImage", r.ViaImage != ""}, {"channel", r.Channel != ""},
		{"acknowledge", len(r.Acknowledge) > 0}, {"force", r.Force},
	} {
		if field.set {
			f.add(field.name, "is not for an image-based upgrade, whose version comes with the seed")
		}
	}
}

func (f *upgradeFaults) seed(s UpgradeSeed) {
	f.match("seed.image", s.Image, upgradeImage, "an image such as registry.example.com/seeds/sno:4.19.3")
	if s.PullSecret != "" {
		f.match("seed.pullSecret", s.PullSecret, upgradeSecret, "a Secret as <namespace>/<name> on the hub, or <name> on the site")
	}
	f.configMaps("seed.backups", s.Backups)
	f.configMaps("seed.extraManifests", s.ExtraManifests)
	//workflowcheck:ignore the keys are sorted
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		f.match("seed.annotations", key, upgradeAnnotation, "an annotation of lca.openshift.io")
	}
	for _, named := range [][2]string{
		{"agentTimeout", s.AgentTimeout}, {"rollbackAfter", s.RollbackAfter}, {"finalizeAfter", s.FinalizeAfter},
	} {
		if limit, err := time.ParseDuration(named[1]); named[1] != "" && (err != nil || limit < time.Second) {
			f.add("seed."+named[0], "%.60q is not a duration of a second or more, such as 45m or 24h", named[1])
		}
	}
}

func (f *upgradeFaults) configMaps(field string, names []string) {
	if len(names) > upgradeMaxEntries {
		f.add(field, "has more than %d entries", upgradeMaxEntries)
		return
	}
	for i, name := range names {
		entry := fmt.Sprintf("%s[%d]", field, i)
		if f.match(entry, name, upgradeConfigMap, "a ConfigMap as <namespace>/<name>"); slices.Contains(names[:i], name) {
			f.add(entry, "names the same ConfigMap as an earlier entry")
		}
	}
}

// CheckConfirmed says why a command for the action may not act on the site, or returns nil.
func (a UpgradeAction) CheckConfirmed(site, confirm string) error {
	if !a.NeedsConfirmation() || confirm == site {
		return nil
	}
	harm := "reboots the site, and loses what was written to the cluster since the pivot"
	if a == UpgradeActionFinalize {
		harm = "ends the way back"
	}
	return fmt.Errorf("%s %s; set confirm to %s", a, harm, site)
}
