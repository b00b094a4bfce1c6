package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/ztpflow/ztpflow/internal/hub/kube"
	"github.com/ztpflow/ztpflow/internal/usage"
	"github.com/ztpflow/ztpflow/worker"
)

// Settings are the settings of a server. A flag that is added here is also a variable and a
// key of the configuration file.
type Settings struct {
	parts  Parts
	set    *pflag.FlagSet
	config string
	// forDoctor is true for doctor, which reports a bad reference directory among its other findings.
	forDoctor bool
	// worker holds the settings that a worker takes as they are.
	worker worker.Config
	// repo is what the flags say. check makes worker.Repos of it, or of the configuration file's list.
	repo worker.Repo
	// hub is what the flags say of one. check makes hubs of it, or of the configuration file's list.
	hub  hubSettings
	hubs []hubSettings
	// only names the hubs to serve, if not all.
	only                                []string
	temporal                            temporalFlags
	access                              accessFlags
	listen, webhookListen, healthListen string
	drift, logLevel                     *string
	observe, profiling                  bool
	maxEnforced                         *uint16
}

// Parts says which halves of a server a process runs.
type Parts struct{ Worker, API bool }

// AddFlags adds the settings of a server to a command's flags.
func AddFlags(f *pflag.FlagSet, parts Parts) *Settings {
	s := &Settings{set: f, parts: parts}
	deadlines, stall := &s.worker.Deadlines, worker.DefaultDeadlines()
	f.SortFlags = false
	f.StringVar(&s.config, "config", "", "YAML `FILE` with any of these settings, and lists of repos and hubs")
	addRepoFlags(f, &s.repo)
	f.StringVar(&s.worker.ReferenceDir, "reference", "", "`DIR` that holds extra-manifest and source-crs")
	addHubFlags(f, &s.hub)
	f.StringArrayVar(&s.only, "hub", nil, "serve only the hub with this `NAME` in --config; repeat it for more")
	s.drift = usage.ChoiceFlag(f, "drift", "", "mend", "whether to revert what others change or delete on the hub", "mend", "report")
	s.maxEnforced = MaxEnforcedFlag(f)
	f.BoolVar(&s.profiling, "profiling", false, "serve Go's profiles under /debug/pprof on --health-listen, with no authentication")
	f.BoolVar(&s.observe, "observe", false, "only compare Git with the hub; needs no right to write, and no Temporal")
	f.StringVar(&s.worker.DataDir, "data-dir", "", "`DIR` for the database and the Git mirror (default ~/.local/share/ztpflow)")
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "`address` of the API; beyond loopback it needs --token-file or --hub-tokens")
	f.StringVar(&s.webhookListen, "webhook-listen", "", "any `address`, for only the webhook, /healthz and /readyz")
	f.StringVar(&s.healthListen, "health-listen", "", "any `address`, for this process's own /healthz, /readyz and /metrics")
	s.access.add(f)
	s.temporal.add(f)
	f.DurationVar(&deadlines.Blocked, "stall-blocked", stall.Blocked, "mark a wait for a prerequisite as stalled after this time")
	f.DurationVar(&deadlines.Install, "stall-install", stall.Install, "the same, for each stage of an install")
	f.DurationVar(&deadlines.Policy, "stall-policy", stall.Policy, "the same, for each policy")
	f.DurationVar(&deadlines.Teardown, "stall-teardown", stall.Teardown, "the same, for each step of a teardown")
	addNotifyFlags(f, &s.worker.Notify)
	s.logLevel = usage.ChoiceFlag(f, "log-level", "", "info", "least level to log", "debug", "info", "warn", "error")
	return s
}

// OperatorFlag adds a setting that diff shares with a server.
func OperatorFlag(f *pflag.FlagSet) *string {
	return usage.ChoiceFlag(f, "siteconfig-operator", "", kube.OperatorAuto, "whether ACM's operator renders a new site's ClusterInstance",
		kube.OperatorAuto, kube.OperatorOn, kube.OperatorOff)
}

// MaxEnforcedFlag adds another.
func MaxEnforcedFlag(f *pflag.FlagSet) *uint16 {
	return f.Uint16("max-enforced-sites", 10, "how many installed sites a commit may enforce a policy on; more are held for 'accept'")
}

