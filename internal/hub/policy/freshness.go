package policy

import (
	"context"
	"maps"
	"slices"
	"strings"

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
	content, known := ContentOf(desired), strings.Fields(root.Annotations[kube.AnnotationOutdated])
	var marks []string
	for _, replica := range replicas {
		cluster, err := hub.Cache.Get(ctx, kube.ClusterRef(replica.Namespace))
		if err != nil {
			return err
		}
		if cluster != nil && cluster.Configured() {
			continue
		}
		carried := replica.Content()
		if carried == "" {
			carried = ContentOf(live) // The policy was not ours until now.
		}
		marks = append(marks, outdatedMarksOf(replica, content, carried, known)...)
	}
	if len(marks) > 0 {
		kube.SetAnnotation(desired, kube.AnnotationOutdated, strings.Join(marks[:min(len(marks), maxOutdated)], " "))
	}
	return nil
}
