package contract

import "strings"

const maxText = 1000

// Clip cuts a text of unknown length, so that every payload stays small.
func Clip(text string) string { return ClipTo(text, maxText) }

// ClipTo keeps at most so many bytes of a text, and marks a cut with an ellipsis.
func ClipTo(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Listed returns the first MaxListed items of a list.
func Listed[T any](list []T) []T {
	n := min(len(list), MaxListed)
	return list[:n:n]
}

// ListedProblems returns the first MaxListed problems, with their texts clipped.
func ListedProblems(problems []Problem) []Problem {
	var listed []Problem
	for _, p := range Listed(problems) {
		p.File, p.Field, p.Cause, p.Fix = Clip(p.File), Clip(p.Field), Clip(p.Cause), Clip(p.Fix)
		listed = append(listed, p)
	}
	return listed
}
