package spokes

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strconv"

	"github.com/blang/semver/v4"
)

// lastPatch is the highest patch of a minor in the graph, unless the cluster is already near it.
const lastPatch = 30

var channelName = regexp.MustCompile(`^(?:stable|fast|candidate|eus)-(\d+)\.(\d+)$`)

func releaseOf(version semver.Version) release {
	name := version.String()
	return release{name, fmt.Sprintf("registry.example.com/ocp/release@sha256:%x", sha256.Sum256([]byte(name)))}
}

// successors returns the later patches of a version's minor and, if asked, the next minor's.
func successors(from semver.Version, nextMinor bool) []semver.Version {
	var versions []semver.Version
	for patch := from.Patch + 1; patch <= max(lastPatch, from.Patch+5); patch++ {
		versions = append(versions, semver.Version{Major: from.Major, Minor: from.Minor, Patch: patch})
	}
	for patch := uint64(0); nextMinor && patch <= lastPatch; patch++ {
		versions = append(versions, semver.Version{Major: from.Major, Minor: from.Minor + 1, Patch: patch})
	}
	return versions
}

// graph returns the updates that the channel lists, or the reason why there are none.
func (c *cluster) graph() (versions []semver.Version, failure string) {
	parts := channelName.FindStringSubmatch(c.channel)
	switch {
	case c.channel == "":
		return nil, "NoChannel"
	case c.faults.has(faultGraph, "unreachable"):
		return nil, "RemoteFailed"
	case parts == nil:
		return nil, "VersionNotFound"
	}
	major, _ := strconv.ParseUint(parts[1], 10, 32)
	minor, _ := strconv.ParseUint(parts[2], 10, 32)
	if major != c.desired.Major || minor < c.desired.Minor || minor > c.desired.Minor+2 {
		return nil, "VersionNotFound"
	}
	return successors(c.desired, minor > c.desired.Minor), ""
}

func (c *cluster) publishGraph() {
	status := &c.version.Status
	status.AvailableUpdates, status.ConditionalUpdates = nil, nil
	versions, failure := c.graph()
	if failure != "" {
		message := fmt.Sprintf("No updates of %s could be read from the channel %q", c.desired, c.channel)
		status.Conditions.set("RetrievedUpdates", false, failure, message)
		return
	}
	status.Conditions.set("RetrievedUpdates", true, "", "")
	for _, version := range versions {
		if !c.faults.has(faultNotRecommended, version.String()) {
			status.AvailableUpdates = append(status.AvailableUpdates, releaseOf(version))
			continue
		}
		const message = "Nodes with a PTP grandmaster can lose their lock after the update."
		known := risk{"ClockDrift", message, "https://example.com/risks/clock-drift", []matchingRule{{"Always"}}}
		status.ConditionalUpdates = append(status.ConditionalUpdates, conditionalUpdate{
			Release: releaseOf(version), Risks: []risk{known},
			Conditions: conditions{{"Recommended", "False", known.Name, known.Message, c.version.Metadata.CreationTimestamp}},
		})
	}
}
