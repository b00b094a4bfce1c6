// Package worker wires ztpflow's workflows and activities to Temporal, Git and the hub.
package worker

import (
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"
)

// Config is what a worker needs.
type Config struct {
	Temporal client.Client
	// Namespace is the Temporal namespace of that client.
	Namespace string
	Hub       *rest.Config
	Repos     []Repo
	// ReferenceDir holds extra-manifest and source-crs. It may be empty.
	ReferenceDir string
	// DataDir holds the Git mirrors.
	DataDir string
	// TALM says who enforces a new site's policies.
	TALM TALM
	// MaxInstalls is how many installs may run on the hub at once, or 0 for any number.
	MaxInstalls int
	// MaxEnforced is how many installed sites a commit may enforce a policy on without contract.CommandAccept.
	MaxEnforced int
	// ReportDrift only reports what others change or delete on the hub, where it is otherwise put back.
	ReportDrift bool
	// Deadlines left at zero take their defaults.
	Deadlines Deadlines
	// ApprovalKeys check the approvals by which the API vouches for a command. With none, every sender's name is self-declared.
	ApprovalKeys []string
	// RequireApproval refuses a destructive command that has no approval, and every commit trailer.
	RequireApproval bool
	Log             *zap.Logger
}

// Repo is a Git repository to follow.
type Repo struct {
	Name string
	// URL is https, ssh or a local path.
	URL string
	// Branch is the remote's default branch unless set.
	Branch string
	// Paths are folders or globs of folders. With none, the top folder is read.
	Paths []string
	// Poll is the time between looks at Git when no webhook arrives.
	Poll time.Duration

	// Username and Token are for https. CAFile adds to the system's authorities.
	Username, Token, CAFile string
	// SSHKeyFile and KnownHostsFile are for ssh.
	SSHKeyFile, KnownHostsFile string
	// SignersFile, if set, lists the OpenPGP and SSH public keys of which one must have signed a commit for it to be synced.
	SignersFile string

	// CommitStatus is the kind of Git host that the command tells of each commit's outcome, and
	// CommitStatusAPI the repository's address there. A Worker alone tells nobody.
	CommitStatus, CommitStatusAPI string
}

// TALM says whether the Topology Aware Lifecycle Manager configures new sites in our place.
type TALM string

// The values of the TALM setting.
const (
	// TALMAuto looks for TALM's controller on the hub.
	TALMAuto TALM = "auto"
	TALMOn   TALM = "on"
	TALMOff  TALM = "off"
)

// Deadlines are the times after which a wait is marked stalled. It goes on all the same.
type Deadlines struct {
	// Blocked is for a missing prerequisite; 30 minutes by default.
	Blocked time.Duration
	// Install is for each stage of an install; 2 hours by default.
	Install time.Duration
	// Policy is for each policy; 1 hour by default.
	Policy time.Duration
	// Teardown is for each step of a teardown; 15 minutes by default.
	Teardown time.Duration
}
