// Package worker wires ztpflow's workflows and activities to Temporal, Git and the hub.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/spoke"
)

// Config is what a worker needs. Only Hub and DataDir must be set.
type Config struct {
	// Temporal says where the worker connects, and to which namespace.
	Temporal client.Options
	Hub      *rest.Config
	// ReloadHub, if set, is called every second or so while the hub is used. What it returns takes the place of Hub.
	ReloadHub func() (*rest.Config, error)
	Repos     []Repo
	// ReferenceDir holds extra-manifest and source-crs. It may be empty.
	ReferenceDir string
	// DataDir holds the Git mirrors.
	DataDir string
	// EmbeddedTemporal is true if Temporal's database is in DataDir too.
	EmbeddedTemporal bool
	// TALM says who enforces a new site's policies.
	TALM TALM
	// SiteConfigOperator says whether ACM's operator renders a new site's ClusterInstance: "auto" unless it is "on" or "off".
	SiteConfigOperator string
	// ClusterProxy, if it has a URL, is the way to every cluster, in place of its admin kubeconfig.
	ClusterProxy ClusterProxy
	// PreCacheImage is the image of a pre-cache's job, unless its request names one. Without either it is that of the hub's TALM.
	PreCacheImage string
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
	// WaiveApproval lets a worker without RequireApproval run although an API in its namespace expects approvals.
	WaiveApproval bool
	Notify        Notify
	// Deliveries, if set, returns the function that is told of each attempt to send a notification or a commit status.
	Deliveries func(channel string) func(error)
	Log        *zap.Logger
}

// Notify says where notifications go, and under which Source. Without a URL there are none.
type Notify = announce.Notify

// ClusterProxy is the URL of the user server of ACM's cluster-proxy, and the CAFile that vouches for it.
type ClusterProxy = spoke.Proxy

// DefaultPoll is that of a Repo.
const DefaultPoll = time.Minute

func (c Config) withDefaults() Config {
	c.Log, c.Temporal.Namespace = cmp.Or(c.Log, zap.NewNop()), cmp.Or(c.Temporal.Namespace, client.DefaultNamespace)
	given, usual := c.Deadlines, DefaultDeadlines()
	c.Deadlines = Deadlines{
		Blocked: cmp.Or(given.Blocked, usual.Blocked), Install: cmp.Or(given.Install, usual.Install),
		Policy: cmp.Or(given.Policy, usual.Policy), Teardown: cmp.Or(given.Teardown, usual.Teardown),
	}
	c.Repos = slices.Clone(c.Repos)
	for i, repo := range c.Repos {
		c.Repos[i].Poll = cmp.Or(repo.Poll, DefaultPoll)
	}
	return c
}

func (c Config) announcements(temporal client.Client) (announce.Config, error) {
	config := announce.Config{Temporal: temporal, Notify: c.Notify, Deliveries: c.Deliveries, Log: c.Log}
	config.Hosts = map[string]*announce.GitHost{}
	for _, repo := range c.Repos {
		if host, err := repo.GitHost(); err != nil {
			return config, fmt.Errorf("the commit statuses of repository %s: %w", repo.Name, err)
		} else if host != nil {
			config.Hosts[repo.Name] = host
		}
	}
	return config, c.Notify.Check()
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
	// Poll is the time between fetches when no webhook arrives.
	Poll time.Duration

	// Username and Token are for https. CAFile adds to the system's authorities.
	Username, Token, CAFile string
	// TokenFile takes the place of Token, and CommitStatusTokenFile that of CommitStatusToken. Each is read at every use.
	TokenFile, CommitStatusTokenFile string
	// SSHKeyFile and KnownHostsFile are for ssh.
	SSHKeyFile, KnownHostsFile string
	// SignersFile, if set, lists the OpenPGP and SSH public keys of which one must have signed a commit for it to be synced.
	SignersFile string

	// CommitStatus is the kind of Git host that is told of each commit's outcome: github, gitlab, gitea, or off.
	// CommitStatusAPI is the repository's address there, and CommitStatusToken the token if Token will not do.
	CommitStatus, CommitStatusAPI, CommitStatusToken string
}

