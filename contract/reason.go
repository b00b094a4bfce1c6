package contract

// Reason is the stable code of a status's message, whose wording may change from release to release.
type Reason string

// Params are the values in a message. "detail" is what the hub, a cluster or a file has to say, and
// "error" is the last failure of a step that is being tried again.
type Params map[string]string

// The reasons of every kind of unit.
const (
	ReasonAwaitingDefinition   Reason = "AwaitingDefinition"
	ReasonHandedOver           Reason = "HandedOver"
	ReasonReadingLedger        Reason = "ReadingLedger"
	ReasonApplying             Reason = "Applying"
	ReasonNotApplied           Reason = "NotApplied"
	ReasonInvalidDefinition    Reason = "InvalidDefinition"
	ReasonMissingPrerequisites Reason = "MissingPrerequisites"
	ReasonAwaitingAdoption     Reason = "AwaitingAdoption"
	ReasonRemovedFromGit       Reason = "RemovedFromGit"
	ReasonNothingOnHub         Reason = "NothingOnHub"
	ReasonWritingTombstone     Reason = "WritingTombstone"
	ReasonAwaitingWrite        Reason = "AwaitingWrite"
	ReasonTearingDown          Reason = "TearingDown"
	ReasonDeleted              Reason = "Deleted"
	ReasonWiped                Reason = "Wiped"
	ReasonReleased             Reason = "Released"
	ReasonClearingTombstone    Reason = "ClearingTombstone"
)

// The reasons of a policy set and of resources.
const (
	ReasonPropagating Reason = "Propagating"
	ReasonApplied     Reason = "Applied"
)

// The reasons of a site.
const (
	ReasonQueued              Reason = "Queued"
	ReasonNoClusterDeployment Reason = "NoClusterDeployment"
	ReasonInstalling          Reason = "Installing"
	ReasonInstallFailed       Reason = "InstallFailed"
	ReasonReadingPolicies     Reason = "ReadingPolicies"
	ReasonAwaitingPolicy      Reason = "AwaitingPolicy"
	ReasonConfigurationPaused Reason = "ConfigurationPaused"
	ReasonAvailable           Reason = "Available"
	ReasonUnavailable         Reason = "Unavailable"
	ReasonNotImported         Reason = "NotImported"
	ReasonWorkerJoining       Reason = "WorkerJoining"
	ReasonDefinedElsewhere    Reason = "DefinedElsewhere"
	ReasonMoving              Reason = "Moving"
	ReasonArriving            Reason = "Arriving"
	ReasonHalfUpgraded        Reason = "HalfUpgraded"
	ReasonRemovingNode        Reason = "RemovingNode"
)

// The reasons of an upgrade.
const (
	ReasonReadingCluster     Reason = "ReadingCluster"
	ReasonAwaitingCluster    Reason = "AwaitingCluster"
	ReasonClusterUnreachable Reason = "ClusterUnreachable"
	ReasonChangingCluster    Reason = "ChangingCluster"
	ReasonUpgradePaused      Reason = "UpgradePaused"
	ReasonRebooting          Reason = "Rebooting"
)

// ReasonFrozen is that of a unit or an upgrade that waits for a freeze to end.
const ReasonFrozen Reason = "Frozen"

// The reasons of a rollout.
const (
	ReasonChoosingSites     Reason = "ChoosingSites"
	ReasonAwaitingRollouts  Reason = "AwaitingRollouts"
	ReasonRunningSites      Reason = "RunningSites"
	ReasonCanariesDone      Reason = "CanariesDone"
	ReasonRolloutPaused     Reason = "RolloutPaused"
	ReasonRolloutHalted     Reason = "RolloutHalted"
	ReasonSitesFailed       Reason = "SitesFailed"
	ReasonWithdrawing       Reason = "Withdrawing"
	ReasonPoliciesChanged   Reason = "PoliciesChanged"
	ReasonAwaitingStalled   Reason = "AwaitingStalled"
	ReasonFollowingUpgrades Reason = "FollowingUpgrades"
)

// The reasons of both. The phase says which outcome it is.
const (
	ReasonRecordingOutcome Reason = "RecordingOutcome"
	ReasonEnded            Reason = "Ended"
	// ReasonTerminated is that of a workflow that was ended in Temporal, and could not clean up.
	ReasonTerminated Reason = "Terminated"
)
