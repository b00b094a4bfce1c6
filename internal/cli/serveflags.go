package cli

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ztpflow/ztpflow/worker"
)

// serveFlags are the settings of a server. A flag that is added here is also a variable and a
// key of the configuration file.
type serveFlags struct {
	parts  serverParts
	set    *pflag.FlagSet
	config string
	// examining is true for doctor, which reports a bad reference directory among its other findings.
	examining bool
	// repo is what the flags say. check makes repos of it, or of the configuration file's list.
	repo                           worker.Repo
	repos                          []worker.Repo
	temporal                       temporalFlags
	access                         accessFlags
	announce                       announceFlags
	deadlines                      worker.Deadlines
	reference, kubeconfig, dataDir string
	listen, webhookListen          string
	healthListen                   string
	talm, drift, logLevel          *string
	observe, profiling             bool
	maxInstalls                    uint16
	maxEnforced                    *uint16
}

func addServeFlags(cmd *cobra.Command) *serveFlags {
	f := cmd.Flags()
	s := &serveFlags{set: f, parts: serverParts{worker: true, api: true}}
	f.SortFlags = false
	f.StringVar(&s.config, "config", "", "YAML `FILE` with any of these settings, and a list of repos")
	addRepoFlags(f, &s.repo)
	f.StringVar(&s.reference, "reference", "", "`DIR` that holds extra-manifest and source-crs")
	f.StringVar(&s.kubeconfig, "kubeconfig", "", "the hub's kubeconfig `FILE` (default $KUBECONFIG, ~/.kube/config, or the pod's own)")
	s.talm = choiceFlag(cmd, "talm", "", string(worker.TALMAuto), "whether TALM configures new sites",
		string(worker.TALMAuto), string(worker.TALMOn), string(worker.TALMOff))
	s.drift = choiceFlag(cmd, "drift", "", "mend", "what to do when others change or delete what Git defines", "mend", "report")
	f.Uint16Var(&s.maxInstalls, "max-concurrent-installs", 500, "how many sites may install at once; further ones queue, and 0 lifts the limit")
	s.maxEnforced = maxEnforcedFlag(f)
	f.BoolVar(&s.profiling, "profiling", false, "serve Go's profiles under /debug/pprof on --health-listen, with no authentication")
	f.BoolVar(&s.observe, "observe", false, "only compare Git with the hub; needs no right to write, and no Temporal")
	f.StringVar(&s.dataDir, "data-dir", "", "`DIR` for the database and the Git mirror (default ~/.local/share/ztpflow)")
	f.StringVar(&s.listen, "listen", "127.0.0.1:8080", "`address` of the API; beyond loopback it needs --token-file or --hub-tokens")
	f.StringVar(&s.webhookListen, "webhook-listen", "", "any `address`, for only the webhook, /healthz and /readyz")
	f.StringVar(&s.healthListen, "health-listen", "", "any `address`, for this process's own /healthz, /readyz and /metrics")
	s.access.add(f)
	s.temporal.add(f)
	f.DurationVar(&s.deadlines.Blocked, "stall-blocked", 30*time.Minute, "mark a wait for a prerequisite as stalled after this time")
	f.DurationVar(&s.deadlines.Install, "stall-install", 2*time.Hour, "the same, for each stage of an install")
	f.DurationVar(&s.deadlines.Policy, "stall-policy", time.Hour, "the same, for each policy")
	f.DurationVar(&s.deadlines.Teardown, "stall-teardown", 15*time.Minute, "the same, for each step of a teardown")
	s.announce.add(f)
	s.logLevel = choiceFlag(cmd, "log-level", "", "info", "least level to log", "debug", "info", "warn", "error")
	return s
}

func maxEnforcedFlag(f *pflag.FlagSet) *uint16 {
	return f.Uint16("max-enforced-sites", 10, "how many installed sites a commit may enforce a policy on; more are held for 'accept'")
}

// check adds the environment and the configuration file to the flags, refuses bad settings
// before anything starts, and fills in the defaults.
func (s *serveFlags) check() error {
	from := origins{}
	if err := from.readEnvironment(s.set); err != nil {
		return err
	}
	listed, err := from.readConfig(s.set, s.config)
	if err != nil {
		return err
	}
	if err := s.chooseRepos(from, listed); err != nil {
		return err
	}
	for _, check := range []func() error{
		s.checkObserve,
		s.checkTimes,
		s.checkAddresses,
		s.checkTemporal,
		s.checkAccess,
		s.checkReference,
		s.checkAnnounce,
		s.chooseDataDir,
	} {
		if err := check(); err != nil {
			return from.explain(err)
		}
	}
	return nil
}

func (s *serveFlags) checkTimes() (err error) {
	s.set.Visit(func(f *pflag.Flag) {
		if limit, notTime := s.set.GetDuration(f.Name); notTime == nil && strings.HasPrefix(f.Name, "stall-") && err == nil {
			err = checkPositive("--"+f.Name, limit)
		}
	})
	return err
}

func checkPositive(flag string, span time.Duration) error {
	if span <= 0 {
		return usageErrorf("%s %s: give a time above zero, such as 90s or 2h", flag, span)
	}
	return nil
}

func (s *serveFlags) checkAddresses() error {
	for _, entry := range [][2]string{{"--listen", s.listen}, {"--webhook-listen", s.webhookListen}, {"--health-listen", s.healthListen}} {
		if flag, address := entry[0], entry[1]; address != "" || flag == "--listen" {
			if err := checkHostPort(flag, address); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkHostPort(flag, address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return usageErrorf("%s takes HOST:PORT, such as 127.0.0.1:8080, with no scheme", flag)
	}
	return nil
}

func (s *serveFlags) checkReference() error {
	if s.reference == "" || !s.parts.worker || s.examining {
		return nil
	}
	switch info, err := os.Stat(s.reference); {
	case err != nil:
		return fmt.Errorf("--reference: %w; check the path", err)
	case !info.IsDir():
		return fmt.Errorf("--reference: %s is a file; give a directory", s.reference)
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
		return fmt.Errorf("%s: cannot open that file; give the path of the private key", flag)
	case err != nil:
		return fmt.Errorf("%s: %w; check the path", flag, err)
	case info.IsDir():
		return fmt.Errorf("%s: %s is a directory; give a file", flag, path)
	}
	return nil
}

// chooseDataDir takes a default that does not depend on where the server is started.
func (s *serveFlags) chooseDataDir() error {
	if s.dataDir != "" || !s.parts.worker {
		return nil
	}
	base := os.Getenv("XDG_DATA_HOME")
	if !filepath.IsAbs(base) {
		home, err := os.UserHomeDir()
		if err != nil {
			return usageErrorf("%w; give --data-dir", err)
		}
		base = filepath.Join(home, ".local", "share")
	}
	s.dataDir = filepath.Join(base, "ztpflow")
	return nil
}
