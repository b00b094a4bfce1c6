package kube

// The labels and annotations of others that we read or set.
const (
	LabelDone       = "ztp-done"
	LabelRunning    = "ztp-running"
	LabelVersion    = "openshiftVersion"
	labelClusterSet = "cluster.open-cluster-management.io/clusterset"

	LabelRootPolicy = "policy.open-cluster-management.io/root-policy"
	AnnotationWave  = "ran.openshift.io/ztp-deploy-wave"
	AnnotationSoak  = "ran.openshift.io/soak-seconds"

	labelAgentHost         = "agent-install.openshift.io/bmh"
	AnnotationHostRole     = "bmac.agent-install.openshift.io/role"
	RoleWorker             = "worker"
	AnnotationDetached     = "baremetalhost.metal3.io/detached"
	AnnotationRemoveNode   = "bmac.agent-install.openshift.io/remove-agent-and-node-on-delete"
	AnnotationDrainStatus  = "bmac.agent-install.openshift.io/drain-status"
	AnnotationDrainTimeout = "bmac.agent-install.openshift.io/drain-timeout"

	AnnotationRetainNamespace = "open-cluster-management.io/retain-namespace"
	// RetainedForReinstall is the value of AnnotationRetainNamespace that a reinstall sets, and later removes.
	RetainedForReinstall = "ztpflow-reinstall"

	LabelArgoInstance      = "app.kubernetes.io/instance"
	AnnotationArgoTracking = "argocd.argoproj.io/tracking-id"
	LabelFluxName          = "kustomize.toolkit.fluxcd.io/name"
	LabelFluxNamespace     = "kustomize.toolkit.fluxcd.io/namespace"
	AnnotationLastApplied  = "kubectl.kubernetes.io/last-applied-configuration"
)

// A policy's status has no observedGeneration, and an edit does not clear it: the old Compliant
// stays until the spoke reports again. So each policy carries a hash of each of its templates,
// and marks of the verdicts that were given before those templates were written. The hub copies
// annotations with this prefix to the replicas even under copyPolicyMetadata: false.
const (
	AnnotationContent  = "policy.open-cluster-management.io/ztpflow-content"
	AnnotationOutdated = "policy.open-cluster-management.io/ztpflow-outdated"
)

// These mark the ConfigMaps in our own namespace that the cache watches.
const (
	LabelLedger = "ztpflow.io/ledger"
	LedgerKey   = "ledger.json"
	LabelTicket = "ztpflow.io/install-ticket"
)

// The verdicts of a policy.
const (
	Compliant    = "Compliant"
	NonCompliant = "NonCompliant"
)
