package yamldoc

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/ztpflow/ztpflow/contract"
)

const (
	// maxProblems bounds the errors of one report, and its warnings.
	maxProblems = 200
	// maxQuoted bounds the characters of a user's text in a message.
	maxQuoted = 200
)

// Place is where in a user's files something was written.
type Place struct {
	File  string
	Line  int
	Field string
}

// Problem returns an error at this place.
func (p Place) Problem(cause, fix string) contract.Problem {
	return contract.Problem{File: p.File, Line: p.Line, Field: p.Field, Cause: cause, Fix: fix}
}

// Warning returns a warning at this place.
func (p Place) Warning(cause, fix string) contract.Problem {
	return contract.Problem{File: p.File, Line: p.Line, Field: p.Field, Cause: cause, Fix: fix, Warning: true}
}

// Report gathers problems, so that a user sees them all at once. The zero value is ready.
type Report struct {
	problems         []contract.Problem
	seen             map[contract.Problem]bool
	errors, warnings int
}

// Error records a problem that stops the unit from being rendered.
func (r *Report) Error(at Place, cause, fix string) { r.Add(at.Problem(cause, fix)) }

// Warn records a problem that stops nothing.
func (r *Report) Warn(at Place, cause, fix string) { r.Add(at.Warning(cause, fix)) }

// Add records problems, each one once.
func (r *Report) Add(problems ...contract.Problem) {
	for _, p := range problems {
		count, what := &r.errors, "errors"
		if p.Warning {
			count, what = &r.warnings, "warnings"
		}
		if *count > maxProblems || r.seen[p] {
			continue
		}
		if r.seen == nil {
			r.seen = map[contract.Problem]bool{}
		}
		r.seen[p] = true
		if *count++; *count > maxProblems {
			p = contract.Problem{File: p.File, Cause: fmt.Sprintf("only the first %d %s are shown", maxProblems, what), Warning: p.Warning}
		}
		r.problems = append(r.problems, p)
	}
}

// Failed tells whether an error was recorded.
func (r *Report) Failed() bool { return r.errors > 0 }

// Full tells whether further errors would be dropped, so that no work is spent on wording them.
func (r *Report) Full() bool { return r.errors > maxProblems }

// Problems returns what was recorded, in order.
func (r *Report) Problems() []contract.Problem { return r.problems }

// Quote returns a user's text as it goes into a message: quoted, escaped, and cut if it is long.
func Quote(text string) string { return strconv.Quote(contract.ClipTo(text, maxQuoted)) }

// Explain returns a library's error as it goes into a message: on one line, and cut if it is long.
func Explain(err error) string {
	words := strings.FieldsFunc(err.Error(), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	return contract.ClipTo(strings.Join(words, " "), 3*maxQuoted)
}

// fieldName returns a key as it goes into a field's path.
func fieldName(key string) string {
	if key == "" || strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return Quote(key)
	}
	return contract.ClipTo(key, maxQuoted)
}

// Suggest returns the fix for a misspelt word: the nearest of the right ones, or otherwise if
// none is near.
func Suggest(word string, right []string, otherwise string) string {
	if len(word) > maxQuoted {
		return otherwise
	}
	lower := strings.ToLower(word)
	best, least := "", min(len(word)/3, 4)+1
	for _, candidate := range right {
		if d := EditDistance(lower, strings.ToLower(candidate)); d < least || (d == least && candidate < best) {
			best, least = candidate, d
		}
	}
	if best == "" {
		return otherwise
	}
	return "did you mean " + Quote(best) + "?"
}

// EditDistance counts the insertions, deletions, changes and swaps that turn a into b.
func EditDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
