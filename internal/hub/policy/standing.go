package policy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// maxOutdated keeps the marks well within the limit of 256 KB on an object's annotations.
const maxOutdated = 8000

// ContentOf returns "name=hash" for each of a policy's templates.
func ContentOf(policy *unstructured.Unstructured) string {
	var entries []string
	for _, template := range kube.TemplatesOf(policy) {
		entries = append(entries, kube.StringAt(template, "metadata", "name")+"="+kube.HashOf(template))
	}
	return strings.Join(entries, " ")
}

func parseContent(content string) map[string]string {
	hashes := map[string]string{}
	for entry := range strings.FieldsSeq(content) {
		name, hash, _ := strings.Cut(entry, "=")
		hashes[name] = hash
	}
	return hashes
}

// verdictMark identifies a replica's latest verdict on a template, as an answer to one content of it.
func verdictMark(r *kube.Record, template, hash string) string {
	var latest kube.HistoryEntry
	for _, detail := range r.Status.Details {
		if detail.TemplateMeta.Name == template && len(detail.History) > 0 {
			latest = detail.History[0]
		}
	}
	return kube.ShortHash(r.Namespace, r.Name, template, hash, latest.LastTimestamp, latest.EventName, latest.Message)[:10]
}

// outdatedMarksOf returns the marks of a replica's verdicts that are no answer to the given
// content: those on a template that it does not carry yet, and those already known to be old.
func outdatedMarksOf(r *kube.Record, content, carried string, known []string) (marks []string) {
	want, have := parseContent(content), parseContent(carried)
	for _, template := range slices.Sorted(maps.Keys(want)) {
		if mark := verdictMark(r, template, want[template]); have[template] != want[template] || slices.Contains(known, mark) {
			marks = append(marks, mark)
		}
	}
	return marks
}

// NoteOutdatedVerdicts writes into desired the marks of the verdicts that its edit makes old,
// so that they reach the hub in the same write. Only clusters still being configured need them.
func NoteOutdatedVerdicts(ctx context.Context, hub *kube.Client, desired, live *unstructured.Unstructured) error {
	root := kube.RecordOf(kube.Policy, live)
	replicas, err := hub.ListRecords(ctx, kube.Policy, "", kube.LabelRootPolicy+"="+root.ReplicaName())
	if err != nil {
		return err
	}
	content, before, known := ContentOf(desired), ContentOf(live), strings.Fields(root.Annotations[kube.AnnotationOutdated])
	var marks []string
	for _, replica := range replicas {
		cluster, err := hub.Cache.Get(ctx, kube.ClusterRef(replica.Namespace))
		if err != nil {
			return err
		}
		if cluster != nil && cluster.Configured() {
			continue
		}
		// A replica has no hashes if the policy was not ours until now.
		marks = append(marks, outdatedMarksOf(replica, content, cmp.Or(replica.Content(), before), known)...)
	}
	if len(marks) > 0 {
		kube.SetAnnotation(desired, kube.AnnotationOutdated, strings.Join(marks[:min(len(marks), maxOutdated)], " "))
	}
	return nil
}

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
	soak   time.Duration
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
		const why = "enforcing; the cluster's last verdict predates the policy's latest content or its enforcement, and does not count"
		return standing{enforce: true, why: why}
	}
	parts := []string{p.String(), p.content(), string(p.replica.UID)}
	for _, detail := range p.replica.Status.Details {
		if i := slices.IndexFunc(detail.History, kube.HistoryEntry.Violation); i >= 0 {
			parts = append(parts, detail.History[i].LastTimestamp, detail.History[i].EventName)
		}
	}
	return compliant(kube.ShortHash(parts...), p.soak())
}

func compliant(streak string, soak time.Duration) standing {
	return standing{streak: streak, soak: soak, why: fmt.Sprintf("Compliant, and must stay so for %s", soak)}
}

func violationOf(r *kube.Record) string {
	for _, detail := range r.Status.Details {
		if detail.Compliant != kube.Compliant && len(detail.History) > 0 {
			return detail.History[0].Message
		}
	}
	return cmp.Or(r.Status.Compliant, "the cluster has given no verdict yet")
}

// verdictsSoFar marks the verdicts that enforcing will replace. No edit notes the verdicts of a site that is
// Ready, so a rollout distrusts those: a new action gives a template a new generation, and the cluster
// then reports on it anew. For any other template no new report would come.
func (p wavePolicy) verdictsSoFar() (marks []string) {
	hashes := parseContent(p.content())
	for _, template := range slices.Sorted(maps.Keys(hashes)) {
		if !slices.Contains(p.replica.Steady, template) {
			marks = append(marks, verdictMark(p.replica, template, hashes[template]))
		}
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