func (c Config) kubeconfig() (*kube.Kubeconfig, error) {
	if c.ReloadHub != nil {
		return kube.FollowKubeconfig(c.ReloadHub)
	}
	return kube.FollowKubeconfig(func() (*rest.Config, error) { return c.Hub, nil })
}

// GitHost checks the settings for commit statuses, and returns nil if those are off. It is for ztpflow's own command.
func (r Repo) GitHost() (*announce.GitHost, error) {
	kind := strings.ToLower(r.CommitStatus)
	if kind == "" || kind == "off" {
		return nil, nil
	}
	return announce.NewGitHost(announce.GitHostOptions{
		Kind: kind, RepoURL: r.URL, API: r.CommitStatusAPI, Branch: r.Branch, CAFile: r.CAFile,
		Token: r.CommitStatusToken, TokenFile: r.CommitStatusTokenFile, GitToken: r.Token, GitTokenFile: r.TokenFile,
	})
}

// Remote says how Git reaches the repository. It is for ztpflow's own command.
func (r Repo) Remote() git.Remote {
	return git.Remote{
		URL: r.URL, Branch: r.Branch, Username: r.Username, Token: r.Token, TokenFile: r.TokenFile,
		CAFile: r.CAFile, SSHKeyFile: r.SSHKeyFile, KnownHostsFile: r.KnownHostsFile,
	}
}

// Deadlines are the times after which a wait is marked stalled. It goes on all the same.
type Deadlines struct {
	// Blocked is for a missing prerequisite.
	Blocked time.Duration
	// Install is for each stage of an install.
	Install time.Duration
	// Policy is for each policy.
	Policy time.Duration
	// Teardown is for each step of a teardown.
	Teardown time.Duration
}

// DefaultDeadlines returns those of a worker that is given none.
func DefaultDeadlines() Deadlines {
	return Deadlines{Blocked: 30 * time.Minute, Install: 2 * time.Hour, Policy: time.Hour, Teardown: 15 * time.Minute}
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

// talmMemory is how long an answer holds, since every site that is being configured asks.
const talmMemory = 10 * time.Second

func (t TALM) detector(target *kube.Client) (func(context.Context) (bool, error), error) {
	switch t {
	case TALMOn, TALMOff:
		return func(context.Context) (bool, error) { return t == TALMOn, nil }, nil
	case TALMAuto, "":
		var answers cached.TTL[bool]
		ask := func(ctx context.Context) (bool, error) { return policy.RunsTALM(ctx, target) }
		return func(ctx context.Context) (bool, error) { return answers.Get(ctx, "", talmMemory, ask) }, nil
	default:
		return nil, fmt.Errorf("the TALM setting %q is not auto, on or off", t)
	}
}

// heartbeatTimeout stays below the shortest heartbeat timeout of the workflows.
const heartbeatTimeout = 15 * time.Second

// dial makes the worker's own connection, since only a connection can extend its heartbeats.
func dial(ctx context.Context, options client.Options) (client.Client, error) {
	connection := &options.ConnectionOptions
	connection.DialOptions = append(slices.Clip(connection.DialOptions), grpc.WithChainUnaryInterceptor(extendHeartbeats))
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot reach Temporal: %w", err)
	}
	return temporal, nil
}

// extendHeartbeats outlasts a slow or restarting Temporal. The SDK gives a heartbeat only the
// worker's throttle interval, which is a second, and cancels the activity if it takes longer.
// One slow second would end every step of the fleet, and their retries would keep Temporal slow.
func extendHeartbeats(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if method != workflowservice.WorkflowService_RecordActivityTaskHeartbeat_FullMethodName {
		return invoke(ctx, method, request, reply, conn, options...)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), heartbeatTimeout)
	defer cancel()
	return invoke(ctx, method, request, reply, conn, append(options, grpc.WaitForReady(true))...)
}
