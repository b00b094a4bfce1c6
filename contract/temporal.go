package contract

// The task queues of a fleet's first hub. Waits have their own, so that thousands of them never starve work.
const (
	TaskQueue     = "ztpflow"
	WaitTaskQueue = "ztpflow-waits"
)

// Workflow types.
const (
	WorkflowRepo      = "Repo"
	WorkflowSite      = "Site"
	WorkflowPolicySet = "PolicySet"
	WorkflowResources = "Resources"
	WorkflowUpgrade   = "Upgrade"
	// WorkflowSync takes a SyncRequest and returns a SyncResult.
	WorkflowSync = "Sync"
	// WorkflowPreview takes a PreviewRequest and returns a Preview.
	WorkflowPreview = "Preview"
)

// Search attributes. ZtpStalled is a Bool, and the others are Keywords.
const (
	AttrHub     = "ZtpHub"
	AttrKind    = "ZtpKind"
	AttrPhase   = "ZtpPhase"
	AttrRepo    = "ZtpRepo"
	AttrStalled = "ZtpStalled"
	AttrVersion = "ZtpVersion"
)

// QueryStatus returns a Status, a RepoStatus, an UpgradeStatus or a RolloutStatus, by the kind of workflow.
const QueryStatus = "status"

// MemoStatus is the memo field with a unit's Summary or a RolloutStatus, so that a list needs no query.
const MemoStatus = "status"

// ErrorRefused is the type of the application error with which an update is refused.
const ErrorRefused = "Refused"
