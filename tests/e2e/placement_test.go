package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ztpflow/ztpflow/contract"
	h "github.com/ztpflow/ztpflow/tests/internal/harness"
)

// placedPolicy is a policy in a wave, with a Placement of one site that asks for more. Its template wants a ConfigMap.
func placedPolicy(site, name string, wave int, labels, more string) string {
	return strings.NewReplacer("SITE", site, "NAME", name, "WAVE", fmt.Sprint(wave), "LABELS", labels, "MORE", more).Replace(`
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: NAME, namespace: ztp-SITE, annotations: {ran.openshift.io/ztp-deploy-wave: "WAVE"}}
spec:
  disabled: false
  remediationAction: inform
  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: NAME}
        spec:
          remediationAction: inform
          object-templates:
            - {complianceType: musthave, objectDefinition: {apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, namespace: default}}}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: NAME, namespace: ztp-SITE}
spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {site: SITE, LABELS}}, MORE}}]}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: NAME, namespace: ztp-SITE}
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: NAME}
subjects: [{apiGroup: policy.open-cluster-management.io, kind: Policy, name: NAME}]
`)
}

func setBinding(site, set string) string {
	return fmt.Sprintf(`apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: %s, namespace: ztp-%s}
spec: {clusterSet: %[1]s}
`, set, site)
}

func policiesOf(site string, documents ...string) h.Plain {
	return h.Plain{Folder: "policies-" + site, YAML: h.Documents(append(documents, h.Namespace("ztp-"+site))...)}
}

func TestSiteWaitsForTheLabelsAndClaimsThatItsPoliciesArePlacedOn(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "unreported"}
	const claim = "claimSelector: {matchExpressions: [{key: product.open-cluster-management.io, operator: In, values: [%s]}]}"
	e.Hub.Apply(t, h.Namespace(site.Name))
	spokeFault(t, e, site.Name, "add-on", "silent")
	e.Repo.Land(t, site, policiesOf(site.Name, setBinding(site.Name, "global"),
		placedPolicy(site.Name, "vendor", 1, "vendor: OpenShift", ""),
		placedPolicy(site.Name, "minor", 2, `openshiftVersion-major-minor: "4.18"`, ""),
		placedPolicy(site.Name, "claimed", 3, "", fmt.Sprintf(claim, "OpenShift")),
		placedPolicy(site.Name, "other-minor", 4, `openshiftVersion-major-minor: "4.12"`, ""),
		placedPolicy(site.Name, "other-claim", 5, "", fmt.Sprintf(claim, "EKS")),
		placedPolicy(site.Name, "plain", 6, "", "")))

	e.Await(t, site.ID(), contract.Configuring, h.Says("label vendor", "ztp-unreported/vendor"))
	requireNotDone(t, e, site)
	spokeFault(t, e, site.Name, "add-on", "")

	e.Await(t, site.ID(), contract.Ready)
	e.Hub.AwaitEnforced(t, site.Name, "ztp-unreported.vendor", "ztp-unreported.minor", "ztp-unreported.claimed", "ztp-unreported.plain")
	e.Hub.Await(t, "Policy", site.Name, "ztp-unreported.plain", action("inform"))
}

func TestSiteDoesNotWaitForThePoliciesOfAnotherClusterSet(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "western"}
	e.Repo.Land(t, site, policiesOf(site.Name, placedPolicy(site.Name, "eastern", 1, "", "")))
	e.Await(t, site.ID(), contract.Configuring, h.Says("ManagedClusterSetBinding"))

	e.Hub.Apply(t, setBinding(site.Name, "east"))

	e.Await(t, site.ID(), contract.Ready)
	require.Empty(t, e.Hub.List(t, "Policy", site.Name))
}

func TestRolloutTrustsTheTemplatesThatEnforcingDoesNotChange(t *testing.T) {
	f := rolloutFleet{Env: h.Shared(t)}
	site := h.Site{Name: "mixed"}
	const more = `  policy-templates:
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: audit}
        spec:
          remediationAction: InformOnly
          object-templates: [{complianceType: mustnothave, objectDefinition: {apiVersion: v1, kind: Namespace, metadata: {name: games}}}]
    - objectDefinition:
        apiVersion: policy.open-cluster-management.io/v1
        kind: ConfigurationPolicy
        metadata: {name: always}
        spec:
          remediationAction: enforce
          object-templates: [{complianceType: musthave, objectDefinition: {apiVersion: v1, kind: Namespace, metadata: {name: logs}}}]
`
	f.Ready(t, site)
	policy := strings.Replace(placedPolicy(site.Name, "mixed", 1, "", ""), "  remediationAction: inform\n  policy-templates:\n", more, 1)
	f.Repo.Land(t, policiesOf(site.Name, setBinding(site.Name, "global"), policy))
	f.Hub.Await(t, "Policy", site.Name, "ztp-mixed.mixed", verdict("NonCompliant"))

	f.start(t, "mixed", "sites: [mixed], policies: [ztp-mixed/mixed], maxConcurrency: 1")

	f.await(t, "mixed", contract.RolloutCompleted, 1, 0)
}

func TestSiteWithNoRouteSaysWhyItCannotApproveAndWaits(t *testing.T) {
	e := h.Shared(t)
	site := h.Site{Name: "unrouted"}
	// With no status to wait for, the policy complies as soon as the Subscription exists.
	source := strings.Replace(manualSubscription, "status: {state: AtLatestKnown}\n", "", 1)
	set := h.Set{Name: "unrouted", Site: site.Name, Policies: []h.Policy{{Name: "storage", Source: source}}}
	e.Hub.Apply(t, h.Namespace(site.Name))
	spokeFault(t, e, site.Name, "api", "unreachable")
	e.Repo.Land(t, site, set)

	e.Hub.Await(t, "Policy", site.Name, set.Replica("storage"), verdict("Compliant"))
	e.Await(t, site.ID(), contract.Configuring, h.Says("cannot approve", "route", "subscriptions/storage"))
	requireNotDone(t, e, site)
	spokeFault(t, e, site.Name, "api", "")

	e.Await(t, site.ID(), contract.Ready)
	versions := e.Hub.Spoke(t, site.Name).List(t, "operators.coreos.com/v1alpha1/ClusterServiceVersion", "openshift-storage")
	require.Len(t, versions, 1)
	require.Equal(t, "Succeeded", versions[0].Field("status", "phase"))
}
