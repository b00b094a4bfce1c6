package spokes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// stepRequest is the version operator reading its spec. It tries a refused request again at every
// step, so the update starts by itself once the obstacle goes.
func (c *cluster) stepRequest() bool {
	if c.faults.has(faultRequest, "ignore") {
		return false
	}
	status, want := &c.version.Status, c.version.Spec.DesiredUpdate
	if status.ObservedGeneration != c.version.Metadata.Generation {
		status.ObservedGeneration, c.channel = c.version.Metadata.Generation, c.version.Spec.Channel
		return true
	}
	status.Conditions.remove("Invalid")
	if want == nil || want.Image == status.Desired.Image || want.Image == "" && want.Version == status.Desired.Version {
		c.loaded(status.Desired)
		return false
	}
	next, found := c.resolve(want.release)
	if !found {
		return false
	}
	version, reason, why := c.load(next, want.Force)
	if reason != "" {
		message := fmt.Sprintf("Loading the payload failed version=%q image=%q failure=%s", want.Version, next.Image, why)
		status.Conditions.set("ReleaseAccepted", false, reason, message)
		return false
	}
	c.begin(version, next.Image, want.Force)
	return true
}

// resolve finds the image of a request. A version that is only in history is ignored in silence.
func (c *cluster) resolve(want release) (release, bool) {
	status := &c.version.Status
	invalid := c.faults.has(faultRequest, "invalid")
	if want.Image != "" && !invalid {
		return want, true
	}
	if i := slices.IndexFunc(status.AvailableUpdates, func(r release) bool { return r.Version == want.Version }); i >= 0 && !invalid {
		return status.AvailableUpdates[i], true
	}
	if invalid || !slices.ContainsFunc(status.History, func(h historyEntry) bool { return h.Version == want.Version }) {
		const format = "spec.desiredUpdate.version: Invalid value: %q: when image is empty the update must be an available update"
		status.Conditions.set("Invalid", true, "InvalidClusterVersion",
			fmt.Sprintf(format, want.Version))
	}
	return release{}, false
}

// load returns the version of a release, or the reason and the message of its refusal.
// An image that the graph does not know is taken to hold the version that was asked for with it.
func (c *cluster) load(next release, force bool) (version semver.Version, reason, why string) {
	version, err := semver.Parse(next.Version)
	for _, known := range successors(c.desired, true) {
		if releaseOf(known).Image == next.Image {
			version, err = known, nil
		}
	}
	switch {
	case err != nil || c.faults.has(faultRequest, "refuse"):
		return version, "RetrievePayload", "the image could not be pulled"
	case next.Version != "" && next.Version != version.String():
		return version, "VerifyPayloadVersion", "the image holds version " + version.String()
	case force:
		return version, "", ""
	case !strings.Contains(next.Image, "@sha256:"):
		return version, "RetrievePayload", "an image that is given by tag cannot be verified"
	}
	if name, cause, message := c.precondition(version); name != "" {
		return version, "PreconditionChecks", fmt.Sprintf("Precondition %q failed because of %q: %s", name, cause, message)
	}
	return version, "", ""
}

// precondition returns the first precondition that fails.
func (c *cluster) precondition(to semver.Version) (name, reason, message string) {
	from, history := c.desired, c.version.Status.History
	sameMinor := to.Major == from.Major && to.Minor == from.Minor
	switch {
	case to.LT(from) && (!sameMinor || len(history) < 2 || history[1].Version != to.String()):
		return "ClusterVersionRollback", "LowDesiredVersion", fmt.Sprintf("%s is below %s", to, from)
	case to.Major > from.Major && (from.Major != 4 || to.Major != 5 || to.Minor != 0):
		return "ClusterVersionGiantHop", "MajorVersionUpdate", fmt.Sprintf("%s is in another major than %s", to, from)
	case to.Major == from.Major && to.Minor > from.Minor+1:
		return "ClusterVersionGiantHop", "MultipleMinorVersionsUpdate", fmt.Sprintf("%s is more than one minor above %s", to, from)
	}
	if reason, message := c.notUpgradeable(); reason != "" && !sameMinor {
		return "ClusterVersionUpgradeable", reason, message
	}
	return "", "", ""
}

// notUpgradeable returns what bars a minor update, if anything does.
func (c *cluster) notUpgradeable() (reason, message string) {
	for _, o := range c.operators {
		if why := c.whyNotUpgradeable(o); why != "" {
			message := fmt.Sprintf("Cluster operator %s should not be upgraded between minor versions: %s", o.name(), why)
			return "ClusterOperatorNotUpgradeable", message
		}
	}
	if key := gateKey(fmt.Sprintf("%d.%d", c.desired.Major, c.desired.Minor)); c.gates().Data[key] != "" && c.acks.Data[key] != "true" {
		return "AdminAckRequired", gateText
	}
	if c.updating {
		return "UpdateInProgress", "An update is under way"
	}
	return "", ""
}

const gateText = "The next minor removes some Kubernetes APIs. Check that no workload still uses them."

func gateKey(minor string) string { return "ack-" + minor + "-api-removals" }

// gates holds only the gate of the release that runs: a later one's is not known until then.
func (c *cluster) gates() *configMap {
	gates := &configMap{header: c.acks.header}
	created := c.acks.Metadata.CreationTimestamp
	gates.Metadata = metadata{Namespace: "openshift-config-managed", Name: "admin-gates", CreationTimestamp: created}
	if minor := fmt.Sprintf("%d.%d", c.desired.Major, c.desired.Minor); c.faults.has(faultAdminGate, minor) {
		gates.Data = map[string]string{gateKey(minor): gateText}
	}
	return gates
}

func (c *cluster) loaded(r release) {
	status := &c.version.Status
	status.Desired, status.VersionHash = r, r.Version
	status.Conditions.set("ReleaseAccepted", true, "PayloadLoaded", fmt.Sprintf("Payload loaded version=%q image=%q", r.Version, r.Image))
}

func (c *cluster) begin(version semver.Version, image string, force bool) {
	status, started := &c.version.Status, now()
	if status.History[0].CompletionTime == nil {
		status.History[0].CompletionTime = &started
	}
	entry := historyEntry{release: release{version.String(), image}, State: "Partial", StartedTime: started, Verified: !force}
	if c.faults.has(faultNotRecommended, entry.Version) {
		entry.AcceptedRisks = "The update is not recommended for this cluster."
	}
	status.History = slices.Insert(status.History, 0, entry)
	c.loaded(entry.release)
	if version.Minor != c.desired.Minor && c.findOperator(newInNextMinor) == nil {
		c.operators = append(c.operators, newOperator(newInNextMinor, defaultLevel, ""))
	}
	for _, o := range c.operators {
		o.steps = 0
	}
	c.desired, c.updating = version, true
}
