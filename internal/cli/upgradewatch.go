package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/apiclient"
	"github.com/ztpflow/ztpflow/internal/term"
)

const (
	upgradeGreen  = "\x1b[32m"
	upgradeYellow = "\x1b[33m"
	upgradeRed    = "\x1b[31m"
	upgradePlain  = "\x1b[0m"
)

func upgradeWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch SITE", Short: "Show each operator as it finishes, until the upgrade ends",
		Long: `Show each operator as it finishes, in green on a terminal, until the upgrade ends.
With -o json, print a line of JSON for each change. It waits for a server that restarts.

It ends with status 0 if the upgrade has done what was asked, and otherwise with 1. A stall does not end it.`,
		Example: "  ztpflow upgrade watch oslo-12\n  ztpflow upgrade watch oslo-12 --timeout 4h -o json",
	}
	return following(cmd, getting[contract.UpgradeStatus]("/upgrades/{}"), followUpgrade)
}

func newUpgradeWatch(api *apiclient.Client, first contract.UpgradeStatus, timeout *timeLimit, d *display) watch[contract.UpgradeStatus] {
	return watch[contract.UpgradeStatus]{
		display: d, timeout: timeout, show: d.showUpgrade,
		read: func(ctx context.Context) (contract.UpgradeStatus, error) {
			next, err := apiclient.Get[contract.UpgradeStatus](ctx, api, upgradePath(first.Site))
			// An upgrade that is refused, or has nothing to do, gives way to the one before it. A short soak's finalize follows at once.
			finalizing := next.ID != first.ID && next.Request.Action == contract.UpgradeActionFinalize
			if err == nil && (next.Started.Before(first.Started) || finalizing) {
				next, err = apiclient.Get[contract.UpgradeStatus](ctx, api, upgradePath(first.Site)+runQuery(first.ID))
			}
			if err == nil && next.ID != first.ID {
				err = fmt.Errorf("the upgrade of %s has ended, and another has begun; see 'ztpflow upgrade get %[1]s'", first.Site)
			}
			return next, err
		},
		overdue: func(last contract.UpgradeStatus) error {
			return fmt.Errorf("the upgrade of %s has not ended after %s, and goes on: %s; 'ztpflow upgrade watch %[1]s' follows it again",
				last.Site, timeout, last.Message)
		},
	}
}

func followUpgrade(ctx context.Context, api *apiclient.Client, status contract.UpgradeStatus, timeout *timeLimit, d *display) error {
	status, err := newUpgradeWatch(api, status, timeout, d).until(ctx, status, upgradeEnded)
	return cmp.Or(err, upgradeOutcome(status))
}

func upgradeEnded(s contract.UpgradeStatus) bool { return s.Phase.Ended() }

// showUpgrade prints what is new since the last status.
func (d *display) showUpgrade(last, s contract.UpgradeStatus) error {
	if d.json {
		return showChange(d, last, s)
	}
	d.close()
	var text strings.Builder
	line := func(at time.Time, colour, words string) {
		text.WriteString(at.Local().Format(time.TimeOnly) + "  " + d.paint(colour, term.Clean(words)) + "\n")
	}
	for _, f := range s.Finished[min(len(last.Finished), len(s.Finished)):] {
		line(f.At, upgradeGreen, "✓ "+upgradeFinishLine(f))
	}
	if s.Message != last.Message || upgradePhase(s) != upgradePhase(last) {
		line(time.Now(), upgradeColour(s), upgradePhase(s)+": "+s.Message)
	}
	if d.columns != nil && !s.Phase.Ended() {
		text.WriteString(d.operatorBar(s))
		d.live = true
	}
	_, err := io.WriteString(d.out, text.String())
	return err
}

func upgradeColour(s contract.UpgradeStatus) string {
	switch {
	case s.Succeeded():
		return upgradeGreen
	case s.Stalled || s.Phase.Ended():
		return upgradeRed
	default:
		return ""
	}
}

// operatorBar has a cell for each operator, the done ones first. A line that wraps cannot be redrawn.
func (d *display) operatorBar(s contract.UpgradeStatus) string {
	count := fmt.Sprintf("%d of %d operators, %s", s.OperatorsAtTarget, s.OperatorsTotal, ago(s.Started))
	if len(s.Operators)+len(count)+3 >= d.columns() {
		return fitColumns(count, d.columns()-1)
	}
	roles := map[contract.UpgradeRole]int{}
	for _, o := range s.Operators {
		roles[o.Role]++
	}
	busy := upgradeYellow
	if s.Stalled {
		busy = upgradeRed
	}
	return fmt.Sprintf("[%s%s%s] %s",
		d.paint(upgradeGreen, strings.Repeat("#", roles[contract.UpgradeRoleDone])),
		d.paint(busy, strings.Repeat(">", roles[contract.UpgradeRoleCause]+roles[contract.UpgradeRoleUnhealthy])),
		strings.Repeat("-", roles[contract.UpgradeRoleWaiting]), count)
}

func (d *display) paint(colour, text string) string {
	if colour == "" || d.columns == nil || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return colour + text + upgradePlain
}
