package cli

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"

	"github.com/ztpflow/ztpflow/internal/doctor"
	"github.com/ztpflow/ztpflow/internal/git"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor --repo URL",
		Short: "Check what a server depends on, and say how to mend it",
		Long: `Check Git, the reference directory, the hub's APIs, our rights there and Temporal, and say
how to mend each. It takes the settings of 'ztpflow serve', and changes nothing.

It exits with status 1 if a check fails. A warning does not count.`,
		Example: `  ztpflow doctor --repo ./fleet --path sites --path policies --reference ./reference
  ztpflow doctor --config ztpflow.yaml --as system:serviceaccount:ztpflow:ztpflow`,
		Args: positional(),
	}
	as := cmd.Flags().String("as", "", "check the hub as this `user`, such as the pod's service account")
	format, timeout, flags := outputFlag(cmd), timeoutFlag(cmd, 10*time.Minute), addServeFlags(cmd)
	flags.examining = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := flags.check(); err != nil {
			return err
		}
		ctx, cancel := timeout.bound(cmd.Context())
		defer cancel()
		stop := showWork(cmd, "Checking")
		findings := doctor.Examine(ctx, flags.forDoctor(*as))
		stop()
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		if *format != formatJSON {
			printFindingsOfDoctor(cmd.OutOrStdout(), findings)
		} else if err := printJSON(cmd.OutOrStdout(), findings); err != nil {
			return err
		}
		if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Failed }) {
			return errReported
		}
		return nil
	}
	return cmd
}

func (s *serveFlags) forDoctor(as string) doctor.Settings {
	settings := doctor.Settings{
		ReferenceDir: s.reference, DataDir: s.dataDir, Namespace: s.temporal.namespace, ReviewsTokens: s.access.hubTokens, Observes: s.observe,
		Ports: map[string]int{"--temporal-port": s.temporal.port, "--ui-port": s.temporal.uiPort},
		Hub: func() (*rest.Config, error) {
			config, err := hubConfig(s.kubeconfig)
			if err == nil && as != "" {
				config.Impersonate = rest.ImpersonationConfig{UserName: as}
			}
			return config, err
		},
	}
	for _, r := range s.repos {
		settings.Repos = append(settings.Repos, doctor.Repo{Name: r.Name, Paths: r.Paths, SignersFile: r.SignersFile, Remote: git.Remote{
			URL: r.URL, Branch: r.Branch, Username: r.Username, Token: r.Token,
			CAFile: r.CAFile, SSHKeyFile: r.SSHKeyFile, KnownHostsFile: r.KnownHostsFile,
		}})
	}
	options := s.temporal.options
	options.Namespace, options.Logger = s.temporal.namespace, sdkLog{log: zap.NewNop()}
	dial := func(ctx context.Context) (client.Client, error) { return dialOnce(ctx, options) }
	if s.temporal.outside() {
		settings.Temporal = dial
	} else if s.temporal.port != 0 && holdsDataDir(s.dataDir) {
		options.HostPort, settings.Embedded = net.JoinHostPort("127.0.0.1", strconv.Itoa(s.temporal.port)), dial
	}
	return settings
}

// holdsDataDir reports whether a server has run there. If not, whatever answers on Temporal's port is another's.
func holdsDataDir(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "git.lock"))
	return err == nil
}

func printFindingsOfDoctor(w io.Writer, findings []doctor.Finding) {
	indent := strings.Repeat(" ", 20)
	for _, f := range findings {
		printf(w, "%-8s %-10s %s\n", f.Status, f.Check, clean(f.Message))
		if f.Fix != "" {
			printf(w, "%sto mend: %s\n", indent, strings.ReplaceAll(cleanLines(f.Fix), "\n", "\n"+indent+"  "))
		}
	}
}
