package sim_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/ztpflow/ztpflow/internal/sim/kinds"
)

const (
	verdict  = "status.compliant"
	root     = "SITE-p/base"
	byRule   = `{apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: site}`
	onPolicy = `{apiGroup: policy.open-cluster-management.io, kind: Policy, name: base}`
	rule     = `{kind: PlacementRule, metadata: {namespace: SITE-p, name: site}, spec: {clusterSelector: {matchLabels: {site: SITE}}}}`
	policies = `{kind: Namespace, metadata: {name: SITE-p}}`
	override = `, bindingOverrides: {remediationAction: enforce}, subFilter: restricted`
)

func configMap(value string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: tuning, namespace: edge}, data: {value: "` + value + `"}}`
}

// policy has one template that never changes, after the one that demands the object.
func policy(name, demanded, more string) string {
	template := `{objectDefinition: {apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, metadata: {name: %s},
		spec: {remediationAction: inform, object-templates: [{complianceType: musthave, objectDefinition: %s}]}}}`
	return fmt.Sprintf(`{kind: Policy, metadata: {namespace: SITE-p, name: %s, labels: {team: ran}}, spec: {disabled: false, policy-templates: [%s, %s]%s}}`,
		name, fmt.Sprintf(template, name, demanded), fmt.Sprintf(template, name+"-fixed", `{apiVersion: v1, kind: Namespace, metadata: {name: edge}}`), more)
}

func binding(name, placement, subject, more string) string {
	return fmt.Sprintf(`{kind: PlacementBinding, metadata: {namespace: SITE-p, name: %s}, placementRef: %s, subjects: [%s]%s}`, name, placement, subject, more)
}

func (s site) replica() string { return "SITE-p.base" }

func (s site) lastEvent() string {
	return s.get(kinds.Policy, s.replica()).text("status.details.0.history.0.eventName")
}

func (s site) installWithPolicy(demanded string) {
	s.Helper()
	s.apply(policies, policy("base", demanded, ""), rule, binding("site", byRule, onPolicy, ""))
	s.install()
	s.await(kinds.Policy, s.replica(), verdict, "NonCompliant")
}

func (s site) enforce() { s.apply(binding("enforce", byRule, onPolicy, override)) }

func (s site) enforceOnce() {
	s.Helper()
	s.enforce()
	s.await(kinds.Policy, s.replica(), verdict, "Compliant")
	enforced := s.lastEvent()
	s.delete(kinds.PlacementBinding, "SITE-p/enforce")
	s.until(func(t *assert.CollectT) { assert.NotEqual(t, enforced, s.lastEvent()) })
}

func policyCompliesOnlyOnceEnforced(s site) {
	s.installWithPolicy(configMap("one"))
	s.stays(kinds.Policy, root, "status.status", `[{"clustername":"SITE","clusternamespace":"SITE","compliant":"NonCompliant"}]`)
	assert.JSONEq(s, `[{"placementBinding": "site", "placementRule": "site"}]`, s.get(kinds.Policy, root).text("status.placement"))
	replica := s.get(kinds.Policy, s.replica())
	assert.Equal(s, "ran", replica.text("metadata.labels.team"))
	assert.Equal(s, "NonCompliant; violation - configmaps [tuning] not found in namespace edge", replica.text("status.details.0.history.0.message"))

	s.enforceOnce()
	s.stays(kinds.Policy, root, verdict, "Compliant")
	s.awaitEvents("enforced SITE-p.base")
	unchanged := s.get(kinds.Policy, s.replica()).text("status.details.1")

	s.apply(policy("base", configMap("two"), ", copyPolicyMetadata: false"))
	s.await(kinds.Policy, s.replica(), verdict, "NonCompliant")
	replica = s.get(kinds.Policy, s.replica())
	assert.Empty(s, replica.text("metadata.labels.team"))
	assert.Equal(s, unchanged, replica.text("status.details.1"))
	s.apply(policy("base", configMap("one"), ""))
	s.await(kinds.Policy, s.replica(), verdict, "Compliant")

	s.patch(kinds.ManagedCluster, "SITE", `metadata: {labels: {site: null}}`)
	s.awaitGone(kinds.Policy, s.replica())
	s.await(kinds.Policy, root, "status.status", "")
}

func restrictedBindingPlacesNothing(s site) {
	s.apply(cluster, policies, policy("base", configMap("one"), ""), rule)
	s.enforce()
	s.await(kinds.Policy, root, "status.placement.0.placementBinding", "enforce")
	s.stays(kinds.Policy, s.replica(), "metadata.name", "")
	s.apply(binding("site", byRule, onPolicy, ""))
	s.await(kinds.Policy, s.replica(), "spec.remediationAction", "enforce")
	s.stays(kinds.Policy, s.replica(), "status", "")
	s.delete(kinds.Policy, root)
	s.awaitGone(kinds.Policy, s.replica())
}

func placementNeedsSetBindingAndTolerations(s site) {
	s.apply(policies, policy("base", configMap("one"), ""),
		`{kind: Placement, metadata: {namespace: SITE-p, name: site}, spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {site: SITE}}}}]}}`,
		binding("site", `{apiGroup: cluster.open-cluster-management.io, kind: Placement, name: site}`, onPolicy, ""))
	s.install()
	s.stays(kinds.Placement, "SITE-p/site", "status.conditions.PlacementSatisfied.reason", "NoManagedClusterSetBindings")
	assert.Nil(s, s.get(kinds.Policy, s.replica()))
	s.apply(`{kind: ManagedClusterSetBinding, metadata: {namespace: SITE-p, name: global}, spec: {clusterSet: global}}`)
	s.await(kinds.Policy, s.replica(), verdict, "NonCompliant")

	s.fault("spoke", "offline")
	s.awaitGone(kinds.Policy, s.replica())
	s.patch(kinds.Placement, "SITE-p/site", `spec: {tolerations: [{key: cluster.open-cluster-management.io/unreachable, operator: Exists}]}`)
	s.await(kinds.Policy, s.replica(), "metadata.name", s.replica())
	s.delete(kinds.Placement, "SITE-p/site")
	s.awaitGone(kinds.PlacementDecision, "SITE-p/site-decision-1")
}

func policySetBindsItsMembers(s site) {
	s.apply(cluster, policies, policy("base", configMap("one"), ""), rule, `{kind: PolicySet, metadata: {namespace: SITE-p, name: all}, spec: {policies: [base]}}`,
		binding("site", byRule, `{apiGroup: policy.open-cluster-management.io, kind: PolicySet, name: all}`, ""))
	s.await(kinds.Policy, s.replica(), "metadata.name", s.replica())
	s.await(kinds.Policy, root, "status.placement.0.policySet", "all")
	s.patch(kinds.PolicySet, "SITE-p/all", `spec: {policies: [other]}`)
	s.awaitGone(kinds.Policy, s.replica())
}

func verdictGoesStaleWhileTheSpokeIsSilent(s site) {
	s.installWithPolicy(configMap("spoke"))
	for _, fault := range [][2]string{{"policy-silent", "base"}, {"spoke", "offline"}} {
		s.enforceOnce()
		s.fault(fault[0], fault[1])
		s.apply(policy("base", configMap(fault[0]), ""))
		s.awaitPart(kinds.Policy, s.replica(), "spec", fault[0])
		s.stays(kinds.Policy, s.replica(), verdict, "Compliant")
		s.fault(fault[0], "")
		s.await(kinds.Policy, s.replica(), verdict, "NonCompliant")
	}
}

func policyNeverComplies(s site) {
	s.fault("policy-never-complies", "other,base")
	s.fault("policy-slow", "*")
	s.installWithPolicy(configMap("one"))
	s.enforce()
	s.awaitPart(kinds.Policy, s.replica(), "status.details.0.history.1.message", "NonCompliant")
	assert.Equal(s, "NonCompliant", s.get(kinds.Policy, s.replica()).text(verdict))
	s.fault("policy-never-complies", "")
	s.await(kinds.Policy, s.replica(), verdict, "Compliant")
}

func policyFlapsOnce(s site) {
	s.fault("policy-flaps", "base")
	s.installWithPolicy(configMap("one"))
	s.enforce()
	s.awaitPart(kinds.Policy, s.replica(), "status.details.0.history.3.message", "NonCompliant")
	s.stays(kinds.Policy, s.replica(), "status.details.0.history.4", "")
	replica := s.get(kinds.Policy, s.replica())
	for i, want := range []string{"Compliant;", "NonCompliant;", "Compliant;"} {
		assert.Regexp(s, "^"+want, replica.text(fmt.Sprintf("status.details.0.history.%d.message", i)))
	}
	s.awaitInstalled()
}

func subscriptionWaitsForApproval(s site) {
	s.installWithPolicy(`{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: ptp, namespace: SITE},
		spec: {name: ptp-operator, channel: stable, installPlanApproval: Manual}, status: {state: AtLatestKnown}}`)
	s.enforce()
	spoke := s.awaitSpoke()
	s.until(func(t *assert.CollectT) { assert.Len(t, spoke.list(installPlan, ""), 1) })
	s.stays(kinds.Policy, s.replica(), "status.details.0.compliant", "NonCompliant")
	spoke.patch(installPlan, spoke.list(installPlan, "")[0].GetName(), `spec: {approved: true}`)
	s.await(kinds.Policy, s.replica(), verdict, "Compliant")
}

func dependencyKeepsAPolicyPending(s site) {
	s.installWithPolicy(configMap("one"))
	s.apply(policy("later", strings.Replace(configMap("one"), "tuning", "later", 1), `, remediationAction: enforce,
		dependencies: [{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, name: base, compliance: Compliant}]`),
		binding("later", byRule, strings.Replace(onPolicy, "base", "later", 1), ""))
	s.stays(kinds.Policy, "SITE-p.later", verdict, "Pending")
	s.enforce()
	s.await(kinds.Policy, "SITE-p.later", verdict, "Compliant")
}

func hubTemplatesMakeAReplicaDiffer(s site) {
	s.apply(cluster, policies, policy("base", configMap("<{{hub .ManagedClusterName hub}}>"), ""), rule, binding("site", byRule, onPolicy, ""))
	s.awaitPart(kinds.Policy, s.replica(), "spec.policy-templates.0.objectDefinition.spec.object-templates.0.objectDefinition.data.value", "<SITE-")
	s.stays(kinds.Policy, s.replica(), "metadata.generation", "1")
}

func labelsAndClaimsComeAfterAvailable(s site) {
	s.patch(kinds.Namespace, "SITE", `metadata: {annotations: {spoke.sandbox.ztpflow.io/add-on: silent}}`)
	s.apply(policies, policy("base", configMap("one"), ""),
		`{kind: ManagedClusterSetBinding, metadata: {namespace: SITE-p, name: global}, spec: {clusterSet: global}}`,
		`{kind: Placement, metadata: {namespace: SITE-p, name: site}, spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {site: SITE}},
			claimSelector: {matchExpressions: [{key: version.openshift.io, operator: In, values: [4.18.5]}]}}}]}}`,
		binding("site", `{apiGroup: cluster.open-cluster-management.io, kind: Placement, name: site}`, onPolicy, ""))
	s.install()
	s.stays(kinds.ManagedCluster, "SITE", "metadata.labels.vendor", "auto-detect")
	assert.Nil(s, s.get(kinds.Policy, s.replica()))

	s.patch(kinds.Namespace, "SITE", `metadata: {annotations: {spoke.sandbox.ztpflow.io/add-on: null}}`)
	s.await(kinds.ManagedCluster, "SITE", "metadata.labels.openshiftVersion-major-minor", "4.18")
	s.await(kinds.Policy, s.replica(), verdict, "NonCompliant")
}

func replicaGoesOnEnforcingIfThePlacementGoesWithTheBinding(s site) {
	s.installWithPolicy(configMap("one"))
	// The propagator may be quick enough now and then.
	s.until(func(t *assert.CollectT) {
		s.apply(strings.Replace(rule, "name: site", "name: own", 1), binding("enforce", strings.Replace(byRule, "site", "own", 1), onPolicy, override))
		s.awaitPart(kinds.Policy, root, "status.placement", `"enforce"`)
		s.await(kinds.Policy, s.replica(), "spec.remediationAction", "enforce")
		s.await(kinds.Policy, root, verdict, "Compliant")
		s.delete(kinds.PlacementBinding, "SITE-p/enforce")
		s.delete(kinds.PlacementRule, "SITE-p/own")
		s.await(kinds.Policy, root, "status.placement.1", "")
		time.Sleep(10 * step)
		assert.Equal(t, "enforce", s.get(kinds.Policy, s.replica()).text("spec.remediationAction"))
	})
	s.apply(policy("base", configMap("two"), ""))
	s.await(kinds.Policy, s.replica(), "spec.remediationAction", "")
}
