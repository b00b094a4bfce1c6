// Package worker wires ztpflow's workflows and activities to Temporal, Git and the hub.
package worker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/announce"
	"github.com/ztpflow/ztpflow/internal/cached"
	"github.com/ztpflow/ztpflow/internal/git"
	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/hub/policy"
	"github.com/ztpflow/ztpflow/internal/spoke"
)

// Config is what a worker needs. Only DataDir, and Hub or Hubs, must be set.
type Config struct {
	// Temporal says where the worker connects, and to which namespace.
	Temporal client.Options
	Hub      *rest.Config
	// ReloadHub, if set, is called every second or so while the hub is used. What it returns takes the place of Hub.
	ReloadHub func() (*rest.Config, error)
	// Hubs names the hubs of a fleet of several. It takes the place of each field that a Hub has too, and of a Repo's Paths.
	Hubs  []Hub
	Repos []Repo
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

// Hub is one of several. Its other fields are those of Config.
type Hub struct {
	Name string
	// Paths has what the hub reads, by the repository's name.
	Paths map[string][]string
	// Hub is nil if only other workers serve it.
	Hub                *rest.Config
	ReloadHub          func() (*rest.Config, error)
	TALM               TALM
	SiteConfigOperator string
	ClusterProxy       ClusterProxy
	PreCacheImage      string
	MaxInstalls        int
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
	if len(c.Hubs) == 0 {
		only := Hub{
			Paths: map[string][]string{}, Hub: c.Hub, ReloadHub: c.ReloadHub, TALM: c.TALM, SiteConfigOperator: c.SiteConfigOperator,
			ClusterProxy: c.ClusterProxy, PreCacheImage: c.PreCacheImage, MaxInstalls: c.MaxInstalls,
		}
		for _, repo := range c.Repos {
			only.Paths[repo.Name] = repo.Paths
		}
		c.Hubs = []Hub{only}
	}
	// Another worker's repositories need no credentials here.
	c.Repos = slices.DeleteFunc(c.Repos, func(repo Repo) bool {
		return !slices.ContainsFunc(c.served(), func(hub Hub) bool { return hub.reads(repo.Name) })
	})
	return c
}

func (c Config) served() []Hub {
	return slices.DeleteFunc(slices.Clone(c.Hubs), func(hub Hub) bool { return hub.Hub == nil })
}

func (c Config) namesHubs() bool { return c.Hubs[0].Name != "" }

func (h Hub) reads(repo string) bool {
	_, reads := h.Paths[repo]
	return reads
}

func (h Hub) log(log *zap.Logger) *zap.Logger {
	if h.Name == "" {
		return log
	}
	return log.With(zap.String("hub", h.Name))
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

// link follows the hub's kubeconfig.
func (h Hub) link(admit kube.Admit) (*kube.Link, error) {
	load := h.ReloadHub
	if load == nil {
		load = func() (*rest.Config, error) { return h.Hub, nil }
	}
	kubeconfig, err := kube.FollowKubeconfig(load)
	if err != nil {
		return nil, err
	}
	return kube.NewLink(kubeconfig, admit), nil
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
