package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"reflect"
	"sync"
	"time"

	"github.com/spf13/cobra"
	xterm "golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ztpflow/ztpflow/internal/term"
)

const (
	barCells  = 24
	eraseLine = "\r\x1b[K"
)

// display shows lines that stay and, on a terminal, one below them that is redrawn.
type display struct {
	out, notices io.Writer
	json         bool
	// columns returns the terminal's width. It is nil for anything else.
	columns func() int

	// live is true while the cursor is on a line that will be redrawn.
	live bool
}

func newDisplay(out, notices io.Writer, format string) *display {
	d := &display{out: out, notices: notices, json: format == formatJSON}
	if file, ok := out.(*os.File); ok && xterm.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.columns = func() int {
			columns, _, _ := xterm.GetSize(int(file.Fd()))
			return cmp.Or(max(columns, 0), 80)
		}
	}
	return d
}

func displayOf(cmd *cobra.Command, format string) *display {
	return newDisplay(cmd.OutOrStdout(), cmd.ErrOrStderr(), format)
}

// showChange prints a line of JSON if a status differs from the last.
func showChange[T any](d *display, last, status T) error {
	if reflect.DeepEqual(last, status) {
		return nil
	}
	return term.JSONLine(d.out, status)
}

// redraw replaces the live line. Only a terminal has one.
func (d *display) redraw(line string) {
	if d.close(); d.columns != nil && !d.json {
		// A line that wraps cannot be redrawn.
		term.Printf(d.out, "%s", fitColumns(line, d.columns()-1))
		d.live = true
	}
}

func fitColumns(line string, columns int) string {
	runes := []rune(line)
	return string(runes[:min(len(runes), max(columns, 0))])
}

func (d *display) notice(text string) {
	d.close()
	term.Printf(d.notices, "%s\n", text)
}

// close takes the live line away.
func (d *display) close() {
	if d.live {
		term.Printf(d.out, eraseLine)
		d.live = false
	}
}

// A log needs far fewer lines than a person needs signs of life.
const (
	terminalBeat = time.Second
	pipeBeat     = 15 * time.Second
)

// showWork is for work that has no steps to show. If it takes a while, standard error says what
// is being done, and for how long. Nothing else may be printed until stop.
func showWork(cmd *cobra.Command, what string) (stop func()) {
	return newDisplay(cmd.ErrOrStderr(), io.Discard, formatText).beat(what)
}

func (d *display) beat(what string) (stop func()) {
	interval := pipeBeat
	if d.columns != nil {
		interval = terminalBeat
	}
	var beating sync.WaitGroup
	began := time.Now()
	ctx, cancel := context.WithCancel(context.Background())
	beating.Go(func() {
		_ = wait.PollUntilContextCancel(ctx, interval, false, func(context.Context) (bool, error) { // Only stop ends it.
			line := term.Clean(what) + " (" + ago(began) + ")"
			if d.redraw(line); d.columns == nil {
				term.Printf(d.out, "%s\n", line)
			}
			return false, nil
		})
	})
	return func() {
		cancel()
		beating.Wait()
		d.close()
	}
}
