package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
)

func (k unitKind) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch", Short: "Show a " + k.noun + "'s progress until it is done",
		Long: "Show a " + k.noun + `'s progress: a bar on a terminal, a line for each change in a pipe,
and a line of JSON for each change with -o json. It waits for a server that restarts.

It ends with status 0 at Ready or Deprovisioned, and with 1 at Failed. For several it
waits for all, and fails if any has.`,
		Example: k.example("watch NAME", "watch NAME --timeout 2h -o json"),
	}
	chosen, timeout, api, format := k.takeSeveral(cmd), timeoutFlag(cmd, 0), serverFlag(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		names, err := chosen.names(cmd, api, args)
		if err != nil {
			return err
		}
		if len(args) != 1 {
			return k.awaitSeveral(cmd.Context(), api, names, timeout, displayOf(cmd, *format))
		}
		w := k.newWatch(api, args[0], timeout, displayOf(cmd, *format))
		// Only a server that has answered once is waited for: the address may be wrong.
		status, err := w.read(cmd.Context())
		if err != nil && !apiclient.AnsweredTransiently(err) {
			return err
		}
		if status, err = w.until(cmd.Context(), status, settled); err != nil {
			return err
		}
		if status.Phase == contract.Failed {
			return fmt.Errorf("%s %s has failed; fix the cause, and if the hub does not take the install up again, "+
				"see 'ztpflow %s reinstall --help'", k.noun, args[0], k.kind)
		}
		return nil
	}
	return cmd
}

// settled is false for a busy unit, whose phase still belongs to an earlier revision, and while an outage hides its state.
func settled(s contract.Status) bool {
	final := s.Phase == contract.Ready || s.Phase == contract.Deprovisioned || s.Phase == contract.Failed
	return final && !s.Busy && !contract.Unverified(s.Outages)
}

func (k unitKind) newWatch(api *apiclient.Client, name string, timeout *timeLimit, d *display) watch[contract.Status] {
	return watch[contract.Status]{
		display: d, timeout: timeout, show: d.showUnit,
		read: func(ctx context.Context) (contract.Status, error) {
			return apiclient.Get[contract.Status](ctx, api, k.path(name))
		},
		overdue: func(contract.Status) error {
			return fmt.Errorf("%s %s is not done after %s, and goes on; see 'ztpflow %s get %[2]s'", k.noun, name, timeout, k.kind)
		},
	}
}

// showUnit prints what is new since the last status. One with no phase is from a server that has not answered yet.
func (d *display) showUnit(last, status contract.Status) error {
	if d.json || status.Phase == "" {
		return showChange(d, last, status)
	}
	d.close()
	if line := d.unitLine(status); line != d.unitLine(last) {
		if _, err := fmt.Fprintf(d.out, "%s  %s\n", time.Now().Format(time.TimeOnly), line); err != nil {
			return err
		}
	}
	d.redraw(liveLine(status))
	return nil
}

func (d *display) unitLine(status contract.Status) string {
	line := phaseWithConditions(status.Summary)
	if status.Percent != nil && d.columns == nil {
		line += fmt.Sprintf(" %d%%", *status.Percent)
	}
	line += ": " + status.Message
	for _, outage := range status.Outages {
		line += "; outage: " + outage.String()
	}
	return term.Clean(line)
}

func liveLine(status contract.Status) string {
	elapsed := fmt.Sprintf("%s for %s", term.Clean(string(status.Phase)), ago(status.Since))
	if status.Percent == nil {
		return elapsed
	}
	percent := min(max(*status.Percent, 0), 100)
	filled := percent * barCells / 100
	return fmt.Sprintf("[%s%s] %3d%%  %s", strings.Repeat("#", filled), strings.Repeat("-", barCells-filled), percent, elapsed)
}
