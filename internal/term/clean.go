// Package term writes text, tables and JSON that are safe to show on a terminal, whatever a hub or Git put in them.
package term

import (
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// Printf is fmt.Fprintf with each string argument cleaned. A failed write to a terminal has nowhere to be reported.
func Printf(w io.Writer, format string, args ...any) {
	cleaned := slices.Clone(args)
	for i, arg := range args {
		if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
			cleaned[i] = Clean(value.String())
		}
	}
	Raw(w, fmt.Sprintf(format, cleaned...))
}

// Raw writes text as it is: ztpflow's own, or what has been cleaned.
func Raw(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

// JSON writes v as indented JSON.
func JSON[T any](w io.Writer, v T) error { return encodeJSON(w, v, "  ") }

// JSONLine writes v as one line of JSON.
func JSONLine[T any](w io.Writer, v T) error { return encodeJSON(w, v, "") }

func encodeJSON[T any](w io.Writer, v T, indent string) error {
	var raw, safe strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	// The encoder lets DEL, C1 controls and direction overrides through.
	for _, r := range raw.String() {
		if r == '\n' || !steersTerminal(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			Printf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

func steersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean makes text from the hub or from Git safe to show on one line of a terminal.
func Clean(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t':
			b.WriteByte(' ')
		case steersTerminal(r):
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// CleanLines is Clean for text that keeps its line breaks.
func CleanLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Clean(line)
	}
	return strings.Join(lines, "\n")
}

// Table aligns rows in columns, and cleans every cell.
func Table(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Clean(cell)
		}
		Raw(table, strings.Join(cells, "\t")+"\n")
	}
	return table.Flush()
}
