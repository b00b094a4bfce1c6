package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
)

const watchInterval = 500 * time.Millisecond

func (k unitKind) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch NAME", Short: "Show a " + k.noun + "'s progress until it is done",
		Long: "Show a " + k.noun + `'s progress: a bar on a terminal, a line for each change in a pipe,
and a line of JSON for each change with -o json. It waits for a server that restarts.

It ends with status 0 at Ready or Deprovisioned, and with 1 at Failed.`,
		Example: k.example("watch NAME", "watch NAME --timeout 2h -o json"), Args: positional("NAME"),
	}
	timeout, api, format := timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		// Only a server that has answered once is waited for: the address may be wrong.
		status, err := k.status(cmd.Context(), api, args[0])
		if err != nil && !answeredTransiently(err) {
			return err
		}
		w := watch{unitKind: k, api: api, name: args[0], timeout: timeout, display: newDisplay(cmd.OutOrStdout(), cmd.ErrOrStderr(), *format)}
		if status, err = w.until(cmd.Context(), status, settled); err != nil {
			return err
		}
		if status.Phase == contract.Failed {
			return fmt.Errorf("%s %s has failed; mend the cause, and if the hub does not take the install up again, see 'ztpflow %s reinstall --help'", k.noun, args[0], k.kind)
		}
		return nil
	}
	return cmd
}

// settled is false for a busy unit, whose phase still belongs to an earlier revision, and while an outage hides its state.
func settled(s contract.Status) bool {
	return !s.Busy && !contract.Unverified(s.Outages) && (s.Phase == contract.Ready || s.Phase == contract.Deprovisioned || s.Phase == contract.Failed)
}

// watch follows one unit.
type watch struct {
	unitKind
	api     *remote
	name    string
	timeout *patience
	display *display
}

// until shows the given status, if it has a phase, and every later one, up to the one that is done.
func (w watch) until(ctx context.Context, status contract.Status, done func(contract.Status) bool) (contract.Status, error) {
	ctx, cancel := w.timeout.bound(ctx)
	defer cancel()
	defer w.display.close()
	for {
		if status.Phase != "" {
			if err := w.display.show(status); err != nil || done(status) {
				return status, err
			}
		}
		next, err := nextStatus(ctx, w.display, func() (contract.Status, error) { return w.status(ctx, w.api, w.name) })
		if err != nil && timedOut(ctx) {
			return status, fmt.Errorf("%s %s is not done after %s, and goes on; see 'ztpflow %s get %[2]s'", w.noun, w.name, w.timeout, w.kind)
		}
		if err != nil {
			return status, err
		}
		status = next
	}
}

// nextStatus returns a later status, however long the server is away.
func nextStatus[T any](ctx context.Context, d *display, read func() (T, error)) (T, error) {
	for away := false; ; away = true {
		if err := sleep(ctx, watchInterval); err != nil {
			return *new(T), err
		}
		status, err := read()
		if away && err == nil {
			d.notice("The server is back.")
		}
		if !transient(err) || ctx.Err() != nil {
			return status, err
		}
		if !away {
			d.notice("The server does not answer; waiting for it to come back.")
		}
	}
}
