// Package cli holds the commands of ztpflow.
package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/server"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/usage"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// errReported ends a command with status 1 when it has already printed why.
var errReported = errors.New("the answer is no")

func reportedIf(failed bool) error {
	if failed {
		return errReported
	}
	return nil
}

// Main runs the process's command line and returns its exit status. The embedded Temporal
// server is passed in, so that this package and its tests need not link it.
func Main(embedded server.StartTemporal) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// With the handler gone, a second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	return run(context.WithValue(ctx, embeddedKey{}, embedded), os.Args[1:], os.Stdout, os.Stderr)
}

func newRoot() *cobra.Command {
	root := group("ztpflow", "Run the life of OpenShift edge sites from Git", `  ztpflow validate ./fleet --path sites --path policies
  ztpflow serve --repo https://git.example.com/ran/fleet.git --path sites --path policies
  ztpflow site list`)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(suggestFlag)
	addTopic(root, "Check files, with no server:", newValidateCommand(), newRenderCommand(), newDiffCommand(), newConvertCommand())
	addTopic(root, "Run a server:", newServeCommand(), newWorkerCommand(), newAPICommand(), newDoctorCommand())
	fleet := []*cobra.Command{newUpgradeCommand(), newRolloutCommand(), newFreezeCommand(), newSyncCommand()}
	for _, k := range unitKinds {
		fleet = append(fleet, k.command())
	}
	fleet = append(fleet, newReportCommand(), newAuditCommand())
	addTopic(root, "See and command the fleet:", fleet...)
	root.AddCommand(newHubCommand(), newApproveCommand(), newWhoAmICommand(), newVersionCommand())
	return root
}

// run executes one command line and returns its exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	addHelp(root)
	completeNames(root)
	started := false
	prepare(root, &started)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errReported):
	case !started || errors.As(err, new(usage.Error)):
		term.Raw(stderr, "ztpflow: "+term.CleanLines(err.Error())+"\nRun '"+cmd.CommandPath()+" --help' for usage.\n")
		return exitUsage
	case ctx.Err() != nil && cmd.Flags().Lookup("server") != nil:
		term.Printf(stderr, "ztpflow: interrupted; whatever the server has accepted goes on\n")
	case ctx.Err() != nil:
		term.Printf(stderr, "ztpflow: interrupted\n")
	default:
		term.Raw(stderr, "ztpflow: "+term.CleanLines(err.Error())+"\n")
	}
	return exitFailed
}

// prepare makes every command set started, since whatever cobra refuses before that is wrong
// usage. It also makes a command that only holds others refuse an unknown one: cobra would
// print its help and succeed. Any other takes the arguments that its usage line names, unless
// it has a rule of its own.
func prepare(cmd *cobra.Command, started *bool) {
	if !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, unknownCommand
		cmd.FParseErrWhitelist.UnknownFlags = true
	} else if cmd.Args == nil {
		cmd.Args = positional(strings.Fields(argumentNames.FindStringSubmatch(cmd.Use)[1])...)
	}
	if action := cmd.RunE; action != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return action(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}
