package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/internal/apiclient"
)

const watchInterval = 500 * time.Millisecond

// watch follows the status of a unit, an upgrade or a rollout.
type watch[T any] struct {
	*display
	timeout *timeLimit
	read    func(context.Context) (T, error)
	// show is given each status and the one before it.
	show func(last, status T) error
	// overdue is the error once the timeout has passed.
	overdue func(last T) error
}

// until shows the given status and every later one, up to the one that is done.
func (w watch[T]) until(ctx context.Context, status T, done func(T) bool) (T, error) {
	ctx, cancel := w.timeout.bound(ctx)
	defer cancel()
	defer w.close()
	for last := *new(T); ; {
		if err := w.show(last, status); err != nil || done(status) {
			return status, err
		}
		next, err := w.next(ctx)
		if err != nil && timedOut(ctx) {
			return status, w.overdue(status)
		} else if err != nil {
			return status, err
		}
		last, status = status, next
	}
}

// next returns a later status, however long the server is away.
func (w watch[T]) next(ctx context.Context) (status T, err error) {
	for away := false; ; away = true {
		select {
		case <-ctx.Done():
			return status, ctx.Err()
		case <-time.After(watchInterval):
		}
		if status, err = w.read(ctx); away && err == nil {
			w.notice("The server is back.")
		}
		if !apiclient.Transient(err) || ctx.Err() != nil {
			return status, err
		}
		if !away {
			w.notice("The server does not answer; waiting for it to come back.")
		}
	}
}

// follower shows an upgrade or a rollout from the given status to its end.
type follower[T any] func(ctx context.Context, api *apiclient.Client, first T, timeout *timeLimit, d *display) error

// following completes a command that reads a status, and follows it from there.
func following[T any](cmd *cobra.Command, read request[T], follow follower[T]) *cobra.Command {
	timeout, api, format := timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		status, err := read(cmd.Context(), api, args)
		if err != nil {
			return err
		}
		return follow(cmd.Context(), api, status, timeout, displayOf(cmd, *format))
	}
	return cmd
}

// timeLimit is the value of --timeout. At zero there is no limit.
type timeLimit time.Duration

func timeoutFlag(cmd *cobra.Command, value time.Duration) *timeLimit {
	p := timeLimit(value)
	cmd.Flags().Var(&p, "timeout", "give up waiting after this time; 0 never does")
	return &p
}

func (p *timeLimit) Type() string { return "duration" }

func (p *timeLimit) String() string { return time.Duration(*p).String() }

func (p *timeLimit) Set(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil || value < 0 {
		return errors.New("give a time such as 90s, 10m or 2h")
	}
	*p = timeLimit(value)
	return nil
}

func (p *timeLimit) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if *p == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Duration(*p))
}

func timedOut(ctx context.Context) bool { return errors.Is(ctx.Err(), context.DeadlineExceeded) }