// check adds the environment and the configuration file to the flags, refuses bad settings
// before anything starts, and fills in the defaults.
func (s *Settings) check() error {
	from := origins{}
	if err := from.readEnvironment(s.set); err != nil {
		return err
	}
	if err := s.readLists(from); err != nil {
		return err
	}
	for _, check := range []func() error{
		s.checkObserve,
		s.checkTimesAndAddresses,
		s.checkTemporal,
		s.checkAccess,
		s.checkReference,
		s.checkNotify,
		s.chooseDataDir,
	} {
		if err := check(); err != nil {
			return from.explain(err)
		}
	}
	return nil
}

// readLists reads the configuration file, and settles the hubs and what each reads.
func (s *Settings) readLists(from origins) error {
	listed, err := from.readConfig(s.set, s.config)
	if err == nil {
		err = s.chooseHubs(from, listed[hubsKey], len(listed[reposKey]) > 0)
	}
	if err == nil {
		err = s.chooseRepos(from, listed[reposKey])
	}
	return err
}

func (s *Settings) checkObserve() error {
	if s.observe && (!s.parts.Worker || !s.parts.API) {
		return badValue("--observe", "needs no Temporal, and is one process; run `ztpflow serve --observe`")
	}
	return nil
}

func (s *Settings) checkTimesAndAddresses() error {
	return cmp.Or(
		checkPositive("--stall-blocked", s.worker.Deadlines.Blocked), checkPositive("--stall-install", s.worker.Deadlines.Install),
		checkPositive("--stall-policy", s.worker.Deadlines.Policy), checkPositive("--stall-teardown", s.worker.Deadlines.Teardown),
		checkHostPort("--listen", s.listen),
		checkHostPort("--webhook-listen", cmp.Or(s.webhookListen, s.listen)),
		checkHostPort("--health-listen", cmp.Or(s.healthListen, s.listen)),
	)
}

func checkPositive(flag string, span time.Duration) error {
	if span <= 0 {
		return badValue(flag, "%s: give a time above zero, such as 90s or 2h", span)
	}
	return nil
}

func checkHostPort(flag, address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return badValue(flag, "takes HOST:PORT, such as 127.0.0.1:8080, with no scheme")
	}
	return nil
}

func (s *Settings) checkReference() error {
	if s.worker.ReferenceDir == "" || !s.parts.Worker || s.forDoctor {
		return nil
	}
	switch info, err := os.Stat(s.worker.ReferenceDir); {
	case err != nil:
		return badFile("--reference", "%w; check the path", err)
	case !info.IsDir():
		return badFile("--reference", "%s is a file; give a directory", s.worker.ReferenceDir)
	}
	return nil
}

// checkFile passes an empty path. It does not repeat the path of a key, since someone may have
// given the key itself.
func checkFile(flag, path string) error {
	if path == "" {
		return nil
	}
	switch info, err := os.Stat(path); {
	case err != nil && strings.Contains(flag, "-key"):
		return badFile(flag, "cannot open that file; give the path of the private key")
	case err != nil:
		return badFile(flag, "%w; check the path", err)
	case info.IsDir():
		return badFile(flag, "%s is a directory; give a file", path)
	}
	return nil
}

// chooseDataDir takes a default that does not depend on where the server is started.
func (s *Settings) chooseDataDir() error {
	if s.worker.DataDir != "" || !s.parts.Worker {
		return nil
	}
	base := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return usage.Errorf("%w; give --data-dir", err)
		}
		base = filepath.Join(home, ".local", "share")
	}
	s.worker.DataDir = filepath.Join(base, "ztpflow")
	return nil
}

// HubConfig reads the given kubeconfig. Without one it tries KUBECONFIG, ~/.kube/config and the
// pod's service account, in that order.
func HubConfig(path string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	// Reading a kubeconfig must not copy an old one into place.
	rules.MigrationRules = nil
	loaded, err := rules.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read the hub's kubeconfig: %w; check --kubeconfig and KUBECONFIG", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*loaded, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	switch {
	case err == nil:
		return config, nil
	case !clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("cannot use the hub's kubeconfig: %w; check it with 'kubectl config view'", err)
	case path != "" || len(loaded.Clusters) > 0:
		return nil, errors.New("the hub's kubeconfig selects no cluster; set its context with 'kubectl config use-context'")
	}
	config, err = rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		return nil, errors.New("found no kubeconfig for the hub; give --kubeconfig FILE or set KUBECONFIG " +
			"('ztpsim up' starts a sandbox hub to try)")
	}
	return config, err
}
