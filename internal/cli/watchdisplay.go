package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	barCells  = 24
	eraseLine = "\r\x1b[K"
)

// display shows the changing status of a unit.
type display struct {
	out, notices io.Writer
	json         bool
	// columns returns the terminal's width. It is nil for anything else.
	columns func() int

	last     contract.Status
	lastLine string
	// live is true while the cursor is on a line that will be redrawn.
	live bool
}

func newDisplay(out, notices io.Writer, format string) *display {
	d := &display{out: out, notices: notices, json: format == formatJSON}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.columns = func() int {
			columns, _, _ := term.GetSize(int(file.Fd()))
			return cmp.Or(max(columns, 0), 80)
		}
	}
	return d
}

func (d *display) show(status contract.Status) error {
	if d.json {
		if reflect.DeepEqual(status, d.last) {
			return nil
		}
		d.last = status
		return printJSONLine(d.out, status)
	}
	d.close()
	line := phaseWithConditions(status.Summary)
	if status.Percent != nil && d.columns == nil {
		line += fmt.Sprintf(" %d%%", *status.Percent)
	}
	line += ": " + status.Message
	for _, outage := range status.Outages {
		line += "; outage: " + outage.String()
	}
	if line = clean(line); line != d.lastLine {
		d.lastLine = line
		if _, err := fmt.Fprintf(d.out, "%s  %s\n", time.Now().Format(time.TimeOnly), line); err != nil {
			return err
		}
	}
	d.redraw(liveLine(status))
	return nil
}

// redraw replaces the live line. Only a terminal has one.
func (d *display) redraw(line string) {
	if d.close(); d.columns != nil && !d.json {
		// A line that wraps cannot be redrawn.
		printf(d.out, "%s", fitColumns(line, d.columns()-1))
		d.live = true
	}
}

func liveLine(status contract.Status) string {
	elapsed := fmt.Sprintf("%s for %s", clean(string(status.Phase)), ago(status.Since))
	if status.Percent == nil {
		return elapsed
	}
	percent := min(max(*status.Percent, 0), 100)
	filled := percent * barCells / 100
	return fmt.Sprintf("[%s%s] %3d%%  %s", strings.Repeat("#", filled), strings.Repeat("-", barCells-filled), percent, elapsed)
}

func fitColumns(line string, columns int) string {
	runes := []rune(line)
	return string(runes[:min(len(runes), max(columns, 0))])
}

func (d *display) notice(text string) {
	d.close()
	printf(d.notices, "%s\n", text)
}

// close takes the live line away.
func (d *display) close() {
	if d.live {
		printf(d.out, eraseLine)
		d.live = false
	}
}
