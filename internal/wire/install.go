package wire

// Stage is how far a site's install has come.
type Stage string

// The stages of an install.
const (
	// StageAbsent has no ClusterDeployment.
	StageAbsent Stage = "absent"
	// StagePreparing lasts until the hosts have booted and passed the installer's checks.
	StagePreparing  Stage = "preparing"
	StageInstalling Stage = "installing"
	StageFailed     Stage = "failed"
	// StageImporting is installed, and not available to the hub.
	StageImporting Stage = "importing"
	StageAvailable Stage = "available"
)

// Install is the verdict on a site's install.
type Install struct {
	Stage Stage `json:"stage"`
	// Message says what the install waits for, or why it failed, in the hub's own words.
	Message string `json:"message,omitempty"`
	// Configured is true if the cluster has the label ztp-done.
	Configured bool   `json:"configured,omitempty"`
	Version    string `json:"version,omitempty"`
	// Joining says which worker of an installed cluster has yet to join, and why.
	Joining string `json:"joining,omitempty"`
}

// Installed reports whether the cluster exists, whether or not the hub hears from it.
func (i Install) Installed() bool { return i.Stage == StageImporting || i.Stage == StageAvailable }

// InstallWait asks to be told when a site no longer looks as it did.
type InstallWait struct {
	Watch Watch    `json:"watch"`
	Known Sighting `json:"known"`
}
