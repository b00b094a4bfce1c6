// Package worker wires ztpflow's workflows and activities to Temporal, Git and the hub.
package worker

import (
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
)

// Config is what a worker needs.
type Config struct {
	Temporal client.Client
	// Namespace is the Temporal namespace of that client.
	Namespace string
	Hub       *rest.Config
	// ReloadHub, if set, is called every second or so while the hub is used. What it returns takes the place of Hub.
	ReloadHub func() (*rest.Config, error)
	Repos     []Repo
	// ReferenceDir holds extra-manifest and source-crs. It may be empty.
	ReferenceDir string
	// DataDir holds the Git mirrors.
	DataDir string
	// EmbeddedTemporal is true if Temporal's database is in DataDir too.
	EmbeddedTemporal bool
	// Beside, if set, is started whenever the worker begins to take work, and stopped when it ceases to.
	Beside func() (stop func(), err error)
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

func (c Config) kubeconfig() (*kube.Kubeconfig, error) {
	if c.ReloadHub != nil {
		return kube.FollowKubeconfig(c.ReloadHub)
	}
	return kube.FollowKubeconfig(func() (*rest.Config, error) { return c.Hub, nil })
}

func (r Repo) remote() git.Remote {
	return git.Remote{
		URL: r.URL, Branch: r.Branch, Username: r.Username, Token: r.Token,
		CAFile: r.CAFile, SSHKeyFile: r.SSHKeyFile, KnownHostsFile: r.KnownHostsFile,
	}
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
