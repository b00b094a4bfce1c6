// Package cli holds the commands of ztpflow. Each file registers its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// commands build the top-level commands.
var commands []func() *cobra.Command

// register adds a top-level command. Call it from init.
func register(command func() *cobra.Command) { commands = append(commands, command) }

// errReported ends a command with status 1 when it has already printed why.
var errReported = errors.New("the answer is no")

// usageError ends a command with status 2.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// Main runs the process's command line and returns its exit status. The embedded Temporal
// server is passed in, so that this package and its tests need not link it.
func Main(embedded StartTemporal) int {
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
	for _, command := range commands {
		root.AddCommand(command())
	}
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
		return exitFailed
	case !started || errors.As(err, new(usageError)):
		printf(stderr, "ztpflow: %s\nRun '%s --help' for usage.\n", cleanLines(err.Error()), cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil && cmd.Flags().Lookup("server") != nil:
		printf(stderr, "ztpflow: interrupted; whatever the server has accepted goes on\n")
		return exitFailed
	case ctx.Err() != nil:
		printf(stderr, "ztpflow: interrupted\n")
		return exitFailed
	default:
		printf(stderr, "ztpflow: %s\n", cleanLines(err.Error()))
		return exitFailed
	}
}

// prepare makes every command set started, since whatever cobra refuses before that is wrong
// usage. It also makes a command that only holds others refuse an unknown one: cobra would
// print its help and succeed.
func prepare(cmd *cobra.Command, started *bool) {
	if !cmd.Runnable() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, unknownCommand
		cmd.FParseErrWhitelist.UnknownFlags = true
	}
	if action := cmd.RunE; action != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return runAction(cmd, func() error { return action(cmd, args) })
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}
