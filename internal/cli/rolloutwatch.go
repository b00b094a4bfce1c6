package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
)

func rolloutWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch NAME", Short: "Show a rollout's progress until it ends or fails",
		Long: `Show a rollout's progress: a bar and the estimated end on a terminal, a line for each change
in a pipe, and a line of JSON for each change with -o json. It waits for a server that restarts.

It ends with status 0 at Completed, and with 1 at Failed, Aborted, TimedOut or Refused.
A pause does not end it.`,
		Example: "  ztpflow rollout watch spring-patch\n  ztpflow rollout watch spring-patch --timeout 8h -o json",
	}
	return following(cmd, getting[contract.RolloutStatus]("/rollouts/{}"), followRollout)
}

func newRolloutWatch(api *apiclient.Client, first contract.RolloutStatus, timeout *timeLimit, d *display) watch[contract.RolloutStatus] {
	return watch[contract.RolloutStatus]{
		display: d, timeout: timeout, show: d.showRollout,
		read: func(ctx context.Context) (contract.RolloutStatus, error) {
			next, err := apiclient.Get[contract.RolloutStatus](ctx, api, rolloutPath(first.Name))
			if err == nil && !next.Started.Equal(first.Started) {
				err = fmt.Errorf("the rollout %s has ended, and another of that name has begun; see 'ztpflow rollout get %[1]s'",
					first.Name)
			}
			return next, err
		},
		overdue: func(last contract.RolloutStatus) error {
			return fmt.Errorf("the rollout %s has not ended after %s, and goes on: %s; 'ztpflow rollout watch %[1]s' follows it again",
				last.Name, timeout, last.Message)
		},
	}
}

func followRollout(ctx context.Context, api *apiclient.Client, status contract.RolloutStatus, timeout *timeLimit, d *display) error {
	status, err := newRolloutWatch(api, status, timeout, d).until(ctx, status, rolloutStopped)
	return cmp.Or(err, rolloutOutcome(status))
}

// showAbort says only what an abort waits for.
func (d *display) showAbort(last, s contract.RolloutStatus) error {
	if s.Phase == contract.RolloutAborting && s.Message != last.Message {
		d.notice("Aborting: " + s.Message)
	}
	return nil
}

func rolloutStopped(s contract.RolloutStatus) bool {
	return s.Phase.Ended() || s.Phase == contract.RolloutFailed
}

// showRollout prints what is new since the last status.
func (d *display) showRollout(last, s contract.RolloutStatus) error {
	if d.json {
		// The estimate moves with the clock, and that alone is no change.
		last.EstimatedEnd = s.EstimatedEnd
		return showChange(d, last, s)
	}
	d.close()
	var text strings.Builder
	shown := d.rolloutLines(last)
	for _, line := range d.rolloutLines(s) {
		if !slices.Contains(shown, line) {
			term.Printf(&text, "%s  %s\n", time.Now().Format(time.TimeOnly), line)
		}
	}
	if d.columns != nil && !rolloutStopped(s) {
		text.WriteString(rolloutBar(s, time.Now(), d.columns()-1))
		d.live = true
	}
	_, err := io.WriteString(d.out, text.String())
	return err
}

// rolloutLines leaves the counts to the bar, for as long as there is one.
func (d *display) rolloutLines(s contract.RolloutStatus) []string {
	phase := string(s.Phase)
	if d.columns == nil || rolloutStopped(s) {
		phase += " (" + rolloutCounts(s) + ")"
	}
	return append([]string{phase + ": " + s.Message}, rolloutCauses(s)...)
}

// rolloutBar narrows its cells to fit the columns, since a line that wraps cannot be redrawn.
func rolloutBar(s contract.RolloutStatus, now time.Time, columns int) string {
	words := rolloutCounts(s)
	if end := s.EstimatedEnd.In(now.Location()); !s.EstimatedEnd.IsZero() {
		layout := "Jan 2 15:04"
		if end.Format(time.DateOnly) == now.Format(time.DateOnly) {
			layout = "15:04"
		}
		words += ", ends about " + end.Format(layout)
	}
	width := min(barCells, columns-len(words)-len("[] "))
	if width < barCells/4 || s.Total == 0 {
		return fitColumns(words, columns)
	}
	cells, sites := "", 0
	for i, count := range []int{s.Succeeded, s.Failed + s.Stalled + s.Skipped, s.Running, s.Pending} {
		sites += count
		cells += strings.Repeat("#!>-"[i:i+1], max(0, min(sites*width/s.Total, width)-len(cells)))
	}
	return "[" + cells + "] " + words
}
