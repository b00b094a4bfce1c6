package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// outdated returns the marks of the replica's verdicts that predate the policy's content.
func (p wavePolicy) outdated(seen []string) []string {
	if p.replica == nil {
		return nil
	}
	if p.root != nil {
		seen = append(strings.Fields(p.root.Annotations[kube.AnnotationOutdated]), seen...)
	}
	// A replica with no hashes has a root that is not ours yet. Taking it over notes what changes.
	return outdatedMarksOf(p.replica, p.content(), cmp.Or(p.replica.Content(), p.content()), seen)
}

// soak treats a malformed value as none, as TALM does.
func (p wavePolicy) soak() time.Duration {
	seconds, err := strconv.ParseUint(p.definition().Annotations[kube.AnnotationSoak], 10, 32)
	if err != nil {
		return 0
	}
	return time.Duration(seconds) * time.Second
}

// standing is how one policy stands on one cluster.
type standing struct {
	why     string
	enforce bool
	// streak is set if the policy truly complies.
	streak string
}

func offline(cluster *kube.Record) string {
	return fmt.Sprintf("waiting for %s to be available; until then no verdict counts", cluster.Ref())
}

// obstacle says why the cluster cannot be judging the policy's latest content yet, or "".
func (p wavePolicy) obstacle(cluster *kube.Record) string {
	switch content := p.definition().Content(); {
	case p.root == nil:
		return "it is in Git, and has not reached the hub"
	case p.root.Content() != content:
		return "the hub does not have its latest content from Git yet"
	case !cluster.Availability().IsTrue():
		return offline(cluster)
	case p.replica == nil && p.PlacementKind == kube.Placement.Kind:
		return "waiting for the hub to place it on the cluster (a Placement needs a ManagedClusterSetBinding in its namespace)"
	case p.replica == nil:
		return "waiting for the hub to place it on the cluster"
	case p.replica.Content() != content:
		return "waiting for the hub to copy its latest content to the cluster"
	default:
		return ""
	}
}

func (p wavePolicy) standing(cluster *kube.Record, outdated bool) standing {
	switch obstacle := p.obstacle(cluster); {
	case obstacle != "":
		return standing{why: obstacle}
	case p.replica.Status.Compliant != kube.Compliant:
		return standing{enforce: true, why: "enforcing; " + violationOf(p.replica)}
	case outdated:
		return standing{enforce: true, why: "enforcing; the cluster's last verdict predates the policy's latest content or its enforcement, and does not count"}
	}
	parts := []string{p.String(), p.content(), string(p.replica.UID)}
	for _, detail := range p.replica.Status.Details {
		if i := slices.IndexFunc(detail.History, kube.HistoryEntry.Violation); i >= 0 {
			parts = append(parts, detail.History[i].LastTimestamp, detail.History[i].EventName)
		}
	}
	return standing{streak: kube.ShortHash(parts...), why: fmt.Sprintf("Compliant, and must stay so for %s", p.soak())}
}

func violationOf(r *kube.Record) string {
	for _, detail := range r.Status.Details {
		if detail.Compliant != kube.Compliant && len(detail.History) > 0 {
			return detail.History[0].Message
		}
	}
	return cmp.Or(r.Status.Compliant, "the cluster has given no verdict yet")
}

// verdictsSoFar marks all of a replica's verdicts. No edit notes the verdicts of a site that is
// Ready, so a rollout distrusts them all: enforcing gives each template a new generation, and
// the cluster then reports on it anew. A policy that always enforces would get no new report.
func (p wavePolicy) verdictsSoFar() (marks []string) {
	if p.definition().Enforces() {
		return nil
	}
	hashes := parseContent(p.content())
	for _, template := range slices.Sorted(maps.Keys(hashes)) {
		marks = append(marks, verdictMark(p.replica, template, hashes[template]))
	}
	return marks
}

// content is that of the definition. A policy that is not ours has no hashes, only the names of
// the templates that its replica reports on.
func (p wavePolicy) content() string {
	if content := p.definition().Content(); content != "" {
		return content
	}
	var templates []string
	for _, detail := range p.replica.Status.Details {
		templates = append(templates, detail.TemplateMeta.Name)
	}
	return strings.Join(templates, " ")
}
