package sim_test

import (
	"fmt"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

var serviceAccount = kinds.Kind{Name: "ServiceAccount", Version: "v1", Plural: "serviceaccounts", Namespaced: true}

func workOf(name, rest string, accounts ...string) string {
	manifests := ""
	for _, account := range accounts {
		manifests += fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: default}},`, account)
	}
	return fmt.Sprintf(`{kind: ManifestWork, metadata: {name: %s}, spec: {workload: {manifests: [%s]}, %s}}`, name, manifests, rest)
}

func workIsAppliedAgainAndTakesAlongWhatIsNotOrphaned(s site) {
	s.install()
	spoke := s.awaitSpoke()
	const orphaning = `deleteOption: {propagationPolicy: SelectivelyOrphan,
  selectivelyOrphans: {orphaningRules: [{resource: serviceaccounts, namespace: default, name: kept}]}}`
	s.apply(workOf("w", orphaning, "kept", "dropped", "owned"))
	s.await(kinds.ManifestWork, "w", "status.conditions.Applied.status", "True")
	spoke.delete(serviceAccount, "default/owned")
	spoke.await(serviceAccount, "default/owned", "metadata.name", "owned")

	s.apply(workOf("w", orphaning, "kept", "owned"))
	spoke.awaitGone(serviceAccount, "default/dropped")

	s.fault("work", "ignored")
	s.delete(kinds.ManifestWork, "w")
	s.stays(kinds.ManifestWork, "w", "metadata.name", "w")
	s.fault("work", "")
	s.awaitGone(kinds.ManifestWork, "w")
	spoke.awaitGone(serviceAccount, "default/owned")
	spoke.await(serviceAccount, "default/kept", "metadata.name", "kept")
}

func workNeedsARoleAndItsFeedbackCanBeStale(s site) {
	s.install()
	spoke := s.awaitSpoke()
	const (
		role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: versions, labels: {open-cluster-management.io/aggregate-to-work: "true"}},
  rules: [{apiGroups: [config.openshift.io], resources: [clusterversions], verbs: [get, update]}]},`
		work = `{kind: ManifestWork, metadata: {name: w}, spec: {
  workload: {manifests: [%s {apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, spec: {channel: %s}}]},
  manifestConfigs: [{resourceIdentifier: {group: config.openshift.io, resource: clusterversions, name: version},
  feedbackRules: [{type: JSONPaths, jsonPaths: [{name: none, path: .spec.none}, {name: channel, path: .spec.channel}]}]}]}}`
		fedBack = "status.resourceStatus.manifests.1.statusFeedback.values.0.fieldValue.string"
	)
	s.apply(fmt.Sprintf(work, "", "fast-4.19"))
	s.awaitPart(kinds.ManifestWork, "w", "status.resourceStatus.manifests.0.conditions.Applied.message", `resource "clusterversions"`)
	s.await(kinds.ManifestWork, "w", "status.conditions.Applied.status", "False")

	s.apply(fmt.Sprintf(work, role, "fast-4.19"))
	s.await(kinds.ManifestWork, "w", fedBack, "fast-4.19")

	s.fault("feedback", "stale")
	s.apply(fmt.Sprintf(work, role, "eus-4.20"))
	spoke.await(clusterVersion, "version", "spec.channel", "eus-4.20")
	s.stays(kinds.ManifestWork, "w", fedBack, "fast-4.19")
	s.fault("feedback", "late")
	s.await(kinds.ManifestWork, "w", fedBack, "eus-4.20")
	s.fault("feedback", "never")
	s.await(kinds.ManifestWork, "w", fedBack, "")
}
