// Package command is the command line of ztpsim.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/ztpflow/ztpflow/internal/sim"
)

// failure is an error of the work itself. Any other is one of usage.
type failure struct{ error }

// Run runs ztpsim until the context ends, and returns its exit status: 0 done, 1 failed, 2 wrong usage.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	log := zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(stderr)), zap.InfoLevel))
	s := &sandbox{stdout: stdout, opts: sim.Options{Log: log}}

	root := &cobra.Command{Use: "ztpsim", Short: "A sandbox that plays an ACM hub and its spokes", SilenceErrors: true, SilenceUsage: true}
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentFlags().DurationVar(&s.opts.Step, "step", time.Second, "length of one simulated step; an install takes about 15")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if s.opts.Step < time.Millisecond {
			return fmt.Errorf("--step is %s, and must be at least 1ms", s.opts.Step)
		}
		return nil
	}
	root.AddCommand(s.up(), s.attach())
	root.SetArgs(args)
	root.SetOut(stdout)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(failure)):
		_, _ = fmt.Fprintf(stderr, "ztpsim: %v\n", err)
		return 1
	}
	_, _ = fmt.Fprintf(stderr, "ztpsim: %v\nSee %s --help.\n", err, cmd.CommandPath())
	return 2
}

type sandbox struct {
	opts   sim.Options
	stdout io.Writer
}

// outcome takes an interrupt during the start for a stop like any other.
func outcome(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return nil
	}
	return failure{err}
}

type readyFile struct {
	path    string
	content []byte
}

// requireFiles checks a flag that names one file for each hub.
func requireFiles(flag string, paths []string) error {
	if len(paths) == 0 || slices.Contains(paths, "") {
		return fmt.Errorf("%s is required", flag)
	}
	for i, path := range paths {
		if slices.ContainsFunc(paths[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(path) }) {
			return fmt.Errorf("%s names %s twice: give each hub a file of its own", flag, path)
		}
	}
	return nil
}

// control runs the controllers until the context ends. Once they run, it writes the files that others wait for.
func (s *sandbox) control(ctx context.Context, hubs []*rest.Config, files ...readyFile) error {
	controllers, err := sim.StartHubs(ctx, hubs, s.opts)
	if err != nil {
		return err
	}
	for _, file := range files {
		if err == nil && file.path != "" {
			err = writeAtomically(file.path, file.content)
		}
	}
	if err == nil {
		_, _ = fmt.Fprintln(s.stdout, "sandbox ready")
		<-ctx.Done()
	}
	return errors.Join(err, controllers.Close())
}

// removeStale keeps the file of an earlier run from saying that this one is ready.
func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case path == "" || errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file", path)
	}
	return os.Remove(path)
}

func writeAtomically(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".ztpsim-*")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
