package review

import (
	"fmt"
	"io"
	"strings"

	"github.com/ztpflow/ztpflow/contract"
	"github.com/ztpflow/ztpflow/internal/term"
	"github.com/ztpflow/ztpflow/internal/validate"
)

// WriteText writes a report for a terminal, without its problems.
func WriteText(out io.Writer, r Report) error {
	var b strings.Builder
	w := wording{quote: term.Clean, maxNames: 30}
	first := section{alarm(r.AtOnce) + ".", w.actions(r.AtOnce)}
	if len(r.AtOnce) > 0 {
		first.title = "!! " + strings.ToUpper(alarm(r.AtOnce))
	}
	for _, s := range append([]section{first}, w.sections(r)...) {
		term.Printf(&b, "%s\n", s.title)
		for _, e := range s.entries {
			term.Printf(&b, "  %s\n", e.headline)
			for _, note := range e.notes {
				term.Printf(&b, "    ! %s\n", note)
			}
			for _, line := range e.lines {
				term.Printf(&b, "    %s\n", contract.Clip(line))
			}
		}
		b.WriteString("\n")
	}
	for _, line := range append(r.Notes, summary(r)) {
		term.Printf(&b, "%s\n", line)
	}
	_, err := io.WriteString(out, b.String())
	return err
}

// These keep a comment readable, and its six sections far below the 65,536 characters that GitHub takes.
const (
	maxEntries, maxLines, maxNotes      = 10, 24, 4
	maxName, maxLine, maxNote, maxBytes = 120, 160, 400, 6000
)

// WriteMarkdown writes a report for a pull request. Whatever comes from Git is shown as code,
// so it can link to nothing and mention nobody.
func WriteMarkdown(out io.Writer, r Report) error {
	var b strings.Builder
	w := wording{quote: func(name string) string { return code(name, maxName) }, maxNames: 5}
	if len(r.AtOnce) == 0 {
		fmt.Fprintf(&b, "## %s\n\n", alarm(r.AtOnce))
	} else {
		fmt.Fprintf(&b, "## ⚠️ %s\n\n> [!CAUTION]\n> No rollout comes between this change and these sites.\n\n", alarm(r.AtOnce))
		writeEntries(&b, w.actions(r.AtOnce))
	}
	fmt.Fprintf(&b, "Against `%.10s`. %s\n\n", r.Base, strings.Join(append([]string{summary(r)}, r.Notes...), " "))
	sections := w.sections(r)
	if len(r.Problems) > 0 {
		errors := each(r.Problems, func(m validate.Mistake) entry { return entry{headline: code(m.String(), maxNote)} })
		sections = append([]section{{"Errors: what these files define stays as it is", errors}}, sections...)
	}
	for _, s := range sections {
		fmt.Fprintf(&b, "### %s\n\n", s.title)
		writeEntries(&b, s.entries)
	}
	_, err := io.WriteString(out, b.String())
	return err
}

func writeEntries(b *strings.Builder, entries []entry) {
	start := b.Len()
	for i, e := range entries {
		text := e.markdown()
		if i == maxEntries || i > 0 && b.Len()-start+len(text) > maxBytes {
			fmt.Fprintf(b, "- And %d more, which `-o json` lists.\n", len(entries)-i)
			break
		}
		b.WriteString(text)
	}
	b.WriteString("\n")
}

func (e entry) markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "- %s\n", e.headline)
	for _, note := range e.notes[:min(len(e.notes), maxNotes)] {
		fmt.Fprintf(&b, "  - %s\n", code(note, maxNote))
	}
	if more := len(e.notes) - maxNotes; more > 0 {
		fmt.Fprintf(&b, "  - And %d more.\n", more)
	}
	if len(e.lines) == 0 {
		return b.String()
	}
	var block strings.Builder
	for _, line := range e.lines[:min(len(e.lines), maxLines)] {
		fmt.Fprintf(&block, "  %s\n", contract.ClipTo(term.Clean(line), maxLine))
	}
	if more := len(e.lines) - maxLines; more > 0 {
		fmt.Fprintf(&block, "    … and %d more lines\n", more)
	}
	fence := delimiter(block.String(), 3)
	fmt.Fprintf(&b, "  %sdiff\n%s  %[1]s\n", fence, block.String())
	return b.String()
}

// code returns a text as a code span that nothing in it can end.
func code(text string, limit int) string {
	text = contract.ClipTo(term.Clean(text), limit)
	ticks := delimiter(text, 1)
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// delimiter returns more backticks than a text has in a row.
func delimiter(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}
